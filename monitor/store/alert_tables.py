"""Loads and saves the watcher's state, takes acknowledgements, and answers questions about past incidents."""

import sqlite3
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from pydantic import BaseModel

from monitor.store import database
from monitor.store.database import read, transaction
from monitor.store.fallback import Fallback
from monitor.store.history import History, epoch_ms
from monitor.store.home import STORAGE_ERRORS, Home
from monitor.store.incidents import Ack, AlertState, CheckState, Episode, Fault, Incident, Notification, WatcherNotes

M = TypeVar("M", bound=BaseModel)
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
        incidents={row.id: row for row in map(Incident.model_validate_json, live("incidents"))},
        pending={row.id: row for row in map(Notification.model_validate_json, live("notifications"))},
    )


def rows_of(state: AlertState) -> Rows:
    """Takes a snapshot to find changes by. Checks and notifications can be thousands, so they are not made JSON."""
    return {
        "watcher": notes_of(state),
        "check_states": {name: dict(vars(check)) for name, check in state.checks.items()},
        "incidents": {id: incident.model_dump_json() for id, incident in state.incidents.items()},
        "notifications": {id: dict(vars(pending)) for id, pending in state.pending.items()},
    }


def notes_of(state: AlertState) -> dict[str, object]:
    done = len(state.settled) + len(state.ended) + len(state.stops) + len(state.acks_taken)
    return {"notes": state.notes.model_dump(), "done": done}


def write_state(db: sqlite3.Connection, state: AlertState, rows: Rows, stored: Rows | None, now: datetime) -> None:
    """Writes what differs from `stored`, or everything, in one transaction: no run is counted without its notice."""

    def changed(table: str) -> list[str]:
        return [key for key, row in rows[table].items() if not stored or stored[table].get(key) != row]

    with transaction(db):
        if stored:
            db.executemany("DELETE FROM check_states WHERE name = ?", zip(stored["check_states"] - state.checks.keys()))
            gone = stored["notifications"] - state.pending.keys()
            db.executemany("DELETE FROM notifications WHERE id = ?", zip(gone - {item.id for item in state.settled}))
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
        for item in (*state.settled, *(state.pending[id] for id in changed("notifications"))):
            settled_at = item.settled_at and item.settled_at.timestamp()
            _put(db, "notifications", id=item.id, incident=item.incident, settled_at=settled_at, value=_json(item))
        for episode in state.ended:
            until = (episode.until or now).timestamp()
            db.execute("INSERT INTO episodes VALUES (?, ?, ?, ?)", [episode.id, episode.check, until, _json(episode)])
        for check, at in state.stops:
            db.execute("INSERT OR IGNORE INTO stops VALUES (?, ?)", [check, epoch_ms(at)])
        if state.closed:
            db.execute("DELETE FROM acks WHERE at < ?", [(now - _KEPT).timestamp()])
            for table in ("incidents", "episodes", "notifications"):
                db.execute(f"DELETE FROM {table} WHERE settled_at < ?", [(now - _KEPT).timestamp()])


def pending_run_ids(home: Home) -> set[str]:
    """Returns the runs whose evidence a notice may still need. It reads in the order a run moves, to miss none."""
    fallback, state = Fallback(home), None
    waiting = {path.stem for path in home.outbox.rglob("*.json")}
    with suppress(*STORAGE_ERRORS, ValueError), History(home.database) as history:  # a full disk must be freed anyhow
        waiting.update(run_id for (run_id,) in history.db.execute("SELECT run_id FROM queue"))
        state = read_state(history.db)
    state = fallback.state_after(state.generation if state else 0) or state or AlertState()
    quoted = [check.latest for check in state.checks.values()] + [row.evidence_of for row in state.pending.values()]
    return waiting | {result.run_id for result in quoted if result}


def _put(db: sqlite3.Connection, table: str, **row: object) -> None:
    """Inserts or updates a row by its first column. A row keeps its place when it is changed."""
    key, *others = row
    changes = ", ".join(f"{column} = :{column}" for column in others)
    values = ", ".join(f":{column}" for column in row)
    db.execute(f"INSERT INTO {table} VALUES ({values}) ON CONFLICT ({key}) DO UPDATE SET {changes}", row)


