"""One location's part in a run. A flow that lists no locations has one part, which is `local`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from monitor.config.flow import Flow
from monitor.config.locations import LOCAL
from monitor.domain.attempt import Outcome
from monitor.domain.result import LocationResult, Result, first_text_ms
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner import summary
from monitor.store.evidence import location_folder

_NOT_TRIED = "It was not tried, since the password had just been refused at another location."


@dataclass
class LocationRun:
    name: str
    number: int = 1  # its place in the flow's list
    attempts: list[Outcome] = field(default_factory=list)
    ruled_out: Finding | None = None  # why it gets no attempt
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def outcome(self) -> Outcome:
        return summary.deciding(self.attempts) if self.attempts else Outcome(finding=self.ruled_out)

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict if self.attempts or self.ruled_out else Verdict.SKIPPED

    @property
    def cause(self) -> Cause | None:
        return finding.cause if (finding := self.outcome.finding) else None

    def result(self, *, decides: bool) -> LocationResult:
        outcome = self.outcome
        failure = None if decides else next((step for step in outcome.steps if step.failed), None)
        if failure:
            screenshot = failure.screenshot and f"{location_folder(self.name)}/{failure.screenshot}"
            failure = failure.model_copy(update={"screenshot": screenshot, "found_screenshot": None, "found_box": None})
        return LocationResult(
            name=self.name,
            verdict=self.verdict,
            cause=self.cause,
            description=_NOT_TRIED if self.verdict == Verdict.SKIPPED else summary.describe(outcome, outcome.finding),
            started_at=self.started_at,
            duration_ms=sum(step.duration_ms for attempt in self.attempts for step in attempt.steps),
            first_text_ms=first_text_ms(outcome.steps),
            attempts=len(self.attempts),
            decides=decides,
            failure=failure,
        )


def plan_locations(flow: Flow, last: Result | None, backoff: float) -> list[LocationRun]:
    """In the order in which they take turns. One that the site has turned away stays away for `backoff` seconds."""
    before = {one.name: one for one in last.locations} if last else {}
    locations = [LocationRun(name, number) for number, name in enumerate(flow.locations or [LOCAL], start=1)]
    for location in locations:
        was = before.get(location.name)
        is_recent = was is not None and location.started_at < was.started_at + timedelta(seconds=backoff)
        if was and was.cause and was.verdict == Verdict.BLOCKED and is_recent:
            location.ruled_out, location.started_at = Finding(was.cause, was.description), was.started_at
    # A refusal stops the others, so a site that refuses only one location must not always hear from it first.
    refused = {name for name, was in before.items() if was.cause == Cause.LOGIN_REJECTED}
    return sorted(locations, key=lambda location: location.name in refused)
