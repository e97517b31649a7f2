"""A plan: what to check, in words that a person reads and edits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

Provenance = Literal["requirements", "observed"]
SIGN_IN, NO_SEED = "sign in", "none"  # the seeds that are not flows
DEFAULT_SCHEDULE = "every 15m"


class Unusable(Exception):
    """The command was given something that it cannot work with. The message says what to do."""


@dataclass(frozen=True)
class ExpectedResult:
    text: str
    source: Provenance | None = None
    contradiction: str = ""  # what the site does instead


@dataclass
class Scenario:
    title: str
    description: str = ""
    steps: list[str] = field(default_factory=list)
    expected: list[ExpectedResult] = field(default_factory=list)
    cleanup: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)  # those that differ from the plan's

    def with_texts(self, change: Callable[[str], str]) -> "Scenario":
        expected = [replace(one, text=change(one.text)) for one in self.expected]
        steps, cleanup = list(map(change, self.steps)), list(map(change, self.cleanup))
        return Scenario(change(self.title), change(self.description), steps, expected, cleanup, self.settings)


@dataclass
class ScenarioPlan:
    title: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    scenarios: list[Scenario] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # by heading; for the reader alone
