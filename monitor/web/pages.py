"""The routes that people read."""

import shlex
from datetime import UTC, datetime

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response

from monitor.report.rendering import encoded, environment
from monitor.report.standalone import report_of
from monitor.store.run_files import REPORT, run_file, run_file_names
from monitor.web import lookups
from monitor.web.access import offered_name
from monitor.web.controls import DONE
from monitor.web.figures import axis_top, check_url, file_url, incident_url
from monitor.web.listing import STATES, listing_of

_TEMPLATES = environment("monitor.web")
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
