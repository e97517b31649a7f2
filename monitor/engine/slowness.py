"""Measures how long a step that passed waited for the site: for its history, or against its `slow_after`.

The monitor's own work and waits are left out. The runner compares the figure with earlier runs, since each location has
a history of its own.
"""

from collections.abc import Iterator
from statistics import median_low

from monitor.domain import awake
from monitor.domain.awake import OwnLoad
from monitor.domain.result import Wait
from monitor.domain.text import milliseconds
from monitor.domain.verdict import Cause, Finding
from monitor.engine.step_run import StepRun

_WAKE_UPS_FOR_AN_ANSWER = 10  # a generous count of the times that the browser needs a processor for one
_LONGEST_CALM = 0.7  # seconds for which a step watches a still page before it passes


def over_budget(step_run: StepRun, load: OwnLoad, in_the_model: float) -> Finding | None:
    """Finds a step that took longer than its `slow_after`. The monitor's own time does not count."""
    budget = step_run.step.time_budget
    searched_for_a_control = step_run.ladder.pilot in ("repair", "model")
    if not budget or searched_for_a_control:
        return None
    calm = min(step_run.page.quiet, _LONGEST_CALM) if step_run.step.needs_browser else 0
    in_all = awake.now() - step_run.began - calm - in_the_model - load.queued - load.paused
    # A page is just as still while it waits for an answer.
    took = max([in_all, *(waited - own - load.paused for _, waited, own in _measured_waits(step_run, load))])
    if replies := [round_.complete_ms / 1000 for round_ in step_run.rounds if round_.complete_ms]:
        took = max(replies)  # how many messages a chat sends differs from run to run
    if took <= budget:
        return None
    shown, allowed = milliseconds(round(took * 1000)), milliseconds(round(budget * 1000))
    description = f"`{step_run.step.name}` took {shown}, which is over the {allowed} allowed."
    return Finding(Cause.SLOW, step_run.attempt.vault.scrub(description), f"at most {allowed}", shown)


def waits_of(step_run: StepRun, position: int, load: OwnLoad) -> list[Wait]:
    """Returns none for a step that is not held against its history. `load` is what the step cost this machine."""
    step = step_run.step
    if step_run.is_cleanup or step.has_time_budget or step.poll:
        return []
    key = step_run.history_key
    return [
        Wait(position, f"{key} {what}", round(waited * 1000), round((max(own, 0) + load.paused) * 1000))
        for what, waited, own in _measured_waits(step_run, load)
    ]


def _measured_waits(step_run: StepRun, load: OwnLoad) -> Iterator[tuple[str, float, float]]:
    """Yields what was waited for, its seconds, and how many of those may be our own load."""
    if replies := [round_.complete_ms / 1000 for round_ in step_run.rounds if round_.complete_ms is not None]:
        yield "reply", median_low(replies), load.queued
    elif not step_run.step.needs_browser:
        yield "request", sum(sent.waited or 0 for sent in step_run.http_requests), load.queued + load.other_threads
    if answers := [request.waited for request in step_run.awaited if request.waited is not None]:
        yield "page", max(answers), load.queued * min(_WAKE_UPS_FOR_AN_ANSWER / max(load.wake_ups, 1), 1)
