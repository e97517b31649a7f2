"""Who has taken on an incident, and why. Its reminders stop."""

from datetime import datetime

from pydantic import BaseModel

from monitor.store import alerts_db
from monitor.store.home import Home

LONGEST_NAME, LONGEST_REASON = 100, 1000


class Ack(BaseModel, frozen=True):
    at: datetime
    by: str
    reason: str = ""

    def in_words(self) -> str:
        return f"{self.by}: {self.reason}" if self.reason else self.by


def acknowledge(home: Home, incident_id: str, ack: Ack) -> None:
    """Raises ValueError."""
    if not ack.by.strip():
        raise ValueError("say who is taking it on")
    if len(ack.by) > LONGEST_NAME or len(ack.reason) > LONGEST_REASON:
        raise ValueError(f"a name may have {LONGEST_NAME} characters, and a reason {LONGEST_REASON:,}")
    with alerts_db.writing(home) as db:
        db.execute("DELETE FROM acks WHERE at < ?", [(ack.at - alerts_db.KEPT).timestamp()])
        db.execute("INSERT INTO acks VALUES (?, ?, ?)", [incident_id, ack.at.timestamp(), ack.model_dump_json()])


def latest_acks(home: Home) -> dict[str, Ack]:
    """By the incident's id."""
    rows = alerts_db.read(home, "SELECT incident, value FROM acks ORDER BY rowid")
    return {incident: Ack.model_validate_json(text) for incident, text in rows}


def acks_of(home: Home, incident_id: str) -> list[Ack]:
    rows = alerts_db.read(home, "SELECT value FROM acks WHERE incident = ? ORDER BY rowid", incident_id)
    return [Ack.model_validate_json(text) for (text,) in rows]
