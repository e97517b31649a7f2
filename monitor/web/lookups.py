"""From a request to what it asks about. The pages and the API share these, so they cannot disagree."""

from datetime import UTC, datetime

from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.domain.result import Result
from monitor.report.story import Story, last_pass_before, story_of
from monitor.web.detail import Detail, detail_of
from monitor.web.overview import Overview, overview_of
from monitor.web.record import Record


def record(request: Request) -> Record:
    found: Record = request.app.state.record
    return found


def overview(request: Request) -> Overview:
    with record(request).project() as (live, history):
        return overview_of(live, history, datetime.now(UTC))


def detail(request: Request) -> Detail:
    with record(request).project() as (live, history):
        found = detail_of(live, history, datetime.now(UTC), request.query_params.get("name", ""))
    if not found:
        raise HTTPException(404, "The project has no check of that name. `synthmon history` still lists past runs.")
    return found


def result(request: Request) -> Result:
    with record(request).history() as history:
        found = history.get(request.path_params["run_id"])
    if not found:
        raise HTTPException(404, "No run has that id. It may be past `retention`.")
    return found


def story(request: Request) -> Story:
    found = result(request)
    with record(request).history() as history:
        return story_of(record(request).home, found, last_pass_before(history, found))