def _json(model: BaseModel) -> str:
    return model.model_dump_json(exclude_defaults=True)


def _select(home: Home, model: type[M], source: str, *values: str | float) -> list[M]:
    """Parses the `value` of each row. `source` is a table's name, with any conditions after it."""
    return [model.model_validate_json(text) for (text,) in read(home, f"SELECT value FROM {source}", *values)]


def check_states(home: Home, *, in_incidents: bool = False) -> list[CheckState]:
    only = "WHERE json_extract(value, '$.episode') IS NOT NULL" if in_incidents else ""
    return _select(home, CheckState, f"check_states {only}")


def open_episodes(home: Home) -> list[Episode]:
    """Returns the open episodes, oldest first, including those whose notices are suppressed."""
    episodes = [check.episode for check in check_states(home, in_incidents=True) if check.episode]
    return sorted(episodes, key=lambda episode: episode.since)


def ended_episodes(home: Home, check: str, limit: int = 20) -> list[Episode]:
    """Returns a check's past episodes, newest first."""
    return _select(home, Episode, "episodes WHERE check_name = ? ORDER BY settled_at DESC LIMIT ?", check, limit)


def find_episode(home: Home, check: str, since: datetime) -> list[Episode]:
    """Returns the check's episode that began then, if there is one, and then the other checks' in its incident."""
    still_open = open_episodes(home)
    ended = _select(home, Episode, "episodes WHERE check_name = ? AND settled_at >= ?", check, since.timestamp())
    own = (episode for episode in (*still_open, *ended) if episode.check == check)
    if not (found := next((episode for episode in own if episode.since.replace(microsecond=0) == since), None)):
        return []
    episodes = [*_select(home, Episode, "episodes WHERE incident = ?", found.id), *still_open]
    others = [episode for episode in episodes if episode.id == found.id and episode.check != check]
    return [found, *sorted(others, key=lambda episode: episode.since)]


def notifications_of(home: Home, incident: str) -> list[Notification]:
    return _select(home, Notification, "notifications WHERE incident = ? ORDER BY rowid", incident)


def incident_named(home: Home, id: str) -> Incident | None:
    return next(iter(_select(home, Incident, "incidents WHERE id = ?", id)), None)


def open_faults(home: Home) -> list[Fault]:
    source = "incidents WHERE settled_at IS NULL AND json_extract(value, '$.fault') IS NOT NULL"
    faults = [incident.fault for incident in _select(home, Incident, source) if not incident.until]
    return [fault for fault in faults if fault and not fault.suspected]


def failed_deliveries(home: Home) -> int:
    return _select(home, WatcherNotes, "watcher")[0].failed_deliveries


LONGEST_NAME, LONGEST_REASON = 100, 1000


def acknowledge(home: Home, incident: str, ack: Ack) -> None:
    """Records an ack for the watcher to take. Raises ValueError if the name is empty, or a text is too long."""
    if not ack.by.strip():
        raise ValueError("give the name of the person who acknowledges it")
    if len(ack.by) > LONGEST_NAME or len(ack.reason) > LONGEST_REASON:
        raise ValueError(f"a name may have {LONGEST_NAME} characters, and a reason {LONGEST_REASON:,}")
    with database.writing(home) as db:
        db.execute("INSERT INTO acks VALUES (?, ?, 0, ?)", [incident, ack.at.timestamp(), ack.model_dump_json()])


def new_acks(db: sqlite3.Connection) -> list[tuple[int, str, Ack]]:
    """Returns the acks that the watcher has yet to take, each with its row and its incident."""
    rows = db.execute("SELECT rowid, incident, value FROM acks WHERE NOT taken ORDER BY rowid")
    return [(row, incident, Ack.model_validate_json(text)) for row, incident, text in rows]


def acks_in_force(home: Home) -> dict[str, Ack]:
    """Returns the ack of each check's open incident, by the check's name."""
    with database.opened(home) as db:
        new = {incident: ack for _, incident, ack in new_acks(db)}
    checks = check_states(home, in_incidents=True)
    return {check.check: ack for check in checks if check.episode and (ack := new.get(check.episode.id, check.ack))}


def acks_of(home: Home, incident: str) -> list[Ack]:
    return _select(home, Ack, "acks WHERE incident = ? ORDER BY rowid", incident)
