"""Judges how quickly the replies came."""

from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding
from monitor.engine.step_run import StepRun
from monitor.steps.chat import Chat


def judge_pace(step: Chat, step_run: StepRun) -> None:
    """Degrades a step whose replies were all sound, if they were slow. It is the last thing that the step does."""
    times, limit = [(round_.complete_ms or 0) / 1000 for round_ in step_run.rounds], step.slow_after
    if not limit or max(times) <= limit or (step_run.degraded and step_run.degraded.cause != Cause.SLOW):
        return
    worst, allowed, over = seconds(max(times)), seconds(limit), sum(time > limit for time in times)
    description = f"The reply took {worst}, which is over the {allowed} allowed."
    if len(times) > 1:
        verb = "was" if over == 1 else "were"
        description = f"The slowest reply took {worst}, and {over} of {len(times)} {verb} over the {allowed} allowed."
    step_run.degraded = Finding(Cause.SLOW, description, f"at most {allowed}", worst)
