"""A month of seeded troubles on many checks. There is no browser: results are made from the causes."""

import heapq
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from monitor.alerts.notice import Update
from monitor.domain.result import Result, StepResult, TurnedAway
from monitor.domain.script import StepTimes, judge_wait
from monitor.domain.verdict import Cause, Verdict
from monitor.runner.backoff import after_block
from tests.support.desk import Desk

START, MINUTE, HOUR = datetime(2026, 12, 1, tzinfo=UTC), timedelta(minutes=1), timedelta(hours=1)
ACCOUNTS = ("staff", "customer")  # of each site
INTERVALS = (5, 5, 5, 15, 15, 15, 30, 30, 60, 60)  # minutes, of an account's flows
_AFTERMATH = 7 * HOUR  # by which a cause's last notice has gone
_BACKOFF = 3600


@dataclass(frozen=True)
class Kind:
    name: str
    cause: Cause
    step: str  # that it strikes
    reach: str  # a whole site, an account or one check
    notices: tuple[str, ...] = ("DOWN", "RECOVERED")


OWN = Kind("one check's own", Cause.NO_REPLY, "chat", "check")
# Its first two spells of failure are told as outages, since nobody can know yet that it flaps.
FLAPPING = Kind("flapping", Cause.BAD_REPLY, "chat", "check", ("DOWN", "DOWN", "FLAPPING", *["RECOVERED"] * 3))
SLOW = Kind("ten times slower", Cause.SLOW, "chat", "site", ("DEGRADED", "RECOVERED"))
KINDS = (
    Kind("unreachable site", Cause.UNREACHABLE, "goto", "site"),
    Kind("5xx everywhere", Cause.SERVER_ERROR, "goto", "site"),
    Kind("hanging site", Cause.TIMEOUT, "goto", "site"),
    Kind("rate limit", Cause.RATE_LIMITED, "goto", "site", ("BLOCKED", "RECOVERED")),
    SLOW,
    Kind("shared login", Cause.LOGIN_FAILED, "login", "account"),
    OWN,
    FLAPPING,
)


@dataclass(eq=False)
class Check:
    flow: str
    profile: str
    site: str
    interval: timedelta
    times: StepTimes = field(default_factory=StepTimes)
    blocks: int = 0  # runs in a row

    @property
    def name(self) -> str:
        return f"{self.flow}/{self.profile}"


@dataclass(eq=False)
class Trouble:
    kind: Kind
    checks: list[Check]
    start: datetime
    end: datetime
    retry_after: float | None = None
    met: Counter[str] = field(default_factory=Counter)  # runs, by check
    notices: Counter[str] = field(default_factory=Counter)  # by headline

    def strikes(self, check: Check, now: datetime) -> bool:
        if not self.start <= now < self.end or check not in self.checks:
            return False
        self.met[check.name] += 1
        return self.kind != FLAPPING or self.met[check.name] % 2 == 1

    def mistake(self) -> str | None:
        if self.notices == Counter(self.kind.notices if self.met else ()):
            return None
        return f"{self.kind.name} of {self.checks[0].name} at {self.start:%d %H:%M} got {dict(self.notices)}"


def troubles_of(checks: list[Check], end: datetime, rng: random.Random) -> list[Trouble]:
    """Of one site, the widest first. Some of its shared outages leave a check failing for a cause of its own."""
    troubles, start = [], START + rng.uniform(6, 18) * HOUR
    while start < end - 3 * _AFTERMATH:
        kind = rng.choice(KINDS)
        one = rng.choice([check for check in checks if kind != FLAPPING or check.interval <= 15 * MINUTE])
        struck = {"site": checks, "account": [check for check in checks if check.profile == one.profile]}
        length = rng.choice((70, 330) if kind == SLOW else (8, 25, 70, 330)) * MINUTE
        length = one.interval * rng.uniform(8, 12) if kind == FLAPPING else length
        troubles.append(Trouble(kind, struck.get(kind.reach, [one]), start, start + length, rng.choice((None, 1))))
        if kind.reach != "check" and kind.cause.verdict == Verdict.UNHEALTHY and length > HOUR and rng.random() < 0.5:
            troubles.append(Trouble(OWN, [one], start + length, start + length + 3 * HOUR))
        start = troubles[-1].end + _AFTERMATH + rng.uniform(6, 24) * HOUR
    return troubles


