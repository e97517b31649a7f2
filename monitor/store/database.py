"""The one SQLite file: opening it, upgrading it, and transactions on it."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from monitor.store import schema
from monitor.store.errors import is_damage
from monitor.store.files import locked
from monitor.store.home import Home

BUSY_SECONDS = 30
_ONE_DATABASE = 3  # the version that took in the files which had stood beside it
_ENDINGS = ("-shm", "-wal", "")


class NewerDatabase(sqlite3.DatabaseError):
    """The file was written by a later synthmon, whose data this one could damage."""


def connect(path: Path, *, shared: bool = False) -> sqlite3.Connection:
    """Open the database in autocommit mode, creating or upgrading it if need be.

    One that is `shared` may pass between threads, and leaves the waiting for other writers to its user.
    """
    # SQLite does not wait its turn when switching to WAL, and the daemon and the watcher often start together.
    with locked(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            _start_afresh(path)
        try:
            return _open(path, "mode=rw", shared=shared)
        except sqlite3.OperationalError as error:
            # A full or read-only disk cannot take the log's index. With nothing in the log, it can be read without.
            log = Path(f"{path}-wal")
            if is_damage(error) or (log.exists() and log.stat().st_size):
                raise
            with suppress(sqlite3.OperationalError):
                return _open(path, "immutable=1", shared=shared)
            raise


def _open(path: Path, mode: str, *, shared: bool) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?{mode}"
    db = sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, check_same_thread=not shared, uri=True)
    try:
        _migrate(db, path)
        if shared:
            db.execute("PRAGMA busy_timeout = 0")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Inside another, it is part of that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def opened(home: Home) -> closing[sqlite3.Connection]:
    home.create()
    return closing(connect(home.database))


def read(home: Home, query: str, *values: str | float) -> list[Any]:
    with opened(home) as db:
        return db.execute(query, values).fetchall()


@contextmanager
def writing(home: Home) -> Iterator[sqlite3.Connection]:
    with opened(home) as db, transaction(db):
        yield db


def set_aside_if_ruined(path: Path) -> Path | None:
    """Returns its new name. One that still opens is left for a person to judge, since most of it may be sound."""
    with locked(path.with_suffix(".lock")):
        try:
            with closing(sqlite3.connect(path)) as db:
                db.execute("SELECT count(*) FROM sqlite_master")
            return None
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        aside = path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}")
        for ending in _ENDINGS:
            with suppress(FileNotFoundError):
                Path(f"{path}{ending}").rename(f"{aside}{ending}")
        return aside


def compress(text: bytes, sample: bytes) -> bytes:
    compressor = zlib.compressobj(memLevel=5, zdict=sample)
    return compressor.compress(text) + compressor.flush()


def decompress(compressed: bytes, sample: bytes) -> bytes:
    try:
        return zlib.decompressobj(zdict=sample).decompress(compressed)
    except (zlib.error, TypeError) as error:
        raise sqlite3.DataError(f"a stored result is damaged ({error})") from None


def _start_afresh(path: Path) -> None:
    """A process may still hold the old files open, and their log must not be taken for the new database's."""
    for ending in _ENDINGS:
        Path(f"{path}{ending}").unlink(missing_ok=True)
    os.close(os.open(path, os.O_CREAT, 0o600))  # the WAL files inherit this mode


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    [(version,)] = db.execute("PRAGMA user_version")
    if version > len(schema.MIGRATIONS):
        raise NewerDatabase(
            f"{path} was written by a newer synthmon (schema {version}; this one knows {len(schema.MIGRATIONS)}). "
            "Upgrade synthmon, or set SYNTHMON_HOME to another folder."
        )
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA journal_size_limit = 16000000")  # or the log stays as large as the largest transaction
    for number, script in enumerate(schema.MIGRATIONS[version:], start=version + 1):
        from monitor.store.upgrade import take_in_files

        db.create_function("compress", 2, compress)
        db.execute("PRAGMA secure_delete = FAST")  # wiping a dropped table would need as much room again
        with db:
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number};")
            taken_in = take_in_files(db, path.parent) if number == _ONE_DATABASE else []
        for file in taken_in:
            file.rename(file.with_name(f"{file.name}.upgraded"))
