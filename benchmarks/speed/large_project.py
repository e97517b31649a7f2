"""What a project of 2,000 flows costs the commands that read it, and a watcher that has nothing to do."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.rig import wait_until
from benchmarks.speed.stage import STEPS, Figure, staged, synthmon

_FLOWS = 2000
_IDLE_FOR = 30  # seconds


def large_project(repeats: int) -> Iterator[Figure]:
    with staged(schedule="every 5m") as (rig, _):
        synthmon(rig, "run")
        for number in range(_FLOWS - 1):
            rig.write(f"flows/flow{number}.yaml", profile="demo", schedule="every 5m", steps=STEPS)
        watcher = rig.start("watch")
        wait_until(lambda: (rig.home.path / "watcher.pulse").exists(), "the watcher's first pass")
        time.sleep(3)
        before = sum(watcher.cpu_times()[:2])
        time.sleep(_IDLE_FOR)
        share = 100 * (sum(watcher.cpu_times()[:2]) - before) / _IDLE_FOR
        yield Figure(f"An idle watcher with {_FLOWS:,} flows", share, "% core", 1)
        for command in ("validate", "status"):
            took = median(synthmon(rig, command) for _ in range(repeats))
            yield Figure(f"synthmon {command} with {_FLOWS:,} flows", took, "s", 1.5)
