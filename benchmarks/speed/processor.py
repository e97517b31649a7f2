"""Processor time for a browser check, side by side with a released commit's."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.rig import Rig, wait_until
from benchmarks.speed.stage import Figure, results, staged

RELEASED = "169fcc6"
_EVERY = 5  # seconds
_WARM_UP = 3  # runs, which launch the browser and learn the script


def processor_time(repeats: int) -> Iterator[Figure]:
    """Both daemons run at once, for a whole number of intervals, so every part of a run is counted equally often."""
    with ExitStack() as stack:
        ours, released = rigs = [stack.enter_context(staged(schedule=f"every {_EVERY}s"))[0] for _ in range(2)]
        daemons = [ours.start("daemon"), released.start("daemon", source=_exported(RELEASED, released))]
        wait_until(lambda: min(map(_runs_of, rigs)) >= _WARM_UP, "the first runs")
        before = [(_seconds_of(daemon), _runs_of(rig)) for daemon, rig in zip(daemons, rigs, strict=True)]
        time.sleep(repeats * _EVERY)
        now, then = (
            (_seconds_of(daemon) - seconds) / (_runs_of(rig) - runs)
            for daemon, rig, (seconds, runs) in zip(daemons, rigs, before, strict=True)
        )
        results(ours)  # which fails unless every run was healthy
    detail = f"{now:.2f} s for a check, against {then:.2f} s"
    yield Figure(f"Processor time, against commit {RELEASED}", now / then, "of it", 0.7, detail)


def _exported(commit: str, rig: Rig) -> Path:
    folder = rig.root.with_name(commit)
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "monitor"], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def _runs_of(rig: Rig) -> int:
    """Counts by the files, since opening an earlier release's database would upgrade it."""
    return len(list(rig.home.runs.glob("*/result.json")))


def _seconds_of(daemon: psutil.Process) -> float:
    """Counts the processes that have ended too, through the parents that waited for them."""
    seconds = 0.0
    for process in [daemon, *daemon.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            seconds += used.user + used.system + used.children_user + used.children_system
    return seconds
