"""Keeps workers warm between attempts, and holds each job to its deadline.

There is a bounded set of workers that hold a browser each, and one that all attempts with no browser share.

A frozen browser cannot be stopped from a thread, so such a worker is a process whose whole group can be killed.
Attempts with no browser are threads, because a process for each would cost about 100 MB.
"""

import contextlib
import pickle
import resource
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from monitor.config.flow import Flow
from monitor.config.project import Check
from monitor.domain import awake
from monitor.domain.result import Outcome, StepResult
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner.job import Job, OnStep, StepEvent, Stopped
from monitor.runner.slots import BrowserSlots, RequestSlots
from monitor.runner.spawn import Child

_TO_START, _TO_ANSWER = 60, 5  # seconds
_MAX_SHARED_ATTEMPTS = 20_000
_SPARE_CHANNELS = 4  # kept open between attempts, since each new one costs a thread and two sockets
_OPEN_FILES = 4096  # each attempt holds a few, and some systems start a process with room for 256


class SharedChannel:
    """A connection to one thread of the shared worker. To an attempt, it stands for a worker process."""

    def __init__(self, child: Child) -> None:
        """Raises OSError if the worker has gone."""
        self.child = child
        self._socket, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(self._socket)
            child.hand_over(theirs)
            self.connection = Connection(self._socket.dup().detach())
            undo.pop_all()

    def is_answered(self, within: float) -> bool:
        deadline = awake.now() + within
        with contextlib.suppress(EOFError, OSError):
            self.connection.send(None)
            while (left := deadline - awake.now()) > 0:
                if self.connection.poll(left):
                    return bool(self.connection.recv())
        return False

    def interrupt(self) -> None:
        """Interrupts every attempt in the worker, so it is only for closing."""
        self.child.interrupt()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self, grace: float = 0) -> None:
        self.connection.close()
        self._socket.close()


class SharedWorker:
    """Keeps the shared worker. Threads cannot be killed, so one in doubt gets no more work, and is killed when idle."""

    def __init__(self, spawn: Callable[[], Child], closed: threading.Event) -> None:
        self._spawn, self._closed = spawn, closed
        self._current: Child | None = None
        self._attempts = 0
        self._channels: dict[Child, set[SharedChannel]] = {}  # those in use
        self._spare: list[SharedChannel] = []  # to the current worker
        self._lock, self._starting = threading.RLock(), threading.Lock()

    def warm_up(self) -> None:
        """Returns once there is a worker that has finished its imports. Raises Stopped and OSError."""
        with self._starting:
            with self._lock:
                if self._closed.is_set():
                    raise Stopped
                if self._current:
                    return
                allow_open_files(_OPEN_FILES)
                self._current, self._attempts = self._spawn(), 0
                self._channels[self._current] = set()
                with contextlib.suppress(OSError):
                    self._current.connection.send(None)  # which makes it the shared worker
            if channel := self._answered_channel(_TO_START):
                channel.close()  # its thread now waits for a job, and there is none
                self.give_back(channel, reusable=True)

    def take(self) -> SharedChannel:
        """A worker that has died or frozen is replaced before it is sent the job. Raises Stopped and OSError."""
        for _ in range(3):
            self.warm_up()
            if channel := self._answered_channel(_TO_ANSWER):
                return channel
        raise Stopped if self._closed.is_set() else ChildProcessError("the worker process does not start")

    def give_back(self, channel: SharedChannel, *, reusable: bool) -> None:
        with self._lock:
            self._channels.get(channel.child, set()).discard(channel)
            is_sound = reusable and channel.child is self._current and not channel.connection.closed
            if is_sound and len(self._spare) < _SPARE_CHANNELS:
                self._spare.append(channel)
            else:
                channel.close()
            if channel.child is self._current and (not reusable or self._attempts >= _MAX_SHARED_ATTEMPTS):
                self._retire()
            self._end_retired()

    def close(self) -> None:
        with self._lock:
            self._retire()
            while self._channels:
                self._channels.popitem()[0].close()

    def _answered_channel(self, within: float) -> SharedChannel | None:
        with self._lock:
            if not self._current:
                return None
            try:
                channel = self._spare.pop() if self._spare else SharedChannel(self._current)
            except OSError:
                self._retire()
                self._end_retired()
                return None
            self._channels[channel.child].add(channel)
            self._attempts += 1
        if channel.is_answered(within):
            return channel
        self.give_back(channel, reusable=False)
        return None

    def _retire(self) -> None:
        self._current = None
        while self._spare:
            self._spare.pop().close()

    def _end_retired(self) -> None:
        idle = {child for child, channels in self._channels.items() if not channels}
        for child in idle - {self._current}:
            del self._channels[child]
            child.close()