def result_of(check: Check, now: datetime, trouble: Trouble | None, rng: random.Random) -> Result:
    cause, steps = trouble.kind.cause if trouble else None, []
    if not cause or cause == Cause.SLOW:
        ms = round(rng.lognormvariate(6, 0.2) * (10 if cause else 1))
        check.times, is_slow = judge_wait(check.times, ms, now)
        cause = Cause.SLOW if is_slow else None
    if trouble and cause:
        names = ("goto", "login", "chat")
        steps = [StepResult(name=name, verdict=Verdict.HEALTHY) for name in names[: names.index(trouble.kind.step)]]
        steps.append(StepResult(name=trouble.kind.step, verdict=cause.verdict, cause=cause))
        for step in steps:
            step.login = step.name == "login"
    check.blocks = check.blocks + 1 if cause == Cause.RATE_LIMITED else 0
    return Result(
        run_id=f"{now:%Y%m%dT%H%M%SZ}-{check.flow}-{check.profile}",
        flow=check.flow,
        profile=check.profile,
        verdict=cause.verdict if cause else Verdict.HEALTHY,
        cause=cause,
        health_description="",
        started_at=now,
        duration_ms=0,
        evidence_dir="",
        steps=steps,
        site=check.site,
        turned_away=TurnedAway(at=now, times=check.blocks, retry_after=trouble.retry_after) if check.blocks else None,
    )


def project_of(checks: list[Check]) -> dict[str, str]:
    files = {f"profiles/{one.profile}.yaml": f"url: {one.site}\nusername: {one.profile}\npassword: x" for one in checks}
    profiles = ", ".join(dict.fromkeys(check.profile for check in checks))
    for number, minutes in enumerate(INTERVALS):
        files[f"flows/flow{number}.yaml"] = f"profile: [{profiles}]\nschedule: every {minutes}m\nsteps: [login, chat]"
    return files


def simulate(seed: int, sites: int, days: int, folder: Path) -> tuple[list[Trouble], Counter[str]]:
    """What went wrong, each with its notices; and the counts of runs, reminders and notices with no cause."""
    rng, end, counts = random.Random(seed), START + timedelta(days=days), Counter[str]()
    checks, by_site = {}, defaultdict(list)
    for site, account, number in ((s, a, n) for s in range(sites) for a in ACCOUNTS for n in range(len(INTERVALS))):
        check = Check(f"flow{number}", f"{account}{site}", f"https://site{site}.example", INTERVALS[number] * MINUTE)
        checks[check.name] = check
        by_site[check.site].append(check)
    troubles = {site: troubles_of(own, end, rng) for site, own in by_site.items()}
    desk, pauses = Desk(folder, project_of(list(checks.values()))), dict[str, datetime]()
    due = [(START + check.interval * rng.random(), name) for name, check in checks.items()]
    heapq.heapify(due)
    for now in (START + minute * MINUTE for minute in range(days * 24 * 60)):
        results = []
        while due[0][0] <= now:
            at, check = due[0][0], checks[due[0][1]]
            heapq.heapreplace(due, (at + check.interval, check.name))
            trouble = next((one for one in troubles[check.site] if one.start <= at < one.end), None)
            if at < pauses.get(check.name, at):
                counts["runs skipped against Retry-After"] += bool(trouble and trouble.retry_after and check.blocks)
                continue
            trouble = next((one for one in troubles[check.site] if one.strikes(check, at)), None)
            results.append(result_of(check, at, trouble, rng))
            pauses.pop(check.name, None)
            if pause := after_block(desk.files.flows[check.flow], results[-1], _BACKOFF, None):
                pauses[check.name] = pause.until
        counts["runs"] += len(results)
        for notice in desk.watch(now, results, can_wait=True, pauses=pauses):
            for update in notice.updates:
                _put_down(update, troubles[checks[str(update.check)].site], counts)
    return [one for own in troubles.values() for one in own], counts


def _put_down(update: Update, troubles: list[Trouble], counts: Counter[str]) -> None:
    if update.event == "reminder":
        counts["reminders"] += 1
        return
    for trouble in troubles:
        if trouble.kind.cause == update.cause and trouble.start <= update.at < trouble.end + _AFTERMATH:
            trouble.notices[update.headline] += 1
            return
    print(f"No cause for {update.headline} {update.check}: {update.cause} at {update.at:%d %H:%M}")
    counts["notices with no cause"] += 1


def report(seed: int, folder: Path) -> tuple[int, int, int]:
    """Prints a row for each kind of cause. Returns the numbers of runs, of causes, and of mistakes."""
    troubles, counts = simulate(seed, sites=10, days=31, folder=folder)
    seen = [one for one in troubles if one.met]
    print(f"{'Cause':18}{'Count':>6}{'Checks':>8}  Notices")
    for kind in KINDS:
        own = [one for one in seen if one.kind == kind]
        sent = ", ".join(f"{n} {headline}" for headline, n in sum((one.notices for one in own), Counter[str]()).items())
        print(f"{kind.name:18}{len(own):6}{sum(len(one.met) for one in own):8}  {sent}")
    print(f"{counts['reminders']} reminders. {len(troubles) - len(seen)} more causes fell between two runs.")
    mistakes = [mistake for one in troubles if (mistake := one.mistake())]
    print(*mistakes, sep="\n", end="\n" * bool(mistakes))
    wrong = len(mistakes) + counts["notices with no cause"] + counts["runs skipped against Retry-After"]
    return counts["runs"], len(seen), wrong
