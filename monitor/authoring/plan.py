"""What a plan holds, and its steps as plain data, which is written as a flow's YAML and read back from that."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from monitor.authoring.export import as_python
from monitor.config.document import read_document
from monitor.config.errors import IN_CURLY_QUOTES, ConfigError, Problem
from monitor.config.files import load_flow_file
from monitor.config.flow import Flow
from monitor.config.linking import link_flow
from monitor.config.project import Project
from monitor.config.step_parser import VERBS, Beside, options_of, parse_step
from monitor.domain.options import Null, plain_key
from monitor.domain.text import excerpt
from monitor.steps import STEPS, step_class
from monitor.steps.controls import OnFields

StepData = dict[str, Any]  # a bare verb has the value None
ExpectData = dict[str, list[str]]  # the long form of `expect`

Statement = StepData | str  # a step or a result: as a flow has it, or in English

SIGN_IN, NO_SEED = "sign in", "none"  # the seeds that are not flows
DEFAULT_SCHEDULE = "every 15m"
REPLY = "reply"  # a plan's own verb: the `expect` of the chat message before it
RESULT_VERBS = ("expect", "judge", REPLY)
SELF_PROVING_VERBS = ("login", "chat", "download")
# A person may write these in a plan, and a model may not. Each checks something by itself.
BY_HAND_ONLY = (*(verb for verb in STEPS if step_class(verb).node == "direct"), "capture")
_NOT_IN_PLANS = {
    "use": "name that flow as the plan's `Seed`",
    "heartbeat": "it cannot pass before its job has reported, so write that flow by hand",
}
_BESIDE = re.compile(rf",\s*({'|'.join(Beside.model_fields)}):\s+([^,\"'{{}}\[\]]+)$")
_BARE_VERBS = [verb for verb in STEPS if (options := options_of(verb)) and not options.shorthand]
_SIMPLE_EXPECT_KEYS = {"text", "no_text", "url", "title"}
_MAX_PROBLEMS_LENGTH = 600


def with_texts(step: StepData, change: Callable[[str], str]) -> StepData:
    """Applies `change` to a step's labels and values, and not to its verb or the names of its options."""

    def changed(value: Any, has_labels: bool = False) -> Any:
        if isinstance(value, dict):
            return {change(key) if has_labels else key: changed(part) for key, part in value.items()}
        if isinstance(value, list):
            return [changed(part) for part in value]
        return change(value) if isinstance(value, str) else value

    return {verb: changed(value, _is_keyed_by_label(verb)) for verb, value in step.items()}


def _is_keyed_by_label(verb: str) -> bool:
    return verb in STEPS and issubclass(step_class(verb), OnFields)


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
    """Returns the value of an `expect` as a person would write it."""
    parts = {key: texts[0] if len(texts) == 1 else texts for key, texts in expect.items()}
    return parts["text"] if list(parts) == ["text"] else parts


def is_simple(expect: ExpectData) -> bool:
    """Whether it only names texts that must be there or absent, so that two can be joined into one."""
    return expect.keys() <= _SIMPLE_EXPECT_KEYS


class Unusable(Exception):
    """The command was given something that it cannot work with. The message says what to do."""


@contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Starts the message of an `Unusable` with what it is about."""
    try:
        yield
    except Unusable as error:
        raise Unusable(f"{subject}: {error}") from None


@dataclass(frozen=True)
class ExpectedResult:
    statement: Statement
    source: Literal["requirements", "observed"] | None = None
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

        expected = [replace(result, statement=changed(result.statement)) for result in self.expected]
        steps, cleanup = list(map(changed, self.steps)), list(map(changed, self.cleanup))
        return Scenario(change(self.title), change(self.description), steps, expected, cleanup, self.settings)


@dataclass
class ScenarioPlan:
    title: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    scenarios: list[Scenario] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # by heading; for the reader alone


def flow_text(header: dict[str, str], steps: list[StepData], cleanup: list[StepData]) -> str:
    """Returns the YAML that a person would have written for this flow."""
    text = _dump(header, flow_style=False)
    for key, listed in (("steps", steps), ("cleanup", cleanup)):
        text += f"{key}:\n" + "".join(map(_step, listed)) if listed else ""
    return text


def load_draft(name: str, text: str, project: Project) -> Flow:
    """Loads and checks a flow's text like any file of the project. Raises ConfigError."""
    file = load_flow_file(project.root / f"{name}.yaml", project.root, text.encode())
    return link_flow(name, project.flow_files | {name: file}, dict(project.profiles), project.root)


