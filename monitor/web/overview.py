"""Every check at a glance: what the first page shows, and `/api/overview` returns."""

from datetime import datetime, timedelta

from pydantic import BaseModel, computed_field

from monitor.daemon.reload import LiveProject
from monitor.daemon.status import CheckStatus, Process, status_of
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import OVERDUE
from monitor.store.tallies import Mark
from monitor.store.upcoming import upcoming

WINDOWS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_STRIP = 24
_WORST_FIRST = ("unhealthy", OVERDUE, "blocked", "inconclusive", "degraded", "healthy", "new", "disabled")


class CheckSummary(CheckStatus):
    description: str | None
    runbook: str | None
    uptime: dict[str, float | None]  # the share of runs that were OK, in each window
    next_run: datetime | None  # known only while the daemon is alive
    recent: list[Mark]  # newest first

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> str:
        """An old pass must not look like good news."""
        if not self.enabled:
            return "disabled"
        return OVERDUE if self.incident and self.incident.verdict == OVERDUE else str(self.verdict or "new")


class Overview(BaseModel):
    at: datetime
    daemon: Process
    watcher: Process
    outbox: int
    tokens_today: int
    problems: list[str]
    checks: list[CheckSummary]  # the worst first


def overview_of(live: LiveProject, history: History, now: datetime, only: str | None = None) -> Overview:
    status, tallies = status_of(live, history, now), history.tallies
    flows = {check.flow.name: check.flow for check in live.checks}
    due = upcoming(Home(live.project.home)) if status.daemon.alive else {}
    checks = [
        CheckSummary(
            **vars(one),
            description=flows[one.flow].description,
            runbook=flows[one.flow].runbook,
            uptime={name: tallies.uptime(one.check, now - length) for name, length in WINDOWS.items()},
            next_run=due.get(one.check),
            recent=tallies.recent(one.check, _STRIP),
        )
        for one in status.checks
        if only in (None, one.check)
    ]
    checks.sort(key=lambda check: _WORST_FIRST.index(check.state))
    return Overview.model_validate(vars(status) | {"at": now, "checks": checks})
