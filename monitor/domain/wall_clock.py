"""Noticing that the machine's clock was set, which is not the same as time going by."""

import time
from datetime import timedelta

_WITH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # nobody sets it, and a suspension counts
_SMALLEST_STEP = 1  # seconds


class WallClock:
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
