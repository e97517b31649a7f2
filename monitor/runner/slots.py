"""Decides which run starts next, so that a site that hangs cannot keep another waiting."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from monitor.runner.job import Stopped

_SPARE_AFTER = 3  # seconds in which no run has started, after which the spare worker is given out
_SPARE_KEPT = 600  # seconds for which it then stays warm
_AT_WORK_FOR = 0.1  # seconds, after which a run with no browser is taken to be waiting for its site


@dataclass(eq=False)
class _Ticket:
    site: str
    started: float = 0
    admitted: threading.Event = field(default_factory=threading.Event)


class Slots:
    """The next slot goes to the site that holds the fewest, and within a site in order of arrival."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._waiting: list[_Ticket] = []
        self._holding: list[_Ticket] = []
        self._lock, self._closed = threading.Lock(), False
        self._timer: threading.Timer | None = None

    @contextmanager
    def held(self, site: str) -> Iterator[None]:
        """Waits for a slot. Raises Stopped."""
        ticket = _Ticket(site)
        try:
            with self._lock:
                self._waiting.append(ticket)
                self._admit()
            ticket.admitted.wait()
            if self._closed:
                raise Stopped
            yield
        finally:
            with self._lock:
                (self._holding if ticket.admitted.is_set() else self._waiting).remove(ticket)
                self._admit()

    def resize(self, size: int) -> None:
        with self._lock:
            self.size = size
            self._admit()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._admit()

    def _makes_room(self, held_by_site: int) -> bool:
        """Says whether the next in line may start, given how many slots its site holds."""
        raise NotImplementedError

    def _admit(self) -> None:
        held = Counter(ticket.site for ticket in self._holding)
        while self._waiting:
            ticket = min(self._waiting, key=lambda waiting: held[waiting.site])
            if not self._closed and not self._makes_room(held[ticket.site]):
                break
            self._waiting.remove(ticket)
            self._holding.append(ticket)
            held[ticket.site] += 1
            ticket.started = time.monotonic()
            ticket.admitted.set()
        if self._waiting and not self._timer:  # time alone can make room
            self._timer = threading.Timer(_AT_WORK_FOR, self._admit_again)
            self._timer.start()

    def _admit_again(self) -> None:
        with self._lock:
            self._timer = None
            self._admit()


class BrowserSlots(Slots):
    """There are `size` for anyone. One more is kept for a site that has none while all the others stay taken."""

    _spare_kept_until = 0.0

    @property
    def workers_to_keep(self) -> int:
        return self.size + (time.monotonic() < self._spare_kept_until)

    def _makes_room(self, held_by_site: int) -> bool:
        if len(self._holding) != self.size:
            return len(self._holding) < self.size
        now = time.monotonic()
        if held_by_site or now - self._holding[-1].started < _SPARE_AFTER:
            return False
        self._spare_kept_until = now + _SPARE_KEPT
        return True


class RequestSlots(Slots):
    """Any number may wait for their sites, but only `size` start at once: a crowd would add to each one's timings."""

    def _makes_room(self, held_by_site: int) -> bool:
        now = time.monotonic()
        return sum(now - ticket.started < _AT_WORK_FOR for ticket in self._holding) < self.size
