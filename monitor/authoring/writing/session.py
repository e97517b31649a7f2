"""The session behind a draft. It has no end in time, outlives an interrupted step, and tells what each step brought."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from monitor.api import Session
from monitor.authoring.writing import in_worker
from monitor.authoring.writing.in_worker import Tried, View
from monitor.config.project import Check, Project
from monitor.config.step_parser import WrittenStep
from monitor.domain.result import StepResult
from monitor.domain.site import Site
from monitor.engine.step import Step, names_used
from monitor.runner.job import Job
from monitor.runner.live import OpenAttempt
from monitor.store.home import Home

_A_WEEK = 7 * 86400.0  # seconds for which its browser may stay open


class OpenSession(Session):
    """Its methods raise `verdict.StepFailed` once the browser has gone."""

    def __init__(self, project: Project, check: Check, cleanup: list[WrittenStep]) -> None:
        self._prepare(project, check)
        self.cleanup.written = cleanup
        self._shots = 0

    @property
    def site(self) -> Site:
        return self._live.job.site

    def attempt(self, steps: Sequence[Step], stop: threading.Event, *, is_new: bool) -> Tried:
        """Takes the first of the steps, and returns how that went. Raises Stopped."""
        take = partial(in_worker.take, steps, self._check.flow.timeout, is_new)
        return self._live.act(take, stop, needs_code=steps[0].signs_in or "totp" in names_used(steps[0]))

    def view(self, *, settled: bool) -> View:
        view: View = self._live.ask(partial(in_worker.view, settled))
        return view

    def screenshot(self) -> Path:
        png, self._shots = self._live.ask(in_worker.screenshot), self._shots + 1
        path = self.evidence / f"shot-{self._shots}.png"
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # later sessions may have pruned it
        path.write_bytes(png)
        return path

    def interrupt(self) -> None:
        self._live.interrupt()

    def close(self) -> list[StepResult]:
        """Takes the flow's cleanup, returns its results, and ends the browser."""
        outcome = self._live.finish([entry.step for entry in self.cleanup.written if entry.step])
        return [result for result in outcome.steps if result.cleanup]

    def _start(self, job: Job, home: Home) -> OpenAttempt:
        endless = job.check.flow.model_copy(update={"timeout": _A_WEEK})
        self._live = OpenAttempt(replace(job, check=job.check.model_copy(update={"flow": endless})), home)
        return self._live
