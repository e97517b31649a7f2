"""Finds what a request asks about. The pages and the API share these lookups, so they cannot disagree."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime

from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.config.live_project import LiveProject
from monitor.domain.result import Result
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.detail import Detail, IncidentStory, detail_of, incident_story
from monitor.web.overview import Overview, View
from monitor.web.report import RunReport, last_pass_before, story_of
from monitor.web.status import CheckStatus
from monitor.web.timeline import Timelines


class Record:
    def __init__(self, live: LiveProject) -> None:
        self._live, self._lock = live, threading.Lock()
        self._timelines = Timelines()
        self.home = Home(live.project.home)

    @contextmanager
    def view(self) -> Iterator[View]:
        """For one request at a time, so that none sees a reload half done."""
        with self.history() as history, self._lock:
            if self._live.edited():
                self._live.reload()
            yield View(self._live, history, self._timelines, datetime.now(UTC))

    def history(self) -> History:
        self.home.create()
        return History(self.home.database)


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
