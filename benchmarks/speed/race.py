"""Time, in alternating turns with the hand-written check, so that both meet the same machine."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.speed.stage import Figure, seconds_for, staged, synthmon
from monitor.config.project import load_project
from monitor.runner.runner import Runner

_BY_HAND = str(Path(__file__).with_name("by_hand.py"))
_REST = 1  # seconds between turns, so that one's clearing up is not charged to the next


def runs(repeats: int) -> Iterator[Figure]:
    with staged() as (rig, site):
        project = load_project(rig.root)
        with Runner(project) as runner:  # the daemon's own way of running a check

            def warm() -> float:
                started = time.monotonic()
                result = runner.run(*project.checks())
                if result.verdict != "healthy":
                    raise SystemExit(f"FAIL: {result.health_description}")
                return time.monotonic() - started

            def by_hand() -> float:
                command = [sys.executable, _BY_HAND, site.url, site.username]
                return seconds_for(command, rig.environment | {"PASSWORD": site.password})

            turns = (warm, by_hand, lambda: synthmon(rig, "run"))
            # The first of each learns the script and fills the disk cache.
            samples = [[time.sleep(_REST) or turn() for turn in turns] for _ in range(repeats + 1)][1:]
    ours_warm, theirs, ours_cold = zip(*samples, strict=True)
    yield Figure("Playwright, as a whole process", median(theirs), "s", detail=_spread(theirs))
    for name, ours, limit in (("A replayed run in a warm worker", ours_warm, 0.5), ("A cold run", ours_cold, 1.1)):
        ratio = median(one / other for one, other in zip(ours, theirs, strict=True))
        yield Figure(name, ratio, "of it", limit, f"{median(ours):.2f} s, {_spread(ours)}")


def commands(repeats: int) -> Iterator[Figure]:
    with staged(schedule="every 5m") as (rig, _):
        synthmon(rig, "run")
        for command in ("--help", "validate", "status"):
            yield Figure(f"synthmon {command}", median(synthmon(rig, command) for _ in range(repeats)), "s", 0.5)


def _spread(times: tuple[float, ...]) -> str:
    return f"from {min(times):.2f} to {max(times):.2f}"
