"""Holds the one definition of uptime, and the outages, error budget and other figures that follow from it.

Uptime comes from the history of runs and not from incidents, so it does not depend on mutes, on `after_failures`, or on
a watcher being up. Runs that were made without alerts do not count, and nor does the time after a check's final run.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from statistics import mean

from pydantic import BaseModel

from monitor.config.live_project import Stopped
from monitor.domain.result import ModelUsage, Result
from monitor.domain.text import length_of_time, percent
from monitor.store.history import History
from monitor.web.timeline import Span, Timeline, seconds_in


class Uptime(BaseModel):
    """The observed, blocked, unobserved and maintenance seconds add up to the period, as far as it has passed."""

    uptime: float | None
    """The share of the observed time that was up, from 0 to 1. It is null if no time was observed."""
    observed_seconds: int
    """The time that was up or down."""
    down_seconds: int
    """The time for which the check was `unhealthy`."""
    blocked_seconds: int
    """The time for which the check was `blocked`."""
    unobserved_seconds: int
    """The time with no conclusive result, such as the time after the last run of a deleted or disabled check."""
    maintenance_seconds: int
    """The time in maintenance windows."""

    def gaps_in_words(self) -> list[str]:
        """Returns what must be shown beside the percentage, such as `3h blocked`."""
        gaps = {"blocked": self.blocked_seconds, "unobserved": self.unobserved_seconds}
        return [f"{length_of_time(seconds)} {name}" for name, seconds in gaps.items() if seconds]


class Availability(Uptime):
    since: datetime
    """The start of the period."""
    until: datetime
    """The end of the period."""
    incidents: int
    """The number of outages, each from an `unhealthy` run to the next pass, whether or not an alert was sent."""
    mean_seconds_to_recover: int | None
    """The mean length of the outages that ended in a pass."""
    slo: float | None
    """The flow's `slo`, from 0 to 1."""
    budget_seconds: int | None
    """The downtime that the `slo` allows in the whole period, including any part that is still to come."""
    budget_left_seconds: int | None
    """The budget less the downtime so far. It is negative once the budget is overspent."""
    budget_left: float | None
    """What is left, as a share of the budget."""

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

    def in_period(spans: Iterable[Span]) -> list[Span]:
        return [span for span in spans if span.start < end and (span.end > start or span.start >= start)]

    recoveries = [span.end - span.start for span in in_period(timeline.recovered)]
    budget = (1 - slo) * (until - since).total_seconds() if slo else None
    return Availability(
        **vars(uptime_of(timeline, since, min(until, now))),
        since=since,
        until=until,
        incidents=len(in_period(timeline.outages)),
        mean_seconds_to_recover=round(mean(recoveries)) if recoveries else None,
        slo=slo,
        budget_seconds=round(budget) if budget else None,
        budget_left_seconds=round(budget - down) if budget else None,
        budget_left=round(1 - down / budget, 6) if budget else None,
    )


class Percentiles(BaseModel):
    count: int
    """The number of times that were measured."""
    p50_ms: int
    """The median."""
    p95_ms: int
    """The 95th percentile."""


class StepStats(Percentiles):
    name: str
    """The step's name."""


class CheckStats(BaseModel):
    check: str
    """The check's name, such as `chat/acme`."""
    runs: int
    """The number of runs in the period."""
    runs_without_alerts: int
    """How many of the runs came from `init` or `run --no-alert`. They count in every field but `availability`."""
    success_rate: float | None
    """The share of the runs that were `healthy` or `degraded`, from 0 to 1."""
    verdicts: dict[str, int]
    """The number of runs with each verdict."""
    causes: dict[str, int]
    """The number of runs with each error code."""
    missed: dict[str, int]
    """The number of scheduled runs that were `late`, `skipped` or `interrupted`."""
    heals: int
    """The number of runs that healed a control."""
    model: ModelUsage
    """What the runs used of the model."""
    # Only what passed is timed, since a failure's time is mostly its timeout.
    duration: Percentiles | None
    """The time of the runs that passed."""
    first_text: Percentiles | None
    """The wait for the first text of a reply, in the steps that passed."""
    steps: list[StepStats]
    """The time of each step, when it passed."""


class Figures(CheckStats):
    stopped: Stopped | None
    """Whether the check's flow is now disabled, or the check is no longer in the project."""
    availability: Availability
    """The figures that count time."""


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
        runs_without_alerts=history.trials_between(check, since, until),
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
