"""Defines the dashboard's routes: the pages that people read, and the API that programs read."""

import secrets
import shlex
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from monitor.config.live_project import LiveProject
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.evidence import REPORT, run_file, run_file_names
from monitor.store.incidents import Episode
from monitor.web import controls, lookups
from monitor.web.controls import DONE
from monitor.web.lookups import Record
from monitor.web.metrics import Metrics
from monitor.web.overview import STATES, listing_of
from monitor.web.rendering import encoded, environment
from monitor.web.report import report_of
from monitor.web.server import Access, Guard, offered_name
from monitor.web.status import process_of


def axis_top(largest: int) -> int:
    """A round number of milliseconds, not below the largest, whose half is round too."""
    unit = 10 ** (len(str(max(largest, 100))) - 1)
    return next(int(step * unit) for step in (2, 4, 6, 8, 10) if step * unit >= largest)


def check_url(name: str) -> str:
    """In the query, because a `for_each` value can be anything, and browsers rewrite a path that holds `..`."""
    return f"/check?name={quote(name, safe='/', errors='replace')}"


def incident_url(incident: Episode) -> str:
    query = {"check": incident.check, "since": f"{incident.since.astimezone(UTC):%Y%m%dT%H%M%SZ}"}
    return f"/incident?{urlencode(query, safe='/', errors='replace')}"


def file_url(run_id: str, name: str) -> str:
    return f"/runs/{run_id}/files/{quote(name, errors='replace')}"


_TEMPLATES = environment()
_TEMPLATES.filters |= {"shell": shlex.quote}
_TEMPLATES.globals |= {one.__name__: one for one in (axis_top, check_url, file_url, incident_url)}


def page(request: Request, template: str, status: int = 200, *, here: str = "/", **values: object) -> Response:
    """`here` is where a control on it leads back to."""
    values |= {
        "here": here,
        "token": request.app.state.token,
        "reader": offered_name(request.headers),
        "done": DONE.get(request.query_params.get("done", "")) if request.app.state.token else None,
    }
    return HTMLResponse(encoded(_TEMPLATES.get_template(template).render(values)), status)


def overview(request: Request) -> Response:
    with lookups.view(request) as view:
        listing = listing_of(view, request.query_params)
    return page(request, "overview.html", listing=listing, states=STATES)


def check(request: Request) -> Response:
    detail = lookups.detail(request)
    return page(request, "check.html", here=check_url(detail.check.check), detail=detail)


def incident(request: Request) -> Response:
    story = lookups.incident(request)
    return page(request, "incident.html", here=incident_url(story.incident), story=story, now=datetime.now(UTC))


def run(request: Request) -> Response:
    story = lookups.story(request)
    files = [name for name in run_file_names(lookups.record(request).home, story.result.run_id) if name != REPORT]
    sources = {picture: file_url(picture.run_id, picture.name) for picture in story.pictures}
    return page(request, "run.html", here=f"/runs/{story.result.run_id}", story=story, sources=sources, files=files)


def report(request: Request) -> Response:
    """Made afresh, so that no file from the disk is ever sent as HTML."""
    story = lookups.story(request)
    download = {"Content-Disposition": f'attachment; filename="{story.result.run_id}.html"'}
    return HTMLResponse(report_of(story), headers=download)


def evidence(request: Request) -> Response:
    if not (path := run_file(lookups.record(request).home, **request.path_params)):
        raise HTTPException(404, "The run has no such file. Its evidence may be past `retention`.")
    return FileResponse(path, media_type="image/png" if path.suffix == ".png" else "text/plain")


def api_overview(request: Request) -> Response:
    return _json(lookups.overview(request))


def api_check(request: Request) -> Response:
    return _json(lookups.detail(request))


def api_run(request: Request) -> Response:
    return _json(lookups.result(request))


def metrics(request: Request) -> Response:
    with lookups.view(request) as view:
        text = generate_latest(Metrics(view))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def health(request: Request) -> Response:
    """The monitor's own: a site that is down must not get its monitor restarted."""
    record, now = lookups.record(request), datetime.now(UTC)
    required = {name for names in request.query_params.getlist("require") for name in names.split(",")}
    if not required <= {"daemon", "watcher"}:
        raise HTTPException(400, "`require` takes daemon, watcher, or both with a comma between.")
    try:
        record.history().close()
        alive = {name: process_of(record.home, name, now).alive for name in ("daemon", "watcher")}
    except STORAGE_ERRORS:  # whose text names a path, and this route has no password
        return JSONResponse({"ok": False, "error": "The state folder cannot be read."}, 503)
    ok = all(alive[name] for name in required)
    return JSONResponse({"ok": ok, **alive}, 200 if ok else 503)


def _json(model: BaseModel) -> Response:
    return Response(model.model_dump_json(), media_type="application/json")


_ROUTES = {
    "/": overview,
    "/check": check,
    "/incident": incident,
    "/runs/{run_id}": run,
    "/runs/{run_id}/report.html": report,
    "/runs/{run_id}/files/{name:path}": evidence,
    "/api/overview": api_overview,
    "/api/check": api_check,
    "/api/runs/{run_id}": api_run,
    "/metrics": metrics,
    "/healthz": health,
}


def dashboard(live: LiveProject, access: Access) -> Starlette:
    app = Starlette(
        routes=[
            *(Route(path, endpoint) for path, endpoint in _ROUTES.items()),
            *(Route(f"/controls/{name}", controls.endpoint(name), methods=["POST"]) for name in controls.CONTROLS),
        ],
        middleware=[Middleware(Guard, access), Middleware(GZipMiddleware, compresslevel=1)],
        exception_handlers=dict.fromkeys((HTTPException, *STORAGE_ERRORS), _trouble),
    )
    app.state.record = Record(live)
    # Another site can make a browser send a form here, and cannot read this from our pages.
    app.state.token = secrets.token_urlsafe() if access.controls else None
    return app


def _trouble(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(503, explain(lookups.record(request).home, error))
    if request.scope["path"].startswith(("/api", "/metrics", "/healthz")):
        response: Response = JSONResponse({"error": error.detail}, error.status_code)
    else:
        response = page(request, "trouble.html", error.status_code, code=error.status_code, message=error.detail)
    response.headers.update(error.headers or {})
    return response
