"""A plan: what to check, in a form that a person reads and edits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from monitor.authoring.step_data import StepData, with_texts

Provenance = Literal["requirements", "observed"]
Statement = StepData | str  # a step or a result: as a flow has it, or in English
SIGN_IN, NO_SEED = "sign in", "none"  # the seeds that are not flows
DEFAULT_SCHEDULE = "every 15m"


class Unusable(Exception):
    """The command was given something that it cannot work with. The message says what to do."""


@dataclass(frozen=True)
class ExpectedResult:
    statement: Statement
    source: Provenance | None = None
    contradiction: str = ""  # what the site does instead


@dataclass
class Scenario:
    title: str
    description: str = ""
    steps: list[Statement] = field(default_factory=list)
    expected: list[ExpectedResult] = field(default_factory=list)
    cleanup: list[Statement] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)  # those that differ from the plan's

    def with_texts(self, change: Callable[[str], str]) -> "Scenario":
        def changed(statement: Statement) -> Statement:
            return change(statement) if isinstance(statement, str) else with_texts(statement, change)

        expected = [replace(one, statement=changed(one.statement)) for one in self.expected]
        steps, cleanup = list(map(changed, self.steps)), list(map(changed, self.cleanup))
        return Scenario(change(self.title), change(self.description), steps, expected, cleanup, self.settings)


@dataclass
class ScenarioPlan:
    title: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    scenarios: list[Scenario] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # by heading; for the reader alone
