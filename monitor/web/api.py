"""The routes that programs read."""

from datetime import UTC, datetime

from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from monitor.daemon.status import process_of
from monitor.store.errors import STORAGE_ERRORS
from monitor.web import lookups
from monitor.web.metrics import Metrics


def overview(request: Request) -> Response:
    return _json(lookups.overview(request))


def check(request: Request) -> Response:
    return _json(lookups.detail(request))


def run(request: Request) -> Response:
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
