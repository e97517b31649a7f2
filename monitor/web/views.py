"""Gathers what the dashboard shows and the API returns: every check at a glance, and one check in full."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self
from urllib.parse import urlencode

from pydantic import BaseModel, computed_field

from monitor.config.flow import Flow
from monitor.config.live_project import LiveProject
from monitor.domain.result import first_text_ms
from monitor.domain.verdict import Cause, Verdict
from monitor.store import mutes
from monitor.store.alert_tables import (
    ended_episodes,
    open_episodes,
)
from monitor.store.history import History, RunBrief
from monitor.store.home import Home
from monitor.store.incidents import OVERDUE, Episode
from monitor.store.scripts import HealStatus, ScriptFolder
from monitor.store.signals import upcoming
from monitor.web.availability import Availability, Uptime, availability_of, month_of, uptime_of
from monitor.web.status import CheckStatus, Status, status_of
from monitor.web.timeline import Timeline, Timelines

WINDOWS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}
WORST_FIRST = ("unhealthy", OVERDUE, "blocked", "inconclusive", "stale", "degraded", "healthy", "new", "disabled")
NOT_PASSING = WORST_FIRST[:4]
NOT_LOADED = "It cannot run until the mistake in the project's files is fixed."
_STRIP = 24
_SECONDS_BETWEEN_REREADS = 10  # while there are mistakes, whose fix may be in a file that is not watched


def state_of(check: CheckStatus) -> str:
    """Returns the state to show. A disabled, overdue or stale check's old pass must not look like good news."""
    if not check.enabled:
        return "disabled"
    if check.incident and check.incident.verdict == OVERDUE:
        return OVERDUE
    return "stale" if check.stale else str(check.verdict or "new")


class CheckSummary(CheckStatus):
    description: str | None
    runbook: str | None
    uptime: dict[str, float | None]  # the share of each window's observed time that was up
    windows: dict[str, Uptime]  # the same, with the time that was not observed
    next_run: datetime | None  # known only while the daemon is alive
    recent: list[RunBrief]  # newest first
    this_month: Availability | None  # of a flow that has an `slo`

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> str:
        return state_of(self)


class Overview(Status):
    at: datetime
    checks: Sequence[CheckSummary]  # the worst first


@dataclass(frozen=True)
class View:
    """Shows the project and its history as they stand, for the length of one request."""

    live: LiveProject
    history: History
    timelines: Timelines
    now: datetime

    @property
    def home(self) -> Home:
        return Home(self.live.project.home)

    @cached_property
    def status(self) -> Status:
        return status_of(self.live, self.history, self.now)

    def worst_first(self) -> list[CheckStatus]:
        return sorted(self.status.checks, key=lambda check: (WORST_FIRST.index(state_of(check)), not check.problems))

    def overview(self, checks: Iterable[CheckStatus]) -> Overview:
        due = upcoming(self.home) if self.status.daemon.alive else {}
        summaries = [self._summary(check, due.get(check.check)) for check in checks]
        return Overview.model_validate(vars(self.status) | {"at": self.now, "checks": summaries})

    def mutes_of(self, check: CheckStatus) -> list[mutes.Mute]:
        """Returns every mute that covers the check, the longest first."""
        covering = (mute for mute in mutes.in_force(self.home, self.now) if mute.covers(check, check.tags))
        return sorted(covering, key=lambda mute: mute.until, reverse=True)

    def why_it_cannot_run(self, check: CheckStatus) -> str | None:
        """Returns the reason that a request to run the check would come to nothing."""
        has_daemon = self.status.daemon.alive
        # The daemon may have started after the mistake, and lack the good version that was seen here.
        is_left_out = has_daemon and check.problems and check.enabled and check.schedule
        if not self.live.check_named(check.check) or (is_left_out and check.check not in upcoming(self.home)):
            return NOT_LOADED
        return None if has_daemon else "No daemon is running, so nothing would run it."

    def this_month(self, check: CheckStatus) -> Availability | None:
        if not (flow := self.live.flow_named(check.flow)) or not flow.slo:
            return None
        since, until = month_of(self.now)
        return availability_of(self._timeline(check), flow.slo, since, until, self.now)

    def _timeline(self, check: CheckStatus) -> Timeline:
        """One timeline serves every window and the month. Its period moves once a day, so that it can be kept."""
        today = self.now.replace(hour=0, minute=0, second=0, microsecond=0)
        since, until = today - max(WINDOWS.values()), today + timedelta(days=1)
        flow, is_stopped = self.live.flow_named(check.flow), bool(self.live.why_stopped(check.check))
        return self.timelines.of(self.history, check.check, flow, since, until, is_stopped=is_stopped)

    def _summary(self, check: CheckStatus, next_run: datetime | None) -> CheckSummary:
        flow, timeline = self.live.flow_named(check.flow), self._timeline(check)
        windows = {name: uptime_of(timeline, self.now - length, self.now) for name, length in WINDOWS.items()}
        return CheckSummary(
            **vars(check),
            description=flow.description if flow else None,
            runbook=flow.runbook if flow else None,
            uptime={name: window.uptime for name, window in windows.items()},
            windows=windows,
            next_run=next_run,
            recent=self.history.recent(check.check, _STRIP),
            this_month=self.this_month(check),
        )


