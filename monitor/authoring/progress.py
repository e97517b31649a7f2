"""How far `generate` has come. This is all that its checkpoint holds: no secret, and no page."""

from typing import Literal, TypedDict

from monitor.authoring.step_data import StepData

ScenarioStatus = Literal["open", "passed", "written", "declined", "exists", "needs_model", "suspected_bug", "gave_up"]


class Draft(TypedDict):
    author: str  # `rules`, or a model's name
    steps: list[StepData]
    cleanup: list[StepData]
    text: str  # the flow's file; empty if the model gave none
    failure: str
    cause: str  # of a failure on the live site
    evidence: str


class ScenarioProgress(TypedDict):
    """One scenario."""

    name: str
    title: str
    status: ScenarioStatus
    reason: str
    drafts: list[Draft]


class GenerationState(TypedDict):
    finished: list[ScenarioProgress]
    current: ScenarioProgress | None


def last_text(progress: ScenarioProgress) -> str:
    return next((draft["text"] for draft in reversed(progress["drafts"]) if draft["text"]), "")
