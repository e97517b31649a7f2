"""A bounded set of workers, kept warm between attempts."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.domain import awake
from monitor.domain.attempt import Outcome
from monitor.domain.verdict import Cause, Verdict
from monitor.runner.errors import Stopped
from monitor.runner.job import Job, OnStep
from monitor.runner.process import WorkerProcess
from monitor.runner.spawn import Child

_MAX_ATTEMPTS = 200  # in a browser, which grows with use
_MAX_REQUEST_ATTEMPTS = 20_000
_TIME_FOR_CLEANUP = 15  # seconds, well inside what a supervisor allows between SIGTERM and SIGKILL


class Pool:
    def __init__(self, size: int, *, first: Child | None = None) -> None:
        """`first` is a worker that has been started already."""
        awake.keep_watch()
        self._size = size
        self._queue: deque[object] = deque()  # a ticket for each run; the first `size` of them may go ahead
        self._idle: list[WorkerProcess] = [WorkerProcess(first)] if first else []
        self._busy: set[WorkerProcess] = set()
        self._turn = threading.Condition()
        self.closed = threading.Event()

    @contextmanager
    def slot(self) -> Iterator[None]:
        """The right to call `attempt`, given in order of arrival so that no check starves. Raises Stopped."""
        ticket = object()
        try:
            with self._turn:
                self._queue.append(ticket)
                self._turn.wait_for(lambda: self.closed.is_set() or self._queue.index(ticket) < self._size)
            if self.closed.is_set():
                raise Stopped
            yield
        finally:
            with self._turn:
                self._queue.remove(ticket)
                self._turn.notify_all()

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        while True:
            worker, sound = self._take(job), False
            try:
                outcome = worker.attempt(job, on_step)
                sound = outcome.browser_sound
            finally:
                self._give_back(worker, sound=sound)
            if self.closed.is_set() and not sound:
                raise Stopped(outcome)
            # A warm browser that died while idle has done nothing to the site, so another takes its place.
            if sound or worker.attempts == 1 or not _never_began(outcome):
                return outcome

    def resume(self) -> None:
        with self._turn:
            for worker in self._busy:
                worker.resume()

    def resize(self, size: int) -> None:
        with self._turn:
            self._size = size
            while self._idle and len(self._idle) + len(self._busy) > size:
                self._idle.pop(0).close()
            self._turn.notify_all()

    def close(self) -> None:
        with self._turn:
            self.closed.set()
            for worker in self._busy:
                worker.wind_up()
            while self._idle:
                self._idle.pop().close()
            self._turn.notify_all()
            self._turn.wait_for(lambda: not self._busy, timeout=_TIME_FOR_CLEANUP)
            for worker in self._busy:
                worker.hang_up()
            self._turn.wait_for(lambda: not self._busy, timeout=10)

    def _take(self, job: Job) -> WorkerProcess:
        with self._turn:
            if self.closed.is_set():
                raise Stopped
            # One that has the right browser, or else none: the others would have to replace theirs.
            wanted = job.browser_options
            self._idle.sort(key=lambda idle: (idle.browser == wanted, idle.browser is None))
            worker = self._idle.pop() if self._idle else WorkerProcess(Child())
            self._busy.add(worker)
            return worker

    def _give_back(self, worker: WorkerProcess, *, sound: bool) -> None:
        with self._turn:
            self._busy.remove(worker)
            has_room = len(self._idle) + len(self._busy) < self._size and not self.closed.is_set()
            is_worn = worker.browser_attempts >= _MAX_ATTEMPTS or worker.attempts >= _MAX_REQUEST_ATTEMPTS
            if sound and has_room and not is_worn:
                self._idle.append(worker)
            else:
                worker.close()
            self._turn.notify_all()


def _never_began(outcome: Outcome) -> bool:
    failed = outcome.finding is not None and outcome.finding.cause == Cause.BROWSER_FAILED
    return failed and (outcome.had_no_window or all(step.verdict == Verdict.SKIPPED for step in outcome.steps))
