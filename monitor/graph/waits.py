"""How long a step waited for the site, without the monitor's own work, fixed waits and model calls."""

from collections.abc import Iterator
from statistics import median_low

from monitor.domain.awake import OwnLoad
from monitor.domain.result import Wait
from monitor.domain.steps import Chat, HttpRequest, Login
from monitor.graph.context import StepRun

_WAKE_UPS_FOR_AN_ANSWER = 10  # a generous count of the times that the browser needs a processor for one


def waits_of(step_run: StepRun, position: int, load: OwnLoad) -> list[Wait]:
    """Returns none for a step that is not held against its history. `load` is what the step cost this machine."""
    step = step_run.step
    has_own_limit = isinstance(step, Chat | HttpRequest) and step.slow_after
    if step_run.is_cleanup or has_own_limit:
        return []
    is_resumed = isinstance(step, Login) and step_run.attempt.resumed  # which asks the site for other things
    key = f"{step_run.key} resumed" if is_resumed else step_run.key
    return [
        Wait(position, f"{key} {what}", round(waited * 1000), round((max(own, 0) + load.paused) * 1000))
        for what, waited, own in _measured(step_run, load)
    ]


def _measured(step_run: StepRun, load: OwnLoad) -> Iterator[tuple[str, float, float]]:
    """Yields what was waited for, its seconds, and how many of those may be our own load."""
    if replies := [one.complete_ms / 1000 for one in step_run.rounds if one.complete_ms is not None]:
        yield "reply", median_low(replies), load.queued
    elif not step_run.step.needs_browser:
        yield "request", sum(one.waited or 0 for one in step_run.http_requests), load.queued + load.other_threads
    if answers := [one.waited for one in step_run.awaited if one.waited is not None]:
        yield "page", max(answers), load.queued * min(_WAKE_UPS_FOR_AN_ANSWER / max(load.wake_ups, 1), 1)
