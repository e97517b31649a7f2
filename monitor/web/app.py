"""Defines the dashboard's routes: the pages that people read, the API that programs read, and the controls."""

import logging
import re
import secrets
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from monitor.config.live_project import LiveProject
from monitor.domain.result import Result
from monitor.domain.values import parse_duration
from monitor.store import mutes
from monitor.store.alert_tables import acknowledge
from monitor.store.evidence import REPORT, run_file, run_file_names
from monitor.store.home import STORAGE_ERRORS, explain
from monitor.store.incidents import Ack, Episode
from monitor.store.scripts import REVIEWS, HealError, find_heal, review_heal
from monitor.store.signals import ask_for_run
from monitor.web.metrics import Metrics
from monitor.web.pings import PingAddresses
from monitor.web.rendering import encoded, environment
from monitor.web.report import RunReport, last_pass_before, render_report
from monitor.web.server import Access, Guard, offered_name
from monitor.web.status import CheckStatus, process_of
from monitor.web.views import STATES, Detail, Listing, View, Views, detail_of, incident_detail

log = logging.getLogger(__name__)


def axis_top(largest: int) -> int:
    """Returns a round number of milliseconds, not below the largest, whose half is round too."""
    unit = 10 ** (len(str(max(largest, 100))) - 1)
    return next(int(step * unit) for step in (2, 4, 6, 8, 10) if step * unit >= largest)


def check_url(name: str) -> str:
    """Puts the name in the query, since a `for_each` value can be anything and browsers rewrite `..` in a path."""
    return f"/check?name={quote(name, safe='/', errors='replace')}"


def incident_url(incident: Episode) -> str:
    query = {"check": incident.check, "since": f"{incident.since.astimezone(UTC):%Y%m%dT%H%M%SZ}"}
    return f"/incident?{urlencode(query, safe='/', errors='replace')}"


def file_url(run_id: str, name: str) -> str:
    return f"/runs/{run_id}/files/{quote(name, errors='replace')}"


_TEMPLATES = environment()
_TEMPLATES.filters |= {"shell": shlex.quote}
_TEMPLATES.globals |= {helper.__name__: helper for helper in (axis_top, check_url, file_url, incident_url)}


def page(request: Request, template: str, status: int = 200, *, here: str = "/", **values: object) -> Response:
    """Renders a page. `here` is where a control on it leads back to."""
    values |= {
        "here": here,
        "token": request.app.state.token,
        "reader": offered_name(request.headers),
        "done": DONE.get(request.query_params.get("done", "")) if request.app.state.token else None,
    }
    return HTMLResponse(encoded(_TEMPLATES.get_template(template).render(values)), status)


def _views(request: Request) -> Views:
    views: Views = request.app.state.views
    return views


def _check_named(view: View, name: str) -> CheckStatus:
    if not (found := next((check for check in view.status.checks if check.check == name), None)):
        raise HTTPException(404, "The project has no check of that name. `synthmon history` still lists past runs.")
    return found


def _detail(request: Request) -> Detail:
    with _views(request).open() as view:
        return detail_of(view, _check_named(view, request.query_params.get("name", "")))


def _result(request: Request) -> Result:
    with _views(request).history() as history:
        if not (result := history.get(request.path_params["run_id"])):
            raise HTTPException(404, "No run has that id. It may be past `retention`.")
        return result


def _run_report(request: Request) -> RunReport:
    result, views = _result(request), _views(request)
    with views.history() as history:
        return RunReport(views.home, result, last_pass_before(history, result))


def overview(request: Request) -> Response:
    with _views(request).open() as view:
        listing = Listing(view, request.query_params)
    return page(request, "overview.html", listing=listing, states=STATES)


def check(request: Request) -> Response:
    detail = _detail(request)
    return page(request, "check.html", here=check_url(detail.check.check), detail=detail)


