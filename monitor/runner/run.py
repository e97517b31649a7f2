"""One run of a check while it is being made, and the result that it comes to."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from monitor.config.project import Check, Project
from monitor.config.settings import Price
from monitor.domain.attempt import Outcome
from monitor.domain.result import Result, StepResult, new_run_id
from monitor.domain.site import Site
from monitor.domain.tracing import new_trace_id
from monitor.domain.verdict import Finding, Verdict
from monitor.runner import summary
from monitor.store.home import Home
from monitor.store.scripts import Heal


@dataclass
class Run:
    check: Check
    project: Project  # as it was at the start, whatever is reloaded meanwhile
    site: Site | None = None
    price: Price | None = None
    attempts: list[Outcome] = field(default_factory=list)
    heal: Heal | None = None
    under_way: bool = False
    fault: Finding | None = None  # what went wrong outside the worker

    def __post_init__(self) -> None:
        self.start()

    def start(self) -> None:
        """Called again once the waiting is over, so that time in a queue is not blamed on the site."""
        self.started_at, self._began = datetime.now(UTC), time.monotonic()
        self.id = new_run_id(self.started_at)
        self.trace_id = new_trace_id() if self.site and self.site.trace else None

    def result(self) -> Result:
        check, root, outcome = self.check, self.project.root, self._outcome()
        finding, folder = summary.finding_of(outcome, self.heal), Home(self.project.home).run_dir(self.id)
        description = summary.describe(outcome, finding)
        return Result(
            run_id=self.id,
            flow=check.flow.name,
            profile=check.profile.name,
            vars=check.vars,
            verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
            cause=finding.cause if finding else None,
            failed_step=outcome.failed_step,
            health_description=description + summary.cleanup_note(self.attempts, description),
            started_at=self.started_at.replace(microsecond=0),
            duration_ms=round((time.monotonic() - self._began) * 1000),
            attempts=max(len(self.attempts), 1),
            healed=outcome.passed and any(step.heals for step in outcome.steps),
            evidence_dir=str(folder.relative_to(root) if folder.is_relative_to(root) else folder),
            model=summary.usage_of(self.attempts, self.price),
            steps=outcome.steps,
            site=self.site.origin if self.site else None,
            description=check.flow.description,
            runbook=check.flow.runbook,
            trace_id=self.trace_id,
            heal_id=self.heal.id if self.heal else None,
            other_attempts=summary.others(self.attempts, outcome),
        )

    def _outcome(self) -> Outcome:
        if not self.attempts:
            steps = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in self.check.flow.steps]
            return Outcome(steps, self.fault)
        outcome = summary.deciding(self.attempts)
        # What was seen of a failing site matters more than our own trouble afterwards.
        return replace(outcome, finding=self.fault, failed_step=None) if self.fault and outcome.passed else outcome
