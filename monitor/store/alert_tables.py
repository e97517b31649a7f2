"""The watcher's state to and from its tables."""

import sqlite3
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel

from monitor.store.database import transaction
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import AlertState, CheckState, Incident, Notification, WatcherNotes

_KEPT = timedelta(days=400)  # for closed incidents, their acks and their notifications
Rows = dict[str, dict[str, object]]  # by table and key, something that differs whenever the row does


def generation_in(db: sqlite3.Connection) -> int:
    [(generation,)] = db.execute("SELECT generation FROM watcher")
    return int(generation)


def read_state(db: sqlite3.Connection) -> AlertState:
    def live(table: str) -> list[str]:
        return [text for (text,) in db.execute(f"SELECT value FROM {table} WHERE settled_at IS NULL ORDER BY rowid")]

    [(generation, notes)] = db.execute("SELECT generation, value FROM watcher")
    checks = db.execute("SELECT name, value FROM check_states ORDER BY rowid")
    return AlertState(
        generation=generation,
        stored_generation=generation,
        notes=WatcherNotes.model_validate_json(notes),
        checks={name: CheckState.model_validate_json(text) for name, text in checks},
        incidents={one.id: one for one in map(Incident.model_validate_json, live("incidents"))},
        pending={one.id: one for one in map(Notification.model_validate_json, live("notifications"))},
    )


def rows_of(state: AlertState) -> Rows:
    """Checks and notifications can be thousands, and their shallow copies are far quicker to make than JSON."""
    return {
        "watcher": notes_of(state),
        "check_states": {name: dict(vars(check)) for name, check in state.checks.items()},
        "incidents": {id: incident.model_dump_json() for id, incident in state.incidents.items()},
        "notifications": {id: dict(vars(one)) for id, one in state.pending.items()},
    }


def notes_of(state: AlertState) -> dict[str, object]:
    return {"notes": state.notes.model_dump(), "done": len(state.settled) + len(state.ended) + len(state.acks_taken)}


def write_state(db: sqlite3.Connection, state: AlertState, rows: Rows, stored: Rows | None, now: datetime) -> None:
    """Writes what differs from `stored`, or everything. All or nothing, so no run is counted without its notice."""

    def changed(table: str) -> list[str]:
        return [key for key, row in rows[table].items() if not stored or stored[table].get(key) != row]

    with transaction(db):
        if stored:
            db.executemany("DELETE FROM check_states WHERE name = ?", zip(stored["check_states"] - state.checks.keys()))
            gone = stored["notifications"] - state.pending.keys()
            db.executemany("DELETE FROM notifications WHERE id = ?", zip(gone - {one.id for one in state.settled}))
        else:
            db.execute("DELETE FROM check_states")
            db.execute("DELETE FROM incidents WHERE settled_at IS NULL")
            db.execute("DELETE FROM notifications WHERE settled_at IS NULL")
        db.execute("UPDATE watcher SET generation = ?, value = ?", [state.generation, _json(state.notes)])
        db.executemany("DELETE FROM queue WHERE run_id = ?", zip(state.notes.taken))
        db.executemany("UPDATE acks SET taken = 1 WHERE rowid = ? AND incident = ?", state.acks_taken.items())
        for name in changed("check_states"):
            _put(db, "check_states", name=name, value=_json(state.checks[name]))
        for incident in state.closed:
            _put(db, "incidents", id=incident.id, settled_at=now.timestamp(), value=_json(incident))
        for id in changed("incidents"):
            _put(db, "incidents", id=id, settled_at=None, value=_json(state.incidents[id]))
        for one in (*state.settled, *(state.pending[id] for id in changed("notifications"))):
            settled_at = one.settled_at and one.settled_at.timestamp()
            _put(db, "notifications", id=one.id, incident=one.incident, settled_at=settled_at, value=_json(one))
        for episode in state.ended:
            until = (episode.until or now).timestamp()
            db.execute("INSERT INTO episodes VALUES (?, ?, ?, ?)", [episode.id, episode.check, until, _json(episode)])
        if state.closed:
            db.execute("DELETE FROM acks WHERE at < ?", [(now - _KEPT).timestamp()])
            for table in ("incidents", "episodes", "notifications"):
                db.execute(f"DELETE FROM {table} WHERE settled_at < ?", [(now - _KEPT).timestamp()])


def owed_run_ids(home: Home) -> set[str]:
    """Runs whose evidence a notice may still need. Read in the order a run moves, so that none slips between."""
    fallback, state = Fallback(home), None
    waiting = {path.stem for path in home.outbox.rglob("*.json")}
    with suppress(*STORAGE_ERRORS, ValueError), History(home.database) as history:  # a full disk must be freed anyhow
        waiting.update(run_id for (run_id,) in history.db.execute("SELECT run_id FROM queue"))
        state = read_state(history.db)
    state = fallback.state_after(state.generation if state else 0) or state or AlertState()
    quoted = [check.latest for check in state.checks.values()] + [one.evidence_of for one in state.pending.values()]
    return waiting | {result.run_id for result in quoted if result}


def _put(db: sqlite3.Connection, table: str, **row: object) -> None:
    """The first column is the key. A row keeps its place when it is changed."""
    key, *others = row
    changes = ", ".join(f"{column} = :{column}" for column in others)
    values = ", ".join(f":{column}" for column in row)
    db.execute(f"INSERT INTO {table} VALUES ({values}) ON CONFLICT ({key}) DO UPDATE SET {changes}", row)


def _json(model: BaseModel) -> str:
    return model.model_dump_json(exclude_defaults=True)
