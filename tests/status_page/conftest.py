import json
from datetime import timedelta

import pytest

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.status_files import files_of
from monitor.alerts.status_page import StatusPublisher
from monitor.domain.verdict import Cause
from monitor.store.history import History
from monitor.web.announcements import Announcer
from tests.cli.test_uptime import MAKERS, TEN_MINUTES, Project
from tests.store.results import START, failed

MARKS = MAKERS | {
    "~": lambda **fields: failed(cause=Cause.SLOW, **fields),
    "h": lambda **fields: failed(cause=Cause.HEAL_PENDING, **fields),
}


class Published(Project):
    """A project with a status page, and a clock."""

    def __init__(self, root):
        super().__init__(root)
        self.now = START
        self.services(Desk="chat")

    def services(self, settings=None, **services):
        self.write(
            "synthmon.yaml", json.dumps({"status_page": {"title": "Acme", "services": services}} | (settings or {}))
        )

    def runs(self, watched=False, **patterns):
        """Lets ten minutes pass for each mark, from a run of each flow. A watcher looks after each."""
        with History(self.home.database) as history:
            for marks in zip(*patterns.values(), strict=True):
                for flow, mark in zip(patterns, marks, strict=True):
                    if mark != " ":
                        history.add(MARKS[mark](started_at=self.now, flow=flow))
                self.now += TEN_MINUTES
                if watched:
                    self.page()

    def wait(self, **length):
        self.now += timedelta(**length)

    def page(self):
        return StatusPublisher(self.home, ProjectFiles(self.root)).status(self.now)

    def service(self):
        return self.page().services[0]

    def file(self, name):
        return files_of(self.page())[name].decode()

    def announce(self, action, *words):
        self.page()
        with History(self.home.database) as history:
            return getattr(Announcer(history.db, self.now), action)(*words)


@pytest.fixture
def project(tmp_path):
    return Published(tmp_path)


def minutes(service):
    return [incident.seconds / 60 for incident in service.incidents]
