"""The project and its history, as each request finds them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from monitor.daemon.reload import LiveProject
from monitor.report.timeline import Timelines
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.overview import View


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
