"""Keeps the record behind the status page: what each service was seen to do, and what its owner has announced.

Times are Unix times. Whoever publishes writes the services and the incidents, and the owner only adds announcements.
"""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from pydantic import TypeAdapter

ID_LENGTH = 10  # of those that the owner types
Trouble = Literal["outage", "degraded"]
Kind = Literal["update", "withdrawn", "announced", "cancelled", "ended"]


class Span(NamedTuple):
    """A span is a stretch of Unix time."""

    start: float
    end: float
    failures: int = 0  # the runs in it, if it is down time


def new_id() -> str:
    return uuid4().hex[:ID_LENGTH]


@dataclass(frozen=True)
class CheckSettings:
    """Holds what the project's files say about one check of a service."""

    flow: str
    runs: bool  # which it does not if its flow is disabled, deleted or has no good version
    interval: float | None = None
    after_failures: int = 1
    maintenance: tuple[tuple[str, float], ...] = ()  # each window's cron line and duration
    zone: str = "UTC"


@dataclass
class CheckRecord:
    """Holds one check's part in one service. Each list of spans is in order, and its last may reach past now."""

    settings: CheckSettings | None  # as at the last look, or None once it has left the service
    joined_at: float
    counted: list[Span] = field(default_factory=list)  # while the service depended on it
    known: list[Span] = field(default_factory=list)  # up or down
    down: list[Span] = field(default_factory=list)
    windows: list[Span] = field(default_factory=list)  # its flow's own
    counts_from: float | None = None  # where `counted` goes on at the next look
    starts: list[float] = field(default_factory=list)  # of its last few runs
    failures: int = 0
    failing_since: float | None = None
    bad_runs: int = 0  # failed or degraded, in a row
    degraded_since: float | None = None


@dataclass
class ServiceRecord:
    name: str
    looked_at: float
    last_run: int  # the row of the newest run at that time
    id: str = field(default_factory=lambda: uuid4().hex)
    position: int | None = None  # on the page, or None once the files no longer name it
    badges: list[str] = field(default_factory=list)  # every file that it has had, with the present one last
    checks: dict[str, CheckRecord] = field(default_factory=dict)

    @property
    def flows(self) -> set[str]:
        return {check.settings.flow for check in self.checks.values() if check.settings}


@dataclass
class Spell:
    """A spell is one check's part in an incident."""

    check: str
    since: float
    seen_until: float  # when its last bad result stops standing
    is_open: bool = True


@dataclass
class IncidentRecord:
    id: str
    service: str
    trouble: Trouble
    spells: list[Spell]
    seconds: float = 0  # for which the trouble was observed

    @property
    def since(self) -> float:
        return min(spell.since for spell in self.spells)

    @property
    def seen_until(self) -> float:
        return max(spell.seen_until for spell in self.spells)

    @property
    def is_open(self) -> bool:
        return any(spell.is_open for spell in self.spells)


@dataclass(frozen=True)
class Announcement:
    about: str  # the id of an incident or of a maintenance
    kind: Kind
    at: float
    text: str
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class Maintenance:
    id: str
    since: float
    until: float
    services: list[str]  # their ids

    @property
    def is_cancelled(self) -> bool:
        return self.until <= self.since


@dataclass
class Record:
    services: list[ServiceRecord]  # the oldest first, and those that have left the page too
    incidents: list[IncidentRecord]
    maintenance: list[Maintenance]
    announcements: dict[str, list[Announcement]]  # by what they are about, and oldest first

    @property
    def on_page(self) -> list[ServiceRecord]:
        shown = (service for service in self.services if service.position is not None)
        return sorted(shown, key=lambda service: service.position or 0)

    def is_withdrawn(self, incident: IncidentRecord) -> bool:
        return any(announcement.kind == "withdrawn" for announcement in self.announcements.get(incident.id, ()))

    def flows_under(self, maintenance: Maintenance) -> tuple[set[str], set[str]]:
        """Returns the flows that only its services use, and those that they share with a service that stays open."""
        inside, outside = set[str](), set[str]()
        for service in self.on_page:
            (inside if service.id in maintenance.services else outside).update(service.flows)
        return inside - outside, inside & outside

    def windows_of(self, service: ServiceRecord) -> list[Span]:
        planned = (window for window in self.maintenance if service.id in window.services and not window.is_cancelled)
        return [Span(window.since, window.until) for window in planned]


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _json(value: object) -> str:
    kind: type = type(value)
    return _adapter(kind).dump_json(value).decode()


