"""Applies results and the passing of time to the ledger, and adds an event for each notice that falls due."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from monitor.domain.result import Result
from monitor.domain.verdict import NO_ANSWER
from monitor.store.acks import Ack
from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, Incident, Standing
from monitor.store.ledger import Contents
from monitor.store.mutes import Mute
from monitor.watcher import cut_off, dependencies, faults, holds, shared, silent_locations
from monitor.watcher.incidents import decide, ended_at, follow_schedule, notice_silence, observe, tell
from monitor.watcher.rules import Rules

log = logging.getLogger(__name__)

_FORGET_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Tracker:
    ledger: Contents
    mutes: Sequence[Mute]
    now: datetime
    acks: Mapping[str, Ack] = field(default_factory=dict)  # by incident

    def take(
        self, result: Result, rules: Rules, last_pass: datetime | None = None, backoff: datetime | None = None
    ) -> None:
        """`last_pass` and `backoff` are the history's, which also knows runs that never came to the outbox."""
        if result.run_id in self.ledger.taken:
            return
        before = self.ledger.standings.get(result.check) or Standing(
            check=result.check, flow=result.flow, profile=result.profile
        )
        self.ledger.taken.add(result.run_id)
        held = holds.ran_while_held(result, rules, self.mutes)
        is_explained = silent_locations.explain(self.ledger, before, result)
        silent_locations.observe(self.ledger, result, self.now, held=held)
        if before.unanswered != (result.cause in NO_ANSWER):
            before = self.ledger.standings[result.check] = before.model_copy(
                update={"unanswered": not before.unanswered}
            )
        if is_explained:  # it says nothing of the site, so the check's own incident stays as it is
            self.ledger.standings[result.check] = before.model_copy(
                update={"heard_at": min(ended_at(result), self.now)}
            )
            return
        if cut_off.applies(before, result, rules):
            self._take_cut_off(before, result, rules)
            return
        if before.cut_off:
            self._reconnect()
            before = self.ledger.standings[result.check]
        if last_pass:
            before = before.model_copy(update={"last_pass": last_pass})
        # In backoff the next result is far off, so `after_failures` would sit on the news.
        standing = self._observe(before, result, rules, held, backing_off=bool(backoff and backoff > result.started_at))
        self.ledger.standings[result.check] = standing
        self.close_shared(as_of=ended_at(result))
        if not held:
            # Reminders come from `tick`, which knows the newest result; it leaves out checks that are not active.
            remind_every = None if rules.active else rules.remind_every
            self.ledger.standings[result.check] = self._announce(self.ledger.standings[result.check], remind_every)

    def tick(self, standing: Standing, rules: Rules, backoffs: Mapping[str, datetime] | None, *, judge: bool) -> None:
        """`backoffs` is None when the history cannot say. Without `judge`, nothing becomes overdue."""
        backoff = standing.backoff_until if backoffs is None else backoffs.get(standing.check)
        standing = follow_schedule(standing, rules, self.now, backoff)
        if judge:
            standing = notice_silence(standing, rules, self.now)
        if standing.incident and not standing.excused and dependencies.are_down(self.ledger, rules):
            standing = dependencies.excuse(self.ledger, standing)
        if not holds.held(standing, rules, self.mutes, self.now):
            standing = self._announce(standing, rules.remind_every if rules.active else None)
        self.ledger.standings[standing.check] = standing
        if not rules.active and (not standing.heard_at or self.now - standing.heard_at > _FORGET_AFTER):
            log.info("%s no longer runs, and is forgotten", standing.check, extra={"check": standing.check})
            del self.ledger.standings[standing.check]

    def close_shared(self, as_of: datetime) -> None:
        for id, incident in list(self.ledger.shared.items()):
            for standing in shared.close_if_over(self.ledger, id, min(as_of, self.now)):
                self._add(Reason.RECOVERED, standing, shared_with=incident.first)

    def _observe(self, before: Standing, result: Result, rules: Rules, held: bool, *, backing_off: bool) -> Standing:
        excused = not result.verdict.ok and dependencies.are_down(self.ledger, rules)
        if (held or excused) and not before.flapping:  # nobody would have heard of these ups and downs
            rules = replace(rules, flapping=False)
        standing = observe(before, result, rules, self.now, backing_off=backing_off)
        if standing is before:
            return standing
        if before.incident and not standing.incident:
            until = standing.passing_since if before.flapping else None
            self.ledger.closed.append(before.incident.model_copy(update={"until": until or result.started_at}))
        if standing.latest is result:
            points = shared.points_of_failure(result, rules.account or result.profile)
            standing = standing.model_copy(update={"points_of_failure": points, "excused": excused})
        return shared.follow(self.ledger, standing, result)

    def _take_cut_off(self, standing: Standing, result: Result, rules: Rules) -> None:
        """It says nothing of the site, so the check's own incident stays as it is."""
        heard = {"heard_at": min(ended_at(result), self.now), "cut_off": standing.cut_off + 1}
        self.ledger.standings[result.check] = standing = standing.model_copy(update=heard)
        if standing.cut_off >= rules.after_failures and not holds.ran_while_held(result, rules, self.mutes):
            faults.tell_now(self.ledger, cut_off.fault_of(result), self.now)

    def _reconnect(self) -> None:
        """One check that gets through again speaks for all, some of which may not run for hours."""
        for check, standing in self.ledger.standings.items():
            if standing.cut_off:
                self.ledger.standings[check] = standing.model_copy(update={"cut_off": 0})

    def _announce(self, standing: Standing, remind_every: timedelta | None) -> Standing:
        incident = standing.incident
        has_failed = incident is not None and incident.verdict != OVERDUE
        if has_failed and (standing.excused or shared.is_waiting(self.ledger, standing, self.now)):
            return standing
        if not (reason := decide(standing, None if incident and incident.id in self.acks else remind_every, self.now)):
            return standing
        if reason == Reason.OPENED:
            standing = shared.join(self.ledger, standing)
        if reason != Reason.RECOVERED or not shared.tells_its_recovery(self.ledger, standing):
            self._add(reason, standing, shared_with=shared.about(self.ledger, standing))
        return tell(standing, self.now)

    def _add(self, reason: Reason, standing: Standing, shared_with: Incident | None) -> None:
        ack = self.acks.get(standing.told.incident.id) if standing.told else None
        event = Event(reason=reason, at=self.now, about=standing, shared=shared_with, ack=ack)
        self.ledger.events[event.id] = event
        about = {"check": standing.check, "run_id": standing.latest.run_id if standing.latest else None}
        log.info("%s: %s", standing.check, reason, extra=about)
