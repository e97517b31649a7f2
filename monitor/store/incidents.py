"""How each check stands with the watcher, and its incidents."""

from datetime import date, datetime
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict
from monitor.store import alerts_db
from monitor.store.home import Home

OVERDUE: Literal["overdue"] = "overdue"
IncidentKind = Verdict | Literal["overdue"]


class Incident(BaseModel, frozen=True):
    check: str
    verdict: IncidentKind
    cause: Cause | None = None
    since: datetime
    until: datetime | None = None
    flapping: bool = False
    shared: str | None = None  # the id of the incident that other checks with its cause join

    @property
    def id(self) -> str:
        """The same for all checks in a shared incident."""
        return self.shared or sha256(f"{self.check} {self.since.timestamp()}".encode(errors="replace")).hexdigest()[:12]


class LastNotice(BaseModel, frozen=True):
    """What the last notice about a check said, and when."""

    incident: Incident
    at: datetime
    presumed: bool = False  # from the history, since the record of it was lost


class Flapping(BaseModel, frozen=True):
    """Counted from the first of the failures that showed it."""

    runs: int
    failures: int


class CheckState(BaseModel, frozen=True):
    check: str
    flow: str
    profile: str
    site: str | None = None
    account: str | None = None  # a digest of the one that it signs in with
    incident: Incident | None = None  # how things are
    told: LastNotice | None = None  # how people believe they are
    latest: Result | None = None  # kept only while a notice may have to quote it
    failures: int = 0  # in a row
    failing_since: datetime | None = None
    last_pass: datetime | None = None
    passing_since: datetime | None = None  # the first of its latest passes in a row
    heard_at: datetime | None = None  # the end of its last run
    schedule: str | None = None  # in words
    scheduled_at: datetime | None = None  # when the watcher first saw that schedule
    backoff_until: datetime | None = None
    routed_on: date | None = None  # the last day on which it had a destination
    settings_routed_on: date | None = None  # the last day on which the settings named one, unless it was taken out
    cut_off: int = 0  # runs in a row that the monitor's own network kept from the site
    unanswered: bool = False  # none of its locations answered its last run
    recent: str = ""  # its last few results, oldest first: x for a failure and . for a pass
    flapping: Flapping | None = None
    points_of_failure: tuple[str, ...] = ()  # what its latest failure may have in common with other checks'
    waits_for: str | None = None  # the shared incident whose recovery goes out before its own failure
    excused: bool = False  # it last failed while a flow that it depends on was down


class LastHeadline(BaseModel, frozen=True):
    headline: str
    at: datetime


class SharedIncident(BaseModel, frozen=True):
    """Of checks that fail in one account's login, or on one unreachable site."""

    first: Incident
    origin: str | None  # that cannot be reached; None for a login
    points_of_failure: tuple[str, ...]
    checks: tuple[str, ...]  # all that have been in it
    cleared_at: datetime | None = None  # when one first got past the cause, with no failure from it since
    over: bool = False  # and kept until its notices are delivered
    heard: dict[str, LastHeadline] = {}  # by destination


def check_states(home: Home) -> list[CheckState]:
    return [CheckState.model_validate_json(text) for (text,) in alerts_db.read(home, "SELECT value FROM standings")]


def open_incidents(home: Home) -> list[Incident]:
    """Oldest first, including those whose notice is held back."""
    query = "SELECT json_extract(value, '$.incident') AS incident FROM standings WHERE incident IS NOT NULL"
    return sorted(_incidents(home, query), key=lambda incident: incident.since)


def closed_incidents(home: Home, check: str, limit: int = 20) -> list[Incident]:
    """Newest first."""
    return _incidents(home, "SELECT value FROM closed WHERE check_name = ? ORDER BY until DESC LIMIT ?", check, limit)


def find_incident(home: Home, check: str, since: datetime) -> list[Incident]:
    """The one that began then, and after it those that it is shared with. Empty if there is none."""
    still_open = open_incidents(home)
    query = "SELECT value FROM closed WHERE check_name = ? AND until >= ? ORDER BY until"
    candidates = [*_incidents(home, query, check, since.timestamp()), *still_open]
    found = next((one for one in candidates if (one.check, one.since.replace(microsecond=0)) == (check, since)), None)
    if not found or not found.shared:
        return [found] if found else []
    closed = _incidents(home, "SELECT value FROM closed WHERE json_extract(value, '$.shared') = ?", found.shared)
    others = [one for one in (*closed, *still_open) if one.shared == found.shared and one != found]
    return [found, *sorted(others, key=lambda incident: incident.since)]


def _incidents(home: Home, query: str, *values: str | float) -> list[Incident]:
    return [Incident.model_validate_json(text) for (text,) in alerts_db.read(home, query, *values)]
