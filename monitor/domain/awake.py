"""Measures time so that neither a pause nor this machine's own work counts against a site.

A thread looks at the time five times a second. A longer gap, in which the process used no processor, was a pause.
"""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Self

STALL = 2.0  # seconds lost, from which what was seen meanwhile is in doubt
_INTERVAL = 0.2
_LONGEST_GAP = 0.7
_LATE_GAP = 0.25
_WITH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # goes on while the machine is suspended


class _PauseDetector:
    def __init__(self) -> None:
        self.paused = 0.0  # on the monotonic clock, which leaves a suspended machine out by itself
        self.lost = 0.0
        self.gaps = 0.0
        self.counts_freezes = False
        self.resumed_at = float("-inf")
        self.last: tuple[float, float, float] | None = None
        self.lock = threading.Lock()

    def look(self) -> float:
        """Reads the clock and notes any pause. Every reader does this, since any thread may be first after one."""
        with self.lock:
            monotonic, whole, used = time.monotonic(), time.clock_gettime(_WITH_SLEEP), time.process_time()
            if self.last:
                busy = 0 if self.counts_freezes else used - self.last[2]
                gap = whole - self.last[1] - busy
                self.gaps += gap if gap > _LATE_GAP else 0
                if gap > _LONGEST_GAP:
                    self.lost += gap - _INTERVAL
                    self.paused += max(monotonic - self.last[0] - busy - _INTERVAL, 0)
                    self.resumed_at = monotonic - self.paused
                self.last = monotonic, whole, used
            return monotonic - self.paused

    def run(self) -> None:
        while True:
            time.sleep(_INTERVAL)
            self.look()


_detector = _PauseDetector()


@cache
def keep_watch() -> None:
    """Starts watching for pauses. Until then, `now` is the monotonic clock."""
    _detector.last = time.monotonic(), time.clock_gettime(_WITH_SLEEP), time.process_time()
    threading.Thread(target=_detector.run, name="awake", daemon=True).start()


def count_freezes() -> None:
    """Makes any gap a pause. Where attempts share a process, one that holds the interpreter pauses all the others."""
    _detector.counts_freezes = True


def now() -> float:
    return _detector.look()


def lost() -> float:
    """Returns all the seconds for which this process has been paused or suspended."""
    _detector.look()
    own_work = time.thread_time() if _detector.counts_freezes else 0  # which is no pause to this thread
    return _detector.lost - own_work


def gaps() -> float:
    """Returns all the seconds in which this process may have stood still, however briefly."""
    _detector.look()
    return _detector.gaps


def since_pause() -> float:
    return _detector.look() - _detector.resumed_at


_SCHEDULER = Path("/proc/thread-self/schedstat")
_LONGEST_LINE = 100  # bytes, for its three numbers


@dataclass(frozen=True)
class OwnLoad:
    """Totals in seconds for the calling thread. The difference of two is what happened between them."""

    working: float
    queued: float  # ready to run, with no processor free
    wake_ups: int
    other_threads: float  # their work, which may have held the interpreter
    paused: float  # at most

    @classmethod
    def now(cls) -> Self:
        try:
            with _SCHEDULER.open("rb", buffering=0) as file:  # a buffer would triple the system calls
                _, queued_ns, wake_ups = map(int, file.read(_LONGEST_LINE).split())
        except (OSError, ValueError):  # only Linux says
            queued_ns = wake_ups = 0
        working = time.thread_time()
        return cls(working, queued_ns / 1e9, wake_ups, time.process_time() - working, gaps())

    def since(self) -> Self:
        now = vars(self.now())
        return type(self)(**{name: now[name] - before for name, before in vars(self).items()})


_SMALLEST_STEP = 1  # seconds


class WallClock:
    """Notices that the machine's clock was set, which is not the same as time going by."""

    def __init__(self) -> None:
        self._booted_at = booted_at()

    def take_step(self) -> timedelta:
        """Returns how far the clock was set forward since the last call, or since this was made. Back is negative."""
        step = booted_at() - self._booted_at
        if abs(step) < _SMALLEST_STEP:
            return timedelta()
        self._booted_at += step
        return timedelta(seconds=step)


def booted_at() -> float:
    """Returns when the machine started, in Unix time. It moves when the clock is set, and by just as much."""
    while True:
        before, wall, after = time.clock_gettime(_WITH_SLEEP), time.time(), time.clock_gettime(_WITH_SLEEP)
        if after - before < _SMALLEST_STEP / 10:  # or we were paused between the readings
            return round(wall - before, 2)