def incident(request: Request) -> Response:
    detail, views, query = None, _views(request), request.query_params
    with suppress(ValueError, OverflowError), views.history() as history:
        since = datetime.fromisoformat(query.get("since", ""))
        detail = incident_detail(views.home, history, query.get("check", ""), since)
    if not detail:
        raise HTTPException(404, "That check has no incident that began then. Incidents are kept for 400 days.")
    return page(request, "incident.html", here=incident_url(detail.incident), detail=detail, now=datetime.now(UTC))


def run(request: Request) -> Response:
    report = _run_report(request)
    files = [name for name in run_file_names(_views(request).home, report.result.run_id) if name != REPORT]
    sources = {picture: file_url(picture.run_id, picture.name) for picture in report.pictures}
    return page(request, "run.html", here=f"/runs/{report.result.run_id}", report=report, sources=sources, files=files)


def report_file(request: Request) -> Response:
    """Renders the report afresh, so that no file from the disk is ever sent as HTML."""
    report = _run_report(request)
    download = {"Content-Disposition": f'attachment; filename="{report.result.run_id}.html"'}
    return HTMLResponse(render_report(report), headers=download)


def evidence(request: Request) -> Response:
    if not (path := run_file(_views(request).home, **request.path_params)):
        raise HTTPException(404, "The run has no such file. Its evidence may be past `retention`.")
    return FileResponse(path, media_type="image/png" if path.suffix == ".png" else "text/plain")


def api_overview(request: Request) -> Response:
    with _views(request).open() as view:
        return _json(view.overview(view.worst_first()))


def api_check(request: Request) -> Response:
    return _json(_detail(request))


def api_run(request: Request) -> Response:
    return _json(_result(request))


def metrics(request: Request) -> Response:
    with _views(request).open() as view:
        text = generate_latest(Metrics(view))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def health(request: Request) -> Response:
    """Reports the monitor's own health, since a site that is down must not get its monitor restarted."""
    views, now = _views(request), datetime.now(UTC)
    required = {name for names in request.query_params.getlist("require") for name in names.split(",")}
    if not required <= {"daemon", "watcher"}:
        raise HTTPException(400, "`require` takes daemon, watcher, or both with a comma between.")
    try:
        views.history().close()
        alive = {name: process_of(views.home, name, now).alive for name in ("daemon", "watcher")}
    except STORAGE_ERRORS:  # whose text names a path, and this route has no password
        return JSONResponse({"ok": False, "error": "The state folder cannot be read."}, 503)
    ok = all(alive[name] for name in required)
    return JSONResponse({"ok": ok, **alive}, 200 if ok else 503)


def _json(model: BaseModel) -> Response:
    return Response(model.model_dump_json(), media_type="application/json")


# The controls are the routes that change something. They answer only under `serve --controls`.
Form = Mapping[str, str]
Control = Callable[[View, Form], None]
_LARGEST_FORM = 32_000  # bytes
_OWN_PAGE = re.compile(r"/(?:(?:check|incident)\?[\w%&=/.~+-]*|runs/[\w-]+)?", re.ASCII)
# What the next page says. It is chosen by name, so that a link cannot put words of its own there.
DONE = {
    "ack": "Acknowledged. Reminders stop, and the recovery will be sent.",
    "mute": "Muted. The check still runs.",
    "unmute": "The mute has ended.",
    "run": "The daemon has been asked to run it.",
    "heal": "The heal has been changed. The next run follows it.",
}


def _ack(view: View, form: Form) -> None:
    incident = _form_check(view, form).incident
    if not incident or incident.id != form.get("incident"):
        raise HTTPException(409, "That incident is over.")
    acknowledge(
        view.home, incident.id, Ack(at=view.now, by=form.get("by", "").strip(), reason=form.get("why", "").strip())
    )


def _mute(view: View, form: Form) -> None:
    until = view.now + timedelta(seconds=parse_duration(form.get("for", "1h")))
    mutes.mute(view.home, _form_check(view, form).check, view.now, until, "check")


