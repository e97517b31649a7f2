"""Results on their way from the runner to the watcher: a file each, named after the run."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.domain.result import Result
from monitor.store.events import owed_events
from monitor.store.files import locked, write_atomically
from monitor.store.home import Home, file_name_for
from monitor.store.incidents import standings

ENTRY_FORMAT = 1


class Entry(BaseModel):
    format: int = ENTRY_FORMAT
    result: Result
    delivered: dict[str, datetime] = {}  # by the destination's name


class _Envelope(BaseModel):
    """The one field that every version of an entry has."""

    format: int


class UnreadableEntry(Exception):
    pass


class Outbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = folder.parent / "watcher.lock"

    def put(self, entry: Entry) -> None:
        """Add the entry, or replace the one for the same run."""
        write_atomically(self._path_of(entry), entry.model_dump_json().encode())

    def waiting(self) -> list[Path]:
        """Oldest first, since a run id starts with its time."""
        return sorted(self.folder.glob("*.json"))

    def read(self, path: Path) -> Entry:
        data = path.read_bytes()
        try:
            version = _Envelope.model_validate_json(data).format
            if version > ENTRY_FORMAT:
                raise UnreadableEntry(f"it was written by a newer synthmon (format {version})")
            entry = Entry.model_validate_json(data)
            own_path = self._path_of(entry)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnreadableEntry(": ".join([*map(str, first["loc"]), first["msg"]])) from error
        except ValueError as error:
            raise UnreadableEntry(str(error)) from error
        if own_path != path:  # `remove` would miss it, and it would be sent for ever
            raise UnreadableEntry(f"it holds run {entry.result.run_id}, which is not its name")
        return entry

    def remove(self, entry: Entry) -> None:
        self._path_of(entry).unlink(missing_ok=True)

    def set_aside(self, path: Path) -> Path:
        """Keep a file for a person to look at, out of the watcher's way."""
        aside = self.folder / "unreadable"
        aside.mkdir(mode=0o700, exist_ok=True)
        return path.replace(aside / path.name)

    def draining(self) -> AbstractContextManager[None]:
        """Watchers take turns, so that a second one sends no duplicates."""
        return locked(self._lock)

    def mark_watched(self) -> None:
        self._lock.touch(mode=0o600)

    def last_watched(self) -> datetime | None:
        return datetime.fromtimestamp(self._lock.stat().st_mtime, UTC) if self._lock.exists() else None

    def _path_of(self, entry: Entry) -> Path:
        return self.folder / f"{file_name_for(entry.result.run_id)}.json"


def owed_run_ids(home: Home) -> set[str]:
    """Runs whose evidence a notice may still need. Read in the order a run moves, so that none slips between."""
    waiting = {path.stem for path in home.outbox.rglob("*.json")}
    quoted = [one.latest for one in standings(home)] + [event.evidence_of for event in owed_events(home)]
    return waiting | {result.run_id for result in quoted if result}