def read(db: sqlite3.Connection) -> Record:
    def values(table: str, kind: type) -> list[Any]:
        rows = db.execute(f"SELECT value FROM {table} ORDER BY rowid").fetchall()
        return [_adapter(kind).validate_json(text) for (text,) in rows]

    record = Record(values("public_services", ServiceRecord), values("public_incidents", IncidentRecord), [], {})
    for announcement in values("announcements", Announcement):
        record.announcements.setdefault(announcement.about, []).append(announcement)
    for id, since, until, services in db.execute("SELECT * FROM maintenance ORDER BY since").fetchall():
        record.maintenance.append(Maintenance(id, since, until, json.loads(services)))
    return record


def rows_of(items: Iterable[ServiceRecord | IncidentRecord]) -> list[tuple[str, str]]:
    return [(item.id, _json(item)) for item in items]


def write(db: sqlite3.Connection, services: list[tuple[str, str]], incidents: list[tuple[str, str]]) -> None:
    for table, rows in (("public_services", services), ("public_incidents", incidents)):
        db.executemany(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET value = excluded.value", rows)


def forget_incidents(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    for id in ids:
        db.execute("DELETE FROM public_incidents WHERE id = ?", [id])
        db.execute("DELETE FROM announcements WHERE about = ?", [id])


def announce(db: sqlite3.Connection, announcement: Announcement) -> None:
    db.execute("INSERT INTO announcements VALUES (NULL, ?, ?)", [announcement.about, _json(announcement)])


def last_announcement(db: sqlite3.Connection) -> int:
    """Returns a number that changes whenever the owner says something."""
    return int(db.execute("SELECT coalesce(max(id), 0) FROM announcements").fetchone()[0])


def add_maintenance(db: sqlite3.Connection, maintenance: Maintenance) -> None:
    row = [maintenance.id, maintenance.since, maintenance.until, json.dumps(maintenance.services)]
    db.execute("INSERT INTO maintenance VALUES (?, ?, ?, ?)", row)


def cover_flows(db: sqlite3.Connection, maintenance: Maintenance, record: Record, now: float) -> None:
    """Makes a maintenance a window of the flows that only its services use. For any other flow, it ends now."""
    flows, _ = record.flows_under(maintenance)
    db.execute("UPDATE maintenance_flows SET left_at = ? WHERE id = ? AND left_at IS NULL", [now, maintenance.id])
    db.executemany("REPLACE INTO maintenance_flows VALUES (?, ?, NULL)", [(flow, maintenance.id) for flow in flows])


def end_maintenance(db: sqlite3.Connection, id: str, now: float) -> None:
    """Ends a maintenance. One that has yet to begin is left with no length, which is to be cancelled."""
    db.execute("UPDATE maintenance SET until = max(since, ?) WHERE id = ?", [now, id])


_WINDOWS = (
    "FROM (SELECT flow, since, min(until, coalesce(left_at, until)) AS until"
    " FROM maintenance_flows JOIN maintenance USING (id)) WHERE until > since"
)


def windows_of_flow(db: sqlite3.Connection, flow: str) -> list[Span]:
    """Returns the maintenance that was announced for the services of a flow."""
    return [Span(*row) for row in db.execute(f"SELECT since, until {_WINDOWS} AND flow = ? ORDER BY since", [flow])]


def windows_by_flow(db: sqlite3.Connection, after: float) -> dict[str, list[Span]]:
    windows: dict[str, list[Span]] = {}
    for flow, since, until in db.execute(f"SELECT flow, since, until {_WINDOWS} AND until > ?", [after]):
        windows.setdefault(flow, []).append(Span(since, until))
    return windows
