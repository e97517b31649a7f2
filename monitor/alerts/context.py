"""What every stage of a pass is given."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from monitor.alerts.project_files import AlertPolicy, CheckRef, ProjectFiles
from monitor.alerts.routing import Routes
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.incidents import OVERDUE, AlertState, CheckState, Kind

GRAVEST_FIRST: list[Kind] = [Verdict.UNHEALTHY, OVERDUE, Verdict.INCONCLUSIVE, Verdict.BLOCKED, Verdict.DEGRADED]


@dataclass(frozen=True)
class Context:
    state: AlertState
    files: ProjectFiles
    routes: Routes
    now: datetime
    patient: bool = False  # another pass will follow, so this one may wait for more to be known
    pauses: dict[str, datetime] = field(default_factory=dict)  # until when each check backs off

    def policy(self, check: CheckState) -> AlertPolicy:
        return self.files.policy(check.check, CheckRef(check.flow, check.profile))


def is_graver(one: Kind, other: Kind) -> bool:
    return GRAVEST_FIRST.index(one) < GRAVEST_FIRST.index(other)


def ended_at(result: Result) -> datetime:
    return result.started_at + timedelta(milliseconds=result.duration_ms)
