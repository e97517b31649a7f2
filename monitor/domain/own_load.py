"""How much of a stretch of time went to this machine's own work, and not to waiting for a site."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from monitor.domain import awake

_SCHEDULER = Path("/proc/thread-self/schedstat")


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
            _, queued_ns, wake_ups = map(int, _SCHEDULER.read_bytes().split())
        except (OSError, ValueError):  # only Linux says
            queued_ns = wake_ups = 0
        working = time.thread_time()
        return cls(working, queued_ns / 1e9, wake_ups, time.process_time() - working, awake.gaps())

    def since(self) -> Self:
        now = vars(self.now())
        return type(self)(**{name: now[name] - before for name, before in vars(self).items()})
