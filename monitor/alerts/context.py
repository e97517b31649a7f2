"""Holds what every stage of a pass is given, and the jobs that may fail or hang.

A job that has failed is left alone for a while, so that it does not fill the log.
"""

import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from monitor.alerts.channels.base import DeliveryFailed, in_background
from monitor.alerts.project_files import AlertPolicy, CheckRef, ProjectFiles
from monitor.alerts.routing import Routes
from monitor.config.errors import SecretUnavailable
from monitor.domain.verdict import Verdict
from monitor.store.incidents import OVERDUE, AlertState, CheckState, Kind

log = logging.getLogger(__name__)


GRAVEST_FIRST: list[Kind] = [Verdict.UNHEALTHY, OVERDUE, Verdict.INCONCLUSIVE, Verdict.BLOCKED, Verdict.DEGRADED]


@dataclass(frozen=True)
class Context:
    state: AlertState
    files: ProjectFiles
    routes: Routes
    now: datetime
    can_wait: bool = False  # another pass will follow, so this one may wait for more to be known
    pauses: dict[str, datetime] = field(default_factory=dict)  # until when each check backs off

    def policy(self, check: CheckState) -> AlertPolicy:
        return self.files.policy(check.check, CheckRef(check.flow, check.profile))


def is_graver(level: Kind, other: Kind) -> bool:
    return GRAVEST_FIRST.index(level) < GRAVEST_FIRST.index(other)


T = TypeVar("T")
OnDone = Callable[[Context, Future[Any]], None]

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60  # seconds
_EXPECTED = (DeliveryFailed, SecretUnavailable, sqlite3.Error, OSError)


@dataclass(frozen=True)
class Failure:
    at: datetime
    in_a_row: int
    why: str


class Jobs:
    """Runs jobs and tracks their failures. Only the watcher's own thread calls it, or touches the state."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.failing: dict[str, Failure] = {}
        self.running: dict[str, tuple[str, Future[Any], OnDone | None]] = {}

    def is_due(self, key: str) -> bool:
        if not (failure := self.failing.get(key)):
            return key not in self.running
        pause: int = min(_FIRST_PAUSE * 2 ** min(failure.in_a_row - 1, 10), _LONGEST_PAUSE)
        return key not in self.running and abs(self.now - failure.at).total_seconds() >= pause

    def attempt(self, key: str, action: Callable[[], T]) -> T | None:
        """Runs an action on this thread. A failure returns None, and is logged only as often as a job is retried."""
        try:
            outcome = action()
        except Exception as error:  # even a bug of ours must not hold back the rest
            if self.is_due(key):
                self._fail(key, key, error)
            return None
        self.failing.pop(key, None)
        return outcome

    def start(self, key: str, name: str, action: Callable[[], object], then: OnDone | None = None) -> None:
        """Runs a job on its own thread, so that it keeps no other waiting if it hangs. `finish` calls `then`."""
        if self.is_due(key):
            self.running[key] = name, in_background(action), then

    def wait(self, seconds: float, *, for_all: bool = False) -> None:
        wait([future for _, future, _ in self.running.values()], seconds, ALL_COMPLETED if for_all else FIRST_COMPLETED)

    def finish(self, context: Context) -> None:
        for key, (name, future, then) in list(self.running.items()):
            if not future.done():
                continue
            del self.running[key]
            if error := future.exception():
                self._fail(key, name, error)
            else:
                self.failing.pop(key, None)
            if then:
                then(context, future)

    def _fail(self, key: str, name: str, error: BaseException) -> None:
        expected = isinstance(error, _EXPECTED)
        why = str(error) if expected else type(error).__name__  # nobody has scrubbed a stranger's text
        before = self.failing.get(key)
        self.failing[key] = Failure(self.now, before.in_a_row + 1 if before else 1, why)
        log.error("%s failed, and will be tried again: %s", name, why, exc_info=None if expected else error)
