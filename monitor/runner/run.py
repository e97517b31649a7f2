"""Holds one run of a check while it is being made, and joins its attempts and its locations into its result.

A flow that lists no locations has one, which is `local`. When a chat fails, the same site's other kind of chat says
whether the page or the model is at fault.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import dropwhile

from monitor.config.errors import SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.project import Check, Project
from monitor.config.settings import LOCAL, Price
from monitor.domain import awake
from monitor.domain.result import (
    LocationResult,
    ModelUsage,
    OtherAttempt,
    Outcome,
    Result,
    StepResult,
    TurnedAway,
    first_text_ms,
    new_run_id,
    new_trace_id,
)
from monitor.domain.site import Site
from monitor.domain.text import excerpt, listed, milliseconds
from monitor.domain.vault import Vault
from monitor.domain.verdict import NO_ANSWER, Cause, Finding, Verdict
from monitor.runner.backoff import after_block
from monitor.runner.recorder import Recorder
from monitor.steps.chat import Chat
from monitor.store.evidence import location_folder
from monitor.store.home import Home, explain, is_disk_full
from monitor.store.scripts import Heal

log = logging.getLogger(__name__)

_NOT_TRIED = "It was not tried, since the password had just been refused at another location."
_MOST_NAMED = 3  # heals, or further troubles, in a description
OWN_FAULTS = (Cause.MONITOR_STALLED, Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED, Cause.SESSION_LAPSED, Cause.WORKER_LOST)


@dataclass
class LocationRun:
    name: str
    number: int = 1  # its position in the flow's list
    attempts: list[Outcome] = field(default_factory=list)
    ruled_out: Finding | None = None  # why it gets no attempt
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    turned_away_before: TurnedAway | None = None  # in the run before this one

    @property
    def outcome(self) -> Outcome:
        return _deciding_attempt(self.attempts) if self.attempts else Outcome(finding=self.ruled_out)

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
            at=datetime.now(UTC), times=times, retry_after=finding.retry_after, booted_at=awake.booted_at()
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
            description=_NOT_TRIED if self.verdict == Verdict.SKIPPED else _describe(outcome, outcome.finding),
            started_at=self.started_at,
            duration_ms=sum(step.duration_ms for attempt in self.attempts for step in attempt.steps),
            first_text_ms=first_text_ms(outcome.steps),
            attempts=len(self.attempts),
            decides=decides,
            failure=failure,
            turned_away=self.turned_away(),
        )


def plan_locations(flow: Flow, last: Result | None, backoff: float) -> list[LocationRun]:
    """Lists the locations in the order to try them. One that the site has blocked stays away until its pause ends."""
    before = {location.name: location for location in last.locations} if last else {}
    locations = [LocationRun(name, number) for number, name in enumerate(flow.locations or [LOCAL], start=1)]
    for location in locations:
        was = before.get(location.name)
        if previous := was if before else last:
            location.turned_away_before = previous.turned_away
        pause = was and after_block(flow, was, backoff, awake.booted_at())
        if was and was.cause and pause and pause.covers(location.started_at):
            location.ruled_out, location.started_at = Finding(was.cause, was.description), was.started_at
    # A refusal stops the others, so a site that refuses only one location must not always get it first.
    refused = {name for name, was in before.items() if was.cause == Cause.LOGIN_REJECTED}
    return sorted(locations, key=lambda location: location.name in refused)


_VERDICT_PHRASES = {  # the worst first
    Verdict.UNHEALTHY: "failed from",
    Verdict.BLOCKED: "was blocked at",
    Verdict.DEGRADED: "was degraded from",
    Verdict.HEALTHY: "passed from",
    Verdict.INCONCLUSIVE: "has no verdict from",
    Verdict.SKIPPED: "was not tried from",
}


@dataclass(frozen=True)
class QuorumDecision:
    location: LocationRun  # whose steps, evidence and script become the run's
    finding: Finding | None


def decide(locations: Sequence[LocationRun], quorum: int, *, review_heals: bool) -> QuorumDecision:
    """Joins the verdicts. Only passes and failures say anything of the site, so the quorum is at most their number."""
    failing = _having(Verdict.UNHEALTHY, locations)
    passing = [location for location in locations if location.verdict.ok]
    blocked = _having(Verdict.BLOCKED, locations)
    if failing and len(failing) >= min(quorum, len(failing) + len(passing)):
        return _as_found_by(_representative_failure(failing))
    if not passing:
        inconclusive = _having(Verdict.INCONCLUSIVE, locations)
        inconclusive.sort(key=lambda location: location.cause in NO_ANSWER)
        return _as_found_by([*blocked, *inconclusive, *locations][0])
    # A script that still works somewhere is kept, or locations that see different pages would heal it back and forth.
    # Under review a heal changes nothing yet, and must not go unseen.
    chosen = min(passing, key=lambda place: (place.outcome.healed != review_heals, place.verdict == Verdict.HEALTHY))
    for troubled in (*failing, *blocked, *_having(Verdict.DEGRADED, locations)):
        if (found := troubled.outcome.finding) and len(locations) > 1:
            cause = found.cause if troubled.verdict.ok else Cause.REGIONAL_FAILURE
            description = f"From {troubled.name}: {found.description}"
            return QuorumDecision(chosen, replace(found, cause=cause, description=description))
    return _as_found_by(chosen)


def describe_locations(locations: Sequence[LocationRun]) -> str:
    """Returns a sentence such as `It failed from north and south, and passed from east.`"""
    by_phrase = {phrase: _having(verdict, locations) for verdict, phrase in _VERDICT_PHRASES.items()}
    first, *others = [f"{how} {listed([place.name for place in group])}" for how, group in by_phrase.items() if group]
    return f"It {', '.join([first, *others[:-1]])}{f', and {others[-1]}' if others else ''}."


def _having(verdict: Verdict, locations: Sequence[LocationRun]) -> list[LocationRun]:
    return [location for location in locations if location.verdict == verdict]


def _representative_failure(failing: Sequence[LocationRun]) -> LocationRun:
    """A refused password comes first, since the account's backoff counts those. Then the commonest cause."""
    causes = Counter(location.cause for location in failing)
    return max(failing, key=lambda location: (location.cause == Cause.LOGIN_REJECTED, causes[location.cause]))


