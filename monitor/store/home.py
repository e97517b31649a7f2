"""Names the places in a project's state folder, and explains the errors that using them can raise."""

import errno
import hashlib
import os
import re
import shutil
import sqlite3
from pathlib import Path

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


def file_name_for(run_id: str) -> str:
    """Checks a run id, which can come from a file or a command line and must never name another folder."""
    if not _RUN_ID.fullmatch(run_id):
        raise ValueError(f"{run_id!r} is not a run id")
    return run_id


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.runs = path / "runs"
        self.outbox = path / "outbox"  # for the results that the database could not take
        self.scripts = path / "scripts"
        self.locks = path / "locks"
        self.sessions = path / "sessions"
        self.cache = path / "cache"  # what other services have said, so that each run need not ask again
        self.previews = path / "previews"  # another state folder, for the runs of `run --url`
        self.database = path / "history.db"

    def run_dir(self, run_id: str) -> Path:
        return self.runs / file_name_for(run_id)

    def lock(self, kind: str, name: str) -> Path:
        """Returns the path of a lock. `name` is hashed, since it may be any text and may hold a username."""
        return self.locks / f"{kind}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:24]}"

    def create(self) -> None:
        """Makes the missing folders, for their owner only, since evidence shows signed-in pages."""
        for folder in (self.path, self.runs, self.outbox, self.scripts, self.locks):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def ensure_writable(self) -> None:
        """Raises OSError unless the folders exist or can be made, and can be written to."""
        self.create()
        for folder in (self.path, self.runs, self.outbox):
            if not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, "It is read-only", str(folder))


STORAGE_ERRORS = (OSError, sqlite3.Error)
_NO_ROOM = 100_000  # bytes


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # With no room for its index file, a database in WAL mode cannot even be opened.
    return getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def is_damage(error: sqlite3.Error) -> bool:
    """Tells a damaged database from one that is busy, full, read-only or from a newer synthmon."""
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or name == "SQLITE_ERROR"  # the last: a table is gone


def explain(home: Home, error: BaseException) -> str:
    is_unwritable = getattr(error, "sqlite_errorname", None) == "SQLITE_READONLY"
    if is_disk_full(error) or (is_unwritable and shutil.disk_usage(home.path).free < _NO_ROOM):
        return f"the disk that holds {home.path} is full. Free some space, or shorten `retention`"
    return f"cannot use {home.path}: {error}"
