"""The notices that went out about each incident."""

from datetime import datetime

from pydantic import BaseModel

from monitor.store import alerts_db
from monitor.store.home import Home


class Sent(BaseModel, frozen=True):
    incident: str  # its id
    at: datetime
    destination: str
    subject: str
    summary: str  # not the whole body, whose signed links open the evidence


def sent_about(home: Home, incident_id: str) -> list[Sent]:
    rows = alerts_db.read(home, "SELECT value FROM sent WHERE incident = ? ORDER BY rowid", incident_id)
    return [Sent.model_validate_json(text) for (text,) in rows]
