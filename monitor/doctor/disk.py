"""How long the disk will last, from what the last day added to it and how long `retention` keeps that."""

import shutil
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from monitor.config.project import Project
from monitor.config.settings import Retention
from monitor.doctor.outcome import ProbeResult
from monitor.runner.disk import room_to_keep
from monitor.store.database import connect
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.files import names_in_folder
from monitor.store.home import Home
from monitor.store.retention import has_passed, started_at
from monitor.store.tallies import Tallies

_DAY = 86400
_FEWEST_RUNS, _SHORTEST_SPAN = 10, 60  # seconds; less than these says nothing of a rate
_SAMPLE = 2000  # folders, of what can be millions
_LOW = 500_000_000  # bytes, at which the watcher calls the disk nearly full


class Growth(NamedTuple):
    """Of one kind of record, in bytes."""

    size: float
    a_day: float
    days_kept: float

    def added_in(self, days: float) -> float:
        """It stops growing once retention deletes as much as each day adds."""
        return min(self.a_day * days, max(self.a_day * self.days_kept - self.size, 0))


def disk(project: Project) -> Iterator[ProbeResult]:
    home = Home(project.home)
    with suppress(*STORAGE_ERRORS):  # `state` has said so
        space, parts = shutil.disk_usage(home.path), growth_of(home, project.settings.retention, datetime.now(UTC))
        if parts:
            yield forecast(*parts, free=space.free, size=space.total)
        else:
            why = "the last day has too few runs to say how long that will last"
            yield ProbeResult("skip", "disk", f"{_in_words(space.free)} is free; {why}")


def forecast(history: Growth, failures: Growth, passes: Growth, *, free: float, size: float) -> ProbeResult:
    """Passes cannot fill the disk, since their evidence makes way for the rest."""
    parts = (history, failures, passes)
    facts = (
        f"{_in_words(free)} is free, and a day adds {_in_words(history.a_day)} of history, "
        f"{_in_words(failures.a_day)} of failures' evidence and {_in_words(passes.a_day)} of passes'"
    )
    room = free + passes.size - min(_LOW, size / 10)

    def fills_in(days: float) -> bool:
        return history.added_in(days) + failures.added_in(days) > room

    if fills_in(longest := max(part.days_kept for part in parts)):
        days = bisect_left(range(1, min(int(longest), 10**6) + 2), True, key=fills_in)
        lasts = f"about {days:,} days" if days > 1 else "a day or less"
        return ProbeResult("warn", "disk", f"it will last {lasts}; shorten `retention`, or add room. {facts}")
    added = sum(part.added_in(longest) for part in parts)
    level = f"the state levels off at about {_in_words(sum(part.size for part in parts) + added)}"
    if added > free - room_to_keep(size):
        level = "the evidence of passes will be deleted early to make room"
    return ProbeResult("ok", "disk", f"it will not fill at this rate, and {level}. {facts}")


def growth_of(home: Home, retention: Retention, now: datetime) -> tuple[Growth, Growth, Growth] | None:
    """Of the history, the evidence of failures and that of passes. None if too little has run to tell."""
    with closing(connect(home.database)) as database:
        rows, recent, first = Tallies(database).runs_kept(now - timedelta(days=1))
        pages, unused, page_size = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        (roots,) = database.execute("SELECT count(*) FROM sqlite_master WHERE rootpage > 0").fetchone()
    span = min(now.timestamp() - first, _DAY)
    if recent < _FEWEST_RUNS or span < _SHORTEST_SPAN:
        return None
    # Each table and index has one page even when it is empty, which would swell a young history's rows.
    a_row = (pages - unused - roots) * page_size / rows
    history = Growth(pages * page_size, a_row * recent * _DAY / span, retention.history / _DAY)
    folders = _sample(home, now)

    def evidence(life: float, *, passed: bool) -> Growth:
        own, window = [one for one in folders if one.passed == passed], min(span, life)
        added = sum(one.size for one in own if one.age <= window)
        return Growth(sum(one.size for one in own), added * _DAY / window if window else 0, life / _DAY)

    return history, evidence(retention.failed, passed=False), evidence(retention.passed, passed=True)


class _Folder(NamedTuple):
    age: float  # seconds
    passed: bool
    size: float  # of all the folders that it stands for


def _sample(home: Home, now: datetime) -> list[_Folder]:
    names = sorted(names_in_folder(home.runs))
    stride = len(names) // _SAMPLE + 1
    return [
        _Folder((now - started).total_seconds(), has_passed(home.runs / name), _size_of(home.runs / name) * stride)
        for name in names[::stride]
        if (started := started_at(name))
    ]


def _size_of(folder: Path) -> int:
    """As the disk counts it, in whole blocks."""
    size = 0
    with suppress(OSError):  # retention may be deleting it
        for path in (folder, *folder.rglob("*")):
            size += path.lstat().st_blocks * 512
    return size


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
