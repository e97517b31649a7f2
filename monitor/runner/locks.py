"""Waiting for a lock that other threads and other processes want too, in a way that closing can cut short."""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from monitor.runner.errors import Stopped
from monitor.store.files import try_lock


class Locks:
    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        # Our own threads queue here, so that hundreds of checks on one account hold one descriptor between them.
        self._queues: dict[Path, threading.Lock] = {}

    @contextmanager
    def holding(self, path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
        """`on_wait` is called if another process has it. Raises Stopped."""
        with self._queues.setdefault(path, threading.Lock()), _opened_if_possible(path) as descriptor:
            if descriptor is not None and not try_lock(descriptor):
                on_wait()
                self._wait(descriptor)
            yield

    @contextmanager
    def holding_if_free(self, path: Path) -> Iterator[bool]:
        with _opened_if_possible(path) as descriptor:
            yield descriptor is None or try_lock(descriptor)

    def _wait(self, descriptor: int) -> None:
        """Polling would never get a turn beside a busy daemon, and a blocked `flock` cannot be woken.

        So a thread blocks on a copy of the descriptor. The lock lasts until both are closed.
        """
        copy, taken = os.dup(descriptor), threading.Event()

        def take() -> None:
            fcntl.flock(copy, fcntl.LOCK_EX)
            os.close(copy)
            taken.set()

        threading.Thread(target=take, daemon=True).start()
        while not taken.wait(0.2):
            if self._closed.is_set():
                raise Stopped


@contextmanager
def _opened_if_possible(path: Path) -> Iterator[int | None]:
    """A disk with no room for a lock must not stop the check. Only other processes are then not kept out."""
    descriptor = None
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)
