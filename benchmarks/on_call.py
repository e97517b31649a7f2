"""A month of outages, flapping and shared causes, played through the watcher on a simulated clock.

The notices are held against what was really wrong. There is no browser: results are made from the causes.
"""

import argparse
import heapq
import random
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from monitor.alerts import shared
from monitor.alerts.delivery import Delivery
from monitor.alerts.notice import Notice
from monitor.alerts.policy import AlertPolicy
from monitor.alerts.retries import Retries
from monitor.alerts.routing import Route
from monitor.alerts.tracker import Tracker
from monitor.config.alerts import Alerts
from monitor.demo.scenes import NoticeCollector
from monitor.domain.result import Result, StepResult
from monitor.domain.verdict import Cause, Verdict
from monitor.store.home import Home
from monitor.store.ledger import LedgerContents

START, MINUTE, HOUR = datetime(2026, 12, 1, tzinfo=UTC), timedelta(minutes=1), timedelta(hours=1)
ACCOUNTS = ("staff", "customer")  # of each site
INTERVALS = (5, 5, 5, 15, 15, 15, 30, 30, 60, 60)  # minutes, of an account's flows
SITE, LOGIN, OWN, FLAPPING = "unreachable site", "shared login", "one check's own", "flapping"
_AFTERMATH = 7 * HOUR  # by which a cause's last notice has gone


@dataclass(frozen=True)
class Check:
    flow: str
    profile: str
    site: str
    interval: timedelta

    @property
    def name(self) -> str:
        return f"{self.flow}/{self.profile}"


@dataclass(eq=False)
class Trouble:
    kind: str
    checks: list[Check]
    start: datetime
    end: datetime
    failed: Counter[str] = field(default_factory=Counter)  # runs, by check
    met: int = 0  # runs, failed or not
    notices: Counter[str] = field(default_factory=Counter)  # by headline

    def strikes(self, check: Check, now: datetime) -> bool:
        if not self.start <= now < self.end or check not in self.checks:
            return False
        self.met += 1
        return self.kind != FLAPPING or self.met % 2 == 1

    def mistake(self) -> str | None:
        """A check's first two spells of failure are told as outages, since nobody can know yet that it flaps."""
        wanted = {"DOWN": 2, "FLAPPING": 1, "RECOVERED": 3} if self.kind == FLAPPING else {"DOWN": 1, "RECOVERED": 1}
        if self.notices == Counter(wanted if self.failed else {}):
            return None
        return f"{self.kind} of {self.checks[0].name} at {self.start:%d %H:%M} got {dict(self.notices)}"


def troubles_of(checks: list[Check], end: datetime, rng: random.Random) -> list[Trouble]:
    """Of one site, the widest first. Some of its shared ones leave a check failing for a cause of its own."""
    troubles, start = [], START + rng.uniform(1, 12) * HOUR
    while start < end - 3 * _AFTERMATH:
        kind, one = rng.choice((SITE, LOGIN, LOGIN, OWN, OWN, FLAPPING)), rng.choice(checks)
        struck = {SITE: checks, LOGIN: [check for check in checks if check.profile == one.profile]}.get(kind, [one])
        length = one.interval * rng.uniform(8, 12) if kind == FLAPPING else rng.choice((8, 25, 70, 330)) * MINUTE
        troubles.append(Trouble(kind, struck, start, start + length))
        if len(struck) > 1 and length > HOUR and rng.random() < 0.5:
            troubles.append(Trouble(OWN, [one], start + length, start + length + 3 * HOUR))
        start = troubles[-1].end + _AFTERMATH + rng.uniform(6, 24) * HOUR
    return troubles


def result_of(check: Check, now: datetime, trouble: Trouble | None) -> Result:
    cause, steps = None, []
    if trouble:
        cause = {SITE: Cause.UNREACHABLE, LOGIN: Cause.SERVER_ERROR}.get(trouble.kind, Cause.NO_REPLY)
        steps = [StepResult(name="login", verdict=Verdict.HEALTHY)] if cause == Cause.NO_REPLY else []
        steps.append(StepResult(name="chat" if steps else "login", verdict=Verdict.UNHEALTHY, cause=cause))
        trouble.failed[check.name] += 1
    return Result(
        run_id=f"{now:%Y%m%dT%H%M%SZ}-{check.flow}-{check.profile}",
        flow=check.flow,
        profile=check.profile,
        verdict=Verdict.UNHEALTHY if cause else Verdict.HEALTHY,
        cause=cause,
        health_description="",
        started_at=now,
        duration_ms=0,
        evidence_dir="",
        steps=steps,
        site=check.site,
    )


