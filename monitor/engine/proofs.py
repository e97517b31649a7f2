"""What a step's result says of its evidence."""

from collections.abc import Sequence

from monitor.domain.result import FiredRule, StepResult
from monitor.domain.text import excerpt
from monitor.domain.verdict import Finding, Verdict
from monitor.engine.expectation import expected_text_appeared
from monitor.engine.plan import EXPECT_NEXT
from monitor.engine.rules import Decision, Fired
from monitor.engine.step_run import StepRun

_MOST_RULES = 20


def add_evidence(result: StepResult, step_run: StepRun, failure: Finding | None) -> None:
    """`failure` is as it was found, before any wording gave it another cause."""
    evidence = [*(one for ruling in step_run.rulings for one in ruling.evidence), *step_run.notes]
    if failure:
        evidence = _of_failure(step_run, failure)
        if result.cause != failure.cause:
            evidence.append(Fired("turned_away", "hint", str(result.description)))
    elif step_run.rulings and all(ruling.decision == Decision.PROVED for ruling in step_run.rulings):
        result.proof = "proved"
    else:
        result.proof, result.to_prove = "assumed", step_run.to_prove
    told = dict.fromkeys((one.rule, one.kind, excerpt(one.detail, 300)) for one in evidence)
    result.rules = [FiredRule(name=name, kind=kind, detail=detail) for name, kind, detail in told][:_MOST_RULES]


def prove_by_expect(results: Sequence[StepResult]) -> None:
    """When the last step saw something new, that is the proof of the actions that led up to it."""
    last = results[-1]
    if not last.verdict.ok or not any(rule.name == expected_text_appeared.name for rule in last.rules):
        return
    for result in reversed(results[:-1]):
        if result.to_prove == EXPECT_NEXT and result.cleanup == last.cleanup:
            result.proof, result.to_prove = "proved", None
            result.rules.append(FiredRule(name="later_expect", kind="proof", detail=f"`{last.name}` came true."))
        elif result.proof != "proved" or any(rule.name == expected_text_appeared.name for rule in result.rules):
            return


def _of_failure(step_run: StepRun, failure: Finding) -> list[Fired]:
    """Several vetoes may be pending at once, for one reason. The one that gave the cause is enough."""
    ruling = step_run.ruling
    if ruling and ruling.finding and ruling.finding.description in failure.description:
        return [one for one in ruling.evidence if not one.pending or one.finding is ruling.finding]
    is_our_own = failure.cause.verdict == Verdict.INCONCLUSIVE
    return [] if is_our_own else [Fired(failure.cause.value, "veto", failure.description)]
