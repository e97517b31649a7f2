"""A plan says what to check, in a form that a person reads and edits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

StepData = dict[str, Any]  # a bare verb has the value None
ExpectData = dict[str, list[str]]  # the long form of `expect`

KEYED_BY_LABEL = ("fill", "select", "upload")
_SIMPLE_EXPECT_KEYS = {"text", "no_text", "url", "title"}


def with_texts(step: StepData, change: Callable[[str], str]) -> StepData:
    """Its labels and values are changed, and its verb and the names of its options are not."""

    def changed(value: Any, has_labels: bool = False) -> Any:
        if isinstance(value, dict):
            return {change(key) if has_labels else key: changed(part) for key, part in value.items()}
        if isinstance(value, list):
            return [changed(part) for part in value]
        return change(value) if isinstance(value, str) else value

    return {verb: changed(value, verb in KEYED_BY_LABEL) for verb, value in step.items()}


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def long_form(expect: Any) -> ExpectData:
    parts = expect if isinstance(expect, dict) else {"text": expect} if expect else {}
    return {key: list(texts_in(value)) for key, value in parts.items()}


def short_form(expect: ExpectData) -> Any:
    """As a person would write it."""
    parts = {key: texts[0] if len(texts) == 1 else texts for key, texts in expect.items()}
    return parts["text"] if list(parts) == ["text"] else parts


def is_simple(expect: ExpectData) -> bool:
    """Whether it only names texts that must be there or absent, so that two can be joined into one."""
    return expect.keys() <= _SIMPLE_EXPECT_KEYS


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
