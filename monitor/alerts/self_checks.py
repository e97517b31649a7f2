"""What can be wrong with the monitor itself. Each is found by looking, with nothing written."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import groupby
from pathlib import Path

from monitor.config.errors import Problem
from monitor.store.events import Fault

_MB = 1_000_000
_FULL, _LOW = 10 * _MB, 500 * _MB
_FEW_FILES = 1000


def disk(folder: Path, known: Mapping[str, Fault]) -> Iterator[Fault]:
    space = os.statvfs(next(one for one in (folder, *folder.absolute().parents) if one.exists()))
    free, size = space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize
    files = space.f_favail if space.f_files else _FEW_FILES * 2  # some file systems do not count them
    before = known.get("disk")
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
        description = f"The monitor cannot keep its records. {reasons} Notices may repeat until this is fixed."
        yield Fault(
            key="records", cause="cannot_record", description=description, over="The monitor keeps its records again."
        )


def lost_records(how: str, now: datetime, *, restored: bool) -> Fault:
    open_ones = (
        "The open ones are restored, and may be announced once more."
        if restored
        else "The history cannot be read either, so a check that was failing may recover without a notice."
    )
    description = (
        f"The monitor's record of incidents, alerts.db, {how}, and has been started afresh. Mutes and past incidents "
        f"are gone. {open_ones}"
    )
    return Fault(key=f"lost records {now}", cause="cannot_record", description=description)


def destinations(checks: Sequence[str]) -> Iterator[Fault]:
    """`checks` had a destination, and the files now give them none."""
    if checks:
        more = f" and {len(checks) - 1} more" if len(checks) > 1 else ""
        yield _destination_lost(
            f"The project's files no longer name a destination for {checks[0]}{more}. The last ones are "
            "used until a restart. If notices should only be printed, write `alerts: {apprise: []}`."
        )


def emptied_settings() -> Fault:
    return _destination_lost(
        "synthmon.yaml named destinations, and is now empty or gone. Its last version is used until a "
        "restart. To do without those destinations, write `alerts: {apprise: []}`."
    )


def _destination_lost(description: str) -> Fault:
    over = "The project's files say where notices go again."
    return Fault(key="destinations", cause="destination_lost", description=description, over=over)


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
            description=f"A project file has a mistake: {first}{more}. Its last good version is used until a restart; "
            "without one, its checks do not run. Run `synthmon validate`.",
            over=f"{file or 'The project'} has no mistakes now.",
        )


def outbox(unreadable: Iterable[Path]) -> Iterator[Fault]:
    for path in unreadable:
        description = f"A result could not be read, so if it was a failure, no alert was sent. It is kept at {path}"
        yield Fault(key=f"outbox {path.name}", cause="unreadable_result", description=description)
