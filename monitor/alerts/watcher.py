"""The watcher makes passes, each of which takes the state through the same stages, from a result to a notice.

It is a process of its own, so that alerts never depend on the browser or the model.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from monitor.alerts import checks, incidents, notifications, self_checks, suppression
from monitor.alerts.channels.base import Destination
from monitor.alerts.context import Context, Jobs
from monitor.alerts.delivery import Delivery, due
from monitor.alerts.incidents import incident_for, is_own_fault
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.records import Records
from monitor.alerts.routing import Routes
from monitor.alerts.self_checks import Heartbeats, Subscribers
from monitor.alerts.status_page import StatusPublisher
from monitor.domain import awake
from monitor.domain.result import Result
from monitor.domain.verdict import FaultCause
from monitor.store import signals
from monitor.store.home import Home
from monitor.store.incidents import Ack, CheckState, Fault

log = logging.getLogger(__name__)

_MAY_COME_BACK = timedelta(minutes=1)  # a flow's file, which an editor or a checkout has taken away
_FORGET_AFTER = timedelta(days=1)


def take_results(
    context: Context, results: Iterable[Result], last_pass: Callable[[Result], datetime | None] = lambda _: None
) -> None:
    """Updates check states and then incidents, in order, so that a backlog gives the notices of a prompt watcher."""
    seen, as_of = set[str](), context.now
    for result in results:
        if result.check in seen:
            incidents.close_cleared(context, as_of)
            notifications.notify(context, as_of)
            seen.clear()
        seen.add(result.check)
        as_of = min(result.ended_at, context.now)
        if not (check := context.state.checks.get(result.check)):
            check = CheckState(check=result.check, flow=result.flow, profile=result.profile)
            context.state.checks[result.check] = check
        if not result.verdict.ok and not check.last_pass and not check.failures:
            check.last_pass = last_pass(result)
        _take(context, check, result)


def _take(context: Context, check: CheckState, result: Result) -> None:
    context.state.notes.clock_was_set = False
    suppressed = suppression.covers_run(context, check, result)
    if is_own_fault(context, check, result, suppressed=suppressed):
        checks.note_run(context, check, result)
    elif not checks.is_late_pass(check, result, context.now):
        checks.observe(context, check, result, suppressed=suppressed)
        incidents.follow_result(context, check, result)


def take_acks(context: Context, acks: Iterable[tuple[int, str, Ack]]) -> None:
    for row, id, ack in acks:
        context.state.acks_taken[row] = id
        if (incident := context.state.incidents.get(id)) and not incident.until:
            incidents.take_ack(context, incident, ack)
            notifications.pass_on_ack(context, incident)


def follow_clock(context: Context, *, may_judge: bool = True) -> None:
    """Adds checks, removes them and marks them overdue. Without `may_judge`, none becomes overdue yet."""
    state, hanging = context.state, incidents.hanging_sites(context)
    for name, named in context.files.checks.items():
        if name not in state.checks:
            state.checks[name] = CheckState(check=name, flow=named.flow, profile=named.profile)
    for check in list(state.checks.values()):
        was_overdue = check.overdue
        checks.follow_schedule(context, check, may_judge=may_judge and check.site not in hanging)
        if check.overdue and not was_overdue:
            incidents.follow_overdue(context, check)
        _follow_project(context, check)
    incidents.close_cleared(context, context.now)


def _follow_project(context: Context, check: CheckState) -> None:
    """Closes and forgets a check that has left the project.

    A check that the project never had, such as one run with another profile, has a day to be run again.
    """
    policy, now = context.policy(check), context.now
    is_run = policy.active and not (check.overdue and not policy.schedule and check.check in context.files.checks)
    if is_run != check.enabled:
        check.enabled, check.removed_at = is_run, None if is_run else now
    if is_run:
        return
    is_idle = not check.heard_at or now - check.heard_at > _FORGET_AFTER
    if check.removed_at:
        is_gone = not context.can_wait or abs(now - check.removed_at) >= _MAY_COME_BACK
        if not is_gone:
            return
        check.removed_at = None
        if not policy.active:
            context.state.stops.append((check.check, now))
    elif not is_idle:
        return
    if check.episode:
        incidents.withdraw(context, check)
    elif is_idle and not any(check.check in incident.checks for incident in context.state.incidents.values()):
        log.info("%s no longer runs, and is forgotten", check.check, extra={"check": check.check})
        del context.state.checks[check.check]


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
        self._publisher, self._heartbeat = StatusPublisher(home, files), Heartbeats(jobs)
        self._started, self._refreshed_at, self._time_lost = clock(), clock(), awake.lost()
        self._stages: dict[str, Callable[[Context], object]] = {
            "noting what was delivered": jobs.finish,
            "taking acks": lambda context: take_acks(context, self._records.acks),
            "taking results": lambda context: take_results(context, self._records.results(), self._records.last_pass),
            "following the clock": self._follow_clock,
            "looking for faults": lambda context: incidents.track_faults(context, self._faults(context)),
            "deciding which alerts to send": notifications.notify,  # suppression, and then notifications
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
            self._jobs.attempt("a pass", partial(self.drain, stop, can_wait=True))
            stop.wait(_SECONDS_BETWEEN_PASSES)
        log.info("stopped")

    def drain(self, stop: threading.Event | None = None, *, can_wait: bool = False) -> int:
        """Makes passes until nothing is being sent, and returns how much is still pending.

        Only a watcher that will make more passes `can_wait` for more to be known. Any other tries each destination
        once.
        """
        self._jobs.now = self._clock()
        with self._records.locked():
            context = self._make_pass(can_wait=can_wait)
            while self._jobs.running and not (stop and stop.is_set()):
                self._jobs.wait(_SECONDS_BETWEEN_PASSES)
                self._jobs.now = self._clock() if can_wait else self._jobs.now
                context = self._make_pass(can_wait=can_wait)
            if self._jobs.running:
                self._jobs.wait(_SECONDS_TO_FINISH, for_all=True)
                self._jobs.finish(context)
            if context.state.pending or context.state.settled:
                self._records.save(context.now)
        notices = {
            (row.incident, row.at, row.until, row.evidence_of and row.evidence_of.run_id) for row in due(context)
        }
        return len(notices) or len(self._records.errors()) or sum(stage in self._jobs.failing for stage in self._stages)

    def _make_pass(self, *, can_wait: bool) -> Context:
        records = self._records
        records.load()
        context = Context(records.state, self._files, self._routes, self._clock(), can_wait, records.pauses)
        self._jobs.attempt("reading the project", partial(self._refresh_files, context))
        for name, stage in self._stages.items():
            self._jobs.attempt(name, partial(stage, context))
        self._jobs.attempt("recording that the watcher is running", partial(signals.beat, self._home, "watcher"))
        return context

    def _refresh_files(self, context: Context) -> None:
        """Reloads edited files. An idle pass of a large project seldom looks, since that is most of its cost."""
        is_idle = context.can_wait and not self._records.queue and not context.state.pending
        if is_idle and len(self._files.checks) > _MANY_CHECKS and abs(context.now - self._refreshed_at) < _IDLE_REFRESH:
            return
        self._refreshed_at = context.now
        if self._files.refresh() or self._records.loss or self._routes.day != datetime.now(UTC).date():
            self._routes.refresh()
            self._delivery.forget_targets(context)

    def _follow_clock(self, context: Context) -> None:
        notes, booted_at = context.state.notes, awake.booted_at()
        if notes.booted_at is None or abs(booted_at - notes.booted_at) > _CLOCK_STEP:
            # Each check gets a new due time, but only once until one has run: a clock that never settles hides nothing.
            if notes.booted_at is not None and not notes.clock_was_set:
                for check in context.state.checks.values():
                    check.due_at = check.due_at if check.overdue else context.policy(check).next_run(context.now)
            notes.booted_at, notes.clock_was_set = booted_at, notes.booted_at is not None
        if awake.lost() - self._time_lost >= awake.STALL:  # the daemon was probably paused too
            self._started, self._time_lost = context.now, awake.lost()
        follow_clock(context, may_judge=not context.can_wait or abs(context.now - self._started) >= _START_UP)

    def _faults(self, context: Context) -> Iterator[Fault]:
        records, known = self._records, incident_for(context, "disk")
        disk = list(self_checks.disk(self._home.path, known.fault if known else None))
        yield from disk
        if not any(fault.cause == FaultCause.DISK_FULL for fault in disk):  # which says it already
            yield from self_checks.records(self._errors())
        if loss := records.loss:
            records.loss = None
            yield self_checks.lost_records(loss, context.now, restored=context.state.generation > 0)
        yield from self_checks.budget(context.now.date(), records.tokens_spent, self._files.tokens_per_day)
        yield from self_checks.project(self._files.problems)
        yield from self_checks.destinations(self._routes.lost)
        yield from self_checks.unreadable_results(records.unreadable())
        yield from self._subscribers.faults(context)
        yield from self_checks.delivery(context.state.pending.values())

    def _errors(self) -> dict[str, str]:
        """Returns the failing storage jobs and stages. A stage fails only through a bug, which must not stay quiet."""
        failing = self._jobs.failing
        return self._records.errors() | {stage: failing[stage].why for stage in self._stages if stage in failing}

    def _send_heartbeat(self, context: Context) -> None:
        if not self._errors() and not self._delivery.is_stuck(context) and not self._subscribers.reach_nobody(context):
            self._heartbeat.send_if_due(context, signals.last_beat(self._home, "daemon"))

    def _publish(self, context: Context) -> None:
        now, announcement = self._jobs.now, self._records.last_announcement
        if self._jobs.is_due("status page") and self._publisher.is_due(now, announcement):
            self._jobs.start("status page", "publishing the status page", self._publisher.job(now, announcement))
