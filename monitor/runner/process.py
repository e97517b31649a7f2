"""The parent's hold on one worker: its jobs, and their deadline."""

import contextlib
import pickle
from collections.abc import Sequence
from typing import Any

from monitor.config.flow import Flow
from monitor.domain import awake
from monitor.domain.attempt import Outcome
from monitor.domain.result import StepResult
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner.job import Job, OnStep, StepNews
from monitor.runner.request_pool import Line
from monitor.runner.spawn import Child

_GRACE = 45  # seconds past the flow's timeout: for starting the browser, and for keeping evidence
_CLEANUP_GRACE = 30
_PAUSE = 86400


class WorkerProcess:
    def __init__(self, child: Child | Line) -> None:
        self.browser: dict[str, Any] | None = None  # what its browser was started with
        self.attempts = 0
        self.is_stuck = False  # an attempt has passed its deadline
        self._child, self._connection = child, child.connection
        self._has_cleanup = False

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        """Always an outcome: if the worker hangs or dies, it is made here from the steps that were reported."""
        flow, wanted = job.check.flow, job.browser_options
        to_launch = wanted if wanted != self.browser else None
        self.browser = wanted or self.browser
        self.attempts += 1
        self._has_cleanup = bool(flow.cleanup)
        deadline = awake.now() + (_PAUSE if job.pause else 0) + longest_attempt(flow)
        steps: list[StepResult] = []
        running = None
        why = f"it was still stuck after the flow's {seconds(flow.timeout)}"
        try:
            self._connection.send((to_launch, pickle.dumps(job)))
            while (left := deadline - awake.now()) > 0:
                if not self._connection.poll(left):
                    continue  # if we were paused, there is time left
                has_begun = bool(steps or running) and not job.errand
                match self._connection.recv():
                    case Outcome(steps=[], finding=Finding(cause=Cause.BROWSER_FAILED) as lost) if has_begun:
                        # With no steps it would seem never to have begun, and be made again.
                        return cut_short(job, lost, steps, running)
                    case Outcome() as outcome:
                        return outcome
                    case StepNews(name, result):
                        running = None if result else name
                        steps += [result] if result else []
                        on_step(name, result)
            self.is_stuck = True
        except (EOFError, OSError):
            why = "it was killed"
        description = f"The monitor's worker process gave no result: {why}. The site may be fine."
        return cut_short(job, Finding(Cause.BROWSER_FAILED, description), steps, running)

    def wind_up(self) -> None:
        """End its attempt, with the flow's `cleanup` if there is one. Safe from any thread."""
        if self._has_cleanup:
            self._child.interrupt()
        else:
            self.hang_up()

    def resume(self) -> None:
        """After a pause. Safe from any thread."""
        with contextlib.suppress(OSError):
            self._connection.send((None, None))

    def hang_up(self) -> None:
        self._child.hang_up()

    def close(self) -> None:
        is_remote = self.browser and self.browser["remote_url"]
        self._child.close(grace=5 if is_remote else 0)  # it must hand its session back


def longest_attempt(flow: Flow) -> float:
    """The seconds after which its worker is killed."""
    return flow.timeout + _GRACE + (_CLEANUP_GRACE if flow.cleanup else 0)


def cut_short(job: Job, finding: Finding, reported: Sequence[StepResult] = (), running: str | None = None) -> Outcome:
    """For an attempt that gave no outcome of its own."""
    flow, steps = job.check.flow, list(reported)
    if running:
        in_cleanup = len(steps) >= len(flow.steps)
        steps.append(StepResult(name=running, verdict=Verdict.INCONCLUSIVE, cleanup=in_cleanup, **vars(finding)))
    skipped = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in flow.steps]
    skipped += [StepResult(name=step.name, verdict=Verdict.SKIPPED, cleanup=True) for step in flow.cleanup]
    steps += skipped[len(steps) :]
    failed = next((step for step in steps if step.failed), None)
    if failed and failed.cause:  # an outage that was already seen still stands
        finding = Finding(failed.cause, failed.description or "", failed.expected, failed.seen)
    return Outcome(steps=steps, finding=finding, failed_step=failed.name if failed else None)
