"""Every check at a glance: what the first page shows, and `/api/overview` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from pydantic import BaseModel, computed_field

from monitor.daemon.reload import LiveProject
from monitor.daemon.status import CheckStatus, Process, Status, status_of
from monitor.report.availability import Availability, Uptime, availability_of, month_of, uptime_of
from monitor.report.timeline import Timeline, Timelines
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import OVERDUE
from monitor.store.tallies import RunBrief
from monitor.store.upcoming import upcoming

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
