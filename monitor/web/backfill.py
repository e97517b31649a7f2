"""Makes the summaries that are out of date, as after an upgrade, in the background of `serve`."""

import logging
import threading
import time
from collections.abc import Iterable

from starlette.types import ASGIApp, Receive, Scope, Send

from monitor.store import summaries
from monitor.store.history import History
from monitor.store.home import STORAGE_ERRORS, Home, explain
from monitor.store.summaries import DAY_MS

log = logging.getLogger(__name__)

_DAYS = 91  # that the longest range touches
_WORK, _REST = 0.002, 0.001  # seconds, so that the checks' browsers are left some of this core
_MOST_WAIT = 1  # seconds at a time, for requests to be answered
_AFTER_TROUBLE = 60  # seconds

Day = tuple[int, int]  # a check's id, and the day's start in milliseconds


class Backfill:
    """Works through its days on one thread, which ends when none is left."""

    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, threading.Lock()
        self._days: dict[Day, None] = {}  # in order, with the next to do at the end
        self._is_running = False
        self._rested_at = 0.0
        self._requests, self._no_requests = 0, threading.Event()
        self._no_requests.set()

    def giving_way(self, app: ASGIApp) -> ASGIApp:
        """Is middleware that pauses the work while a request is answered, since Python runs one thread at a time."""

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            self._requests += 1
            self._no_requests.clear()
            try:
                await app(scope, receive, send)
            finally:
                self._requests -= 1
                if not self._requests:
                    self._no_requests.set()

        return answer

    def start(self) -> None:
        """Looks for such days in every check, so that they are ready before anybody asks for them."""
        threading.Thread(target=self._find, daemon=True).start()

    def hurry(self, days: Iterable[Day]) -> None:
        """Puts these days before the others, the newest first."""
        with self._lock:
            for day in sorted(days, key=lambda day: day[1]):
                self._days.pop(day, None)
                self._days[day] = None
            if self._days and not self._is_running:
                self._is_running = True
                threading.Thread(target=self._work, daemon=True).start()

    def _find(self) -> None:
        until = (int(time.time() * 1000) // DAY_MS + 1) * DAY_MS
        found = []
        try:
            with History(self._home.database) as history:
                for (check_id,) in history.db.execute("SELECT id FROM checks").fetchall():
                    self._rest()
                    days = summaries.stored(history.db, check_id, 24, until - _DAYS * DAY_MS, until)
                    found += [(check_id, day.start_ms) for day in days if not day.packed]
        except STORAGE_ERRORS:  # which every page reports
            return
        with self._lock:
            wanted = dict.fromkeys(sorted(found, key=lambda day: day[1]))
            self._days = {day: None for day in wanted if day not in self._days} | self._days
        self.hurry([])

    def _work(self) -> None:
        while day := self._next():
            try:
                with History(self._home.database) as history:
                    summaries.rebuild(history.db, *day, self._rest)
            except Exception as error:  # the next page that needs the day asks for it again
                log.error("older runs could not be read into the charts: %s", explain(self._home, error))
                time.sleep(_AFTER_TROUBLE)
            with self._lock:
                self._days.pop(day, None)

    def _next(self) -> Day | None:
        with self._lock:
            self._is_running = bool(self._days)
            return next(reversed(self._days), None)

    def _rest(self) -> None:
        if time.monotonic() - self._rested_at > _WORK:
            time.sleep(_REST)
            self._no_requests.wait(_MOST_WAIT)
            self._rested_at = time.monotonic()
