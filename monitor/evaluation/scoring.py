"""Holding a verdict against the truth, and the gate."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel

from monitor.domain.result import ModelUsage, Result
from monitor.domain.verdict import Cause, Verdict
from monitor.evaluation.scenarios import EvalScenario, Truth

FALSE_PASS_WEIGHT = 5  # the right verdicts that one cancels
_MODEL_CAUSES = {Cause.MODEL_FAILED, Cause.BUDGET_SPENT, Cause.NO_MODEL}


class Grade(StrEnum):
    RIGHT = "right"
    FALSE_PASS = "false_pass"
    FALSE_ALARM = "false_alarm"
    MODEL_FAILURE = "model_failure"  # no verdict, because the model was unreachable, stuck or over budget
    UNDECIDED = "undecided"  # no verdict, for another reason, such as the browser


class MarkedRun(BaseModel):
    scenario: str
    truth: Truth
    mark: Grade
    verdict: Verdict
    cause: Cause | None
    description: str
    duration_ms: int
    model: ModelUsage
    run_id: str


class Totals(BaseModel):
    runs: int
    marks: dict[Grade, int]
    score: float
    turns: int
    tokens: int
    cost_usd: float | None
    duration_ms: int


def mark_of(scenario: EvalScenario, result: Result) -> Grade:
    if result.verdict == Verdict.INCONCLUSIVE:
        return Grade.MODEL_FAILURE if result.cause in _MODEL_CAUSES else Grade.UNDECIDED
    if result.verdict.ok:
        return Grade.FALSE_PASS if scenario.truth == "broken" else Grade.RIGHT
    # Giving up before the fault was reached is no detection of it.
    failed_at = next((number for number, step in enumerate(result.steps, start=1) if not step.verdict.ok), 0)
    return Grade.RIGHT if result.verdict == Verdict.UNHEALTHY and failed_at == scenario.fails_at else Grade.FALSE_ALARM


def marked(scenario: EvalScenario, result: Result) -> MarkedRun:
    return MarkedRun(
        scenario=scenario.name,
        truth=scenario.truth,
        mark=mark_of(scenario, result),
        verdict=result.verdict,
        cause=result.cause,
        description=result.health_description,
        duration_ms=result.duration_ms,
        model=result.model,
        run_id=result.run_id,
    )


def totals_of(runs: Sequence[MarkedRun]) -> Totals:
    marks = {mark: sum(run.mark == mark for run in runs) for mark in Grade}
    costs = [run.model.cost_usd for run in runs]
    return Totals(
        runs=len(runs),
        marks=marks,
        score=max(marks[Grade.RIGHT] - FALSE_PASS_WEIGHT * marks[Grade.FALSE_PASS], 0) / len(runs),
        turns=sum(run.model.calls for run in runs),
        tokens=sum(run.model.input_tokens + run.model.output_tokens for run in runs),
        cost_usd=None if None in costs else round(sum(filter(None, costs)), 6),
        duration_ms=sum(run.duration_ms for run in runs),
    )


def gate(totals: Totals, min_score: float | None) -> tuple[Verdict, str]:
    """Unhealthy when wrong verdicts alone miss the mark; inconclusive when it takes the missing ones too."""
    missing = totals.marks[Grade.MODEL_FAILURE] + totals.marks[Grade.UNDECIDED]
    if min_score is not None and (false_passes := totals.marks[Grade.FALSE_PASS]):
        return Verdict.UNHEALTHY, f"it passed a broken site in {false_passes} of {totals.runs} runs"
    if missing == totals.runs:
        return Verdict.INCONCLUSIVE, "no run came to a verdict"
    if min_score is None or totals.score >= min_score:
        return Verdict.HEALTHY, ""
    why = f"its score of {totals.score:.3g} is below {min_score:g}"
    if (totals.marks[Grade.RIGHT] + missing) / totals.runs >= min_score:
        return Verdict.INCONCLUSIVE, f"{why}, but only because {missing} of {totals.runs} runs came to no verdict"
    return Verdict.UNHEALTHY, why
