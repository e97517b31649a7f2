"""Defines the dashboard's routes: the pages that people read, the API that programs read, and the controls."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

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
from monitor.domain.result import Result
from monitor.store.evidence import REPORT, run_file, run_file_names
from monitor.store.home import STORAGE_ERRORS, explain
from monitor.web import announce_page, controls, trend_pages
from monitor.web.backfill import Backfill
from monitor.web.charts import Charts
from monitor.web.incident_view import incident_detail
from monitor.web.metrics import Metrics
from monitor.web.pages import check_named, file_url, page, views_of
from monitor.web.pings import PingAddresses
from monitor.web.report import RunReport, last_pass_before, render_report
from monitor.web.server import Access, Guard
from monitor.web.status import process_of
from monitor.web.views import STATES, Detail, Listing, Views, detail_of


def _detail(request: Request) -> Detail:
    with views_of(request).open() as view:
        return detail_of(view, check_named(view, request.query_params.get("name", "")))


def _result(request: Request) -> Result:
    with views_of(request).history() as history:
        if not (result := history.get(request.path_params["run_id"])):
            raise HTTPException(404, "No run has that id. It may be past `retention`.")
        return result


def _run_report(request: Request) -> RunReport:
    result, views = _result(request), views_of(request)
    with views.history() as history:
        return RunReport(views.home, result, last_pass_before(history, result))


def overview(request: Request) -> Response:
    with views_of(request).open() as view:
        listing = Listing(view, request.query_params)
    return page(request, "overview.html", listing=listing, states=STATES)


def check(request: Request) -> Response:
    with views_of(request).open() as view:
        status = check_named(view, request.query_params.get("name", ""))
        detail, mutes, hindrance = detail_of(view, status), view.mutes_of(status), view.why_it_cannot_run(status)
        name, trends = trend_pages.trends_in_range(request, view)
    charts = Charts(trends, detail.at)
    return page(request, "check.html", detail=detail, mutes=mutes, hindrance=hindrance, charts=charts, range=name)


def incident(request: Request) -> Response:
    detail, views, query = None, views_of(request), request.query_params
    with suppress(ValueError, OverflowError), views.open() as view:
        since = datetime.fromisoformat(query.get("since", ""))
        detail = incident_detail(view, query.get("check", ""), since)
    if not detail:
        raise HTTPException(404, "That check has no incident that began then. Incidents are kept for 400 days.")
    return page(request, "incident.html", detail=detail, now=datetime.now(UTC))


def run(request: Request) -> Response:
    report = _run_report(request)
    files = [name for name in run_file_names(views_of(request).home, report.result.run_id) if name != REPORT]
    sources = {picture: file_url(picture.run_id, picture.name) for picture in report.pictures}
    return page(request, "run.html", report=report, sources=sources, files=files)


def report_file(request: Request) -> Response:
    """Renders the report afresh, so that no file from the disk is ever sent as HTML."""
    report = _run_report(request)
    download = {"Content-Disposition": f'attachment; filename="{report.result.run_id}.html"'}
    return HTMLResponse(render_report(report), headers=download)


def evidence(request: Request) -> Response:
    if not (path := run_file(views_of(request).home, **request.path_params)):
        raise HTTPException(404, "The run has no such file. Its evidence may be past `retention`.")
    return FileResponse(path, media_type="image/png" if path.suffix == ".png" else "text/plain")


def api_overview(request: Request) -> Response:
    with views_of(request).open() as view:
        return _json(view.overview(view.worst_first()))


def api_check(request: Request) -> Response:
    return _json(_detail(request))


def api_run(request: Request) -> Response:
    return _json(_result(request))


def metrics(request: Request) -> Response:
    with views_of(request).open() as view:
        text = generate_latest(Metrics(view))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def health(request: Request) -> Response:
    """Reports the monitor's own health, since a site that is down must not get its monitor restarted."""
    views, now = views_of(request), datetime.now(UTC)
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


_ROUTES = {
    "/": overview,
    "/check": check,
    "/incident": incident,
    "/runs": trend_pages.runs,
    "/announce": announce_page.announce_page,
    "/runs/{run_id}": run,
    "/runs/{run_id}/report.html": report_file,
    "/runs/{run_id}/files/{name:path}": evidence,
    "/api/overview": api_overview,
    "/api/check": api_check,
    "/api/trends": trend_pages.api_trends,
    "/api/runs/{run_id}": api_run,
    "/metrics": metrics,
    "/healthz": health,
}
_CONTROLS = {
    **controls.CONTROLS,
    **announce_page.CONTROLS,
}


def dashboard(live: LiveProject, access: Access) -> Starlette:
    views = Views(live)
    backfill = Backfill(views.home)
    app = Starlette(
        routes=[
            Route("/ping/{rest:path}", PingAddresses(views).answer, methods=["GET", "POST", "PUT"]),
            *(Route(path, endpoint) for path, endpoint in _ROUTES.items()),
            *(
                Route(f"/controls/{name}", partial(controls.answer, control), methods=["GET", "POST"])
                for name, control in _CONTROLS.items()
            ),
        ],
        middleware=[
            Middleware(Guard, access),
            Middleware(backfill.giving_way),
            Middleware(GZipMiddleware, compresslevel=1),
        ],
        exception_handlers=dict.fromkeys((HTTPException, *STORAGE_ERRORS), _error_page),
    )
    app.state.views = views
    app.state.backfill = backfill
    app.state.outcomes = {}
    # Another site can make a browser send a form here, and cannot read this from our pages.
    app.state.token = secrets.token_urlsafe() if access.controls else None
    return app


def _error_page(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(503, explain(views_of(request).home, error))
    if request.scope["path"].startswith(("/api", "/metrics", "/healthz", "/ping/")):
        response: Response = JSONResponse({"error": error.detail}, error.status_code)
    else:
        back = getattr(request.state, "back", None)  # the page of the control that was refused
        response = page(
            request, "trouble.html", error.status_code, code=error.status_code, message=error.detail, back=back
        )
    response.headers.update(error.headers or {})
    return response
