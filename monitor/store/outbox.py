"""Results on their way from the runner to the watcher: a file each, named after the run."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.domain.result import Result
from monitor.store.events import owed_events
from monitor.store.files import locked, write_atomically
from monitor.store.home import Home, file_name_for
from monitor.store.incidents import check_states
from monitor.store.spare import is_private, spare_for

ENTRY_FORMAT = 1
_ASIDE, _REFUSED = "unreadable", "refused"
_MOST_SPARE = 3000  # entries, so that they fit the 64 MB that a container has there


class Entry(BaseModel):
    format: int = ENTRY_FORMAT
    result: Result


class _Envelope(BaseModel):
    """The one field that every version of an entry has."""

    format: int


class UnreadableEntry(Exception):
    pass


class Outbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock, self._spare = folder.parent / "watcher.lock", spare_for(folder)

    def put(self, entry: Entry) -> None:
        """Add the entry, or replace the one for the same run."""
        write_atomically(self._path_of(entry), entry.model_dump_json().encode())

    def put_in_memory(self, entry: Entry) -> None:
        """For when `put` fails. A watcher on this machine finds it there."""
        self._spare.mkdir(mode=0o700, exist_ok=True)
        if not is_private(self._spare):
            raise PermissionError(f"{self._spare} is not this user's alone")
        for oldest in sorted(self._spare.glob("*.json"))[:-_MOST_SPARE]:
            oldest.unlink(missing_ok=True)
        write_atomically(self._spare / self._path_of(entry).name, entry.model_dump_json().encode())

    def holds(self, run_id: str) -> bool:
        return any((folder / f"{file_name_for(run_id)}.json").exists() for folder in self._folders())

    def waiting(self) -> list[Path]:
        """Oldest first."""
        return sorted((path for folder in self._folders() for path in folder.glob("*.json")), key=_age)

    def unreadable(self) -> list[Path]:
        return sorted((self.folder / _ASIDE).glob("*.json"))

    def refused(self) -> list[Path]:
        return sorted((self.folder / _REFUSED).glob("*.txt"))

    def read(self, path: Path) -> Entry:
        try:
            data = path.read_bytes()
            version = _Envelope.model_validate_json(data).format
            if version > ENTRY_FORMAT:
                raise UnreadableEntry(f"it was written by a newer synthmon (format {version})")
            entry = Entry.model_validate_json(data)
            own_path = self._path_of(entry)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnreadableEntry(": ".join([*map(str, first["loc"]), first["msg"]])) from error
        except (PermissionError, IsADirectoryError, FileNotFoundError) as error:
            raise UnreadableEntry(error.strerror) from error
        except ValueError as error:
            raise UnreadableEntry(str(error)) from error
        if entry.result.started_at.tzinfo is None:
            raise UnreadableEntry("its time has no zone")
        if own_path.name != path.name:  # a copy would be counted twice
            raise UnreadableEntry(f"it holds run {entry.result.run_id}, which is not its name")
        return entry

    def set_aside(self, path: Path) -> Path:
        """Keep a file for a person to look at, out of the watcher's way."""
        aside = self.folder / _ASIDE
        aside.mkdir(mode=0o700, exist_ok=True)
        return path.replace(aside / path.name)

    def keep_refused(self, text: str, now: datetime) -> Path:
        """A notice that a destination would not take."""
        path = self.folder / _REFUSED / f"{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}.txt"
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, text.encode(errors="replace"))
        return path

    @contextmanager
    def draining(self) -> Iterator[None]:
        """Watchers take turns, so that a second one sends no duplicates. With no lock to be had, each goes ahead."""
        with ExitStack() as held:
            with suppress(OSError):
                held.enter_context(locked(self._lock))
            yield

    def _folders(self) -> list[Path]:
        return [self.folder, self._spare] if is_private(self._spare) else [self.folder]

    def _path_of(self, entry: Entry) -> Path:
        return self.folder / f"{file_name_for(entry.result.run_id)}.json"


def _age(path: Path) -> tuple[str, int]:
    """A run id starts with its time, but only to the second."""
    try:
        return path.name.partition("-")[0], path.lstat().st_mtime_ns
    except FileNotFoundError:  # the watcher has just finished with it
        return "", 0


def owed_run_ids(home: Home) -> set[str]:
    """Runs whose evidence a notice may still need. Read in the order a run moves, so that none slips between."""
    waiting = {path.stem for path in home.outbox.rglob("*.json")}
    quoted = [one.latest for one in check_states(home)] + [event.evidence_of for event in owed_events(home)]
    return waiting | {result.run_id for result in quoted if result}