def _as_found_by(location: LocationRun) -> QuorumDecision:
    return QuorumDecision(location, location.outcome.finding)


@dataclass
class Run:
    check: Check
    project: Project  # as it was at the start, whatever is reloaded meanwhile
    site: Site | None = None
    price: Price | None = None
    locations: list[LocationRun] = field(default_factory=list)
    heal: Heal | None = None
    refused_heals: list[Heal] = field(default_factory=list)  # those that its description is to mention
    under_way: bool = False
    fault: Finding | None = None  # what went wrong outside the worker

    def __post_init__(self) -> None:
        self.start()

    def start(self) -> None:
        """Sets the start, which is done again after any waiting so that time in a queue is not blamed on the site."""
        self.started_at, self._began = datetime.now(UTC), time.monotonic()
        self.id = new_run_id(self.started_at)
        self.trace_id = new_trace_id() if self.site and self.site.trace else None

    @property
    def attempts(self) -> list[Outcome]:
        return [attempt for location in self.locations for attempt in location.attempts]

    @property
    def code_spent_until(self) -> float:
        return max((attempt.code_spent_until for attempt in self.attempts), default=0)

    def decision(self) -> QuorumDecision:
        locations = self.locations or [LocationRun(LOCAL)]
        return decide(locations, self.check.flow.failures_for_outage, review_heals=self.check.heal == "review")

    def result(self) -> Result:
        check, root, decision = self.check, self.project.root, self.decision()
        deciding, outcome = decision.location, self._outcome(decision)
        finding, folder = _finding_of(outcome, self.heal), Home(self.project.home).run_dir(self.id)
        description = _describe(outcome, finding) + "".join(map(_refusal_note, self.refused_heals[-_MOST_NAMED:]))
        in_order = sorted(self.locations, key=lambda location: location.number)
        shown = in_order if check.flow.locations and self.under_way else []
        description += f" {describe_locations(shown)}" if shown else ""
        result = Result(
            run_id=self.id,
            flow=check.flow.name,
            profile=check.profile.name,
            vars=check.vars,
            verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
            cause=finding.cause if finding else None,
            failed_step=outcome.failed_step,
            health_description=description + _cleanup_note(self.attempts, description),
            started_at=self.started_at.replace(microsecond=0),
            duration_ms=round((time.monotonic() - self._began) * 1000),
            attempts=max(len(deciding.attempts), 1),
            healed=outcome.healed,
            evidence_dir=str(folder.relative_to(root) if folder.is_relative_to(root) else folder),
            model=_usage_of(self.attempts, self.price),
            steps=outcome.steps,
            site=self.site.origin if self.site and self.site.url else None,
            description=check.flow.description,
            runbook=check.flow.runbook,
            trace_id=self.trace_id,
            heal_id=self.heal.id if self.heal else None,
            other_attempts=_other_attempts(deciding.attempts, outcome),
            locations=[location.result(decides=location is deciding) for location in shown],
            turned_away=deciding.turned_away(),
        )
        if self._needs_no_folder(result):
            summed_up = {"evidence_dir": None, "requests": outcome.requests, "captured": outcome.captured}
            return result.model_copy(update=summed_up)
        return result

    def _needs_no_folder(self, result: Result) -> bool:
        """A run needs none if it is healthy, has no browser steps, and passed at the first attempt everywhere."""
        at_once = all(
            [attempt.verdict for attempt in location.attempts] == [Verdict.HEALTHY] for location in self.locations
        )
        return result.verdict == Verdict.HEALTHY and at_once and not self.check.flow.needs_browser

    def _outcome(self, decision: QuorumDecision) -> Outcome:
        if not decision.location.attempts:
            steps = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in self.check.flow.steps]
            return Outcome(steps, self.fault or decision.finding)
        outcome = replace(decision.location.outcome, finding=decision.finding)
        # What was seen of a failing site matters more than our own trouble afterwards.
        return replace(outcome, finding=self.fault, failed_step=None) if self.fault and outcome.passed else outcome


