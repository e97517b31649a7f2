"""Random results, clocks, mutes and crashes, held against what a reader of the notices is entitled to believe."""

import random
from collections import Counter
from datetime import timedelta

from monitor.alerts.batching import batches
from monitor.alerts.digest import digest
from monitor.alerts.tracker import Tracker
from monitor.alerts.wording import compose
from monitor.config.schedule import Schedule
from monitor.domain.verdict import Cause
from monitor.store.events import Reason
from monitor.store.home import Home
from monitor.store.ledger import Ledger
from monitor.store.mutes import Mute
from tests.alerts.policy import policy
from tests.store.results import START, failed, passed

FLOWS = ("chat", "billing")
CAUSES = [None, None, None, Cause.SLOW, Cause.SERVER_ERROR, Cause.NO_REPLY, Cause.BOT_CHECK, Cause.INTERNAL]
MOVES = {"run": 12, "wait": 4, "watch": 5, "crash": 1, "restart": 1, "mute": 0.5}


class World:
    def __init__(self, seed, folder):
        self.random, self.home = random.Random(seed), Home(folder)
        self.home.create()
        self.policy = policy(
            after_failures=self.random.randint(1, 3),
            remind_every=timedelta(minutes=self.random.choice([5, 20, 240])),
            flapping=False,  # which has tests of its own
            schedule=self.random.choice([None, Schedule(interval=1800)]),
        )
        self.now, self.ledger, self.outbox, self.mutes, self.sent = START, Ledger(self.home), [], [], []
        # Worked out here, apart from the code under test.
        self.row, self.newest, self.outages = Counter(), {}, []

    def muted(self, flow):
        return any(one.name == flow and one.since <= self.now < one.until for one in self.mutes)

    def run(self):
        self.now += timedelta(seconds=self.random.randint(1, 300))
        flow, cause = self.random.choice(FLOWS), self.random.choice(CAUSES)
        fields = {"flow": flow, "started_at": self.now, "duration_ms": 0, "run_id": f"run-{len(self.outbox)}"}
        self.outbox.append(result := failed(cause=cause, **fields) if cause else passed(**fields))
        self.row[flow], self.newest[flow] = 0 if result.verdict.ok else self.row[flow] + 1, result
        if self.row[flow] >= self.policy.after_failures and not self.muted(flow):
            self.outages.append(result)

    def wait(self):
        self.now += timedelta(minutes=self.random.choice([1, 9, 30, 239, 600]))

    def mute(self):
        self.now += timedelta(seconds=1)
        self.mutes.append(Mute(self.random.choice(FLOWS), self.now, self.now + timedelta(hours=1)))

    def restart(self):
        self.ledger = Ledger(self.home)
        self.ledger.load()

    def crash(self):
        self._decide()
        self.restart()

    def watch(self):
        self._decide()
        self.ledger.save()
        events = [*self.ledger.now.events.values()][len(self.sent) :]
        self.sent += events
        for batch in (due := batches(events, self.now, lambda _: 1)):
            body = (digest if batch.digest else compose)(batch.events, lambda _: None).body
            assert all(event.about.check in body for event in batch.events)
        for flow in FLOWS:
            in_notices = [event for batch in due for event in batch.events if event.about.flow == flow]
            assert in_notices == [event for event in events if event.about.flow == flow], "lost or out of order"
            if flow in self.newest and not self.muted(flow):
                self._check_belief(flow)

    def _decide(self):
        tracker = Tracker(self.ledger.now, self.mutes, self.now)
        for result in self.outbox:  # every one, each time: an entry may be met again after a crash
            tracker.take(result, self.policy)
        for check_state in list(self.ledger.now.check_states.values()):
            tracker.tick(check_state, self.policy, {}, judge=True)

    def _check_belief(self, flow):
        last = next((event for event in reversed(self.sent) if event.about.flow == flow), None)
        believed = last.about.incident.verdict if last and last.about.incident else None
        newest = self.newest[flow]
        if believed:
            assert self.now - last.at < self.policy.remind_every, "a reminder is late"
        if believed == "overdue":
            assert self.policy.schedule and self.now - newest.started_at > timedelta(minutes=31), "a false overdue"
        elif self.row[flow] >= self.policy.after_failures:
            assert believed == newest.verdict, "an outage goes untold"
        elif newest.verdict.ok:
            assert believed is None, "a recovery goes untold"


def check_the_story(world, flow):
    events, before = [event for event in world.sent if event.about.flow == flow], None
    for event in events:
        was_open = before is not None and before.reason != Reason.RECOVERED
        assert was_open == (event.reason != Reason.OPENED), "a recovery without an opening, or two openings"
        if was_open and event.about.incident and event.about.incident.verdict == before.about.incident.verdict:
            assert event.at - before.at >= world.policy.remind_every, "a repeat before remind_every"
        before = event
    for outage in (result for result in world.outages if result.flow == flow):
        quoted = [
            event for event in events if event.about.latest and event.about.latest.started_at <= outage.started_at
        ]
        told = [event.about.incident and event.about.incident.verdict for event in quoted]
        while told and told[-1] == "overdue":
            told.pop()
        assert told[-1:] == [outage.verdict], "an outage without a notice"


def test_whatever_happens_the_notices_tell_the_truth_once(tmp_path):
    reasons = Counter()
    for seed in range(80):
        print("seed", seed)
        world = World(seed, tmp_path / str(seed))
        for move in [*world.random.choices(list(MOVES), list(MOVES.values()), k=70), "watch"]:
            getattr(world, move)()
        for flow in FLOWS:
            check_the_story(world, flow)
        reasons.update(event.reason for event in world.sent)
    assert all(reasons[reason] > 30 for reason in Reason), f"the walks must reach every kind of notice: {reasons}"
