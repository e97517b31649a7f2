"""One five-minute check, with the default retry, on a site that fails a share of its requests at random."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from monitor.alerts.notice import Update
from monitor.domain.result import OtherAttempt, Result, StepResult
from monitor.domain.verdict import Cause, Verdict
from monitor.store.incidents import AlertState
from tests.support.desk import Desk

START, INTERVAL, MONTH = datetime(2026, 12, 1, tzinfo=UTC), timedelta(minutes=5), 31 * 288
PROJECT = {"profiles/site.yaml": "url: https://site.example", "flows/api.yaml": "profile: site\nsteps: [request: /]"}
_FAILED = [StepResult(name="request", verdict=Verdict.UNHEALTHY, cause=Cause.SERVER_ERROR)]
_PASSED = [StepResult(name="request", verdict=Verdict.HEALTHY)]
_AFTERWARDS = 120  # sound runs, by when the recovery must have come
_SEEDS, _MONTHS = 1000, 100


@dataclass
class Story:
    fault_runs: int
    updates: list[tuple[int, Update]]  # each with the number of its run, from 1

    def told_within(self, runs: int) -> bool:
        return bool(self.updates) and self.updates[0][0] <= runs

    @property
    def incidents(self) -> int:
        return len({update.incident for _, update in self.updates})

    @property
    def notices(self) -> int:
        """Apart from reminders."""
        return sum(update.event != "reminder" for _, update in self.updates)

    @property
    def recovered_early(self) -> bool:
        return any(not update.is_open and run <= self.fault_runs for run, update in self.updates)

    @property
    def is_resolved(self) -> bool:
        return not self.updates or not self.updates[-1][1].is_open

    @property
    def longest_silence(self) -> int:
        """In runs, from its first notice to the end of the fault."""
        runs = [run for run, _ in self.updates if run <= self.fault_runs]
        return max(
            (later - earlier for earlier, later in zip(runs, [*runs[1:], self.fault_runs], strict=True)), default=0
        )


def result_of(at: datetime, failed_attempts: int) -> Result:
    cause = (None, Cause.FLAKY, Cause.SERVER_ERROR)[failed_attempts]
    return Result(
        run_id=f"{at:%Y%m%dT%H%M%SZ}-0",
        flow="api",
        profile="site",
        verdict=cause.verdict if cause else Verdict.HEALTHY,
        cause=cause,
        health_description="",
        started_at=at,
        duration_ms=0,
        evidence_dir="",
        steps=_FAILED if cause == Cause.SERVER_ERROR else _PASSED,
        other_attempts=[OtherAttempt(number=1, steps=_FAILED)] if cause else [],
        site="https://site.example",
    )


def play(desk: Desk, seed: object, share: float, runs: int) -> Story:
    chance, story, desk.state = random.Random(str(seed)), Story(runs, []), AlertState()
    for run in range(1, runs + _AFTERWARDS + 1):
        first, second = (run <= runs and chance.random() < share for _ in range(2))
        notices = desk.watch(at := START + run * INTERVAL, [result_of(at, first + (first and second))])
        story.updates += [(run, update) for notice in notices for update in notice.updates]
    return story


def report(seed: int, folder: Path) -> int:
    """Prints the figures, and returns how many are missed."""
    desk, figures = Desk(folder, PROJECT), {}
    print(f"{'Failing':9}{'Told within':>19}{'One incident':>14}{'Early RECOVERED':>17}{'Notices':>9}{'Recovery':>10}")
    for share, within in ((0.1, 100), (0.3, 20), (0.8, 20)):
        stories = [play(desk, (seed, share, number), share, 132) for number in range(_SEEDS)]
        told, one = (
            mean(story.told_within(within) for story in stories),
            mean(story.incidents <= 1 for story in stories),
        )
        early, notices = mean(story.recovered_early for story in stories), mean(story.notices for story in stories)
        recovery = mean(max(story.updates[-1][0] - 132, 0) for story in stories if story.updates)
        print(f"{share:<9.0%}{within:6} runs: {told:6.1%}{one:14.1%}{early:17.1%}{notices:9.1f}{recovery:5.0f} runs")
        figures[f"at {share:.0%}, told within {within} runs in nine seeds of ten"] = told >= 0.9
        if share < 0.5:  # above that, its first spells cannot be told from brief total outages
            figures[f"at {share:.0%}, one incident in five seeds of six"] = one >= 5 / 6
        figures[f"at {share:.0%}, every incident is resolved"] = all(story.is_resolved for story in stories)
        if share > 0.1:
            figures[f"at {share:.0%}, reminders go on"] = mean(story.longest_silence <= 48 for story in stories) >= 0.99
    months = [play(desk, (seed, number), 0.01, MONTH).incidents for number in range(_MONTHS)]
    few = mean(incidents <= 2 for incidents in months)
    print(f"At 1%: {mean(months):.2f} incidents a month, and at most two in {few:.0%} of {_MONTHS} months.")
    figures["at 1%, at most two incidents a month"] = mean(months) <= 2 and few >= 0.85
    missed = [figure for figure, is_met in figures.items() if not is_met]
    print(*(f"Missed: {figure}" for figure in missed), "", sep="\n")
    return len(missed)
