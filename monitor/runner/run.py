"""One run of a check while it is being made, and the result that it comes to."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from monitor.config.locations import LOCAL
from monitor.config.project import Check, Project
from monitor.config.settings import Price
from monitor.domain.attempt import Outcome
from monitor.domain.result import Result, StepResult, new_run_id
from monitor.domain.site import Site
from monitor.domain.tracing import new_trace_id
from monitor.domain.verdict import Finding, Verdict
from monitor.runner import quorum, summary
from monitor.runner.location_run import LocationRun
from monitor.store.home import Home
from monitor.store.scripts import Heal


@dataclass
class Run:
    check: Check
    project: Project  # as it was at the start, whatever is reloaded meanwhile
    site: Site | None = None
    price: Price | None = None
    locations: list[LocationRun] = field(default_factory=list)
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

    @property
    def attempts(self) -> list[Outcome]:
        """Of every location."""
        return [attempt for location in self.locations for attempt in location.attempts]

    def decision(self) -> quorum.QuorumDecision:
        locations = self.locations or [LocationRun(LOCAL)]
        return quorum.decide(locations, self.check.flow.failures_for_outage, review_heals=self.check.heal == "review")

    def result(self) -> Result:
        check, root, decision = self.check, self.project.root, self.decision()
        deciding, outcome = decision.location, self._outcome(decision)
        finding, folder = summary.finding_of(outcome, self.heal), Home(self.project.home).run_dir(self.id)
        description = summary.describe(outcome, finding)
        listed = sorted(self.locations, key=lambda one: one.number) if check.flow.locations and self.under_way else []
        description += f" {quorum.roll_call(listed)}" if listed else ""
        result = Result(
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
            attempts=max(len(deciding.attempts), 1),
            healed=outcome.healed,
            evidence_dir=str(folder.relative_to(root) if folder.is_relative_to(root) else folder),
            model=summary.usage_of(self.attempts, self.price),
            steps=outcome.steps,
            site=self.site.origin if self.site else None,
            description=check.flow.description,
            runbook=check.flow.runbook,
            trace_id=self.trace_id,
            heal_id=self.heal.id if self.heal else None,
            other_attempts=summary.others(deciding.attempts, outcome),
            locations=[one.result(decides=one is deciding) for one in listed],
            turned_away=deciding.turned_away(),
        )
        if self._needs_no_folder(result):
            summed_up = {"evidence_dir": None, "requests": outcome.requests, "captured": outcome.captured}
            return result.model_copy(update=summed_up)
        return result

    def _needs_no_folder(self, result: Result) -> bool:
        """It is healthy, has no browser steps, and passed at the first attempt from every location."""
        at_once = all([one.verdict for one in place.attempts] == [Verdict.HEALTHY] for place in self.locations)
        return result.verdict == Verdict.HEALTHY and at_once and not self.check.flow.needs_browser

    def _outcome(self, decision: quorum.QuorumDecision) -> Outcome:
        if not decision.location.attempts:
            steps = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in self.check.flow.steps]
            return Outcome(steps, self.fault or decision.finding)
        outcome = replace(decision.location.outcome, finding=decision.finding)
        # What was seen of a failing site matters more than our own trouble afterwards.
        return replace(outcome, finding=self.fault, failed_step=None) if self.fault and outcome.passed else outcome
