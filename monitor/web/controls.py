"""Carries out the dashboard's controls: the routes that change something, which answer only under `--controls`."""

import logging
import re
import secrets
from collections.abc import Callable, Mapping
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from monitor.domain.text import when
from monitor.domain.values import parse_duration
from monitor.store import mutes
from monitor.store.alert_tables import acknowledge, open_episodes
from monitor.store.incidents import Ack
from monitor.store.scripts import REVIEWS, HealError, find_heal, review_heal
from monitor.store.signals import ask_for_run
from monitor.web.pages import check_named, views_of
from monitor.web.status import CheckStatus
from monitor.web.views import View

log = logging.getLogger(__name__)

Form = Mapping[str, str]
# A control returns a sentence on what it did. To refuse, it raises ValueError or HTTPException.
Control = Callable[[View, Form], str]
_LARGEST_FORM = 32_000  # bytes
_MOST_OUTCOMES = 100
_OWN_PAGE = re.compile(r"/(?:[\w-]+(?:/[\w-]+)?)?(?:\?[\w%&=/.~+-]*)?", re.ASCII)


def _ack(view: View, form: Form) -> str:
    """Acknowledges the incident that the form names, whether or not the project still has its checks."""
    incident = form.get("incident", "")
    if not (checks := [episode.check for episode in open_episodes(view.home) if episode.id == incident]):
        raise HTTPException(409, "That incident is over, so nothing was acknowledged.")
    ack = Ack(at=view.now, by=form.get("by", "").strip(), reason=form.get("why", "").strip())
    acknowledge(view.home, incident, ack)
    covered = checks[0] + (f" and {len(checks) - 1:,} more" if checks[1:] else "")
    return (
        f"Acknowledged by {ack.by}: {covered}. Reminders stop, and the recovery will be sent. "
        "No channel but PagerDuty is told of this before then."
    )


def _mute(view: View, form: Form) -> str:
    check = _form_check(view, form)
    until = view.now + timedelta(seconds=parse_duration(form.get("for", "1h")))
    mutes.mute(view.home, check.check, view.now, until, "check")
    longer = [mute for mute in view.mutes_of(check) if mute.until > until + timedelta(seconds=1)]
    return f"Alerts for {check.check} are muted until {when(until)} UTC.{_still_muted(longer)}"


def _unmute(view: View, form: Form) -> str:
    """Ends the mute that the form names and no other, though the page may be older than the mutes in force."""
    check, named = _form_check(view, form), (form.get("kind"), form.get("name", ""))
    mute = next((mute for mute in view.mutes_of(check) if (mute.kind, mute.name) == named), None)
    if not (mute and mutes.unmute(view.home, mute.name, view.now, mute.kind)):
        left = _still_muted(view.mutes_of(check))
        raise HTTPException(409, f"That mute had already ended, so nothing was changed.{left}")
    return f"The mute of {mutes.in_words(mute.name, mute.kind)} has ended.{_still_muted(view.mutes_of(check))}"


def _still_muted(longest_first: list[mutes.Mute]) -> str:
    if not longest_first:
        return ""
    mute = longest_first[0]
    return f" The mute of {mutes.in_words(mute.name, mute.kind)} still covers this check, until {when(mute.until)} UTC."


def _run(view: View, form: Form) -> str:
    check = _form_check(view, form)
    if reason := view.why_it_cannot_run(check):
        raise HTTPException(409, reason)
    if check.running_since:
        return f"A run of {check.check} is already under way."
    ask_for_run(view.home, check.check, view.now)
    version = ", as it was before the mistake in its files" if check.problems else ""
    return f"The daemon has been asked to run {check.check}{version}."


def _heal(view: View, form: Form) -> str:
    if not (review := REVIEWS.get(form.get("action", ""))):
        raise ValueError(f"a heal's review is one of: {', '.join(REVIEWS)}")
    review_heal(*find_heal(view.home.scripts, form.get("heal", "")), review)
    script = "with" if review.after == "applied" else "without"
    return f"The heal is now {review.after}. The next run starts from the script {script} it."


def _form_check(view: View, form: Form) -> CheckStatus:
    return check_named(view, form.get("check", ""))


CONTROLS: dict[str, Control] = {"ack": _ack, "mute": _mute, "unmute": _unmute, "run": _run, "heal": _heal}


async def answer(control: Control, request: Request) -> Response:
    if request.method != "POST":  # as when the address of a refusal is opened again
        return RedirectResponse("/", 303)
    if not (token := request.app.state.token):
        raise HTTPException(403, "This dashboard is read-only. Start it with `synthmon serve --controls`.")
    if _is_from_another_site(request):
        raise HTTPException(403, "The request came from another site, so nothing was changed.")
    form = await _read_form(request)
    request.state.back = back = form["back"] if _OWN_PAGE.fullmatch(form.get("back", "")) else "/"
    if not secrets.compare_digest(form.get("token", "").encode(), token.encode()):
        reason = "The page was from before a restart, or from another site, so nothing was changed."
        raise HTTPException(403, f"{reason} Try again from an up-to-date page.")
    outcome = await run_in_threadpool(_carry_out, request, control, form)
    return RedirectResponse(f"{back}{'&' if '?' in back else '?'}done={_keep(request, outcome)}", 303)


def _keep(request: Request, outcome: str) -> str:
    """Keeps an outcome for the next page under a random name, so that a link cannot put words of its own there."""
    outcomes, name = request.app.state.outcomes, secrets.token_hex(8)
    outcomes[name] = outcome
    for unread in list(outcomes)[:-_MOST_OUTCOMES]:
        outcomes.pop(unread, None)
    return name


def _carry_out(request: Request, control: Control, form: Form) -> str:
    try:
        with views_of(request).open() as view:
            outcome = control(view, form)
    except (ValueError, HealError) as error:
        raise HTTPException(400, f"Nothing was changed: {error}.") from None
    log.info(
        "the dashboard's `%s` was used", request.scope["path"].rpartition("/")[2], extra={"check": form.get("check")}
    )
    return outcome


def _is_from_another_site(request: Request) -> bool:
    """Checks where a form came from, beside its token. Only HTTPS and loopback get `Sec-Fetch-Site`."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin", "null")  # as our own pages send it, since they give no referrer
    return origin != "null" and urlsplit(origin).netloc != request.headers.get("host")


async def _read_form(request: Request) -> Form:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LARGEST_FORM:
            raise HTTPException(413, f"A form may have {_LARGEST_FORM:,} bytes.")
    return dict(parse_qsl(body.decode(errors="replace")))
