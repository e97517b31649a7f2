"""Leaves a thing alone for a while after it fails, so that it neither slows the rest nor fills the log."""

import logging
import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

from monitor.config.errors import SecretUnavailable
from monitor.watcher.destination import DeliveryFailed

log = logging.getLogger(__name__)
T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0
_EXPECTED = (DeliveryFailed, SecretUnavailable, sqlite3.Error, OSError)


class Retries:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failing: dict[str, tuple[float, float]] = {}  # when to try again, and the pause that gave

    def due(self, name: str) -> bool:
        return name not in self._failing or self._clock() >= self._failing[name][0]

    def attempt(self, name: str, action: Callable[[], T]) -> T | None:
        """What the action returns; None if it fails, or if `name` failed too recently to be tried."""
        if not self.due(name):
            return None
        try:
            outcome = action()
        except Exception as error:  # even a bug of ours, met on one result, must not hold back the others
            pause = min(self._failing[name][1] * 2, _LONGEST_PAUSE) if name in self._failing else _FIRST_PAUSE
            self._failing[name] = (self._clock() + pause, pause)
            log.error("%s failed, and will be tried again: %s", name, error, exc_info=not isinstance(error, _EXPECTED))
            return None
        self._failing.pop(name, None)
        return outcome