def allow_open_files(count: int) -> None:
    """Raises this process's limit on open files to `count`, as far as the system lets it."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if most == resource.RLIM_INFINITY else min(count, most)
    if 0 <= allowed < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


_GRACE = 45  # seconds past the flow's timeout: for starting the browser, and for keeping evidence
_CLEANUP_GRACE = 30
_PAUSE = 86400


class WorkerProcess:
    """The parent's end of a worker, or of one attempt in the shared worker."""

    def __init__(self, child: Child | SharedChannel) -> None:
        self.browser: dict[str, Any] | None = None  # what its browser was started with
        self.attempts = 0
        self.is_stuck = False  # an attempt has passed its deadline
        self.child, self._connection = child, child.connection
        self._has_cleanup = False

    def attempt(self, job: Job, on_step: OnStep) -> Outcome:
        """Has the worker make an attempt. If it hangs or dies, the outcome is made from the steps that it reported."""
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
                has_begun = bool(steps or running) and not job.procedure
                match self._connection.recv():
                    case Outcome(steps=[], finding=Finding(cause=Cause.BROWSER_FAILED) as lost) if has_begun:
                        # With no steps it would seem never to have begun, and be made again.
                        return cut_short(job, lost, steps, running)
                    case Outcome() as outcome:
                        return outcome
                    case StepEvent(name, result):
                        running = None if result else name
                        steps += [result] if result else []
                        on_step(name, result)
            self.is_stuck = True
        except (EOFError, OSError):
            why = "it was killed"
        description = f"The monitor's worker process gave no result: {why}. The site may be fine."
        return cut_short(job, Finding(Cause.BROWSER_FAILED, description), steps, running)

    def stop(self) -> None:
        """Ends its attempt, with the flow's `cleanup` if there is one. Safe from any thread."""
        if self._has_cleanup:
            self.child.interrupt()
        else:
            self.child.hang_up()

    def resume(self) -> None:
        """Lets a paused attempt go on. Safe from any thread."""
        with contextlib.suppress(OSError):
            self._connection.send((None, None))

    def close(self) -> None:
        is_remote = self.browser and self.browser["remote_url"]
        self.child.close(grace=5 if is_remote else 0)  # it must hand its session back


def longest_attempt(flow: Flow) -> float:
    """Returns the seconds after which an attempt's worker is killed."""
    return flow.timeout + _GRACE + (_CLEANUP_GRACE if flow.cleanup else 0)


