"""What the watcher has decided to say, until every destination has heard it."""

from datetime import datetime
from enum import StrEnum
from uuid import uuid4

from pydantic import BaseModel, Field

from monitor.domain.result import Result
from monitor.store import alerts_db
from monitor.store.acks import Ack
from monitor.store.home import Home
from monitor.store.incidents import OVERDUE, CheckState, Incident


class Reason(StrEnum):
    OPENED = "opened"
    CHANGED = "changed"
    REMINDER = "reminder"
    RECOVERED = "recovered"


class Fault(BaseModel, frozen=True):
    """Something wrong with the monitor itself."""

    key: str
    name: str = "monitor"  # in a notice's subject
    cause: str
    description: str
    over: str | None = None  # what to say when it ends; without this it is told once, and never again
    suspected: bool = False  # it is not told until it has been seen again
    seen_at: datetime | None = None
    told_at: datetime | None = None


class Event(BaseModel, frozen=True):
    id: str = Field(default_factory=lambda: uuid4().hex)
    reason: Reason
    at: datetime
    about: CheckState | Fault  # a check's state as it was just before people were told
    delivered: frozenset[str] = frozenset()  # by the destination's key
    shared: Incident | None = None  # the first of the shared incident that this is news of
    ack: Ack | None = None

    @property
    def incident(self) -> Incident | None:
        """The one that is open, else the one that people were told of."""
        if isinstance(self.about, Fault):
            return None
        return self.about.incident or (self.about.told.incident if self.about.told else None)

    @property
    def evidence_of(self) -> Result | None:
        """The run whose files go with the notice."""
        if isinstance(self.about, Fault) or not self.about.incident or self.about.incident.verdict == OVERDUE:
            return None
        return self.about.latest


def owed_events(home: Home) -> list[Event]:
    """Oldest first."""
    rows = alerts_db.read(home, "SELECT value FROM events ORDER BY rowid")
    return [Event.model_validate_json(text) for (text,) in rows]
