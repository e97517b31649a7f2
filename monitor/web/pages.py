"""The routes that people read."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response

from monitor.report.rendering import encoded, environment
from monitor.report.standalone import report_of
from monitor.store.run_files import REPORT, run_file, run_file_names
from monitor.web import lookups
from monitor.web.figures import axis_top, check_url, file_url, percent

_TEMPLATES = environment("monitor.web")
_TEMPLATES.filters |= {"percent": percent}
_TEMPLATES.globals |= {"axis_top": axis_top, "check_url": check_url, "file_url": file_url}


def page(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(encoded(_TEMPLATES.get_template(template).render(values)), status)


def overview(request: Request) -> Response:
    return page("overview.html", overview=lookups.overview(request))


def check(request: Request) -> Response:
    return page("check.html", detail=lookups.detail(request))


def run(request: Request) -> Response:
    story = lookups.story(request)
    names = run_file_names(lookups.record(request).home, story.result.run_id)
    sources = {picture: file_url(picture.run_id, picture.name) for picture in story.pictures}
    return page("run.html", story=story, sources=sources, files=[name for name in names if name != REPORT])


def report(request: Request) -> Response:
    """Made afresh, so that no file from the disk is ever sent as HTML."""
    story = lookups.story(request)
    download = {"Content-Disposition": f'attachment; filename="{story.result.run_id}.html"'}
    return HTMLResponse(report_of(story), headers=download)


def evidence(request: Request) -> Response:
    if not (path := run_file(lookups.record(request).home, **request.path_params)):
        raise HTTPException(404, "The run has no such file. Its evidence may be past `retention`.")
    return FileResponse(path, media_type="image/png" if path.suffix == ".png" else "text/plain")
