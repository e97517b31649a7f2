"""The watcher: it makes passes, each of which takes the state through the same stages."""

import logging
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from monitor.alerts import faults, heartbeat, notifications, pipeline, self_checks
from monitor.alerts.channels.base import Destination
from monitor.alerts.context import Context
from monitor.alerts.delivery import Delivery, due
from monitor.alerts.jobs import Jobs
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.records import Records
from monitor.alerts.routing import Routes
from monitor.alerts.status_publisher import StatusPublisher
from monitor.alerts.subscribers import Subscribers
from monitor.domain import awake, wall_clock
from monitor.store import pulse
from monitor.store.home import Home
from monitor.store.incidents import Fault

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PASSES = 2
_SECONDS_TO_FINISH = 10  # for a notice that is on its way when the watcher is stopped
_START_UP = timedelta(minutes=1)  # for a daemon that starts with us to get its first runs in
_CLOCK_STEP = 30  # seconds
_MANY_CHECKS, _IDLE_REFRESH = 200, timedelta(seconds=10)


class Watcher:
    def __init__(
        self,
        home: Home,
        files: ProjectFiles,
        only: Destination | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """`only` takes every notice, whatever the files say."""
        self._home, self._files, self._routes, self._clock = home, files, Routes(files, home, only), clock
        self._jobs = jobs = Jobs(clock())
        self._records, self._delivery, self._subscribers = Records(home, jobs), Delivery(home, jobs), Subscribers(jobs)
        self._publisher, self._heartbeat = StatusPublisher(home, files), heartbeat.Heartbeats(jobs)
        self._started, self._refreshed_at, self._time_lost = clock(), clock(), awake.lost()
        self._stages: dict[str, Callable[[Context], object]] = {
            "noting what was delivered": jobs.finish,
            "taking acks": lambda context: pipeline.take_acks(context, self._records.inputs.acks),
            "taking results": self._take_results,  # check states, and then incidents
            "following the clock": self._follow_clock,
            "looking for faults": lambda context: faults.track(context, self._faults(context)),
            "deciding on notices": notifications.notify,  # suppression, and then notifications
            "saving": lambda context: self._records.save(context.now),
            "delivering": self._delivery.deliver,
            "sending the heartbeat": self._send_heartbeat,
            "publishing the status page": self._publish,
        }

    def run(self, stop: threading.Event) -> None:
        awake.keep_watch()
        log.info("watching %s", self._home.path)
        while not stop.is_set():
            self._jobs.now = self._clock()
            self._jobs.attempt("a pass", partial(self.drain, stop, patient=True))
            stop.wait(_SECONDS_BETWEEN_PASSES)
        log.info("stopped")

    def drain(self, stop: threading.Event | None = None, *, patient: bool = False) -> int:
        """Makes passes until nothing is on its way, and returns how much is still pending.

        Only a watcher that will be back can be `patient`. Any other tries each destination once.
        """
        self._jobs.now = self._clock()
        with self._records.locked():
            context = self._make_pass(patient=patient)
            while self._jobs.running and not (stop and stop.is_set()):
                self._jobs.wait(_SECONDS_BETWEEN_PASSES)
                self._jobs.now = self._clock() if patient else self._jobs.now
                context = self._make_pass(patient=patient)
            if self._jobs.running:
                self._jobs.wait(_SECONDS_TO_FINISH, for_all=True)
                self._jobs.finish(context)
            if context.state.pending or context.state.settled:
                self._records.save(context.now)
        notices = {
            (one.incident, one.at, one.until, one.evidence_of and one.evidence_of.run_id) for one in due(context)
        }
        return len(notices) or len(self._records.errors()) or sum(stage in self._jobs.failing for stage in self._stages)

    def _make_pass(self, *, patient: bool) -> Context:
        records = self._records
        records.load()
        context = Context(records.state, self._files, self._routes, self._clock(), patient, records.inputs.pauses)
        self._jobs.attempt("reading the project", partial(self._refresh_files, context))
        for name, stage in self._stages.items():
            self._jobs.attempt(name, partial(stage, context))
        self._jobs.attempt("the watcher's pulse", partial(pulse.beat, self._home, "watcher"))
        return context

    def _refresh_files(self, context: Context) -> None:
        """Looking at a large project's files is most of what an idle pass costs."""
        is_idle = context.patient and not self._records.inputs.queue and not context.state.pending
        if is_idle and len(self._files.checks) > _MANY_CHECKS and abs(context.now - self._refreshed_at) < _IDLE_REFRESH:
            return
        self._refreshed_at = context.now
        if self._files.refresh() or self._records.loss or self._routes.day != datetime.now(UTC).date():
            self._routes.refresh()
            self._delivery.forget_targets(context)

    def _take_results(self, context: Context) -> None:
        pipeline.take_results(context, self._records.results(), self._records.last_pass)

    def _follow_clock(self, context: Context) -> None:
        notes, booted_at = context.state.notes, wall_clock.booted_at()
        if notes.booted_at is None or abs(booted_at - notes.booted_at) > _CLOCK_STEP:
            # Each check gets a fresh turn, but only once until one has run: a clock that never settles hides nothing.
            if notes.booted_at is not None and not notes.clock_was_set:
                for check in context.state.checks.values():
                    check.due_at = check.due_at if check.overdue else context.policy(check).next_run(context.now)
            notes.booted_at, notes.clock_was_set = booted_at, notes.booted_at is not None
        if awake.lost() - self._time_lost >= awake.STALL:  # the daemon was probably paused too
            self._started, self._time_lost = context.now, awake.lost()
        pipeline.follow_clock(context, may_judge=not context.patient or abs(context.now - self._started) >= _START_UP)

    def _faults(self, context: Context) -> Iterator[Fault]:
        records, known = self._records, faults.incident_for(context, "disk")
        disk = list(self_checks.disk(self._home.path, known.fault if known else None))
        yield from disk
        if not any(fault.cause == "disk_full" for fault in disk):  # which says it already
            yield from self_checks.records(self._errors())
        if loss := records.loss:
            records.loss = None
            yield self_checks.lost_records(loss, context.now, restored=context.state.generation > 0)
        yield from self_checks.budget(context.now.date(), records.inputs.tokens_spent, self._files.tokens_per_day)
        yield from self_checks.project(self._files.problems)
        yield from self_checks.destinations(self._routes.lost)
        yield from self_checks.unreadable_results(records.unreadable())
        yield from self._subscribers.faults(context)
        yield from self_checks.delivery(context.state.pending.values())

    def _errors(self) -> dict[str, str]:
        """A stage fails only through a bug of ours, and must not do so quietly."""
        failing = self._jobs.failing
        return self._records.errors() | {stage: failing[stage].why for stage in self._stages if stage in failing}

    def _send_heartbeat(self, context: Context) -> None:
        if not self._errors() and not self._delivery.is_stuck(context) and not self._subscribers.reach_nobody(context):
            self._heartbeat.send_if_due(context, pulse.last_beat(self._home, "daemon"))

    def _publish(self, context: Context) -> None:
        if self._publisher.is_due(self._jobs.now):
            self._jobs.start(
                "status page", "publishing the status page", partial(self._publisher.publish, self._jobs.now)
            )
