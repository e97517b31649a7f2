"""Runs that are under way, and those that await the watcher."""

import sqlite3
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel

from monitor.store import database
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.fallback import Fallback
from monitor.store.home import Home


class Marker(BaseModel):
    """It stands until its run is committed, so that one whose process was killed is not forgotten."""

    run_id: str
    check: str
    started_at: datetime
    alert: bool


def mark(db: sqlite3.Connection, marker: Marker) -> None:
    db.execute("REPLACE INTO running VALUES (?, ?, ?)", [marker.run_id, marker.check, marker.model_dump_json()])


def markers(home: Home) -> list[Marker]:
    with suppress(*STORAGE_ERRORS):
        return [Marker.model_validate_json(text) for (text,) in database.read(home, "SELECT value FROM running")]
    return []


def backlog(home: Home) -> tuple[int, float | None]:
    """How many results await the watcher, and the Unix time at which the oldest came."""
    count, times = 0, []
    with suppress(*STORAGE_ERRORS):
        [(count, oldest)] = database.read(home, "SELECT count(*), min(at) FROM queue")
        times = [oldest] if count else []
    files = list(Fallback(home).waiting().values())
    with suppress(FileNotFoundError):  # the watcher has just finished with it
        times += [path.lstat().st_mtime for path in files[:1]]
    return count + len(files), min(times, default=None)