def as_text(statement: Statement) -> str:
    """Returns a step as one line of YAML, and English as it is."""
    if isinstance(statement, str):
        return statement
    if _is_bare(statement):
        return str(next(iter(statement)))
    return _dump(statement, flow_style=True).strip().removeprefix("{").removesuffix("}")


def in_words(error: ConfigError, *, with_keys: bool = True) -> str:
    """Lists a draft's mistakes without the file and the line, which nobody could open."""
    problems = (Problem(problem.message, key=problem.key if with_keys else "") for problem in error.problems)
    return excerpt("; ".join(map(str, problems)), _MAX_PROBLEMS_LENGTH)


def _is_bare(step: StepData) -> bool:
    return list(step.values()) in ([None], [{}])


def _step(step: StepData) -> str:
    if _is_bare(step):
        return f"  - {_dump(next(iter(step)), flow_style=False).splitlines()[0]}\n"
    is_simple = "chat" in step or not any(isinstance(value, dict | list) for value in step.values())
    return "  - " + textwrap.indent(_dump(step, flow_style=False if is_simple else None), "    ").lstrip()


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        assert isinstance(self.event, yaml.ScalarEvent)
        in_curly_quotes = IN_CURLY_QUOTES.fullmatch(self.event.value)  # refused if left unquoted
        return '"' if style == "'" or in_curly_quotes else style


# YAML's own rules would leave this text unquoted, and a flow's JSON would take it for a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[\d.]+[eE][+-]?\d+$"), list("-0123456789"))


def _dump(data: Any, *, flow_style: bool | None) -> str:
    """A `flow_style` of None puts only the innermost lists and mappings on one line."""
    return yaml.dump(
        data, Dumper=_Dumper, default_flow_style=flow_style, allow_unicode=True, sort_keys=False, width=math.inf
    )


def verb_in(code: str) -> str | None:
    """Returns the verb that a piece of code starts with, or None if it is only some text, such as a label."""
    head, colon, _ = _with_colon(code).partition(":")
    if not colon:
        return code if code in _BARE_VERBS else None
    return head.strip() if head.strip() in (*VERBS, REPLY) else None


def _with_colon(code: str) -> str:
    """Reads `login, slow_after: 30s` as a bare verb with a key beside it."""
    return re.sub(rf"^({'|'.join(_BARE_VERBS)}),(?=\s*\w+:)", r"\1: ,", code)


def is_by_hand_only(step: StepData) -> bool:
    chat = step.get("chat")
    return any(verb in step for verb in BY_HAND_ONLY) or (isinstance(chat, dict) and "api" in map(plain_key, chat))


def read_step(code: str) -> StepData:
    """Reads one line of YAML, and checks it as a step of a flow's file is checked. Raises Unusable.

    Keys that stand beside the verb follow after commas, as in `click: Skip, optional: true`.
    """
    if not (verb := verb_in(code)):
        raise Unusable("it does not start with a step's verb")
    if verb in _NOT_IN_PLANS:
        raise Unusable(f"a plan has no `{verb}` step; {_NOT_IN_PLANS[verb]}")
    written, beside = _with_colon(code).partition(":")[2], ""
    while verb != REPLY and (found := _BESIDE.search(written)):
        written, beside = written[: found.start()], f"    {found[1]}: {found[2]}\n{beside}"
    parsed_as = "expect" if verb == REPLY else verb
    try:
        step = _checked(f"{parsed_as}: {written.strip()}\n{beside}")
    except ConfigError as error:
        raise Unusable(in_words(error, with_keys=False)) from None
    value = step.pop(parsed_as)
    if isinstance(value, Null) and (options := options_of(parsed_as)) and not options.shorthand:
        value = None
    elif is_by_hand_only({verb: value}):  # whose keys may be names, and whose JSON has types
        value = as_python(value, (verb,))
    else:
        value = _normalised(value, verb)
    return {verb: value, **as_python(step)}


def _checked(entry: str) -> StepData:
    document = read_document(Path("step.yaml"), Path(), f"steps:\n  - {entry}".encode())
    if document.problems:
        raise ConfigError(document.problems)
    [step] = document.data["steps"]
    parse_step(step, document.source, ("steps", 0))
    return dict(step)


def _normalised(value: Any, verb: str = "") -> Any:
    """Returns the value with plain strings, and each option under its usual name."""
    if isinstance(value, dict):
        return {key if _is_keyed_by_label(verb) else plain_key(key): _normalised(part) for key, part in value.items()}
    return [_normalised(part, verb) for part in value] if isinstance(value, list) else str(value)
