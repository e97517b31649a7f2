"""Holding a run's steps against their usual times, and keeping those times."""

import shlex

from monitor.domain import slowness
from monitor.domain.attempt import Outcome, Wait
from monitor.domain.slowness import StepTimes
from monitor.domain.text import milliseconds
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner.run import Run
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder

_MOST_KEPT = 100  # times of steps that this run did not take, such as those that were edited away


def mark_slow_steps(run: Run, origin: str) -> None:
    """Degrades each location's passing attempt that has a slow step. The caller holds the check's lock."""
    passes = [one for one in run.locations if one.attempts and one.attempts[-1].passed and one.attempts[-1].waits]
    if not passes:
        return
    folder = ScriptFolder(Home(run.project.home).scripts, run.check.name, origin)
    stored, judged = folder.times(), dict[str, StepTimes]()
    for location in passes:
        outcome = location.attempts[-1]
        teaches = len(location.attempts) == 1 and outcome.verdict == Verdict.HEALTHY and not outcome.healed
        for wait in outcome.waits:
            step = outcome.steps[wait.position]
            # A pass that was only assumed may have been of a quick error page, so it never teaches a proved one.
            key = f"{location.name} {wait.key} {step.proof}"
            before = stored.get(key, StepTimes()).model_copy(update={"step": step.name})
            judged[key], is_slow = slowness.judge(before, wait.ms, run.started_at, teaches=teaches, own_ms=wait.own_ms)
            if is_slow:
                _degrade(outcome, wait, judged[key], run.check.name)
    if any(stored.get(key, StepTimes(step=times.step)) != times for key, times in judged.items()):
        others = [(key, times) for key, times in stored.items() if key not in judged]
        folder.save_times(dict(others[-_MOST_KEPT:]) | judged)


def _degrade(outcome: Outcome, wait: Wait, times: StepTimes, check: str) -> None:
    step = outcome.steps[wait.position]
    if step.cause:
        return
    took, usual, limit = (milliseconds(one or 0) for one in (wait.ms, times.usual_ms, times.limit_ms))
    step.verdict, step.cause, step.expected, step.seen = Verdict.DEGRADED, Cause.SLOW, f"at most {limit}", took
    step.description = (
        f"`{step.name}` has been slow for {slowness.RUNS_IN_A_ROW} runs or more: it waited {took} for the site, "
        f"where {usual} is usual. If that is the new normal, run `synthmon accept {shlex.quote(check)}`."
    )
    outcome.finding = outcome.finding or Finding(Cause.SLOW, step.description, step.expected, step.seen)
