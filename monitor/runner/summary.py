"""Joins a run's attempts into one verdict and description.

When a chat fails, the same site's other kind of chat says whether the page or the model is at fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import dropwhile

from monitor.config.project import Check, Project
from monitor.config.settings import Price
from monitor.domain.result import ModelUsage, OtherAttempt, Outcome, Result, StepResult
from monitor.domain.text import listed, seconds
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.engine.step import Step
from monitor.runner.recorder import Recorder
from monitor.steps.chat import Chat
from monitor.store.scripts import Heal

_RETRIES_AFTER_A_STALL = 2
_OUR_OWN = (Cause.MONITOR_STALLED, Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED, Cause.SESSION_LAPSED, Cause.WORKER_LOST)
_MAY_PASS = (*_OUR_OWN, Cause.BROWSER_FAILED, Cause.TUNNEL_FAILED)


def needs_retry(attempts: Sequence[Outcome], retries: int, steps: Sequence[Step]) -> bool:
    """An attempt in which the monitor stalled, or its session lapsed, is free, unless the flow must act only once."""
    first = attempts[0]
    lapsed = first.finding is not None and first.finding.cause == Cause.SESSION_LAPSED
    if not retries:
        return len(attempts) == 1 and lapsed and not _has_acted(first, steps)
    free = min(sum(map(_stalled, attempts)), _RETRIES_AFTER_A_STALL) + lapsed
    return _worth_retrying(attempts[-1]) and len(attempts) <= retries + free


def _has_acted(lapsed: Outcome, steps: Sequence[Step]) -> bool:
    """A link or a GET may act too, so any action that passed counts. The one that the site turned away does not."""
    passed = [step for step, result in zip(steps, lapsed.steps, strict=False) if result.verdict.ok]
    after_signing_in = dropwhile(lambda step: not step.signs_in, passed)
    return lapsed.wrote or any(not (step.signs_in or step.only_looks) for step in after_signing_in)


def _worth_retrying(outcome: Outcome) -> bool:
    if not outcome.finding or outcome.was_refused:
        return False
    return outcome.finding.cause.verdict == Verdict.UNHEALTHY or outcome.finding.cause in _MAY_PASS


def _stalled(outcome: Outcome) -> bool:
    return outcome.finding is not None and outcome.finding.cause == Cause.MONITOR_STALLED


def deciding_attempt(attempts: Sequence[Outcome]) -> Outcome:
    """Returns the last attempt, except that "could not tell" never replaces an outage that was seen."""
    last = attempts[-1]
    failures = [tried.finding for tried in attempts[:-1] if tried.finding and tried.finding.cause not in _OUR_OWN]
    if last.passed and failures:
        description = f"Passed on attempt {len(attempts)}. The first failed: {failures[0].description}"
        return replace(last, finding=Finding(Cause.FLAKY, description))
    if last.verdict == Verdict.INCONCLUSIVE:
        return next((attempt for attempt in reversed(attempts) if attempt.verdict == Verdict.UNHEALTHY), last)
    return last


def other_attempts(attempts: Sequence[Outcome], decided: Outcome) -> list[OtherAttempt]:
    return [
        OtherAttempt(number=number, steps=list(dropwhile(_was_skipped, reversed(attempt.steps)))[::-1])
        for number, attempt in enumerate(attempts, start=1)
        if attempt.steps is not decided.steps
    ]


def _was_skipped(step: StepResult) -> bool:
    return step.verdict == Verdict.SKIPPED


def finding_of(outcome: Outcome, heal: Heal | None) -> Finding | None:
    if heal and heal.status == "pending" and not outcome.finding:
        review = f"Review it with `synthmon heals show {heal.id}`."
        return Finding(Cause.HEAL_PENDING, f"Passed, with a change to approve: {_changes(outcome.steps)}. {review}")
    return outcome.finding


def describe(outcome: Outcome, finding: Finding | None) -> str:
    changes = _changes(outcome.steps) if outcome.passed else ""
    healed = f" Healed: {changes}." if changes and not (finding and finding.cause == Cause.HEAL_PENDING) else ""
    if finding:
        return finding.description + healed
    count = len(outcome.steps)
    passed = f"All {count} steps passed" if count > 2 else f"{listed([step.name for step in outcome.steps])} passed"
    times = [reply.complete_ms for step in outcome.steps for reply in step.rounds if reply.complete_ms is not None]
    which = "slowest reply" if len(times) > 1 else "reply"
    replies = f"; the {which} took {seconds(max(times) / 1000)}" if times else ""
    return f"{passed[0].upper()}{passed[1:]}{replies}.{healed}"


def cleanup_note(attempts: Sequence[Outcome], description: str) -> str:
    """What a cleanup that failed has left is still there, whichever attempt decides."""
    failed = next((step for attempt in reversed(attempts) for step in attempt.steps if step.failed_cleanup), None)
    if not failed:
        return ""
    why = "" if (failed.description or "") in description else f" {failed.description}"
    return f" Cleanup failed at `{failed.name}`, so test data may be left.{why}"


def why_stopped(cut_short: Outcome | None) -> str:
    cleanup = [step for step in cut_short.steps if step.cleanup] if cut_short else []
    if not (unfinished := next((step for step in cleanup if not step.verdict.ok), None)):
        return "synthmon was stopped, and ran the cleanup" if cleanup else "synthmon was stopped"
    if unfinished.verdict == Verdict.UNHEALTHY:
        return f"synthmon was stopped, and the cleanup failed at `{unfinished.name}`: {unfinished.description}"
    return f"synthmon was stopped, and the cleanup did not get through `{unfinished.name}`"


def usage_of(attempts: Sequence[Outcome], price: Price | None) -> ModelUsage:
    read = sum(attempt.usage.input_tokens for attempt in attempts)
    written = sum(attempt.usage.output_tokens for attempt in attempts)
    cost = round((read * price.input + written * price.output) / 1e6, 6) if price else None if read + written else 0
    calls = sum(attempt.usage.calls for attempt in attempts)
    return ModelUsage(calls=calls, input_tokens=read, output_tokens=written, cost_usd=cost)


def _changes(steps: Sequence[StepResult]) -> str:
    return "; ".join(change for step in steps for change in step.heals)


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
