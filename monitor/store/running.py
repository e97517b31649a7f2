"""A marker for each run in progress, so that one whose process was killed is not forgotten."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from monitor.domain.result import Result
from monitor.store.commit import Annex, commit
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import Home, file_name_for
from monitor.store.outbox import Outbox
from monitor.store.turns import MissedTurn


class Marker(BaseModel):
    run_id: str
    check: str
    started_at: datetime
    alert: bool


def mark(home: Home, marker: Marker) -> None:
    write_atomically(_path(home, marker.run_id), marker.model_dump_json().encode())


def unmark(home: Home, run_id: str) -> None:
    _path(home, run_id).unlink(missing_ok=True)


def markers(home: Home) -> list[Marker]:
    found = []
    for path in sorted(home.running.glob("*.json")):
        try:
            found.append(Marker.model_validate_json(path.read_bytes()))
        except (FileNotFoundError, ValidationError):  # the first, for a run that has just ended
            continue
    return found


def settle(home: Home, check: str, reason: str, annex: Annex | None = None) -> list[MissedTurn]:
    """Close the check's unfinished runs, whose lock the caller holds. Returns those that had no result."""
    lost = []
    for marker in (marker for marker in markers(home) if marker.check == check):
        # In this order: the watcher adds a result to the history before it removes the entry.
        handed_over = Outbox(home.outbox).holds(marker.run_id)
        with History(home.database) as history:
            if not history.get(marker.run_id):
                if result := _saved_result(home, marker.run_id):
                    commit(home, result, alert=marker.alert and not handed_over, annex=annex)
                elif not handed_over:
                    lost.append(MissedTurn(check, marker.started_at, "interrupted", reason, marker.run_id))
                    history.add_missed(lost[-1])
        unmark(home, marker.run_id)
    return lost


def _saved_result(home: Home, run_id: str) -> Result | None:
    try:
        return Result.model_validate_json((home.run_dir(run_id) / "result.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _path(home: Home, run_id: str) -> Path:
    return home.running / f"{file_name_for(run_id)}.json"
