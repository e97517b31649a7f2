"""Decides whether, and how soon, a step with `poll` is tried again."""

from collections.abc import Iterator
from dataclasses import replace

from monitor.domain import awake
from monitor.domain.text import length_of_time
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.step_run import StepRun

_PAUSES = (1, 2, 4, 8, 15)  # seconds; the last is repeated
_LEFT_FOR_A_TRY = 3  # seconds before the flow's end
_NOT_YET = (Cause.EXPECTATION_FAILED, Cause.REQUEST_REFUSED)  # such as "queued", or a 404 for what is being made
_OUTAGES = (Cause.SERVER_ERROR, Cause.UNREACHABLE, Cause.TIMEOUT)


class Poll:
    def __init__(self, step_run: StepRun) -> None:
        self._began, self._deadline = awake.now(), step_run.attempt.deadline
        self._ends = min(self._began + (step_run.step.poll or 0), self._deadline - _LEFT_FOR_A_TRY)
        self._number, self._is_last = 0, False
        self.outage_on_the_way: Finding | None = None  # which degrades a pass

    def tries(self) -> Iterator[int]:
        """Counts the tries from 1. The last begins as the time is up, so that nothing done by then is missed."""
        while True:
            self._number, self._is_last = self._number + 1, awake.now() >= self._ends
            yield self._number

    def pause_after(self, failure: Finding) -> float:
        """Returns the seconds to wait after a try that failed. Raises StepFailed if there is to be no other."""
        if failure.cause not in (*_NOT_YET, *_OUTAGES):
            raise StepFailed(failure)
        if self._is_last or awake.now() >= self._deadline:
            polled = f"Polled for {length_of_time(awake.now() - self._began)}."
            raise StepFailed(replace(failure, description=f"{failure.description} {polled}"))
        if failure.cause in _OUTAGES and not self.outage_on_the_way:
            description = f"It passed on a later try, but an earlier one failed: {failure.description}"
            self.outage_on_the_way = Finding(Cause.FLAKY, description)
        return max(min(_PAUSES[: self._number][-1], self._ends - awake.now()), 0)
