"""What can be wrong with the monitor itself. Each is found by looking, with nothing written."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby
from pathlib import Path

from monitor.config.errors import Problem
from monitor.store.incidents import Fault, Notification

_MB = 1_000_000
_FULL, _LOW = 10 * _MB, 500 * _MB
_FEW_FILES = 1000
_REPORT_AFTER = timedelta(minutes=15)
_FAILING = "delivery_failing", "keeps failing"


def disk(folder: Path, before: Fault | None = None) -> Iterator[Fault]:
    space = os.statvfs(next(one for one in (folder, *folder.absolute().parents) if one.exists()))
    free, size = space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize
    files = space.f_favail if space.f_files else _FEW_FILES * 2  # some file systems do not count them
    margin = 2 if before else 1  # so that hovering at the line sends one notice
    if not size or (free >= min(_LOW, size / 10) * margin and files >= _FEW_FILES * margin):
        return
    full = free < min(_FULL, size / 100) or not files or (before and before.cause == "disk_full")
    left = f"{free / _MB:.0f} MB" if files >= _FEW_FILES * margin else f"room for {files} more files"
    state, effect = ("full", "cannot be recorded") if full else ("nearly full", "will not be recorded once it fills")
    yield Fault(
        key="disk",
        cause="disk_full" if full else "disk_low",
        description=f"The monitor's disk is {state}: {folder} has {left} left. Runs and their evidence {effect}. "
        "Free some space, or shorten `retention`.",
        over="The monitor's disk has room again.",
    )


def records(errors: Mapping[str, str]) -> Iterator[Fault]:
    """`errors` says why each of the watcher's dealings with its files is failing."""
    if errors:
        reasons = " ".join(f"{what.capitalize()} failed: {why.rstrip('.')}." for what, why in errors.items())
        description = f"The monitor cannot keep its records. {reasons} Checks run and notices go out meanwhile."
        description += " If history.db is damaged, move it aside with its -wal and -shm files, and a new one is made."
        yield Fault(
            key="records", cause="cannot_record", description=description, over="The monitor keeps its records again."
        )


def lost_records(how: str, now: datetime, *, restored: bool) -> Fault:
    open_ones = "Open incidents go on." if restored else "A check that was failing may recover without a notice."
    description = f"The monitor's database, history.db, {how}. Runs, mutes and past incidents may be gone. {open_ones}"
    return Fault(key=f"lost records {now}", cause="cannot_record", description=description)


def destinations(lost: Sequence[str]) -> Iterator[Fault]:
    """`lost` had a destination, and the files now give them none. An empty name stands for the settings."""
    if lost:
        what = lost[0] + (f" and {len(lost) - 1} more" if len(lost) > 1 else "")
        how = f"The project's files no longer name a destination for {what}."
        how = how if lost[0] else "synthmon.yaml named destinations, and now says nothing or cannot be read."
        yield Fault(
            key="destinations",
            cause="destination_lost",
            description=f"{how} The last ones stay in use. To do without them, write `alerts: {{apprise: []}}`.",
            over="The project's files say where notices go again.",
        )


def delivery(pending: Iterable[Notification]) -> Iterator[Fault]:
    """Each target that has refused a notice, or still fails with an old one."""
    late = [one for one in pending if one.failed_at and (one.refused_at or one.failed_at - one.at >= _REPORT_AFTER)]
    late.sort(key=lambda one: one.refused_at is not None)
    for key, one in {one.destination + (one.target or ""): one for one in late}.items():
        cause, how = ("notice_refused", "refuses a notice in every form") if one.refused_at else _FAILING
        description = f"{one.to} {how}: {one.why.rstrip('.')}. It is still being tried."
        yield Fault(key=key, cause=cause, description=description, target=key)


def budget(day: date, spent: int, allowed: int) -> Iterator[Fault]:
    if spent >= allowed:
        description = (
            f"The model's daily token budget is spent: {spent:,} of {allowed:,}. Until midnight UTC, checks that need "
            "the model are inconclusive; the others still run. Raise `model.max_tokens_per_day` to go on sooner."
        )
        yield Fault(key=f"budget {day} {allowed}", cause="budget_spent", description=description)


def project(problems: Iterable[Problem]) -> Iterator[Fault]:
    for file, found in groupby(problems, key=lambda problem: problem.file):
        first, *others = found
        more = f" ({len(others)} more in this file)" if others else ""
        yield Fault(
            key=f"file {file}",
            cause="project_broken",
            description=f"A project file has a mistake: {first}{more}. Its last good version stays in use; "
            "without one, its checks do not run. Run `synthmon validate`.",
            over=f"{file or 'The project'} has no mistakes now.",
        )


def unreadable_results(places: Iterable[str]) -> Iterator[Fault]:
    for place in places:
        description = f"A result could not be read, so if it was a failure, no alert was sent. It is kept at {place}"
        yield Fault(key=f"outbox {Path(place).name}", cause="unreadable_result", description=description)
