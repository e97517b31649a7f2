"""Random failures of checks that share causes, flap and depend on each other, as each team's pager sees them."""

import random
from collections import Counter
from datetime import timedelta

from monitor.alerts import holds, shared
from monitor.alerts.delivery import Delivery
from monitor.alerts.retries import Retries
from monitor.alerts.routing import Route
from monitor.alerts.tracker import Tracker
from monitor.demo.scenes import NoticeCollector
from monitor.domain.verdict import Cause
from monitor.store.home import Home
from monitor.store.ledger import LedgerContents
from monitor.store.mutes import Mute
from tests.alerts.policy import policy
from tests.alerts.test_shared_incidents import refused, unreachable
from tests.store.results import START, failed, passed

TEAMS = {"api": "backend", "chat": "backend", "billing": "sales", "search": "sales"}
OUTCOMES = {
    "pass": lambda minute, flow: passed(minute, flow=flow),
    "login": refused,
    "limited": lambda minute, flow: refused(minute, flow, Cause.RATE_LIMITED),
    "unreachable": unreachable,
    "own": lambda minute, flow: failed(minute, flow=flow),
    "monitor": lambda minute, flow: failed(minute, Cause.BROWSER_FAILED, flow=flow, steps=[]),
}


class World:
    def __init__(self, seed, folder):
        self.random, self.home, self.ledger, self.minute, self.mutes = (
            random.Random(seed),
            Home(folder),
            LedgerContents(),
            0,
            [],
        )
        enough = self.random.randint(1, 2)
        self.policy = {
            flow: policy(after_failures=enough, depends_on=(("api/acme",),) * (flow == "chat")) for flow in TEAMS
        }
        self.inboxes, self.pages, self.headlines = {team: NoticeCollector() for team in TEAMS.values()}, {}, Counter()
        for team, inbox in self.inboxes.items():
            inbox.key, self.pages[team] = team, {}

    @property
    def now(self):
        return START + timedelta(minutes=self.minute)

    def round(self, outcomes):
        for flow in self.random.sample(list(outcomes), len(outcomes)):
            self.minute += 2
            Tracker(self.ledger, self.mutes, self.now).take(
                OUTCOMES[outcomes[flow]](self.minute, flow), self.policy[flow]
            )
            if self.random.random() < 0.5:
                self.watch()
        self.minute += 1
        self.watch()

    def watch(self):
        tracker = Tracker(self.ledger, self.mutes, self.now)
        tracker.close_shared(as_of=self.now)
        for check_state in list(self.ledger.check_states.values()):
            tracker.tick(check_state, self.policy[check_state.flow], {}, judge=True)
        routes = {
            id: Route((self.inboxes[TEAMS[event.about.flow]],))
            for id, event in self.ledger.events.items()
            if not holds.muted(event.about, self.policy[event.about.flow], self.mutes, self.now)
        }
        Delivery(self.home, self.ledger, routes, retries := Retries(lambda: self.now), self.now).deliver(patient=False)
        assert retries.failing == {}
        shared.forget_settled(self.ledger)
        for team, inbox in self.inboxes.items():
            for notice in inbox.collect():
                self.pages[team] |= notice.subjects
                self.headlines[notice.subject.split()[1]] += 1


def test_a_lasting_failure_has_an_open_page_and_every_page_is_resolved_in_the_end(tmp_path):
    headlines = Counter()
    for seed in range(40):
        print("seed", seed)
        world, outcomes = World(seed, tmp_path), dict.fromkeys(TEAMS, "pass")
        for _ in range(14):
            change = world.random.choice(["pass", "pass", *OUTCOMES])
            outcomes |= dict.fromkeys(world.random.sample(list(TEAMS), world.random.randint(1, 4)), change)
            if world.random.random() < 0.1:
                world.mutes.append(Mute(world.random.choice(list(TEAMS)), world.now, world.now + timedelta(minutes=25)))
            world.round(outcomes)
        for _ in range(5):
            world.round(outcomes)
        assert [
            flow
            for flow, outcome in outcomes.items()
            if outcome != "pass" and not any(world.pages[TEAMS[flow]].values())
        ] == []
        for _ in range(8):
            world.round(dict.fromkeys(TEAMS, "pass"))
        assert [page for pages in world.pages.values() for page, is_open in pages.items() if is_open] == []
        assert world.ledger.shared == world.ledger.events == {}
        headlines += world.headlines
    assert all(headlines[one] > 5 for one in ("DOWN", "FLAPPING", "BLOCKED", "RECOVERED")), headlines
