"""Applies results and the passing of time to the ledger, and adds an event for each notice that falls due."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from monitor.domain.result import Result
from monitor.store.events import Event
from monitor.store.incidents import Standing
from monitor.store.ledger import Contents
from monitor.store.mutes import Mute
from monitor.watcher import cut_off, faults, holds
from monitor.watcher.incidents import decide, ended_at, follow_schedule, notice_silence, observe, tell
from monitor.watcher.rules import Rules

log = logging.getLogger(__name__)

_FORGET_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Tracker:
    ledger: Contents
    mutes: Sequence[Mute]
    now: datetime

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
        if cut_off.applies(before, result, rules):
            self._take_cut_off(before, result, rules)
            return
        if before.cut_off:
            self._reconnect()
            before = self.ledger.standings[result.check]
        if last_pass:
            before = before.model_copy(update={"last_pass": last_pass})
        # In backoff the next result is far off, so `after_failures` would sit on the news.
        standing = observe(before, result, rules, self.now, backing_off=bool(backoff and backoff > result.started_at))
        if before.incident and not standing.incident:
            self.ledger.closed.append(before.incident.model_copy(update={"until": result.started_at}))
        if not holds.ran_while_held(result, rules, self.mutes):
            # Reminders come from `tick`, which knows the newest result; it leaves out checks that are not active.
            standing = self._announce(standing, None if rules.active else rules.remind_every)
        self.ledger.standings[result.check] = standing

    def tick(self, standing: Standing, rules: Rules, backoffs: Mapping[str, datetime] | None, *, judge: bool) -> None:
        """`backoffs` is None when the history cannot say. Without `judge`, nothing becomes overdue."""
        backoff = standing.backoff_until if backoffs is None else backoffs.get(standing.check)
        standing = follow_schedule(standing, rules, self.now, backoff)
        if judge:
            standing = notice_silence(standing, rules, self.now)
        if not holds.held(standing, rules, self.mutes, self.now):
            standing = self._announce(standing, rules.remind_every if rules.active else None)
        self.ledger.standings[standing.check] = standing
        if not rules.active and (not standing.heard_at or self.now - standing.heard_at > _FORGET_AFTER):
            log.info("%s no longer runs, and is forgotten", standing.check, extra={"check": standing.check})
            del self.ledger.standings[standing.check]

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
        if not (reason := decide(standing, remind_every, self.now)):
            return standing
        event = Event(reason=reason, at=self.now, about=standing)
        self.ledger.events[event.id] = event
        about = {"check": standing.check, "run_id": standing.latest.run_id if standing.latest else None}
        log.info("%s: %s", standing.check, reason, extra=about)
        return tell(standing, self.now)
