"""A marker for each run in progress, so that one whose process was killed is not forgotten."""

from collections.abc import Container
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.store.files import names_in_folder, write_atomically
from monitor.store.home import Home, file_name_for


class Marker(BaseModel):
    run_id: str
    check: str
    started_at: datetime
    alert: bool


def mark(home: Home, marker: Marker) -> None:
    write_atomically(_path(home, marker.run_id), marker.model_dump_json().encode(), durable=False)


def unmark(home: Home, run_id: str) -> None:
    _path(home, run_id).unlink(missing_ok=True)


def markers(home: Home, but: Container[str] = ()) -> list[Marker]:
    """`but` holds the ids of runs to leave out."""
    found = []
    for name in sorted(names_in_folder(home.running)):
        if name.endswith(".json") and name.removesuffix(".json") not in but:
            try:
                found.append(Marker.model_validate_json((home.running / name).read_bytes()))
            except (FileNotFoundError, ValidationError):  # the first, for a run that has just ended
                continue
    return found


def _path(home: Home, run_id: str) -> Path:
    return home.running / f"{file_name_for(run_id)}.json"
