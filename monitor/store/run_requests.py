"""Asking the daemon to run a check now."""

from contextlib import suppress
from datetime import datetime

from monitor.store import database
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.home import Home

_GOOD_FOR = 60  # seconds; nobody expects a run from a click that a daemon finds the next day


def ask_for_run(home: Home, check: str, now: datetime) -> None:
    with database.writing(home) as db:
        db.execute("REPLACE INTO run_requests VALUES (?, ?)", [check, now.timestamp()])


def take_requests(home: Home, now: datetime) -> list[str]:
    with suppress(*STORAGE_ERRORS), database.opened(home) as db:  # each run reports trouble with the database
        requests = db.execute("SELECT check_name, at FROM run_requests").fetchall()
        db.executemany("DELETE FROM run_requests WHERE check_name = ? AND at = ?", requests)
        return [check for check, at in requests if now.timestamp() - at < _GOOD_FOR]
    return []
