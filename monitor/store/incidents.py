"""Defines the watcher's state: how each check stands, the incidents, and the notifications about them."""

import secrets
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict
from monitor.store.mutes import Mute
from monitor.store.public_record import Span

OVERDUE: Literal["overdue"] = "overdue"
Kind = Verdict | Literal["overdue"]
Part = Literal["open", "passing", "not run", "failing", "removed"]  # a check's in an incident, or how it left
UNKNOWN = "unknown"  # stands for a check's destinations until the project's files can name them


def new_id() -> str:
    return secrets.token_hex(6)


class Ack(BaseModel, frozen=True):
    at: datetime
    by: str
    reason: str = ""
    verdict: Kind = Verdict.UNHEALTHY  # the gravest that it covers

    def in_words(self) -> str:
        return f"{self.by}: {self.reason}" if self.reason else self.by


class Episode(BaseModel, frozen=True):
    """An episode is one check's part in an incident."""

    id: str = ""  # the incident's
    check: str
    verdict: Kind
    cause: Cause | None = None
    since: datetime
    until: datetime | None = None
    flapping: bool = False
    shared: str | None = None  # the id again, if other checks can join the incident


class CheckState(BaseModel):
    """Holds how one check stands. Its fields are never changed in place, so a shallow copy is a snapshot."""

    check: str
    flow: str
    profile: str
    site: str | None = None
    # From its results.
    trouble: Episode | None = None  # what they show to be wrong, before it has an incident
    latest: Result | None = None  # its last bad run, while a notice may have to quote that
    recent: str = ""  # a mark for each of its last runs, oldest first; see alerts/checks.py
    unsteady: bool = False  # its bad runs keep coming back
    failures: int = 0  # in a row
    bad_runs: int = 0  # failed or degraded, in a row
    degraded_runs: int = 0  # in a row
    passes: int = 0  # healthy, in a row
    failing_since: datetime | None = None
    bad_since: datetime | None = None
    passing_since: datetime | None = None
    last_pass: datetime | None = None
    last_healthy: datetime | None = None
    down_until: datetime | None = None  # when its last outage ended
    heard_at: datetime | None = None  # when its last run ended; the name is stored, so it stays
    cut_off: int = 0  # runs in a row that the monitor's own network kept from the site
    unanswered: bool = False  # none of its locations answered its last run
    # From the project and the clock.
    schedule: str | None = None  # in words
    due_at: datetime | None = None
    overdue: bool = False
    paused_until: datetime | None = None
    enabled: bool = False  # in the project's files
    removed_at: datetime | None = None
    # From its incident.
    episode: Episode | None = None
    points_of_failure: tuple[str, ...] = ()  # what its last bad run may have in common with other checks'
    last_incident: str | None = None  # if that was its own
    waits_for: str | None = None  # the shared incident whose recovery goes out before its own failure
    ack: Ack | None = None
    suppressed_by: str | None = None


class Fault(BaseModel, frozen=True):
    """A fault is something wrong with the monitor itself."""

    key: str
    name: str = "monitor"  # in a notice's subject
    cause: str
    description: str
    over: str | None = None  # what to say when it ends; without this it gets one notice, and never another
    suspected: bool = False  # it gets no notice until it has been seen again
    target: str | None = None  # the key of the one that is at fault, and need not be notified


class LastNotice(BaseModel, frozen=True):
    """Holds the last notice of an incident that one destination was given."""

    at: datetime
    verdict: Kind = Verdict.INCONCLUSIVE
    flapping: bool = False
    cause: str | None = None
    verdicts: frozenset[Kind] = frozenset()  # all that it has been notified of
    in_doubt: bool = False  # that may have been another outage
    is_over: bool = False