def _unmute(view: View, form: Form) -> None:
    check = _form_check(view, form)
    if mute := mutes.longest(mutes.in_force(view.home, view.now), check, check.tags):
        mutes.unmute(view.home, mute.name, view.now, mute.kind)


def _run(view: View, form: Form) -> None:
    check = _form_check(view, form)
    if not view.status.daemon.alive:
        raise HTTPException(409, "No daemon is running, so nothing would run it. Use `synthmon run`.")
    ask_for_run(view.home, check.check, view.now)


def _heal(view: View, form: Form) -> None:
    if not (review := REVIEWS.get(form.get("action", ""))):
        raise ValueError(f"a heal can be met with one of: {', '.join(REVIEWS)}")
    review_heal(*find_heal(view.home.scripts, form.get("heal", "")), review)


def _form_check(view: View, form: Form) -> CheckStatus:
    return _check_named(view, form.get("check", ""))


CONTROLS: dict[str, Control] = {"ack": _ack, "mute": _mute, "unmute": _unmute, "run": _run, "heal": _heal}


async def _control(name: str, request: Request) -> Response:
    if not (token := request.app.state.token):
        raise HTTPException(403, "This dashboard only reads. Start it with `synthmon serve --controls`.")
    if _is_from_another_site(request):
        raise HTTPException(403, "The request came from another site, so nothing was changed.")
    form = await _read_form(request)
    if not secrets.compare_digest(form.get("token", "").encode(), token.encode()):
        raise HTTPException(403, "The page is from before a restart, or from another site. Reload it and try again.")
    await run_in_threadpool(_carry_out, request, name, form)
    back = form["back"] if _OWN_PAGE.fullmatch(form.get("back", "")) else "/"
    return RedirectResponse(f"{back}{'&' if '?' in back else '?'}done={name}", 303)


def _carry_out(request: Request, name: str, form: Form) -> None:
    try:
        with _views(request).open() as view:
            CONTROLS[name](view, form)
    except (ValueError, HealError) as error:
        raise HTTPException(400, f"Nothing was changed: {error}.") from None
    log.info("the dashboard's `%s` was used", name, extra={"check": form.get("check")})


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


_ROUTES = {
    "/": overview,
    "/check": check,
    "/incident": incident,
    "/runs/{run_id}": run,
    "/runs/{run_id}/report.html": report_file,
    "/runs/{run_id}/files/{name:path}": evidence,
    "/api/overview": api_overview,
    "/api/check": api_check,
    "/api/runs/{run_id}": api_run,
    "/metrics": metrics,
    "/healthz": health,
}


def dashboard(live: LiveProject, access: Access) -> Starlette:
    views = Views(live)
    app = Starlette(
        routes=[
            Route("/ping/{rest:path}", PingAddresses(views).answer, methods=["GET", "POST", "PUT"]),
            *(Route(path, endpoint) for path, endpoint in _ROUTES.items()),
            *(Route(f"/controls/{name}", partial(_control, name), methods=["POST"]) for name in CONTROLS),
        ],
        middleware=[Middleware(Guard, access), Middleware(GZipMiddleware, compresslevel=1)],
        exception_handlers=dict.fromkeys((HTTPException, *STORAGE_ERRORS), _error_page),
    )
    app.state.views = views
    # Another site can make a browser send a form here, and cannot read this from our pages.
    app.state.token = secrets.token_urlsafe() if access.controls else None
    return app


def _error_page(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(503, explain(_views(request).home, error))
    if request.scope["path"].startswith(("/api", "/metrics", "/healthz", "/ping/")):
        response: Response = JSONResponse({"error": error.detail}, error.status_code)
    else:
        response = page(request, "trouble.html", error.status_code, code=error.status_code, message=error.detail)
    response.headers.update(error.headers or {})
    return response
