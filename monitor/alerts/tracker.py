"""Applies results and the passing of time to the ledger, and adds an event for each notice that falls due."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from monitor.alerts import cut_off, dependencies, faults, holds, shared, silent_locations
from monitor.alerts.incidents import decide, ended_at, follow_schedule, notice_silence, observe, tell
from monitor.alerts.policy import AlertPolicy
from monitor.domain.result import Result
from monitor.domain.verdict import NO_ANSWER
from monitor.store.acks import Ack
from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, CheckState, Incident
from monitor.store.ledger import LedgerContents
from monitor.store.mutes import Mute

log = logging.getLogger(__name__)

_FORGET_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Tracker:
    ledger: LedgerContents
    mutes: Sequence[Mute]
    now: datetime
    acks: Mapping[str, Ack] = field(default_factory=dict)  # by incident

    def take(
        self, result: Result, policy: AlertPolicy, last_pass: datetime | None = None, backoff: datetime | None = None
    ) -> None:
        """`last_pass` and `backoff` are the history's, which also knows runs that never came to the outbox."""
        if result.run_id in self.ledger.taken:
            return
        before = self.ledger.check_states.get(result.check) or CheckState(
            check=result.check, flow=result.flow, profile=result.profile
        )
        self.ledger.taken.add(result.run_id)
        held = holds.ran_while_held(result, policy, self.mutes)
        is_explained = silent_locations.explain(self.ledger, before, result)
        silent_locations.observe(self.ledger, result, self.now, held=held)
        before = before.model_copy(update={"unanswered": result.cause in NO_ANSWER})
        if is_explained:  # it says nothing of the site, so the check's own incident stays as it is
            heard = {"heard_at": min(ended_at(result), self.now)}
            self.ledger.check_states[result.check] = before.model_copy(update=heard)
            return
        if cut_off.applies(before, result, policy):
            self._take_cut_off(before, result, policy)
            return
        if before.cut_off:
            self._reconnect()
            before = before.model_copy(update={"cut_off": 0})
        if last_pass:
            before = before.model_copy(update={"last_pass": last_pass})
        # In backoff the next result is far off, so `after_failures` would sit on the news.
        check_state = self._observe(
            before, result, policy, held, backing_off=bool(backoff and backoff > result.started_at)
        )
        self.ledger.check_states[result.check] = check_state
        self.close_shared(as_of=ended_at(result))
        if not held:
            # Reminders come from `tick`, which knows the newest result; it leaves out checks that are not active.
            remind_every = None if policy.active else policy.remind_every
            self.ledger.check_states[result.check] = self._announce(
                self.ledger.check_states[result.check], remind_every
            )

    def tick(
        self, check_state: CheckState, policy: AlertPolicy, backoffs: Mapping[str, datetime] | None, *, judge: bool
    ) -> None:
        """`backoffs` is None when the history cannot say. Without `judge`, nothing becomes overdue."""
        backoff = check_state.backoff_until if backoffs is None else backoffs.get(check_state.check)
        check_state = follow_schedule(check_state, policy, self.now, backoff)
        if judge:
            check_state = notice_silence(check_state, policy, self.now)
        if check_state.incident and not check_state.excused and dependencies.are_down(self.ledger, policy):
            check_state = dependencies.excuse(self.ledger, check_state)
        if not holds.held(check_state, policy, self.mutes, self.now):
            check_state = self._announce(check_state, policy.remind_every if policy.active else None)
        self.ledger.check_states[check_state.check] = check_state
        if not policy.active and (not check_state.heard_at or self.now - check_state.heard_at > _FORGET_AFTER):
            log.info("%s no longer runs, and is forgotten", check_state.check, extra={"check": check_state.check})
            del self.ledger.check_states[check_state.check]

    def close_shared(self, as_of: datetime) -> None:
        for id, incident in list(self.ledger.shared.items()):
            for check_state in shared.close_if_over(self.ledger, id, min(as_of, self.now)):
                self._add(Reason.RECOVERED, check_state, shared_with=incident.first)

    def _observe(
        self, before: CheckState, result: Result, policy: AlertPolicy, held: bool, *, backing_off: bool
    ) -> CheckState:
        excused = not result.verdict.ok and dependencies.are_down(self.ledger, policy)
        if (held or excused) and not before.flapping:  # nobody would have heard of these ups and downs
            policy = replace(policy, flapping=False)
        check_state = observe(before, result, policy, self.now, backing_off=backing_off)
        if check_state is before:
            return check_state
        if before.incident and not check_state.incident:
            until = check_state.passing_since if before.flapping else None
            self.ledger.closed.append(before.incident.model_copy(update={"until": until or result.started_at}))
        if check_state.latest is result:
            points = shared.points_of_failure(result, policy.account or result.profile)
            check_state = check_state.model_copy(update={"points_of_failure": points, "excused": excused})
        return shared.follow(self.ledger, check_state, result)

    def _take_cut_off(self, check_state: CheckState, result: Result, policy: AlertPolicy) -> None:
        """It says nothing of the site, so the check's own incident stays as it is."""
        heard = {"heard_at": min(ended_at(result), self.now), "cut_off": check_state.cut_off + 1}
        self.ledger.check_states[result.check] = check_state = check_state.model_copy(update=heard)
        if check_state.cut_off >= policy.after_failures and not holds.ran_while_held(result, policy, self.mutes):
            faults.tell_now(self.ledger, cut_off.fault_of(result), self.now)

    def _reconnect(self) -> None:
        """One check that gets through again speaks for all, some of which may not run for hours."""
        for check, check_state in self.ledger.check_states.items():
            if check_state.cut_off:
                self.ledger.check_states[check] = check_state.model_copy(update={"cut_off": 0})

    def _announce(self, check_state: CheckState, remind_every: timedelta | None) -> CheckState:
        incident = check_state.incident
        has_failed = incident is not None and incident.verdict != OVERDUE
        if has_failed and (check_state.excused or shared.is_waiting(self.ledger, check_state, self.now)):
            return check_state
        if not (
            reason := decide(check_state, None if incident and incident.id in self.acks else remind_every, self.now)
        ):
            return check_state
        if reason == Reason.OPENED:
            check_state = shared.join(self.ledger, check_state)
        if reason != Reason.RECOVERED or not shared.tells_its_recovery(self.ledger, check_state):
            self._add(reason, check_state, shared_with=shared.about(self.ledger, check_state))
        return tell(check_state, self.now)

    def _add(self, reason: Reason, check_state: CheckState, shared_with: Incident | None) -> None:
        ack = self.acks.get(check_state.told.incident.id) if check_state.told else None
        event = Event(reason=reason, at=self.now, about=check_state, shared=shared_with, ack=ack)
        self.ledger.events[event.id] = event
        about = {"check": check_state.check, "run_id": check_state.latest.run_id if check_state.latest else None}
        log.info("%s: %s", check_state.check, reason, extra=about)