def simulate(seed: int, sites: int, days: int, folder: Path) -> tuple[list[Trouble], Counter[str]]:
    """What went wrong, each with its notices; and the counts of runs, reminders and notices with no cause."""
    rng, end, counts = random.Random(seed), START + timedelta(days=days), Counter[str]()
    checks = [
        Check(f"flow{number}", f"{account}{site}", f"https://site{site}.example", minutes * MINUTE)
        for site in range(sites)
        for account in ACCOUNTS
        for number, minutes in enumerate(INTERVALS)
    ]
    by_site = defaultdict(list)
    for check in checks:
        by_site[check.site].append(check)
    troubles = {site: troubles_of(own, end, rng) for site, own in by_site.items()}
    by_name, ledger, inbox, defaults = (
        {check.name: check for check in checks},
        LedgerContents(),
        NoticeCollector(),
        Alerts(),
    )
    policy = AlertPolicy(
        verdicts=defaults.verdicts, after_failures=1, remind_every=timedelta(seconds=defaults.remind_every)
    )
    due = [(START + check.interval * rng.random(), check.name) for check in checks]
    heapq.heapify(due)
    for now in (START + minute * MINUTE for minute in range(days * 24 * 60)):
        tracker = Tracker(ledger, [], now)
        while due[0][0] <= now:
            at, check = due[0][0], by_name[due[0][1]]
            heapq.heapreplace(due, (at + check.interval, check.name))
            trouble = next((one for one in troubles[check.site] if one.strikes(check, at)), None)
            tracker.take(result_of(check, at, trouble), policy)
            counts["runs"] += 1
        ledger.taken.clear()
        tracker.close_shared(as_of=now)
        for check_state in [one for one in ledger.check_states.values() if one.incident or one.told]:
            tracker.tick(check_state, policy, {}, judge=False)
        if ledger.events:
            routes = dict.fromkeys(ledger.events, Route((inbox,)))
            Delivery(Home(folder), ledger, routes, Retries(lambda: START), now).deliver(patient=True)
            shared.forget_settled(ledger)
        for notice in inbox.collect():
            _put_down(notice, now, by_name, troubles, counts)
    return [one for own in troubles.values() for one in own], counts


def _put_down(
    notice: Notice, now: datetime, checks: dict[str, Check], troubles: dict[str, list[Trouble]], counts: Counter[str]
) -> None:
    """To the trouble that it is about, going by its subject alone."""
    if "Reminder: still" in notice.body:
        counts["reminders"] += 1
        return
    check, headline = checks[notice.names[0]], notice.subject.split()[1]
    is_of_one_check = notice.subject.endswith(Cause.NO_REPLY)
    for trouble in troubles[check.site]:
        fits = check in trouble.checks and (trouble.kind in (OWN, FLAPPING)) == is_of_one_check
        if fits and trouble.start <= now < trouble.end + _AFTERMATH:
            trouble.notices[headline] += 1
            return
    counts["notices with no cause"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        troubles, counts = simulate(parser.parse_args().seed, sites=10, days=31, folder=Path(folder))
    seen = [one for one in troubles if one.failed]
    print(f"{'Cause':18}{'Count':>6}{'Checks':>8}{'Failed runs':>13}{'DOWN':>6}{'FLAPPING':>10}{'RECOVERED':>11}")
    for kind in (SITE, LOGIN, OWN, FLAPPING):
        own = [one for one in seen if one.kind == kind]
        sent = sum((one.notices for one in own), Counter[str]())
        checks, runs = sum(len(one.failed) for one in own), sum(one.failed.total() for one in own)
        print(f"{kind:18}{len(own):6}{checks:8}{runs:13,}{sent['DOWN']:6}{sent['FLAPPING']:10}{sent['RECOVERED']:11}")
    print(f"{counts['reminders']} reminders. {len(troubles) - len(seen)} more causes fell between two runs.")
    mistakes = [mistake for one in troubles if (mistake := one.mistake())]
    print(*mistakes, sep="\n", end="\n" * bool(mistakes))
    wrong = len(mistakes) + counts["notices with no cause"]
    print(f"{'FAIL' if wrong else 'PASS'}: {counts['runs']:,} runs, {len(seen)} causes, {wrong} told wrongly")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
