"""Figures for one check over a stretch of its history."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from monitor.domain.result import ModelUsage, Result
from monitor.store.history import History


class Spread(BaseModel):
    count: int
    p50_ms: int
    p95_ms: int


class StepStats(Spread):
    name: str


class CheckStats(BaseModel):
    check: str
    runs: int
    success_rate: float | None  # the share of runs whose health is OK
    verdicts: dict[str, int]
    causes: dict[str, int]
    missed: dict[str, int]  # turns that were late, skipped or interrupted
    heals: int
    model: ModelUsage
    # Of what passed, since a failure's time is mostly its timeout.
    duration: Spread | None
    first_text: Spread | None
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
        rounds = (one for step in result.steps if step.verdict.ok for one in step.rounds)
        first_texts += [one.first_text_ms for one in rounds if one.first_text_ms is not None]
    return CheckStats(
        check=check,
        runs=verdicts.total(),
        success_rate=len(durations) / verdicts.total() if verdicts else None,
        verdicts=verdicts,
        causes=causes,
        missed=Counter(turn.kind for turn in history.missed([check], since) if turn.due_at < until),
        heals=heals,
        model=usage,
        duration=_spread(durations) if durations else None,
        first_text=_spread(first_texts) if first_texts else None,
        steps=[StepStats(name=name, **dict(_spread(times))) for (name, _), times in steps.items()],
    )


def _passed_steps(result: Result) -> Iterable[tuple[tuple[str, int], int]]:
    """Two steps of one name are told apart by their order."""
    seen = Counter[str]()
    for step in result.steps:
        seen[step.name] += 1
        if step.verdict.ok:
            yield (step.name, seen[step.name]), step.duration_ms


def _add_usage(total: ModelUsage, one: ModelUsage) -> None:
    total.calls += one.calls
    total.input_tokens += one.input_tokens
    total.output_tokens += one.output_tokens
    total.cost_usd = None if total.cost_usd is None or one.cost_usd is None else round(total.cost_usd + one.cost_usd, 6)


def _spread(times: list[int]) -> Spread:
    """By nearest rank, so each figure is a time that was really measured."""
    ordered = sorted(times)
    p50, p95 = (ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in (50, 95))
    return Spread(count=len(ordered), p50_ms=p50, p95_ms=p95)
