"""One location's part in a run. A flow that lists no locations has one part, which is `local`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from monitor.config.flow import Flow
from monitor.config.locations import LOCAL
from monitor.domain import wall_clock
from monitor.domain.attempt import Outcome
from monitor.domain.result import LocationResult, Result, TurnedAway, first_text_ms
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner import summary
from monitor.runner.backoff import after_block
from monitor.store.evidence import location_folder

_NOT_TRIED = "It was not tried, since the password had just been refused at another location."


@dataclass
class LocationRun:
    name: str
    number: int = 1  # its place in the flow's list
    attempts: list[Outcome] = field(default_factory=list)
    ruled_out: Finding | None = None  # why it gets no attempt
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    turned_away_before: TurnedAway | None = None  # in the run before this one

    @property
    def outcome(self) -> Outcome:
        return summary.deciding(self.attempts) if self.attempts else Outcome(finding=self.ruled_out)

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict if self.attempts or self.ruled_out else Verdict.SKIPPED

    @property
    def cause(self) -> Cause | None:
        return finding.cause if (finding := self.outcome.finding) else None

    def turned_away(self) -> TurnedAway | None:
        """A location that stayed away keeps the pause that it had."""
        finding, before = self.outcome.finding, self.turned_away_before
        if not finding or self.verdict != Verdict.BLOCKED:
            return None
        if not self.attempts:
            return before
        times = before.times + 1 if before else 1
        return TurnedAway(
            at=datetime.now(UTC), times=times, retry_after=finding.retry_after, booted_at=wall_clock.booted_at()
        )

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
            turned_away=self.turned_away(),
        )


def plan_locations(flow: Flow, last: Result | None, backoff: float) -> list[LocationRun]:
    """In the order in which they take turns. One that the site has turned away stays away until its pause ends."""
    before = {one.name: one for one in last.locations} if last else {}
    locations = [LocationRun(name, number) for number, name in enumerate(flow.locations or [LOCAL], start=1)]
    for location in locations:
        was = before.get(location.name)
        if previous := was if before else last:
            location.turned_away_before = previous.turned_away
        pause = was and after_block(flow, was, backoff, wall_clock.booted_at())
        if was and was.cause and pause and pause.covers(location.started_at):
            location.ruled_out, location.started_at = Finding(was.cause, was.description), was.started_at
    # A refusal stops the others, so a site that refuses only one location must not always hear from it first.
    refused = {name for name, was in before.items() if was.cause == Cause.LOGIN_REJECTED}
    return sorted(locations, key=lambda location: location.name in refused)
