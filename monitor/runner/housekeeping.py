"""Keeps a machine from filling up over months. The daemon does this on a timer, and `run` when it ends.

Evidence and history go once they outlive `retention`. When the disk runs low, the evidence of old passes goes first.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from monitor.config.project import Project
from monitor.config.settings import Retention
from monitor.runner.spawn import remove_abandoned_workers
from monitor.store.alert_tables import pending_run_ids
from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import STORAGE_ERRORS, Home, explain
from monitor.store.store import markers

log = logging.getLogger(__name__)

_DRAFT_LIFE = 3600  # seconds; no write takes this long


@dataclass(frozen=True)
class Pruned:
    folders: int
    rows: int


def prune(home: Home, retention: Retention, now: datetime) -> Pruned:
    """Deletes what has expired. Evidence goes first: on a full disk, even deleting rows needs room."""
    folders = _expired_folders(home, retention, now)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # another process may be pruning too
    deleted = sum(not folder.exists() for folder in folders)
    for folder in (home.outbox, home.locks):
        _remove_drafts(folder, now)
    with History(home.database) as history:
        return Pruned(deleted, history.forget(before=now - timedelta(seconds=retention.history)))


def in_use(home: Home) -> set[str] | None:
    """Returns the runs that are under way or whose evidence a notice may need, or None if that cannot be read."""
    try:
        return {marker.run_id for marker in markers(home)} | pending_run_ids(home)
    except Exception as error:  # one bad row or file must not end retention
        log.error(
            "cannot tell which evidence is still needed (%s), so the evidence of failed runs is kept",
            type(error).__name__,
        )
        return None


def _expired_folders(home: Home, retention: Retention, now: datetime) -> list[Path]:
    # A run is marked before it has a folder, and is in the outbox before it is unmarked. Read in that order too.
    expired = [name for name in names_in_folder(home.runs) if _has_expired(home, name, retention, now)]
    if (keep := in_use(home)) is None:  # a run under way has no result yet, so it counts as failed
        cautious = retention.model_copy(update={"failed": max(retention.failed, Retention().failed)})
        keep = {name for name in expired if not _has_expired(home, name, cautious, now)}
    return [home.runs / name for name in expired if name not in keep]


def _has_expired(home: Home, run_id: str, retention: Retention, now: datetime) -> bool:
    if not (started := started_at(run_id)):
        return False
    age = (now - started).total_seconds()
    if_passed, if_failed = age >= retention.passed, age >= retention.failed
    if if_passed == if_failed:  # so its result need not be read
        return if_passed
    return if_passed if has_passed(home.runs / run_id) else if_failed


def started_at(run_id: str) -> datetime | None:
    """Reads the time in a run's id. It returns None for a folder that somebody else put there."""
    try:
        started = datetime.fromisoformat(run_id.partition("-")[0])
    except ValueError:
        return None
    return started if started.tzinfo else None


def has_passed(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / "result.json").read_bytes())["health"] == "OK")
    except (OSError, ValueError, KeyError, TypeError, RecursionError):  # such as an interrupted run
        return False


def _remove_drafts(folder: Path, now: datetime) -> None:
    """Deletes the files of processes that were killed in the middle of an atomic write."""
    for draft in folder.glob(".*.tmp"):
        with suppress(OSError):
            if now.timestamp() - draft.stat().st_mtime > _DRAFT_LIFE:
                draft.unlink()


# The watcher calls a disk low at 500 MB, a tenth of its size or 1,000 files, and sound again at twice that.
_BYTES, _SHARE, _FILES = 2_000_000_000, 0.25, 10_000


def room_to_keep(size: float) -> float:
    """Returns the bytes to keep free on a disk of this size."""
    return min(_BYTES, size * _SHARE)


def is_low(home: Home) -> bool:
    space = os.statvfs(home.runs)
    few_files = space.f_favail < min(_FILES, space.f_files * _SHARE)  # some file systems count none
    return few_files or space.f_bavail * space.f_frsize < room_to_keep(space.f_blocks * space.f_frsize)


def make_room(home: Home, failures: set[str]) -> int:
    """Delete the folders of passes, oldest first, for as long as the disk is low. Returns how many went.

    `failures` remembers the runs that did not pass, so that a disk that stays low is not read again at each call.
    """
    if not home.runs.is_dir() or not is_low(home):
        return 0
    names = set(names_in_folder(home.runs))  # before `in_use`, since a run is marked before it has a folder
    failures &= names
    spared, deleted = (in_use(home) or set()) | _last_passes(home), 0
    for name in sorted(filter(started_at, names - failures - spared)):
        if not has_passed(home.runs / name):
            failures.add(name)
            continue
        shutil.rmtree(home.runs / name, ignore_errors=True)
        deleted += not (home.runs / name).exists()
        if not is_low(home):
            break
    return deleted


def _last_passes(home: Home) -> set[str]:
    """A failure's report shows its check's last pass. A database that cannot say which must not keep the disk full."""
    found = set()
    with suppress(Exception), History(home.database) as history:
        for check in history.check_names():
            with suppress(ValueError):  # a bad row
                if result := history.last_pass(check):
                    found.add(result.run_id)
    return found


def clean_up(project: Project) -> None:
    """Does all the housekeeping once. It never raises, and a part that fails stops no other."""
    home = Home(project.home)
    with _errors_logged(home, "abandoned workers could not be cleared up"):
        if removed := remove_abandoned_workers():
            log.info("cleared up after %d abandoned workers", removed)
    with _errors_logged(home, "old runs could not be deleted"):
        pruned = prune(home, project.settings.retention, datetime.now(UTC))
        if pruned.folders or pruned.rows:
            log.info("deleted the evidence of %d runs, and %d rows of history", pruned.folders, pruned.rows)
    keep_room(home, set())


def keep_room(home: Home, failures: set[str]) -> None:
    """Calls `make_room` and logs the outcome. It never raises, and costs next to nothing while the disk has room."""
    with _errors_logged(home, "no room could be made on the disk"):
        if deleted := make_room(home, failures):
            log.warning("the disk is running low, so the evidence of %d old passed runs was deleted early", deleted)


@contextmanager
def _errors_logged(home: Home, failure: str) -> Iterator[None]:
    try:
        yield
    except STORAGE_ERRORS as error:
        log.error("%s: %s", failure, explain(home, error))
    except Exception:  # even a bug must not end housekeeping until the next restart
        log.exception(failure)
