"""The results file, and the hashes that say what was measured."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from monitor.demo.states import STATES
from monitor.evaluation.scenarios import EvalScenario
from monitor.evaluation.scoring import MarkedRun, Totals
from monitor.pilots import prompting


class PilotResults(BaseModel):
    model: str | None  # None for the built-in pilot
    totals: Totals
    runs: list[MarkedRun]


class Results(BaseModel):
    format: Literal[1] = 1
    started_at: datetime
    synthmon: str
    prompts_sha256: str
    scenarios_sha256: str
    pilots: list[PilotResults]


def prompts_hash() -> str:
    """Of the prompt files, and of the tools with their descriptions."""
    names = [
        file.name.removesuffix(".md")
        for file in (files("monitor.pilots") / "prompts").iterdir()
        if file.name.endswith(".md")
    ]
    return _digest([{name: prompting.prompt(name) for name in names}, prompting.TOOLS, prompting.JUDGEMENT])


def scenarios_hash(scenarios: Sequence[EvalScenario]) -> str:
    return _digest([[asdict(scenario), asdict(STATES[scenario.state])] for scenario in scenarios])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