def cut_short(job: Job, finding: Finding, reported: Sequence[StepResult] = (), running: str | None = None) -> Outcome:
    """Makes the outcome of an attempt that gave none of its own."""
    flow, steps = job.check.flow, list(reported)
    if running:
        in_cleanup = len(steps) >= len(flow.steps)
        steps.append(StepResult(name=running, verdict=Verdict.INCONCLUSIVE, cleanup=in_cleanup, **vars(finding)))
        steps[-1].login = any(step.signs_in and step.name == running for step in flow.steps)
    skipped = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in flow.steps]
    skipped += [StepResult(name=step.name, verdict=Verdict.SKIPPED, cleanup=True) for step in flow.cleanup]
    steps += skipped[len(steps) :]
    failed = next((step for step in steps if step.failed), None)
    if failed and failed.cause:  # an outage that was already seen still stands
        finding = Finding(failed.cause, failed.description or "", failed.expected, failed.seen)
    return Outcome(steps=steps, finding=finding, failed_step=failed.name if failed else None)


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
        self._shared_worker = SharedWorker(self._spawn, self.closed)
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._sharing: set[WorkerProcess] = set()  # the attempts in the shared worker
        self._got_stuck: set[str] = set()  # checks that got stuck there, and so may be what froze it
        self._may_have_a_worker: set[str] = set()  # checks that hold one of the browsers' slots
        self._changed = threading.Condition()

    @contextmanager
    def slot(self, check: Check | None = None, site: str = "") -> Iterator[None]:
        """Waits for the right to call `attempt`, for a check of the site with this origin. Raises Stopped."""
        name = check.name if check else ""
        if check and not check.flow.needs_browser and name not in self._got_stuck:
            self._shared_worker.warm_up()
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
            worker, reusable = self._take(job), False
            try:
                outcome = worker.attempt(job, on_step)
                reusable = outcome.browser_sound
            finally:
                self._give_back(worker, reusable=reusable)
            if self.closed.is_set() and not reusable:
                raise Stopped(outcome)
            if reusable:
                self._got_stuck.discard(job.check.name)
            # A warm browser that died while idle has done nothing to the site, so another takes its place.
            if reusable or worker.attempts == 1 or not _never_began(outcome):
                return outcome

    def resume(self) -> None:
        with self._changed:
            for worker in self._busy:
                worker.resume()

    def interrupt(self) -> None:
        """Ends the step in progress in each browser, and leaves the attempt to take its cleanup."""
        with self._changed:
            for worker in self._busy:
                worker.child.interrupt()

    def resize(self, size: int) -> None:
        self._browser_slots.resize(size)
        with self._changed:
            while self._idle and len(self._idle) + len(self._busy) > size:
                self._idle.pop(0).close()

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._browser_slots.close()
            self._request_slots.close()
            for worker in self._busy | self._sharing:
                worker.stop()
            while self._idle:
                self._idle.pop().close()
            self._changed.wait_for(self._is_idle, timeout=_TIME_FOR_CLEANUP)
            for worker in self._busy | self._sharing:
                worker.child.hang_up()
            self._changed.wait_for(self._is_idle, timeout=10)
        self._shared_worker.close()
        while self._unused:
            self._unused.pop().close()

    def _is_idle(self) -> bool:
        return not self._busy and not self._sharing

    def _attempt_in_shared_worker(self, job: Job, on_step: OnStep) -> Outcome:
        channel, reusable = self._shared_worker.take(), False
        worker = WorkerProcess(channel)
        try:
            with self._changed:
                if self.closed.is_set():
                    raise Stopped
                self._sharing.add(worker)
            outcome = worker.attempt(job, on_step)
            reusable = outcome.browser_sound
        finally:
            self._shared_worker.give_back(channel, reusable=reusable)
            with self._changed:
                self._sharing.discard(worker)
                self._changed.notify_all()
        if self.closed.is_set() and not reusable:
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
        with self._changed:
            if self.closed.is_set():
                raise Stopped
            # One that has the right browser, or else none: the others would have to replace theirs.
            wanted = job.browser_options
            self._idle.sort(key=lambda idle: (idle.browser == wanted, idle.browser is None))
            worker = self._idle.pop() if self._idle else WorkerProcess(self._spawn())
            self._busy.add(worker)
            return worker

    def _give_back(self, worker: WorkerProcess, *, reusable: bool) -> None:
        with self._changed:
            self._busy.remove(worker)
            has_room = len(self._idle) + len(self._busy) < self._browser_slots.workers_to_keep
            if reusable and has_room and worker.attempts < _MAX_ATTEMPTS and not self.closed.is_set():
                self._idle.append(worker)
            else:
                worker.close()
            self._changed.notify_all()


def _never_began(outcome: Outcome) -> bool:
    failed = outcome.finding is not None and outcome.finding.cause == Cause.BROWSER_FAILED
    return failed and (outcome.had_no_window or all(step.verdict == Verdict.SKIPPED for step in outcome.steps))
