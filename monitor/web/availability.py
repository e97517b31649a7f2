"""Holds the one definition of uptime, and the outages, error budget and other figures that follow from it.

Uptime comes from the history of runs and not from incidents, so it does not depend on mutes, on `after_failures`, or on
a watcher being up.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from statistics import mean

from pydantic import BaseModel

from monitor.domain.result import ModelUsage, Result
from monitor.domain.text import length_of_time, percent
from monitor.store.history import History
from monitor.web.timeline import Timeline, seconds_in


class Uptime(BaseModel):
    """The observed, blocked, unobserved and maintenance seconds add up to the period, as far as it has passed."""

    uptime: float | None  # the share of the observed time; None if there was none
    observed_seconds: int
    down_seconds: int
    blocked_seconds: int
    unobserved_seconds: int
    maintenance_seconds: int

    def gaps_in_words(self) -> list[str]:
        """Returns what must be shown beside the percentage, such as `3h blocked`."""
        gaps = {"blocked": self.blocked_seconds, "unobserved": self.unobserved_seconds}
        return [f"{length_of_time(seconds)} {name}" for name, seconds in gaps.items() if seconds]


class Availability(Uptime):
    since: datetime
    until: datetime
    incidents: int
    mean_seconds_to_recover: int | None  # of the incidents that have ended
    slo: float | None
    budget_seconds: int | None  # for the whole period, though some of it may be still to come
    budget_left_seconds: int | None  # below zero once it is overspent
    budget_left: float | None  # as a share of the budget

    def budget_in_words(self) -> str:
        if not self.slo or self.budget_seconds is None or self.budget_left_seconds is None:
            return ""
        left, whole = length_of_time(self.budget_left_seconds), length_of_time(self.budget_seconds)
        state = f"overspent by {left}" if self.budget_left_seconds < 0 else f"{left} left ({percent(self.budget_left)})"
        return f"{state}, of {whole} for {self.slo * 100:g}%"


def month_of(moment: datetime) -> tuple[datetime, datetime]:
    """Returns the start of a moment's month and that of the next, in UTC."""
    start = moment.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return start, (start + timedelta(days=31)).replace(day=1)


def uptime_of(timeline: Timeline, since: datetime, until: datetime) -> Uptime:
    start, end = since.timestamp(), until.timestamp()
    parts = timeline.known, timeline.down, timeline.blocked, timeline.maintenance
    observed, down, blocked, maintenance = (seconds_in(spans, start, end) for spans in parts)
    return Uptime(
        uptime=1 - down / observed if observed else None,
        observed_seconds=round(observed),
        down_seconds=round(down),
        blocked_seconds=round(blocked),
        unobserved_seconds=round(max(end - start - observed - blocked - maintenance, 0)),
        maintenance_seconds=round(maintenance),
    )


def availability_of(
    timeline: Timeline, slo: float | None, since: datetime, until: datetime, now: datetime
) -> Availability:
    start, end = since.timestamp(), min(until, now).timestamp()
    down = seconds_in(timeline.down, start, end)
    outages = [span for span in timeline.outages if span.start < end and (span.end > start or span.start >= start)]
    still_open = timeline.outages[-1] if timeline.is_failing else None
    recoveries = [span.end - span.start for span in outages if span is not still_open]
    budget = (1 - slo) * (until - since).total_seconds() if slo else None
    return Availability(
        **vars(uptime_of(timeline, since, min(until, now))),
        since=since,
        until=until,
        incidents=len(outages),
        mean_seconds_to_recover=round(mean(recoveries)) if recoveries else None,
        slo=slo,
        budget_seconds=round(budget) if budget else None,
        budget_left_seconds=round(budget - down) if budget else None,
        budget_left=round(1 - down / budget, 6) if budget else None,
    )


class Percentiles(BaseModel):
    count: int
    p50_ms: int
    p95_ms: int


class StepStats(Percentiles):
    name: str


class CheckStats(BaseModel):
    check: str
    runs: int
    success_rate: float | None  # the share of runs whose health is OK
    verdicts: dict[str, int]
    causes: dict[str, int]
    missed: dict[str, int]  # scheduled runs that were late, skipped or interrupted
    heals: int
    model: ModelUsage
    # Of what passed, since a failure's time is mostly its timeout.
    duration: Percentiles | None
    first_text: Percentiles | None
    steps: list[StepStats]


def stats_of(history: History, check: str, since: datetime, until: datetime) -> CheckStats:
    verdicts, causes, usage, heals = Counter[str](), Counter[str](), ModelUsage(), 0
    durations, first_texts = [], []
    steps: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for result in history.since(check, since, until):
        verdicts[result.verdict.value] += 1
        causes.update([result.cause.value] if result.cause else [])
        heals += result.healed
        _add_usage(usage, result.model)
        if result.verdict.ok:
            durations.append(result.duration_ms)
        for key, duration in _passed_steps(result):
            steps[key].append(duration)
        rounds = (exchange for step in result.steps if step.verdict.ok for exchange in step.rounds)
        first_texts += [exchange.first_text_ms for exchange in rounds if exchange.first_text_ms is not None]
    return CheckStats(
        check=check,
        runs=verdicts.total(),
        success_rate=len(durations) / verdicts.total() if verdicts else None,
        verdicts=verdicts,
        causes=causes,
        missed=Counter(run.kind for run in history.missed([check], since) if run.due_at < until),
        heals=heals,
        model=usage,
        duration=_percentiles(durations) if durations else None,
        first_text=_percentiles(first_texts) if first_texts else None,
        steps=[StepStats(name=name, **dict(_percentiles(times))) for (name, _), times in steps.items()],
    )


def _passed_steps(result: Result) -> Iterable[tuple[tuple[str, int], int]]:
    """Yields the time of each step that passed. Two steps of one name are told apart by their order."""
    seen = Counter[str]()
    for step in result.steps:
        seen[step.name] += 1
        if step.verdict.ok:
            yield (step.name, seen[step.name]), step.duration_ms


def _add_usage(total: ModelUsage, usage: ModelUsage) -> None:
    total.calls += usage.calls
    total.input_tokens += usage.input_tokens
    total.output_tokens += usage.output_tokens
    total.cost_usd = (
        None if total.cost_usd is None or usage.cost_usd is None else round(total.cost_usd + usage.cost_usd, 6)
    )


def _percentiles(times: list[int]) -> Percentiles:
    """Takes percentiles by nearest rank, so that each figure is a time that was really measured."""
    ordered = sorted(times)
    p50, p95 = (ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in (50, 95))
    return Percentiles(count=len(ordered), p50_ms=p50, p95_ms=p95)
