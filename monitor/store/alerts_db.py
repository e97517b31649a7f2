"""`alerts.db`, the watcher's own SQLite file. It is apart from the history, so that damage there silences nothing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from monitor.store.database import version_of
from monitor.store.home import Home

# The schema's version is the number of these that have been applied. Append; never edit one that has shipped.
MIGRATIONS = (
    (
        "CREATE TABLE standings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE events (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE faults (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE taken (run_id TEXT PRIMARY KEY)",
        "CREATE TABLE mutes (flow TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL)",
        "CREATE TABLE closed (check_name TEXT NOT NULL, until REAL NOT NULL, value TEXT NOT NULL)",
        "CREATE INDEX closed_by_check ON closed (check_name, until)",
    ),
    (
        "ALTER TABLE mutes RENAME COLUMN flow TO name",
        "ALTER TABLE mutes ADD COLUMN kind TEXT NOT NULL DEFAULT 'flow'",
        "CREATE TABLE shared (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE INDEX closed_by_shared ON closed (json_extract(value, '$.shared'))",
        "CREATE TABLE acks (incident TEXT NOT NULL, at REAL NOT NULL, value TEXT NOT NULL)",
        "CREATE TABLE sent (incident TEXT NOT NULL, at REAL NOT NULL, value TEXT NOT NULL)",
        "CREATE INDEX sent_by_incident ON sent (incident)",
        "CREATE INDEX sent_by_time ON sent (at)",
    ),
)
KEPT = timedelta(days=400)  # for closed incidents, their acks and their notices
_BUSY_SECONDS = 10
_HEADER_BYTES = 100  # in which SQLite counts its transactions


def path_in(home: Home) -> Path:
    return home.path / "alerts.db"


def stamp(home: Home) -> object:
    """It changes with every write. None if there is no file to read."""
    try:
        with path_in(home).open("rb") as file:
            status = os.fstat(file.fileno())
            return status.st_ino, status.st_size, status.st_mtime_ns, file.read(_HEADER_BYTES)
    except OSError:
        return None


def set_aside(home: Home) -> Path | None:
    """With its journal, which must not be played back into the next one."""
    path, stamp = path_in(home), f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}"
    if not path.exists():
        return None
    with suppress(FileNotFoundError):
        path.with_name(f"{path.name}-journal").rename(path.with_name(f"{path.name}.damaged-{stamp}-journal"))
    return path.rename(path.with_name(f"{path.name}.damaged-{stamp}"))


def read(home: Home, query: str, *values: str | float) -> list[Any]:
    """Creates nothing: where no watcher has written yet, there are no rows."""
    with reading(home) as db:
        return db.execute(query, values).fetchall()


@contextmanager
def reading(home: Home) -> Iterator[sqlite3.Connection]:
    path = path_in(home)
    with closing(_connect(path if path.exists() and path.stat().st_size else ":memory:")) as db:
        db.execute("BEGIN")
        yield db


@contextmanager
def writing(home: Home) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    if not (path := path_in(home)).exists():
        os.close(os.open(path, os.O_CREAT, 0o600))
    with closing(_connect(path)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def _connect(path: Path | str) -> sqlite3.Connection:
    # Not WAL, which has to create files in order to read, and so cannot on a full disk.
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    try:
        if version_of(db, path, len(MIGRATIONS)) < len(MIGRATIONS):
            with db:
                db.execute("BEGIN IMMEDIATE")
                applied = version_of(db, path, len(MIGRATIONS))  # read again, now that it is our turn
                for statements in MIGRATIONS[applied:]:
                    for statement in statements:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    except BaseException:
        db.close()
        raise
    return db
