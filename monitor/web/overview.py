"""Gathers every check at a glance, filtered and paged, as the first page shows it and `/api/overview` returns it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self
from urllib.parse import urlencode

from pydantic import BaseModel, computed_field

from monitor.config.live_project import LiveProject
from monitor.store.history import History, RunBrief
from monitor.store.home import Home
from monitor.store.incidents import OVERDUE
from monitor.store.signals import upcoming
from monitor.web.availability import Availability, Uptime, availability_of, month_of, uptime_of
from monitor.web.status import CheckStatus, Process, Status, status_of
from monitor.web.timeline import Timeline, Timelines

WINDOWS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}
WORST_FIRST = ("unhealthy", OVERDUE, "blocked", "inconclusive", "degraded", "healthy", "new", "disabled")
NOT_PASSING = WORST_FIRST[:4]
_STRIP = 24


def state_of(check: CheckStatus) -> str:
    """An old pass must not look like good news."""
    if not check.enabled:
        return "disabled"
    return OVERDUE if check.incident and check.incident.verdict == OVERDUE else str(check.verdict or "new")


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


class Overview(BaseModel):
    at: datetime
    daemon: Process
    watcher: Process
    outbox: int
    tokens_today: int
    problems: list[str]
    faults: list[str]
    checks: list[CheckSummary]  # the worst first


@dataclass(frozen=True)
class View:
    """The project and its record, for the length of one request."""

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
        return sorted(self.status.checks, key=lambda one: (WORST_FIRST.index(state_of(one)), not one.problems))

    def overview(self, checks: Iterable[CheckStatus]) -> Overview:
        due = upcoming(self.home) if self.status.daemon.alive else {}
        summaries = [self._summary(one, due.get(one.check)) for one in checks]
        return Overview.model_validate(vars(self.status) | {"at": self.now, "checks": summaries})

    def this_month(self, check: CheckStatus) -> Availability | None:
        if not (flow := self.live.flow_named(check.flow)) or not flow.slo:
            return None
        since, until = month_of(self.now)
        return availability_of(self._timeline(check), flow.slo, since, until, self.now)

    def _timeline(self, check: CheckStatus) -> Timeline:
        """One timeline serves every window and the month. Its period moves once a day, so that it can be kept."""
        today = self.now.replace(hour=0, minute=0, second=0, microsecond=0)
        since, until = today - max(WINDOWS.values()), today + timedelta(days=1)
        return self.timelines.of(self.history, check.check, self.live.flow_named(check.flow), since, until)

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
            recent=self.history.tallies.recent(check.check, _STRIP),
            this_month=self.this_month(check),
        )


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

    def let_through(self, check: CheckStatus, description: str) -> bool:
        text = f"{check.check} {description} {check.cause or ''} {check.health_description or ''}".casefold()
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


@dataclass(frozen=True)
class Listing:
    overview: Overview  # with this page's checks
    filters: Filters
    page: int
    pages: int
    matching: int
    incidents: list[list[CheckStatus]]  # of the matching checks, those of a shared one together
    # Of the whole project.
    total: int
    states: Counter[str]
    tags: list[str]
    profiles: list[str]


def listing_of(view: View, query: Mapping[str, str]) -> Listing:
    def description(check: CheckStatus) -> str:
        flow = view.live.flow_named(check.flow)
        return flow.description or "" if flow else ""

    everything, filters = view.worst_first(), Filters.of(query)
    matching = [check for check in everything if filters.let_through(check, description(check))]
    pages, asked = max(math.ceil(len(matching) / _PAGE_SIZE), 1), query.get("page", "")[:9]
    page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
    incidents: dict[str, list[CheckStatus]] = {}
    for check in matching:
        if check.incident:
            incidents.setdefault(check.incident.id, []).append(check)
    return Listing(
        overview=view.overview(matching[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]),
        filters=filters,
        page=page,
        pages=pages,
        matching=len(matching),
        incidents=list(incidents.values()),
        total=len(everything),
        states=Counter(state for check in everything for state in _states_of(check)),
        tags=sorted({tag for check in everything for tag in check.tags}),
        profiles=sorted({check.profile for check in everything}),
    )
