"""How each check stands with the watcher, and its incidents."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict
from monitor.store import alerts_db
from monitor.store.home import Home

OVERDUE: Literal["overdue"] = "overdue"
State = Verdict | Literal["overdue"]


class Incident(BaseModel, frozen=True):
    check: str
    verdict: State
    cause: Cause | None = None
    since: datetime
    until: datetime | None = None


class Told(BaseModel, frozen=True):
    """What the last notice about a check said, and when."""

    incident: Incident
    at: datetime
    presumed: bool = False  # from the history, since the record of it was lost


class Standing(BaseModel, frozen=True):
    check: str
    flow: str
    profile: str
    site: str | None = None
    incident: Incident | None = None  # how things are
    told: Told | None = None  # how people believe they are
    latest: Result | None = None  # kept only while a notice may have to quote it
    failures: int = 0  # in a row
    failing_since: datetime | None = None
    last_pass: datetime | None = None
    heard_at: datetime | None = None  # the end of its last run
    schedule: str | None = None  # in words
    scheduled_at: datetime | None = None  # when the watcher first saw that schedule
    backoff_until: datetime | None = None
    routed_on: date | None = None  # the last day on which it had a destination
    cut_off: int = 0  # runs in a row that the monitor's own network kept from the site


def standings(home: Home) -> list[Standing]:
    return [Standing.model_validate_json(text) for (text,) in alerts_db.read(home, "SELECT value FROM standings")]


def open_incidents(home: Home) -> list[Incident]:
    """Oldest first, including those whose notice is held back."""
    return sorted((one.incident for one in standings(home) if one.incident), key=lambda incident: incident.since)


def closed_incidents(home: Home, check: str, limit: int = 20) -> list[Incident]:
    """Newest first."""
    rows = alerts_db.read(
        home, "SELECT value FROM closed WHERE check_name = ? ORDER BY until DESC LIMIT ?", check, limit
    )
    return [Incident.model_validate_json(text) for (text,) in rows]
