"""Signs of life from the daemon and the watcher. A beat is a file's time, so it needs no room on a full disk."""

from datetime import UTC, datetime
from pathlib import Path

from monitor.store.home import Home


def beat(home: Home, name: str) -> None:
    _path(home, name).touch(mode=0o600)


def last_beat(home: Home, name: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(_path(home, name).stat().st_mtime, UTC)
    except OSError:
        return None


def _path(home: Home, name: str) -> Path:
    return home.path / f"{name}.pulse"
