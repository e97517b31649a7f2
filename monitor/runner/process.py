"""The parent's hold on one worker: its jobs, and their deadline."""

import time

from monitor.config.settings import BrowserSettings
from monitor.domain.attempt import Outcome
from monitor.domain.result import StepResult
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner.job import Job, OnStep, StepNews
from monitor.runner.spawn import Child

_GRACE = 45  # seconds past the flow's timeout: for starting the browser, and for keeping evidence
_CLEANUP_GRACE = 30


class WorkerProcess:
    def __init__(self, child: Child) -> None:
        self.browser: BrowserSettings | None = None  # what its browser was started with
        self.attempts = 0
        self._child, self._connection = child, child.connection

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        """Always an outcome: if the worker hangs or dies, it is made here from the steps that were reported."""
        flow, self.browser = job.check.flow, job.browser
        self.attempts += 1
        deadline = time.monotonic() + flow.timeout + _GRACE + _CLEANUP_GRACE * bool(flow.cleanup)
        steps: list[StepResult] = []
        running = None
        why = f"it was still stuck after the flow's {seconds(flow.timeout)}"
        try:
            if self.attempts == 1:
                self._connection.send(dict(job.browser))
            self._connection.send(job)
            while self._connection.poll(max(deadline - time.monotonic(), 0)):
                match self._connection.recv():
                    case Outcome() as outcome:
                        return outcome
                    case StepNews(name, result):
                        running = None if result else name
                        steps += [result] if result else []
                        on_step(name, result)
        except (EOFError, OSError):
            why = "it was killed"
        return _cut_short(job, steps, running, why)

    def hang_up(self) -> None:
        self._child.hang_up()

    def close(self) -> None:
        self._child.close(grace=5 if self.browser and self.browser.remote_url else 0)  # it must hand its session back


def _cut_short(job: Job, steps: list[StepResult], running: str | None, why: str) -> Outcome:
    finding = Finding(
        Cause.BROWSER_FAILED, f"The monitor's worker process gave no result: {why}. The site may be fine."
    )
    if running:
        steps.append(StepResult(name=running, verdict=Verdict.INCONCLUSIVE, **vars(finding)))
    flow = job.check.flow
    steps += [
        StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in (*flow.steps, *flow.cleanup)[len(steps) :]
    ]
    failed = next((step for step in steps if step.cause and not step.verdict.ok), None)
    if failed and failed.cause:  # an outage that was already seen still stands
        finding = Finding(failed.cause, failed.description or "", failed.expected, failed.seen)
    return Outcome(steps=steps, finding=finding, failed_step=failed.name if failed else None)
