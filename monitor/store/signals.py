"""The processes signal to each other through files: signs of life, the daemon's next runs, and requests to run now.

A sign of life is a file's time, so it needs no room on a full disk.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from monitor.store import database
from monitor.store.files import write_atomically
from monitor.store.home import STORAGE_ERRORS, Home


def beat(home: Home, name: str) -> None:
    _path(home, name).touch(mode=0o600)


def last_beat(home: Home, name: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(_path(home, name).stat().st_mtime, UTC)
    except OSError:
        return None


def _path(home: Home, name: str) -> Path:
    return home.path / f"{name}.pulse"


_TIMES = TypeAdapter(dict[str, datetime])
_FILE = "upcoming.json"


def upcoming(home: Home) -> dict[str, datetime]:
    try:
        return _TIMES.validate_json((home.path / _FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}


def save_upcoming(home: Home, times: dict[str, datetime]) -> None:
    path, text = home.path / _FILE, _TIMES.dump_json(times)
    if not path.exists() or path.read_bytes() != text:
        write_atomically(path, text, durable=False)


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
