"""The dashboard's routes."""

import secrets

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from monitor.daemon.reload import LiveProject
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.web import api, controls, lookups, pages
from monitor.web.access import Access, Guard
from monitor.web.record import Record

_ROUTES = {
    "/": pages.overview,
    "/check": pages.check,
    "/incident": pages.incident,
    "/runs/{run_id}": pages.run,
    "/runs/{run_id}/report.html": pages.report,
    "/runs/{run_id}/files/{name:path}": pages.evidence,
    "/api/overview": api.overview,
    "/api/check": api.check,
    "/api/runs/{run_id}": api.run,
    "/metrics": api.metrics,
    "/healthz": api.health,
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
        response = pages.page(request, "trouble.html", error.status_code, code=error.status_code, message=error.detail)
    response.headers.update(error.headers or {})
    return response
