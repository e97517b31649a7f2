"""Random results, clocks, mutes and crashes, held against what a reader of the notices is entitled to believe."""

import random
from collections import Counter
from datetime import timedelta

from monitor.domain.verdict import Cause
from monitor.store.incidents import AlertState
from monitor.store.mutes import Mute
from tests.alerts.test_shared_incidents import at_once, refused, unreachable
from tests.store.results import START, failed, passed
from tests.support.desk import Desk

FLOWS = ("api", "chat", "billing", "search")
OUTCOMES = {
    "pass": lambda minute, flow: passed(minute, flow=flow),
    "login": refused,
    "limited": lambda minute, flow: refused(minute, flow, Cause.RATE_LIMITED),
    "unreachable": unreachable,
    "5xx": at_once,
    "own": lambda minute, flow: failed(minute, flow=flow),
    "slow": lambda minute, flow: failed(minute, Cause.SLOW, flow=flow),
    "flaky": lambda minute, flow: failed(minute, Cause.FLAKY, flow=flow),
    "monitor": lambda minute, flow: failed(minute, Cause.BROWSER_FAILED, flow=flow, steps=[]),
}


class World:
    """It keeps a pager's view: the pages that are open, and the checks and the headline last given for each."""

    def __init__(self, seed, folder):
        self.random, self.minute, self.pages, self.headlines = random.Random(seed), 0, {}, Counter()
        files = {f"flows/{flow}.yaml": "profile: acme\nschedule: every 30m\nsteps: [login, chat]" for flow in FLOWS}
        files["flows/chat.yaml"] += "\ndepends_on: api"
        files["profiles/acme.yaml"] = "url: https://chat.example.com\nusername: probe\npassword: secret"
        self.desk = Desk(folder, files | {"synthmon.yaml": f"alerts: {{after_failures: {seed % 2 + 1}}}"})

    @property
    def now(self):
        return START + timedelta(minutes=self.minute)

    def round(self, outcomes):
        waiting = []
        for flow in self.random.sample(FLOWS, len(FLOWS)):
            waiting.append(OUTCOMES[outcomes[flow]](self.minute, flow))
            self.minute += 2
            if self.random.random() < 0.5:
                self.watch(waiting)
                waiting = []
        self.watch(waiting)

    def watch(self, results=()):
        if self.random.random() < 0.2:  # a restart
            self.desk.state = AlertState.model_validate_json(self.desk.state.model_dump_json(exclude_defaults=True))
        for update in (one for notice in self.desk.watch(self.now, results) for one in notice.updates):
            self.headlines[update.headline] += 1
            if update.is_open:
                self.pages |= dict.fromkeys(update.pages, update)
            else:
                assert self.pages.keys() & set(update.pages), "a recovery of what nobody was told"
                self.pages = {page: last for page, last in self.pages.items() if page not in update.pages}
        assert self.desk.watch(self.now) == [], "a notice that is sent twice"

    def play(self):
        """Returns how each flow's runs go at the end."""
        outcomes = dict.fromkeys(FLOWS, "pass")
        for _ in range(14):
            change = self.random.choice(["pass", "pass", "pass", *OUTCOMES])
            outcomes |= dict.fromkeys(self.random.sample(FLOWS, self.random.randint(1, 4)), change)
            if self.random.random() < 0.1:
                mute = Mute(self.random.choice(FLOWS), self.now, self.now + timedelta(minutes=25))
                self.desk.state.notes.mutes.append(mute)
            if self.random.random() < 0.1:
                self.minute += self.random.choice([45, 300])
                self.watch()
            self.round(outcomes)
        for _ in range(6):
            self.round(outcomes)
        return outcomes


def test_a_lasting_failure_has_an_open_page_and_every_page_is_resolved_in_the_end(tmp_path):
    headlines = Counter()
    for seed in range(40):
        print("seed", seed)
        world = World(seed, tmp_path / str(seed))
        for flow, outcome in world.play().items():
            check = world.desk.state.checks[f"{flow}/acme"]
            if outcome != "pass" and check.suppressed_by != "dependency":
                pages = world.desk.state.incidents[check.episode.id].pages
                told = {world.pages[page].verdict for page in pages if page in world.pages}
                assert told, f"{flow} is not told"
                assert check.episode.verdict != "unhealthy" or "unhealthy" in told, f"{flow} is told as {told}"
        for _ in range(45):
            world.round(dict.fromkeys(FLOWS, "pass"))
        assert world.pages == world.desk.state.incidents == world.desk.state.pending == {}
        headlines += world.headlines
    assert all(headlines[one] > 5 for one in ("DOWN", "FLAPPING", "BLOCKED", "DEGRADED", "OVERDUE", "RECOVERED"))
