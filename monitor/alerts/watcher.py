"""A pass of the watcher: take in results, decide, deliver, and say that the monitor is alive."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path

from monitor.alerts import (
    cut_off,
    dependencies,
    faults,
    heartbeat,
    holds,
    past_routes,
    rebuild,
    routing,
    self_checks,
    shared,
    silent_locations,
)
from monitor.alerts.at_rest import AtRest
from monitor.alerts.delivery import Delivery
from monitor.alerts.intake import RECORDING, Intake
from monitor.alerts.past import present
from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.retries import Retries
from monitor.alerts.routing import Route
from monitor.alerts.status_publisher import StatusPublisher
from monitor.alerts.tracker import Tracker
from monitor.domain import awake
from monitor.store import pulse
from monitor.store.acks import latest_acks
from monitor.store.events import Event, Fault
from monitor.store.home import Home
from monitor.store.incidents import CheckState
from monitor.store.ledger import REMOVED, Ledger
from monitor.store.mutes import Mute, mutes
from monitor.store.outbox import Outbox
from monitor.store.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_PASSES = 2
_START_UP = timedelta(minutes=1)  # for a daemon that starts with us to get its first runs in
_AT_A_TIME = 500  # outbox entries, so that a backlog of any size fits in memory
_MANY_CHECKS, _IDLE_REFRESH = 200, timedelta(seconds=10)
_WRITING = "writing to the state folder"
_LOADING, _SAVING, _LOOKING, _CLEARING = (
    "reading alerts.db",
    "writing alerts.db",
    "reading history.db",
    "clearing the outbox",
)


class Watcher:
    def __init__(
        self,
        home: Home,
        files: ProjectFiles,
        route: Callable[[ProjectFiles, CheckRef | None], Route] = routing.route,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._home, self._files, self._route, self._clock = home, files, route, clock
        self._outbox, self._ledger, self._retries = Outbox(home.outbox), Ledger(home), Retries(clock)
        self._store = Store(home)
        self._intake = Intake(self._store, files, self._retries)
        self._publisher = StatusPublisher(home, files)
        self._started, self._time_lost = clock(), awake.lost()
        self._last_heartbeat: dict[str, datetime] = {}
        self._tokens_spent = 0
        self._at_rest, self._refreshed_at = AtRest(), clock()

    def run(self, stop: threading.Event) -> None:
        awake.keep_watch()
        log.info("watching %s", self._outbox.folder)
        while not stop.is_set():
            self._retries.attempt("a pass", partial(self.drain, stop, patient=True))
            stop.wait(_SECONDS_BETWEEN_PASSES)
        log.info("stopped")

    def drain(self, stop: threading.Event | None = None, *, patient: bool = False) -> int:
        """One pass. Returns how much is still owed. Only a watcher that will make another pass can be `patient`."""
        self._retries.attempt(_WRITING, self._home.ensure_writable)
        with self._outbox.draining():
            paths = self._outbox.waiting()
            self._refresh_files(is_idle=patient and not paths and not self._ledger.now.events)
            self._retries.attempt(_LOADING, self._ledger.load)
            muted = self._retries.attempt("reading mutes", partial(mutes, self._home)) or []
            acks = self._retries.attempt("reading acks", partial(latest_acks, self._home)) or {}
            self._make_up_for_loss(paths)
            self._ledger.now.taken &= {path.stem for path in paths}
            for start in range(0, len(paths), _AT_A_TIME):
                if stop and stop.is_set():
                    return len(paths) - start
                some = paths[start : start + _AT_A_TIME]
                self._intake.take(some, Tracker(self._ledger.now, muted, self._clock(), acks))
                self._save(some)
            self._tick(Tracker(self._ledger.now, muted, self._clock(), acks), patient)
            self._save()
            delivery = self._deliver(muted, patient)
            # After the checks' notices, which matter more and may themselves meet a failing destination.
            if self._look_at_self(delivery, patient) or delivery.has_more_to_say():
                delivery = self._deliver(muted, patient)
            shared.forget_settled(self._ledger.now)
            self._save(paths)
            if not delivery.stuck() and not self._record_errors():
                self._send_heartbeat()
            self._retries.attempt("publishing the status page", partial(self._publisher.publish_if_due, self._clock()))
            return delivery.owed() or len(self._record_errors())

    def _refresh_files(self, *, is_idle: bool) -> None:
        """Looking at a large project's files is most of what an idle pass costs."""
        now = self._clock()
        if is_idle and len(self._files.checks) > _MANY_CHECKS and abs(now - self._refreshed_at) < _IDLE_REFRESH:
            return
        self._refreshed_at = now
        if self._retries.attempt("reading the project", self._files.refresh):
            self._at_rest = AtRest()

    def _make_up_for_loss(self, waiting: Sequence[Path]) -> None:
        if not (loss := self._ledger.take_loss()):
            return
        ledger, now = self._ledger.now, self._clock()
        restored = True
        if not ledger.check_states:  # or they are still in memory
            from_history = partial(
                rebuild.open_check_states, self._home, self._files, {one.stem for one in waiting}, now
            )
            found = self._retries.attempt("reading incidents from history.db", from_history)
            ledger.check_states, restored = found or {}, found is not None
        if loss != REMOVED or not restored:  # removing it is how a person starts it afresh
            faults.tell_now(ledger, self_checks.lost_records(loss, now, restored=restored), now)

    def _save(self, paths: Sequence[Path] = ()) -> None:
        if self._retries.succeeds(_SAVING, self._ledger.save):
            self._retries.attempt(_CLEARING, partial(self._intake.remove_settled, paths, self._ledger.now))
        self._retries.attempt("the watcher's pulse", partial(pulse.beat, self._home, "watcher"))

    def _tick(self, tracker: Tracker, patient: bool) -> None:
        tracker.close_shared(as_of=tracker.now)
        new = self._files.checks.keys() - tracker.ledger.check_states.keys()
        check_states = {
            check: CheckState(check=check, flow=named.flow, profile=named.profile)
            for check, named in (self._files.checks.items() if new else ())
            if check in new
        } | tracker.ledger.check_states
        known = self._retries.attempt(_LOOKING, partial(self._store.with_history, partial(present, tracker.now.date())))
        self._tokens_spent = known.tokens_spent if known else self._tokens_spent
        if awake.lost() - self._time_lost >= awake.STALL:  # the daemon was probably paused too
            self._started, self._time_lost = tracker.now, awake.lost()
        judge, today = not patient or abs(tracker.now - self._started) >= _START_UP, tracker.now.date()
        for check_state in self._at_rest.others(check_states, known.backoffs if known else {}, tracker.now):
            check, named = check_state.check, CheckRef(check_state.flow, check_state.profile)
            check_state = past_routes.note(check_state, self._files, today)
            policy = self._files.policy(check, named)
            if check_state.account != (account := policy.account if policy.signs_in else None):
                check_state = check_state.model_copy(update={"account": account})
            tracker.tick(check_state, policy, known.backoffs if known else None, judge=judge)
            self._at_rest.note(tracker.ledger.check_states.get(check), policy, tracker.now)

    def _deliver(self, muted: Sequence[Mute], patient: bool) -> Delivery:
        now, route, routes = self._clock(), cache(partial(self._route, self._files)), {}
        for event in self._ledger.now.events.values():
            if isinstance(event.about, Fault):
                routes[event.id] = self._doubting(route(None), event)
                continue
            policy = self._files.policy(event.about.check, named := CheckRef(event.about.flow, event.about.profile))
            waits = patient and dependencies.verdict_is_awaited(self._ledger.now, event, policy, now)
            if not waits and not holds.muted(event.about, policy, muted, now):
                routes[event.id] = self._doubting(route(named), event)
        delivery = Delivery(self._home, self._ledger.now, routes, self._retries, now)
        delivery.deliver(patient=patient)
        self._save()
        return delivery

    def _doubting(self, route: Route, event: Event) -> Route:
        about = [event.about] if isinstance(event.about, CheckState) else self._ledger.now.check_states.values()
        return past_routes.doubting(route, event, about, self._files, self._clock().date())

    def _look_at_self(self, delivery: Delivery, patient: bool) -> bool:
        """Whether there is anything new to say."""
        ledger, remind_every = self._ledger.now, timedelta(seconds=self._files.alerts(None).remind_every)
        before = len(ledger.events)
        faults.track(ledger, [*self._faults(), *delivery.faults()], remind_every, self._clock(), patient=patient)
        return len(ledger.events) > before

    def _faults(self) -> Iterator[Fault]:
        disk = list(self_checks.disk(self._home.path, self._ledger.now.faults))
        yield from disk
        if not any(fault.cause == "disk_full" for fault in disk):  # which says it already
            yield from self_checks.records(self._record_errors())
        yield from self_checks.budget(self._clock().date(), self._tokens_spent, self._files.tokens_per_day)
        yield from self_checks.project(self._files.problems)
        if self._files.settings_were_emptied:
            yield self_checks.emptied_settings()
        elif lost := self._files.lost_destinations:
            yield from self_checks.destinations([check for check, named in self._files.checks.items() if named in lost])
        yield from cut_off.lasting(self._ledger.now)
        yield from silent_locations.lasting(self._ledger.now, self._files.locations)
        yield from self_checks.outbox(self._intake.unreadable())

    def _record_errors(self) -> dict[str, str]:
        failing = self._retries.failing
        dealings = (_WRITING, _LOADING, _SAVING, RECORDING, _LOOKING, _CLEARING)
        return {key: failing[key].why for key in dealings if key in failing}

    def _send_heartbeat(self) -> None:
        now, daemon = self._clock(), pulse.last_beat(self._home, "daemon")
        if not heartbeat.runs_make_progress(self._ledger.now.check_states.values(), daemon, now):
            return
        for name, send in heartbeat.senders(self._files.settings.heartbeat, self._files.root).items():
            last = self._last_heartbeat.get(name)
            if (not last or abs(now - last) >= heartbeat.EVERY) and self._retries.succeeds(name, send):
                self._last_heartbeat[name] = now
