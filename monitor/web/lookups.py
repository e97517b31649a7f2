"""From a request to what it asks about. The pages and the API share these, so they cannot disagree."""

from contextlib import AbstractContextManager, suppress
from datetime import datetime

from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.daemon.status import CheckStatus
from monitor.domain.result import Result
from monitor.report.story import RunReport, last_pass_before, story_of
from monitor.web.detail import Detail, detail_of
from monitor.web.incident import IncidentStory, incident_story
from monitor.web.overview import Overview, View
from monitor.web.record import Record


def record(request: Request) -> Record:
    found: Record = request.app.state.record
    return found


def view(request: Request) -> AbstractContextManager[View]:
    return record(request).view()


def overview(request: Request) -> Overview:
    with view(request) as seen:
        return seen.overview(seen.worst_first())


def check_named(seen: View, name: str) -> CheckStatus:
    if not (found := next((check for check in seen.status.checks if check.check == name), None)):
        raise HTTPException(404, "The project has no check of that name. `synthmon history` still lists past runs.")
    return found


def detail(request: Request) -> Detail:
    with view(request) as seen:
        return detail_of(seen, check_named(seen, request.query_params.get("name", "")))


def incident(request: Request) -> IncidentStory:
    found, query = None, request.query_params
    with suppress(ValueError, OverflowError), record(request).history() as history:
        since = datetime.fromisoformat(query.get("since", ""))
        found = incident_story(record(request).home, history, query.get("check", ""), since)
    if not found:
        raise HTTPException(404, "That check has no incident that began then. Incidents are kept for 400 days.")
    return found


def result(request: Request) -> Result:
    with record(request).history() as history:
        found = history.get(request.path_params["run_id"])
    if not found:
        raise HTTPException(404, "No run has that id. It may be past `retention`.")
    return found


def story(request: Request) -> RunReport:
    found = result(request)
    with record(request).history() as history:
        return story_of(record(request).home, found, last_pass_before(history, found))
