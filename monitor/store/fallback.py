"""Keeps the files that stand in for a failing database.

The files hold the results that a full, damaged or read-only database could not take, and a copy of the watcher's state.
They are on the disk if it takes them, and otherwise in memory.

With them, the watcher can still send an alert, and still close an incident that it has reported. The copy is written in
place, so it needs no new room.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.domain.result import Result
from monitor.store.files import is_private, spare_for, write_atomically
from monitor.store.home import Home, file_name_for
from monitor.store.incidents import AlertState

_ENTRY_FORMAT = 1
_MOST_IN_MEMORY = 3000  # results, so that they fit the 64 MB that a container has there
_COPY, _COPY_HEADER = "watcher.copy", b"format: 1\n"  # then a line with the generation, and the compressed JSON
_COPY_ROOM = 200_000  # bytes that are reserved for it to grow into


class _Envelope(BaseModel):
    """Holds the one field that every version of an entry has."""

    format: int


class Entry(BaseModel):
    format: int = _ENTRY_FORMAT
    result: Result


class UnreadableEntry(Exception):
    pass


class Fallback:
    def __init__(self, home: Home) -> None:
        self._home, self._memory, self._aside = home, spare_for(home.outbox), home.outbox / "unreadable"

    def put(self, result: Result) -> None:
        name, data = f"{file_name_for(result.run_id)}.json", Entry(result=result).model_dump_json().encode()
        try:
            write_atomically(self._home.outbox / name, data)
        except OSError:
            for oldest in sorted(self._in_memory().glob("*.json"))[:-_MOST_IN_MEMORY]:
                oldest.unlink(missing_ok=True)
            write_atomically(self._memory / name, data)

    def waiting(self) -> dict[str, Path]:
        """Returns the files of the results that await the watcher, by run id and oldest first."""
        paths = (path for folder in self._and_memory(self._home.outbox) for path in folder.glob("*.json"))
        return {path.stem: path for path in sorted(paths, key=_age)}

    def read(self, path: Path) -> Result:
        try:
            data = path.read_bytes()
            if (version := _Envelope.model_validate_json(data).format) > _ENTRY_FORMAT:
                raise UnreadableEntry(f"it was written by a newer synthmon (format {version})")
            result = Entry.model_validate_json(data).result
            file_name_for(result.run_id)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnreadableEntry(": ".join([*map(str, first["loc"]), first["msg"]])) from error
        except (PermissionError, IsADirectoryError, FileNotFoundError, ValueError) as error:
            raise UnreadableEntry(str(error)) from error
        if result.started_at.tzinfo is None:
            raise UnreadableEntry("its time has no zone")
        if result.run_id != path.stem:  # a copy would be counted twice
            raise UnreadableEntry(f"it holds run {result.run_id}, which is not its name")
        return result

    def set_aside(self, path: Path) -> None:
        """Keeps a file for a person to look at, out of the watcher's way."""
        self._aside.mkdir(mode=0o700, exist_ok=True)
        path.replace(self._aside / path.name)

    def unreadable(self) -> list[Path]:
        return sorted(self._aside.glob("*.json"))

    def keep_state(self, state: AlertState) -> None:
        """Writes the copy of the state in place, into room that was reserved, so that a full disk takes it too."""
        text = state.model_dump_json(exclude_defaults=True).encode()
        data = _COPY_HEADER + b"%d\n" % state.generation + zlib.compress(text, 1)
        try:
            with os.fdopen(os.open(self._home.path / _COPY, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                file.write(data)
                file.flush()
                with suppress(OSError):
                    if (size := os.fstat(file.fileno()).st_size) < len(data) + _COPY_ROOM:
                        os.pwrite(file.fileno(), bytes(2 * _COPY_ROOM), size)
        except OSError:
            write_atomically(self._in_memory() / _COPY, data)
        else:
            if is_private(self._memory):
                (self._memory / _COPY).unlink(missing_ok=True)

    def state_after(self, generation: int) -> AlertState | None:
        """Returns the newest sound copy of the state, if it is newer than this generation."""
        state = None
        for folder in self._and_memory(self._home.path):
            with suppress(OSError, ValueError, zlib.error), (folder / _COPY).open("rb") as file:
                if file.readline() == _COPY_HEADER and int(file.readline()) > generation:
                    state = AlertState.model_validate_json(zlib.decompress(file.read()))
                    generation = state.generation
        return state

    def _in_memory(self) -> Path:
        self._memory.mkdir(mode=0o700, exist_ok=True)
        if not is_private(self._memory):
            raise PermissionError(f"{self._memory} is not this user's alone")
        return self._memory

    def _and_memory(self, folder: Path) -> list[Path]:
        return [folder, self._memory] if is_private(self._memory) else [folder]


def _age(path: Path) -> tuple[str, int]:
    """Orders files by the time in their run ids, which is only to the second, and then by their own times."""
    try:
        return path.name.partition("-")[0], path.lstat().st_mtime_ns
    except FileNotFoundError:  # the watcher has just finished with it
        return "", 0