def _deciding_attempt(attempts: Sequence[Outcome]) -> Outcome:
    """Returns the last attempt, except that "could not tell" never replaces an outage that was seen."""
    last = attempts[-1]
    failures = [tried.finding for tried in attempts[:-1] if tried.finding and tried.finding.cause not in OWN_FAULTS]
    if last.passed and failures:
        description = f"Passed on attempt {len(attempts)}. The first failed: {failures[0].description}"
        return replace(last, finding=Finding(Cause.FLAKY, description))
    if last.verdict == Verdict.INCONCLUSIVE:
        return next((attempt for attempt in reversed(attempts) if attempt.verdict == Verdict.UNHEALTHY), last)
    return last


def _other_attempts(attempts: Sequence[Outcome], decided: Outcome) -> list[OtherAttempt]:
    return [
        OtherAttempt(number=number, steps=list(dropwhile(_was_skipped, reversed(attempt.steps)))[::-1])
        for number, attempt in enumerate(attempts, start=1)
        if attempt.steps is not decided.steps
    ]


def _was_skipped(step: StepResult) -> bool:
    return step.verdict == Verdict.SKIPPED


def _finding_of(outcome: Outcome, heal: Heal | None) -> Finding | None:
    if heal and heal.status == "pending" and not outcome.finding:
        review = f"Review it with `synthmon heals show {heal.id}`."
        return Finding(Cause.HEAL_PENDING, f"Passed, with a change to approve: {_changes(outcome.steps)}. {review}")
    return outcome.finding


def _describe(outcome: Outcome, finding: Finding | None) -> str:
    changes = _changes(outcome.steps) if outcome.passed else ""
    healed = f" Healed: {changes}." if changes and not (finding and finding.cause == Cause.HEAL_PENDING) else ""
    if finding:
        return finding.description + _other_troubles(outcome, finding) + healed
    taken = [step.name for step in outcome.steps if not _was_skipped(step)]
    passed = f"All {len(taken)} steps passed" if len(taken) > 2 else f"{listed(taken) or 'Opening the site'} passed"
    if absent := len(outcome.steps) - len(taken):
        skipped = f"{absent} {'step was' if absent == 1 else 'steps were'} skipped"
        passed = f"{passed.removeprefix('All ')}, and {skipped}"
    times = [reply.complete_ms for step in outcome.steps for reply in step.rounds if reply.complete_ms is not None]
    which = "slowest reply" if len(times) > 1 else "reply"
    replies = f"; the {which} took {milliseconds(max(times))}" if times else ""
    return f"{passed}{replies}.{healed}"


def _other_troubles(outcome: Outcome, finding: Finding) -> str:
    """A run has one cause, so its description names whatever else degraded it, such as the slow step of a flaky run."""
    degraded = [step.description or "" for step in outcome.steps if step.verdict == Verdict.DEGRADED and outcome.passed]
    # A step that was found slow afterwards has more to say than the finding that it gave.
    rests = dict.fromkeys(text.removeprefix(finding.description).strip() for text in degraded)
    others = [text for text in rests if text not in finding.description]
    return "".join(f" Also: {text}" for text in others[:_MOST_NAMED])


def _refusal_note(heal: Heal) -> str:
    undo = f"If it was right, run `synthmon heals approve {heal.id}`."
    return f" The heal {heal.id} ({'; '.join(heal.changes)}) was {heal.status}, so its control is not chosen. {undo}"


