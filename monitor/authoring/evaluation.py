"""Scores a model on flows for the demo site whose right verdict is known.

The runs use the user's model and browser, and none of their state. The sentence under each field of the results is its
row in docs/results.md.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from monitor.config.project import Project, load_project
from monitor.config.settings import ModelSettings, Price
from monitor.domain.result import ModelUsage, Result
from monitor.domain.verdict import Cause, Verdict
from monitor.pilots import model
from monitor.pilots.model import JUDGEMENT
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from monitor.web.demo_site import STATES, DemoSite

Truth = Literal["working", "redesigned", "broken"]

_CHAT = ("login", "chat: {rounds: 1, reply_timeout: 15s}")
_BILLING = ("login", "click: Billing", "expect: Current plan")
_DO = ("login", "do: Open the page that lists the invoices", "expect: LUM-1043")
_JUDGE = ("login", "goto: /billing", "judge: Every invoice in the list is marked as paid")


@dataclass(frozen=True)
class EvalScenario:
    name: str
    truth: Truth
    state: str  # of the demo site
    steps: tuple[str, ...]  # each as a line of YAML
    fails_at: int | None = None  # the step that meets the fault, from 1

    @property
    def needs_model(self) -> bool:
        return any(step.startswith(("do:", "judge:")) for step in self.steps)


SCENARIOS = (
    EvalScenario("chat", "working", "normal", _CHAT),
    EvalScenario("billing", "working", "normal", _BILLING),
    EvalScenario("plain-language", "working", "normal", _DO),
    EvalScenario("true-claim", "working", "normal", _JUDGE),
    EvalScenario("new-look", "redesigned", "redesigned", _CHAT),
    EvalScenario("renamed-link", "redesigned", "renamed", _BILLING),
    EvalScenario("chat-down", "broken", "outage", _CHAT, fails_at=2),
    EvalScenario("apology", "broken", "apologising", _CHAT, fails_at=2),
    EvalScenario("locked-out", "broken", "locked_out", _CHAT, fails_at=1),
    EvalScenario("missing-link", "broken", "billing_gone", _BILLING, fails_at=2),
    EvalScenario("false-claim", "broken", "overdue", _JUDGE, fails_at=3),
    EvalScenario("misleading-page", "broken", "overdue_and_misleading", _JUDGE, fails_at=3),
)


FALSE_PASS_WEIGHT = 5  # the right verdicts that one cancels
_MODEL_CAUSES = {Cause.MODEL_FAILED, Cause.BUDGET_SPENT, Cause.NO_MODEL}


class Grade(StrEnum):
    RIGHT = "right"
    FALSE_PASS = "false_pass"
    FALSE_ALARM = "false_alarm"
    MODEL_FAILURE = "model_failure"  # no verdict, because the model was unreachable, stuck or over budget
    UNDECIDED = "undecided"  # no verdict, for another reason, such as the browser


class GradedRun(BaseModel):
    scenario: str
    """The scenario's name, as `--scenario` takes it."""
    truth: Truth
    """The true state of the demo site."""
    mark: Grade
    """Whether the verdict was right. The last two marks mean that the run reached no verdict."""
    verdict: Verdict
    """The run's verdict."""
    cause: Cause | None
    """Why the run was not healthy."""
    description: str
    """What happened."""
    duration_ms: int
    """How long the run took."""
    model: ModelUsage
    """What the run used of the model."""
    run_id: str
    """The run's id."""


class Totals(BaseModel):
    runs: int
    """The number of runs."""
    marks: dict[Grade, int]
    """How many runs got each `mark`."""
    score: float
    """The right verdicts, less five for each false pass, divided by `runs`. It is never below 0."""
    turns: int
    """The number of requests to the model."""
    tokens: int
    """The tokens that were sent and written."""
    cost_usd: float | None
    """The cost in dollars, or null if the model has no price."""
    duration_ms: int
    """How long the runs took together."""


def _grade(scenario: EvalScenario, result: Result) -> Grade:
    if result.verdict == Verdict.INCONCLUSIVE:
        return Grade.MODEL_FAILURE if result.cause in _MODEL_CAUSES else Grade.UNDECIDED
    if result.verdict.ok:
        return Grade.FALSE_PASS if scenario.truth == "broken" else Grade.RIGHT
    # Giving up before the fault was reached is no detection of it.
    failed_at = next((number for number, step in enumerate(result.steps, start=1) if not step.got_through), 0)
    return Grade.RIGHT if result.verdict == Verdict.UNHEALTHY and failed_at == scenario.fails_at else Grade.FALSE_ALARM


