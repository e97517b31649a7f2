"""What to tell a person when the state cannot be read or written."""

import errno
import shutil
import sqlite3

from monitor.store.home import Home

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
    """As opposed to a database that is busy, full, read-only or from a newer synthmon."""
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or name == "SQLITE_ERROR"  # the last: a table is gone


def explain(home: Home, error: BaseException) -> str:
    is_unwritable = getattr(error, "sqlite_errorname", None) == "SQLITE_READONLY"
    if is_disk_full(error) or (is_unwritable and shutil.disk_usage(home.path).free < _NO_ROOM):
        return f"the disk that holds {home.path} is full. Free some space, or shorten `retention`"
    return f"cannot use {home.path}: {error}"
