"""The workers, kept warm between attempts: a bounded set that hold a browser each, and one that requests share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.config.project import Check
from monitor.domain import awake
from monitor.domain.attempt import Outcome
from monitor.domain.verdict import Cause, Verdict
from monitor.runner.errors import Stopped
from monitor.runner.job import Job, OnStep
from monitor.runner.process import WorkerProcess
from monitor.runner.request_pool import RequestPool
from monitor.runner.slots import BrowserSlots, RequestSlots
from monitor.runner.spawn import Child

_MAX_ATTEMPTS = 200  # in a browser, which grows with use
_REQUESTS_STARTING = 2  # at once: one is at work in the shared worker while the other is at work here
_TIME_FOR_CLEANUP = 15  # seconds, well inside what a supervisor allows between SIGTERM and SIGKILL


class Pool:
    def __init__(self, size: int, *, first: Child | None = None) -> None:
        """`size` counts browsers. `first` is a worker that has been started already."""
        awake.keep_watch()
        self.closed = threading.Event()
        self._browser_slots, self._request_slots = BrowserSlots(size), RequestSlots(_REQUESTS_STARTING)
        self._unused = [first] if first else []
        self._requests = RequestPool(self._spawn, self.closed)
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._sharing: set[WorkerProcess] = set()  # the attempts in the shared worker
        self._got_stuck: set[str] = set()  # checks that got stuck there, and so may be what froze it
        self._may_have_a_worker: set[str] = set()  # checks that hold one of the browsers' slots
        self._turn = threading.Condition()

    @contextmanager
    def slot(self, check: Check | None = None, site: str = "") -> Iterator[None]:
        """The right to call `attempt`, for a check of the site with this origin. Raises Stopped."""
        name = check.name if check else ""
        if check and not check.flow.needs_browser and name not in self._got_stuck:
            self._requests.warm_up()
            with self._request_slots.held(site):
                yield
            return
        with self._browser_slots.held("" if check and check.pause else site):  # a person looks at one window
            self._may_have_a_worker.add(name)
            try:
                yield
            finally:
                self._may_have_a_worker.discard(name)

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        if not job.browser_options and job.check.name not in self._may_have_a_worker:
            return self._attempt_in_shared_worker(job, on_step)
        while True:
            worker, sound = self._take(job), False
            try:
                outcome = worker.attempt(job, on_step)
                sound = outcome.browser_sound
            finally:
                self._give_back(worker, sound=sound)
            if self.closed.is_set() and not sound:
                raise Stopped(outcome)
            if sound:
                self._got_stuck.discard(job.check.name)
            # A warm browser that died while idle has done nothing to the site, so another takes its place.
            if sound or worker.attempts == 1 or not _never_began(outcome):
                return outcome

    def resume(self) -> None:
        with self._turn:
            for worker in self._busy:
                worker.resume()

    def resize(self, size: int) -> None:
        self._browser_slots.resize(size)
        with self._turn:
            while self._idle and len(self._idle) + len(self._busy) > size:
                self._idle.pop(0).close()

    def close(self) -> None:
        with self._turn:
            self.closed.set()
            self._browser_slots.close()
            self._request_slots.close()
            for worker in self._busy | self._sharing:
                worker.wind_up()
            while self._idle:
                self._idle.pop().close()
            self._turn.wait_for(self._is_at_rest, timeout=_TIME_FOR_CLEANUP)
            for worker in self._busy | self._sharing:
                worker.hang_up()
            self._turn.wait_for(self._is_at_rest, timeout=10)
        self._requests.close()
        while self._unused:
            self._unused.pop().close()

    def _is_at_rest(self) -> bool:
        return not self._busy and not self._sharing

    def _attempt_in_shared_worker(self, job: Job, on_step: OnStep) -> Outcome:
        line, sound = self._requests.take(), False
        worker = WorkerProcess(line)
        try:
            with self._turn:
                if self.closed.is_set():
                    raise Stopped
                self._sharing.add(worker)
            outcome = worker.attempt(job, on_step)
            sound = outcome.browser_sound
        finally:
            self._requests.give_back(line, sound=sound)
            with self._turn:
                self._sharing.discard(worker)
                self._turn.notify_all()
        if self.closed.is_set() and not sound:
            raise Stopped(outcome)
        if worker.is_stuck:
            self._got_stuck.add(job.check.name)
        return outcome

    def _spawn(self) -> Child:
        try:
            return self._unused.pop()
        except IndexError:
            return Child()

    def _take(self, job: Job) -> WorkerProcess:
        with self._turn:
            if self.closed.is_set():
                raise Stopped
            # One that has the right browser, or else none: the others would have to replace theirs.
            wanted = job.browser_options
            self._idle.sort(key=lambda idle: (idle.browser == wanted, idle.browser is None))
            worker = self._idle.pop() if self._idle else WorkerProcess(self._spawn())
            self._busy.add(worker)
            return worker

    def _give_back(self, worker: WorkerProcess, *, sound: bool) -> None:
        with self._turn:
            self._busy.remove(worker)
            has_room = len(self._idle) + len(self._busy) < self._browser_slots.workers_to_keep
            if sound and has_room and worker.attempts < _MAX_ATTEMPTS and not self.closed.is_set():
                self._idle.append(worker)
            else:
                worker.close()
            self._turn.notify_all()


def _never_began(outcome: Outcome) -> bool:
    failed = outcome.finding is not None and outcome.finding.cause == Cause.BROWSER_FAILED
    return failed and (outcome.had_no_window or all(step.verdict == Verdict.SKIPPED for step in outcome.steps))
