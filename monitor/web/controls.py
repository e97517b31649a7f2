"""The routes that change something. They answer only under `serve --controls`."""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from monitor.domain.durations import parse_duration
from monitor.store import heals, mutes
from monitor.store.alert_tables import acknowledge
from monitor.store.incidents import Ack
from monitor.store.signals import ask_for_run
from monitor.web import lookups
from monitor.web.overview import View
from monitor.web.status import CheckStatus

log = logging.getLogger(__name__)

Form = Mapping[str, str]
Control = Callable[[View, Form], None]
_LARGEST_FORM = 32_000  # bytes
_OWN_PAGE = re.compile(r"/(?:(?:check|incident)\?[\w%&=/.~+-]*|runs/[\w-]+)?", re.ASCII)
# What the next page says. It is told by name, so that a link cannot put words of its own there.
DONE = {
    "ack": "Acknowledged. Reminders stop, and the recovery will be sent.",
    "mute": "Muted. The check still runs.",
    "unmute": "The mute has ended.",
    "run": "The daemon has been asked to run it.",
    "heal": "The heal has been changed. The next run follows it.",
}


def _ack(view: View, form: Form) -> None:
    incident = _check(view, form).incident
    if not incident or incident.id != form.get("incident"):
        raise HTTPException(409, "That incident is over.")
    acknowledge(
        view.home, incident.id, Ack(at=view.now, by=form.get("by", "").strip(), reason=form.get("why", "").strip())
    )


def _mute(view: View, form: Form) -> None:
    until = view.now + timedelta(seconds=parse_duration(form.get("for", "1h")))
    mutes.mute(view.home, _check(view, form).check, view.now, until, "check")


def _unmute(view: View, form: Form) -> None:
    check = _check(view, form)
    if mute := mutes.longest(mutes.in_force(view.home, view.now), check, check.tags):
        mutes.unmute(view.home, mute.name, view.now, mute.kind)


def _run(view: View, form: Form) -> None:
    check = _check(view, form)
    if not view.status.daemon.alive:
        raise HTTPException(409, "No daemon is running, so nothing would run it. Use `synthmon run`.")
    ask_for_run(view.home, check.check, view.now)


def _heal(view: View, form: Form) -> None:
    if not (review := heals.REVIEWS.get(form.get("action", ""))):
        raise ValueError(f"a heal can be met with one of: {', '.join(heals.REVIEWS)}")
    review(*heals.find_heal(view.home.scripts, form.get("heal", "")))


def _check(view: View, form: Form) -> CheckStatus:
    return lookups.check_named(view, form.get("check", ""))


CONTROLS: dict[str, Control] = {"ack": _ack, "mute": _mute, "unmute": _unmute, "run": _run, "heal": _heal}


def endpoint(name: str) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        if not (token := request.app.state.token):
            raise HTTPException(403, "This dashboard only reads. Start it with `synthmon serve --controls`.")
        if _is_from_another_site(request):
            raise HTTPException(403, "The request came from another site, so nothing was changed.")
        form = await _form(request)
        if not secrets.compare_digest(form.get("token", "").encode(), token.encode()):
            raise HTTPException(
                403, "The page is from before a restart, or from another site. Reload it and try again."
            )
        await run_in_threadpool(_carry_out, request, name, form)
        back = form["back"] if _OWN_PAGE.fullmatch(form.get("back", "")) else "/"
        return RedirectResponse(f"{back}{'&' if '?' in back else '?'}done={name}", 303)

    return answer


def _carry_out(request: Request, name: str, form: Form) -> None:
    try:
        with lookups.view(request) as view:
            CONTROLS[name](view, form)
    except (ValueError, heals.HealError) as error:
        raise HTTPException(400, f"Nothing was changed: {error}.") from None
    log.info("the dashboard's `%s` was used", name, extra={"check": form.get("check")})


def _is_from_another_site(request: Request) -> bool:
    """The token is the guard, and this is a second. Browsers send the first header only to HTTPS and loopback."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin", "null")  # as our own pages send it, since they give no referrer
    return origin != "null" and urlsplit(origin).netloc != request.headers.get("host")


async def _form(request: Request) -> Form:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LARGEST_FORM:
            raise HTTPException(413, f"A form may have {_LARGEST_FORM:,} bytes.")
    return dict(parse_qsl(body.decode(errors="replace")))
