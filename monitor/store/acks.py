"""Who has taken on an incident, and why. The watcher takes each ack once, and keeps it with the checks it covers."""

import sqlite3

from monitor.store import database
from monitor.store.home import Home
from monitor.store.incident_log import check_states
from monitor.store.incidents import Ack

LONGEST_NAME, LONGEST_REASON = 100, 1000


def acknowledge(home: Home, incident: str, ack: Ack) -> None:
    """Raises ValueError."""
    if not ack.by.strip():
        raise ValueError("say who is taking it on")
    if len(ack.by) > LONGEST_NAME or len(ack.reason) > LONGEST_REASON:
        raise ValueError(f"a name may have {LONGEST_NAME} characters, and a reason {LONGEST_REASON:,}")
    with database.writing(home) as db:
        db.execute("INSERT INTO acks VALUES (?, ?, 0, ?)", [incident, ack.at.timestamp(), ack.model_dump_json()])


def new_acks(db: sqlite3.Connection) -> list[tuple[int, str, Ack]]:
    """Those that the watcher has yet to take, each with its row and its incident."""
    rows = db.execute("SELECT rowid, incident, value FROM acks WHERE NOT taken ORDER BY rowid")
    return [(row, incident, Ack.model_validate_json(text)) for row, incident, text in rows]


def acks_in_force(home: Home) -> dict[str, Ack]:
    """By check."""
    with database.opened(home) as db:
        new = {incident: ack for _, incident, ack in new_acks(db)}
    checks = check_states(home, in_incidents=True)
    return {one.check: ack for one in checks if one.episode and (ack := new.get(one.episode.id, one.ack))}


def acks_of(home: Home, incident: str) -> list[Ack]:
    rows = database.read(home, "SELECT value FROM acks WHERE incident = ? ORDER BY rowid", incident)
    return [Ack.model_validate_json(text) for (text,) in rows]
