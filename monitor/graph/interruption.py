"""SIGTERM ends the step in progress, wherever it is waiting, so that `cleanup` gets the time that is left."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """Not an Exception, so that nothing on the way takes it for a failure of its own."""


class Interruption:
    def __init__(self) -> None:
        self.happened = False
        self._asked = self._allowed = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """On the main thread."""
        before = signal.signal(signal.SIGTERM, self._ask)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Raises Interrupted."""
        self._allowed = True
        try:
            if self._asked:
                self._ask()
            yield
        finally:
            self._allowed = False

    def _ask(self, *_: object) -> None:
        self._asked = True
        if self._allowed:
            self._allowed, self.happened = False, True
            raise Interrupted