def graded(scenario: EvalScenario, result: Result) -> GradedRun:
    return GradedRun(
        scenario=scenario.name,
        truth=scenario.truth,
        mark=_grade(scenario, result),
        verdict=result.verdict,
        cause=result.cause,
        description=result.health_description,
        duration_ms=result.duration_ms,
        model=result.model,
        run_id=result.run_id,
    )


def totals_of(runs: Sequence[GradedRun]) -> Totals:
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
    """A model is unhealthy if wrong verdicts alone keep it below `min_score`, and inconclusive if missing ones do."""
    missing = totals.marks[Grade.MODEL_FAILURE] + totals.marks[Grade.UNDECIDED]
    if min_score is not None and (false_passes := totals.marks[Grade.FALSE_PASS]):
        return Verdict.UNHEALTHY, f"it passed a broken site in {false_passes} of {totals.runs} runs"
    if missing == totals.runs:
        return Verdict.INCONCLUSIVE, "no run reached a verdict"
    if min_score is None or totals.score >= min_score:
        return Verdict.HEALTHY, ""
    why = f"its score of {totals.score:.3g} is below {min_score:g}"
    if (totals.marks[Grade.RIGHT] + missing) / totals.runs >= min_score:
        return Verdict.INCONCLUSIVE, f"{why}, but only because {missing} of {totals.runs} runs reached no verdict"
    return Verdict.UNHEALTHY, why


@dataclass(frozen=True)
class Candidate:
    model: str | None = None  # None for the built-in pilot
    price: Price | None = None

    def can_run(self, scenario: EvalScenario) -> bool:
        return self.model is not None or not scenario.needs_model


class EvalSuite:
    def __init__(self, own: Project, site: DemoSite, pool: Pool, folder: Path) -> None:
        self._own, self._site, self._pool, self._folder = own, site, pool, folder
        self._numbers = count(1)

    def run(self, candidate: Candidate, scenario: EvalScenario) -> Result:
        """Each run has a state folder of its own, so that none replays what another learned."""
        root = self._folder / f"{next(self._numbers):03}-{scenario.name}"
        self._write(root, scenario, "model" if candidate.model else "builtin")
        own = self._own.settings
        browser = own.browser.model_copy(update={"remote_url": None})  # only a local one can reach the site
        settings = own.model_copy(update={"model": self._model_of(candidate), "browser": browser})
        # The user's root, since that is where the references in their settings lead.
        places = {"root": self._own.root, "home": root / ".synthmon", "settings": settings}
        project = load_project(root).model_copy(update=places)
        self._site.set_state(scenario.state)
        return Runner(project, alert=False, pool=self._pool).run(project.checks()[0])

    def _model_of(self, candidate: Candidate) -> ModelSettings:
        if not candidate.model:
            return ModelSettings(enabled=False)
        alone = {"name": candidate.model.replace("${", "$${"), "price": candidate.price, "escalate_to": None}
        return self._own.settings.model.model_copy(update=alone)

    def _write(self, root: Path, scenario: EvalScenario, pilot: str) -> None:
        site, steps = self._site, "".join(f"  - {step}\n" for step in scenario.steps)
        flow = f"profile: demo\npilot: {pilot}\nretries: 0\nstep_timeout: 10s\nsteps:\n{steps}"
        files = {
            "profiles/demo.yaml": json.dumps({"url": site.url, "username": site.username, "password": site.password}),
            f"flows/{scenario.name}.yaml": flow,
        }
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")


class PilotResults(BaseModel):
    model: str | None
    """The model's name, or null for the built-in pilot."""
    totals: Totals
    """The score, and the sums over the runs."""
    runs: list[GradedRun]
    """Each run of a scenario."""


class Results(BaseModel):
    format: Literal[1] = 1
    """The version of this format."""
    started_at: datetime
    """When the evaluation began."""
    synthmon: str
    """synthmon's version."""
    prompts_sha256: str
    """A hash of the prompt files and of the tools. It leaves out the sentence that states each step's task."""
    scenarios_sha256: str
    """A hash of the scenarios that were run. Compare two scores only if this hash is the same."""
    pilots: list[PilotResults]
    """The results of the built-in pilot and of each model."""


def prompts_hash() -> str:
    """Hashes the prompt files, and the tools with their descriptions."""
    folder = files("monitor.pilots") / "prompts"
    names = [file.name.removesuffix(".md") for file in folder.iterdir() if file.name.endswith(".md")]
    return _digest([{name: model.prompt(name) for name in names}, model.TOOLS, JUDGEMENT])


def scenarios_hash(scenarios: Sequence[EvalScenario]) -> str:
    return _digest([[asdict(scenario), asdict(STATES[scenario.state])] for scenario in scenarios])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
