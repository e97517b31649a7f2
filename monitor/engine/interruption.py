"""SIGTERM ends the step in progress, wherever it is waiting, so that `cleanup` gets the time that is left."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class Interrupted(BaseException):
    """Ends a step. It is no Exception, so that nothing on the way takes it for a failure of its own."""


class Interruption:
    def __init__(self) -> None:
        self.happened = False
        self.wake: Callable[[], None] = lambda: None  # ends the step's wait, on a thread that no signal reaches
        self._asked = self._allowed = self._woken = False
        self._waking, self._alarm = threading.Lock(), threading.Event()

    @contextmanager
    def listening(self) -> Iterator[Self]:
        """Takes SIGTERM as a request to stop. Only the main thread may use this."""
        before = signal.signal(signal.SIGTERM, self._ask)
        try:
            yield self
        finally:
            signal.signal(signal.SIGTERM, before)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Marks the code that a request to stop may end, by raising Interrupted."""
        self._allowed = True
        try:
            if self._asked:
                self._ask()
            yield
        finally:
            with self._waking:
                self._allowed = False
            if self._woken:  # whatever the step made of its cut connection, that was not the site's doing
                self._woken, self.happened = False, True
                self._alarm.clear()
                raise Interrupted

    def sleep(self, seconds: float) -> None:
        """Waits, or raises Interrupted."""
        if self._alarm.wait(seconds):
            raise Interrupted

    def forget(self) -> None:
        """Lets steps be taken again, where the request was meant for only one of them."""
        self._asked = self.happened = False

    def ask_from_another_thread(self) -> None:
        with self._waking:
            self._asked = True
            if self._allowed:
                self._woken = True
                self._alarm.set()
                self.wake()

    def _ask(self, *_: object) -> None:
        self._asked = True
        if self._allowed:
            self._allowed, self.happened = False, True
            raise Interrupted
