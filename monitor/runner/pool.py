"""A bounded set of workers, kept warm between attempts."""

import threading
from collections.abc import Callable

from monitor.domain.attempt import Outcome
from monitor.domain.result import StepResult
from monitor.runner.job import Job
from monitor.runner.process import WorkerProcess

_MAX_ATTEMPTS = 200  # browsers grow with use


class Stopped(Exception):
    """The runner was closed, so there is no result."""


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[WorkerProcess] = []
        self._uses: dict[WorkerProcess, int] = {}
        self._turn = threading.Condition()
        self.closed = threading.Event()

    def attempt(self, job: Job, on_step: Callable[[str, StepResult | None], None]) -> Outcome:
        worker, sound = self._take(job), False
        try:
            outcome = worker.attempt(job, on_step)
            sound = outcome.browser_sound
        finally:
            self._give_back(worker, sound=sound)
        if self.closed.is_set() and not sound:
            raise Stopped
        return outcome

    def close(self) -> None:
        with self._turn:
            self.closed.set()
            while self._idle:
                self._retire(self._idle.pop())
            for worker in self._uses:
                worker.kill()
            self._turn.notify_all()
            self._turn.wait_for(lambda: not self._uses, timeout=10)

    def _take(self, job: Job) -> WorkerProcess:
        with self._turn:
            while not self.closed.is_set():
                if self._idle:
                    worker = self._idle.pop()
                    if worker.alive and worker.browser == job.browser:
                        return worker
                    self._retire(worker)
                elif len(self._uses) < self._size:
                    worker = WorkerProcess()
                    self._uses[worker] = 0
                    return worker
                else:
                    self._turn.wait()
        raise Stopped

    def _give_back(self, worker: WorkerProcess, *, sound: bool) -> None:
        with self._turn:
            self._uses[worker] += 1
            if sound and self._uses[worker] < _MAX_ATTEMPTS and not self.closed.is_set():
                self._idle.append(worker)
            else:
                self._retire(worker)
            self._turn.notify_all()

    def _retire(self, worker: WorkerProcess) -> None:
        worker.close()
        del self._uses[worker]