class Incident(BaseModel):
    """An incident is one cause with the checks that it affects, or one fault of the monitor's."""

    id: str = Field(default_factory=new_id)
    opened_at: datetime
    since: datetime
    until: datetime | None = None
    fault: Fault | None = None
    checks: dict[str, Part] = {}  # in the order in which they joined
    points_of_failure: tuple[str, ...] = ()  # by which other checks join
    origin: str | None = None  # if it is of a whole site
    pages: tuple[str, ...] = ()  # what pagers keep it under, the newest last
    cleared_at: datetime | None = None  # when a check first got past the cause, with no failure from it since
    last_to_leave: CheckState | None = None
    ack: Ack | None = None
    from_backup: bool = False  # so its next failure may be of another outage
    notified: dict[str, LastNotice] = {}  # by destination
    delivered_at: datetime | None = None  # the time of its newest notification that has reached anybody


class Reason(StrEnum):
    OPENED = "opened"
    CHANGED = "changed"
    REMINDER = "reminder"
    ACKNOWLEDGED = "acknowledged"
    RECOVERED = "recovered"
    CLOSED = "closed"  # with no recovery, since its checks are no longer in the project
    UPLOAD = "upload"  # of the evidence that a notice links to


class Notification(BaseModel):
    """A notification is one notice to one target, or the record of why there was none. Each is a row of its table."""

    id: str = Field(default_factory=new_id)
    incident: str
    at: datetime
    reason: Reason = Reason.OPENED
    status: Literal["pending", "sent", "suppressed", "dropped"] = "pending"
    destination: str = ""  # its key
    target: str | None = None  # its key within the destination, once that has been resolved
    to: str = ""  # in words
    skip: frozenset[str] = frozenset()  # the keys of targets that need not have it
    # What to say. Only a pending one keeps these.
    about: CheckState | Fault | None = None
    pages: tuple[str, ...] = ()
    before: LastNotice | None = None
    until: datetime | None = None
    # How it went.
    check: str | None = None  # whose notices were suppressed
    stage: str = ""  # that suppressed it
    why: str = ""  # it was suppressed, was dropped, or last failed
    failed_at: datetime | None = None  # while the monitor's own network was up
    refused_at: datetime | None = None  # in every form
    settled_at: datetime | None = None
    subject: str = ""
    summary: str = ""  # not the whole body, whose signed links open the evidence

    @property
    def evidence_of(self) -> Result | None:
        """This is the run whose files go with the notice."""
        about = self.about
        return about.latest if isinstance(about, CheckState) and about.episode and not about.overdue else None


class WatcherNotes(BaseModel):
    taken: set[str] = set()  # runs that have been counted, and may still be waiting
    mutes: list[Mute] = []  # as last read, for when the database cannot be
    windows: dict[str, list[Span]] = {}  # the maintenance that was announced, by flow, and as last read too
    failed_deliveries: int = 0
    booted_at: float | None = None  # by the wall clock, so it moves when that is set
    clock_was_set: bool = False  # and no check has run since
    folder_stamp: int | None = None  # differs in a copy of the state folder


class AlertState(BaseModel):
    """Holds all that the watcher works on, in memory, so that it goes on alerting when nothing can be written."""

    generation: int = 0  # counts its changes
    stored_generation: int = 0  # the last that the database took
    notes: WatcherNotes = WatcherNotes()
    checks: dict[str, CheckState] = {}
    incidents: dict[str, Incident] = {}  # oldest first: those that are open, or have more to send
    pending: dict[str, Notification] = {}  # oldest first
    # These are done with, and are kept until the database has them.
    ended: list[Episode] = []
    closed: list[Incident] = []
    settled: list[Notification] = []
    stops: list[tuple[str, datetime]] = []  # each check that was deleted or disabled, and when
    acks_taken: dict[int, str] = {}  # the incident of each, by its row

    def members(self, incident: Incident) -> list[CheckState]:
        return [self.checks[name] for name, part in incident.checks.items() if part == "open"]

    def settle(self, row: Notification, status: Literal["sent", "suppressed", "dropped"], now: datetime) -> None:
        self.pending.pop(row.id, None)
        self.settled.append(row.model_copy(update={"status": status, "settled_at": now, "about": None}))
