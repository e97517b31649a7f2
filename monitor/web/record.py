"""The project and its history, as each request finds them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.daemon.reload import LiveProject
from monitor.store.history import History
from monitor.store.home import Home


class Record:
    def __init__(self, live: LiveProject) -> None:
        self._live, self._lock = live, threading.Lock()
        self.home = Home(live.project.home)

    @contextmanager
    def project(self) -> Iterator[tuple[LiveProject, History]]:
        """For one request at a time, so that none sees a reload half done."""
        with self.history() as history, self._lock:
            if self._live.edited():
                self._live.reload()
            yield self._live, history

    def history(self) -> History:
        self.home.create()
        return History(self.home.database)
