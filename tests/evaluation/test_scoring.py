import pytest

from monitor.authoring.evaluation import SCENARIOS, gate, graded, prompts_hash, totals_of
from monitor.domain.result import ModelUsage, Result, StepResult
from monitor.domain.verdict import Cause, Verdict
from monitor.pilots import model
from monitor.web.demo_site import STATES

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def run(name, cause=None, at=2):
    verdict = cause.verdict if cause else Verdict.HEALTHY
    steps = [StepResult(name="", verdict=verdict if number == at else Verdict.HEALTHY) for number in (1, 2)]
    plain = dict.fromkeys(("run_id", "flow", "profile", "health_description", "evidence_dir"), "")
    result = Result(**plain, verdict=verdict, cause=cause, steps=steps, started_at=0, duration_ms=1, model=ModelUsage())
    return graded(BY_NAME[name], result)


RIGHT, FALSE_PASS = run("chat"), run("chat-down")
FALSE_ALARM, NO_VERDICT = run("chat", Cause.REPORTED), run("chat-down", Cause.MODEL_FAILED)


def test_each_outcome_has_its_own_mark():
    runs = [RIGHT, FALSE_PASS, FALSE_ALARM, NO_VERDICT, run("chat", Cause.BROWSER_FAILED)]
    assert [one.mark for one in runs] == ["right", "false_pass", "false_alarm", "model_failure", "undecided"]


def test_giving_up_before_the_fault_is_not_finding_it():
    assert run("chat-down", Cause.SERVER_ERROR).mark == "right"
    assert run("chat-down", Cause.REPORTED, at=1).mark == "false_alarm"


def test_a_false_pass_cancels_five_right_verdicts():
    assert totals_of([RIGHT] * 9 + [FALSE_PASS]).score == 0.4
    assert totals_of([RIGHT] * 9 + [FALSE_ALARM]).score == 0.9


@pytest.mark.parametrize(
    ("runs", "min_score", "verdict"),
    [
        ([RIGHT] * 9 + [FALSE_ALARM], 0.9, "healthy"),
        ([RIGHT] * 9 + [FALSE_ALARM], 0.95, "unhealthy"),
        ([RIGHT] * 99 + [FALSE_PASS], 0.5, "unhealthy"),
        ([RIGHT] * 9 + [NO_VERDICT], 0.95, "inconclusive"),
        ([FALSE_PASS], None, "healthy"),
        ([NO_VERDICT], None, "inconclusive"),
    ],
)
def test_the_gate(runs, min_score, verdict):
    assert gate(totals_of(runs), min_score)[0] == verdict


def test_the_hash_follows_the_prompts_and_the_tools_descriptions(monkeypatch):
    hashes = {prompts_hash(), prompts_hash()}
    monkeypatch.setitem(model.TOOLS[0]["function"], "description", "Press it.")
    hashes.add(prompts_hash())
    monkeypatch.setattr(model, "prompt", lambda name: "Be brief.")
    assert len(hashes | {prompts_hash()}) == 3


def test_a_scenario_names_its_fault_just_when_it_is_broken():
    assert all(one.state in STATES and (one.truth == "broken") == bool(one.fails_at) for one in SCENARIOS)
