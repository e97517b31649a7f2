"""Leaves a thing alone for a while after it fails, so that it neither slows the rest nor fills the log."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from monitor.alerts.destination import DeliveryFailed
from monitor.config.errors import SecretUnavailable

log = logging.getLogger(__name__)
T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60  # seconds
_EXPECTED = (DeliveryFailed, SecretUnavailable, sqlite3.Error, OSError)


@dataclass(frozen=True)
class Failure:
    at: datetime
    in_a_row: int
    why: str


class Retries:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self.failing: dict[str, Failure] = {}

    def due(self, key: str) -> bool:
        if not (failure := self.failing.get(key)):
            return True
        pause: int = min(_FIRST_PAUSE * 2 ** min(failure.in_a_row - 1, 10), _LONGEST_PAUSE)
        return abs(self._clock() - failure.at).total_seconds() >= pause  # the clock may be set back

    def attempt(self, key: str, action: Callable[[], T], name: str | None = None) -> T | None:
        """What the action returns; None if it fails, or if `key` failed too recently to be tried."""
        if not self.due(key):
            return None
        try:
            outcome = action()
        except Exception as error:  # even a bug of ours must not hold back the rest
            expected = isinstance(error, _EXPECTED)
            why = str(error) if expected else type(error).__name__  # nobody has scrubbed a stranger's text
            before = self.failing.get(key)
            self.failing[key] = Failure(self._clock(), before.in_a_row + 1 if before else 1, why)
            log.error("%s failed, and will be tried again: %s", name or key, why, exc_info=not expected)
            return None
        self.failing.pop(key, None)
        return outcome

    def succeeds(self, key: str, action: Callable[[], object], name: str | None = None) -> bool:
        self.attempt(key, action, name)
        return key not in self.failing
