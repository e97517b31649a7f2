"""Deleting evidence and history that have outlived the `retention` setting."""

import json
import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from monitor.config.settings import Retention
from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.outbox import Outbox, owed_run_ids
from monitor.store.running import markers

_DRAFT_LIFE = 3600  # seconds; no write takes this long


@dataclass(frozen=True)
class Pruned:
    folders: int
    rows: int


def prune(home: Home, retention: Retention, now: datetime) -> Pruned:
    """Evidence goes first: on a full disk, even deleting rows needs the room that this makes."""
    folders = _expired_folders(home, retention, now)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # another process may be pruning too
    for folder in (home.outbox, home.running, home.locks):
        _remove_drafts(folder, now)
    _remove_refused(home, now - timedelta(seconds=retention.failed))
    with History(home.database) as history:
        return Pruned(len(folders), history.forget(before=now - timedelta(seconds=retention.history)))


def _expired_folders(home: Home, retention: Retention, now: datetime) -> list[Path]:
    # A run is marked before it has a folder, and is in the outbox before it is unmarked. Read in that order too.
    expired = [name for name in names_in_folder(home.runs) if _has_expired(home, name, retention, now)]
    keep = {marker.run_id for marker in markers(home)}
    keep.update(owed_run_ids(home))
    return [home.runs / name for name in expired if name not in keep]


def _has_expired(home: Home, run_id: str, retention: Retention, now: datetime) -> bool:
    if not (started := _started_at(run_id)):
        return False
    age = (now - started).total_seconds()
    if_passed, if_failed = age >= retention.passed, age >= retention.failed
    if if_passed == if_failed:  # so its result need not be read
        return if_passed
    return if_passed if _passed(home.runs / run_id) else if_failed


def _started_at(run_id: str) -> datetime | None:
    """None for a folder that somebody else put there."""
    try:
        started = datetime.fromisoformat(run_id.partition("-")[0])
    except ValueError:
        return None
    return started if started.tzinfo else None


def _passed(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / "result.json").read_bytes())["health"] == "OK")
    except (OSError, ValueError, KeyError):  # such as an interrupted run
        return False


def _remove_refused(home: Home, before: datetime) -> None:
    for notice in Outbox(home.outbox).refused():
        if (written := _started_at(notice.stem)) and written < before:
            notice.unlink(missing_ok=True)


def _remove_drafts(folder: Path, now: datetime) -> None:
    """Left by a process that was killed in the middle of an atomic write."""
    for draft in folder.glob(".*.tmp"):
        try:
            if now.timestamp() - draft.stat().st_mtime > _DRAFT_LIFE:
                draft.unlink()
        except FileNotFoundError:
            continue