class Views:
    """Hands out views of a project, and keeps its timelines from one request to the next."""

    def __init__(self, live: LiveProject) -> None:
        self._live, self._lock = live, threading.Lock()
        self._timelines, self._read_at = Timelines(), time.monotonic()
        self.home = Home(live.project.home)

    @contextmanager
    def open(self) -> Iterator[View]:
        """Yields a view to one request at a time, so that none sees a reload half done."""
        with self.history() as history, self._lock:
            may_be_mended = self._live.problems and time.monotonic() - self._read_at > _SECONDS_BETWEEN_REREADS
            if may_be_mended or self._live.edited():
                self._live.reload()
                self._read_at = time.monotonic()
            yield View(self._live, history, self._timelines, datetime.now(UTC))

    def history(self) -> History:
        self.home.create()
        return History(self.home.database)


_PAGE_SIZE = 50
_FAILING, _MUTED, _MISTAKES = "failing", "muted", "with mistakes"
STATES = (_FAILING, *WORST_FIRST, _MUTED, _MISTAKES)


@dataclass(frozen=True)
class Filters:
    state: str = ""
    tag: str = ""
    profile: str = ""
    q: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        return cls(**{field.name: query.get(field.name, "").strip() for field in fields(cls)})

    def __bool__(self) -> bool:
        return any(asdict(self).values())

    def matches(self, check: CheckStatus, flow: Flow | None) -> bool:
        description = flow.description or "" if flow else ""
        words = (check.check, description, *check.tags, check.cause, check.health_description)
        text = " ".join(filter(None, words)).casefold()
        return (
            self.state.lower() in ("", *_states_of(check))
            and self.tag.lower() in ("", *check.tags)
            and self.profile in ("", check.profile)
            and all(word in text for word in self.q.casefold().split())
        )

    def url(self, page: int) -> str:
        return "/?" + urlencode({name: value for name, value in asdict(self).items() if value} | {"page": page})


def _states_of(check: CheckStatus) -> list[str]:
    state = state_of(check)
    holds = {_FAILING: state in NOT_PASSING, _MUTED: check.muted_until, _MISTAKES: check.problems}
    return [state, *(name for name, does in holds.items() if does)]


class Listing:
    """Holds one page of the checks that match a query's filters."""

    def __init__(self, view: View, query: Mapping[str, str]) -> None:
        everything, self.filters = view.worst_first(), Filters.of(query)
        matching = [check for check in everything if self.filters.matches(check, view.live.flow_named(check.flow))]
        self.matching = len(matching)
        self.pages = max(math.ceil(len(matching) / _PAGE_SIZE), 1)
        asked = query.get("page", "")[:9]
        self.page = min(max(int(asked), 1), self.pages) if asked.isdecimal() else 1
        self.overview = view.overview(matching[(self.page - 1) * _PAGE_SIZE : self.page * _PAGE_SIZE])
        incidents: dict[str, list[CheckStatus]] = {}
        for check in matching:
            if check.incident:
                incidents.setdefault(check.incident.id, []).append(check)
        self.incidents = list(incidents.values())  # the checks of a shared one are together
        # These are of the whole project.
        self.total = len(everything)
        self.states = Counter(state for check in everything for state in _states_of(check))
        self.unwatched = sum(state_of(check) == "stale" and bool(check.schedule) for check in everything)
        self.running = sum(bool(check.running_since) for check in everything)
        self.tags = sorted({tag for check in everything for tag in check.tags})
        self.profiles = sorted({check.profile for check in everything})


_RUNS, _HEALS = 96, 20


class Point(BaseModel):
    run_id: str
    started_at: datetime
    verdict: Verdict
    cause: Cause | None
    healed: bool
    health_description: str
    duration_ms: int
    first_text_ms: int | None  # of its slowest reply


class HealSummary(BaseModel):
    run_id: str
    at: datetime
    status: HealStatus
    changes: list[str]


class Detail(BaseModel):
    """Holds one check in full. Each list has the newest first."""

    at: datetime
    check: CheckSummary
    runs: list[Point]
    incidents: list[Episode]
    open_incidents: list[str]  # the ids among those that any check is still in
    heals: list[HealSummary]


def detail_of(view: View, status: CheckStatus) -> Detail:
    [check], name, home = view.overview([status]).checks, status.check, view.home
    results = view.history.newest(name, _RUNS)
    site = next((result.site for result in results if result.site), None)
    heals = ScriptFolder(home.scripts, name, site).readable_heals() if site else []
    incidents = [*filter(None, [check.incident]), *ended_episodes(home, name)]
    return Detail(
        at=view.now,
        check=check,
        runs=[Point(**vars(result), first_text_ms=first_text_ms(result.steps)) for result in results],
        incidents=incidents,
        open_incidents=sorted({episode.id for episode in open_episodes(home)} & {episode.id for episode in incidents}),
        heals=[
            HealSummary(run_id=heal.id, at=heal.at, status=heal.status, changes=heal.changes)
            for heal in heals[::-1][:_HEALS]
        ],
    )