def _cleanup_note(attempts: Sequence[Outcome], description: str) -> str:
    """What a cleanup that failed has left is still there, whichever attempt decides."""
    failed = next((step for attempt in reversed(attempts) for step in attempt.steps if step.failed_cleanup), None)
    if not failed:
        return ""
    why = "" if (failed.description or "") in description else f" {failed.description}"
    left = ", so test data may be left" if any(attempt.may_have_left_data for attempt in attempts) else ""
    return f" Cleanup failed at `{failed.name}`{left}.{why}"


def _usage_of(attempts: Sequence[Outcome], price: Price | None) -> ModelUsage:
    read = sum(attempt.usage.input_tokens for attempt in attempts)
    written = sum(attempt.usage.output_tokens for attempt in attempts)
    cost = round((read * price.input + written * price.output) / 1e6, 6) if price else None if read + written else 0
    calls = sum(attempt.usage.calls for attempt in attempts)
    return ModelUsage(calls=calls, input_tokens=read, output_tokens=written, cost_usd=cost)


def _changes(steps: Sequence[StepResult]) -> str:
    return "; ".join(change for step in steps for change in step.heals)


def finding_for(error: Exception, run: Run) -> Finding:
    """Turns an error of the monitor's own into the run's finding."""
    if isinstance(error, SecretUnavailable):
        return Finding(Cause.SECRET_UNAVAILABLE, f"The check could not start: {error}")
    if is_disk_full(error):
        return Finding(Cause.INTERNAL, f"The monitor could not work: {explain(Home(run.project.home), error)}.")
    # Before the site is resolved there is nothing to scrub with, so only the system's own words are used.
    message = Vault(run.site).scrub(str(error)) if run.site else error.strerror if isinstance(error, OSError) else None
    detail = f": {excerpt(message)}" if message else ""
    extra = {"check": run.check.name, "run_id": run.id}
    log.info("%s failed inside synthmon", run.check.name, exc_info=error, extra=extra)
    return Finding(Cause.INTERNAL, f"The monitor itself failed ({type(error).__name__}{detail}). The site may be fine.")


_RECENT = timedelta(minutes=15)
# By whether the chat that failed is the API's, and whether the other works.
_FINDINGS = {
    (False, True): "The model's API answered {where}, so the fault is likely in the page or its own server.",
    (False, False): "The model's API failed too {where}, so the fault is likely in the model.",
    (True, True): "The chat on the page worked {where}, so the fault is likely in the API alone.",
    (True, False): "The chat on the page failed too {where}, so the fault is likely in the model.",
}


def with_diagnosis(result: Result, check: Check, project: Project, recorder: Recorder) -> Result:
    at_fault = [chat for chat, done in _chats(check, result) if done.verdict == Verdict.UNHEALTHY][:1]
    if not at_fault or result.verdict != Verdict.UNHEALTHY:
        return result
    by_api = at_fault[0].api is not None
    for neighbour, run in _recent_runs(result, check, project, recorder):
        for chat, done in _chats(neighbour, run):
            if (chat.api is not None) != by_api and (done.verdict.ok or done.verdict == Verdict.UNHEALTHY):
                where = "in this run" if run is result else f"in {run.check} at {run.started_at:%H:%M} UTC"
                finding = _FINDINGS[by_api, done.verdict.ok].format(where=where)
                return result.model_copy(update={"health_description": f"{result.health_description} {finding}"})
    return result


def _chats(check: Check, result: Result) -> Iterator[tuple[Chat, StepResult]]:
    if len(result.steps) == len(check.flow.steps) + len(check.flow.cleanup):  # or the flow has been edited since
        pairs = zip(check.flow.steps, result.steps, strict=False)
        yield from ((step, done) for step, done in pairs if isinstance(step, Chat))


def _recent_runs(result: Result, check: Check, project: Project, recorder: Recorder) -> Iterator[tuple[Check, Result]]:
    """Yields this run, then the profile's other chats. A pass from before this outage began says nothing of it."""
    yield check, result
    profile, last_pass = check.profile.name, recorder.last_pass(check.name)
    since = max(result.started_at - _RECENT, last_pass.started_at) if last_pass else result.started_at - _RECENT
    for flow in project.flows.values():
        if flow.name != check.flow.name and profile in flow.profile and any(isinstance(s, Chat) for s in flow.steps):
            for other in project.checks([flow.name], profile):
                is_alike = all(check.vars.get(name, value) == value for name, value in other.vars.items())
                if is_alike and (run := recorder.last_result(other.name)) and run.started_at >= since:
                    yield other, run
