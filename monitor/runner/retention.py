"""Deleting evidence and history that have outlived the `retention` setting."""

import json
import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from monitor.config.settings import Retention
from monitor.store.alert_tables import owed_run_ids
from monitor.store.fallback import markers
from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import Home

log = logging.getLogger(__name__)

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
    deleted = sum(not folder.exists() for folder in folders)
    for folder in (home.outbox, home.locks):
        _remove_drafts(folder, now)
    with History(home.database) as history:
        return Pruned(deleted, history.forget(before=now - timedelta(seconds=retention.history)))


def in_use(home: Home) -> set[str] | None:
    """The runs that are under way, or whose evidence a notice may need. None if that cannot be read."""
    try:
        return {marker.run_id for marker in markers(home)} | owed_run_ids(home)
    except Exception as error:  # one bad row or file must not end retention
        log.error("cannot tell which evidence is still needed (%s), so that of failures is kept", type(error).__name__)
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
    """None for a folder that somebody else put there."""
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
    """Left by a process that was killed in the middle of an atomic write."""
    for draft in folder.glob(".*.tmp"):
        with suppress(OSError):
            if now.timestamp() - draft.stat().st_mtime > _DRAFT_LIFE:
                draft.unlink()
