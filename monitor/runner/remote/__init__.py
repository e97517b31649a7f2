"""Makes attempts at other locations. Temporal's SDK is loaded only when one is first needed."""

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from monitor.config.errors import SecretUnavailable
from monitor.config.project import Project
from monitor.config.references import resolve_temporal
from monitor.config.settings import LOCAL
from monitor.domain.result import Outcome
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.runner.job import Job, OnStep, Stopped
from monitor.runner.pool import cut_short

if TYPE_CHECKING:
    from monitor.runner.remote.client import Dispatcher
    from monitor.runner.run import LocationRun


class RemotePool:
    def __init__(self) -> None:
        self._dispatcher: Dispatcher | None = None
        self._lock, self._closed = threading.Lock(), False

    def close(self) -> None:
        """Stops waiting for attempts. Those that have begun go on without us."""
        with self._lock:
            self._closed = True
        if self._dispatcher:
            self._dispatcher.close()

    def rule_out_silent(self, locations: Sequence["LocationRun"], project: Project) -> None:
        """Marks each location whose workers do not answer. Raises Stopped."""
        if not (asked := [location for location in locations if location.name != LOCAL and not location.ruled_out]):
            return
        try:
            settings = resolve_temporal(project.settings, project.root)
            reasons = self.dispatcher().why_absent(settings, [location.name for location in asked])
        except SecretUnavailable as error:
            reasons = [Finding(Cause.LOCATION_SILENT, f"Other locations cannot be reached: {error}")] * len(asked)
        for location, reason in zip(asked, reasons, strict=True):
            location.ruled_out = reason

    def attempt(self, job: Job, project: Project, on_step: OnStep) -> Outcome:
        """Has the job's location make the attempt. Raises Stopped and SecretUnavailable."""
        try:
            outcome = self.dispatcher().attempt(resolve_temporal(project.settings, project.root), job)
        except StepFailed as failed:
            outcome = cut_short(job, failed.finding)
            if failed.finding.cause == Cause.WORKER_LOST:  # it may have used the one-time code
                outcome.code_spent_until = time.time() + job.site.code_lifetime
            return outcome
        for step in outcome.steps:
            on_step(step.name, step)
        return outcome

    def dispatcher(self) -> "Dispatcher":
        """Returns the connection to Temporal, which the first call starts. Raises Stopped."""
        with self._lock:
            if self._closed:
                raise Stopped
            if not self._dispatcher:
                from monitor.runner.remote.client import Dispatcher

                self._dispatcher = Dispatcher()
            return self._dispatcher
