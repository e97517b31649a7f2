"""Writes a draft as the YAML that a person would have written, and reads that back as a flow."""

import math
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml

from monitor.authoring.plan import KEYED_BY_LABEL, Statement, StepData, Unusable
from monitor.config.document import read_document
from monitor.config.errors import IN_CURLY_QUOTES, ConfigError
from monitor.config.files import load_flow_file
from monitor.config.linking import link_flow
from monitor.config.project import Flow, Project
from monitor.config.step_parser import VERBS, parse_step
from monitor.domain.options import Null, plain_key
from monitor.domain.text import excerpt

_MAX_PROBLEMS_LENGTH = 600


def flow_text(header: dict[str, str], steps: list[StepData], cleanup: list[StepData]) -> str:
    text = _dump(header, flow_style=False)
    for key, listed in (("steps", steps), ("cleanup", cleanup)):
        text += f"{key}:\n" + "".join(map(_step, listed)) if listed else ""
    return text


def load_draft(name: str, text: str, project: Project) -> Flow:
    """Checked like any file of the project. Raises ConfigError."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.yaml")
        path.write_text(text, encoding="utf-8")
        file = load_flow_file(path, path.parent)
    return link_flow(name, project.flow_files | {name: file}, dict(project.profiles), project.root)


def one_line(step: StepData) -> str:
    if _is_bare(step):
        return str(next(iter(step)))
    return _dump(step, flow_style=True).strip().removeprefix("{").removesuffix("}")


def in_words(error: ConfigError, *, with_keys: bool = True) -> str:
    """Without the file and the line, which are a temporary file's."""
    said = (f"{one.key}: {one.message}" if with_keys and one.key else one.message for one in error.problems)
    return excerpt("; ".join(said), _MAX_PROBLEMS_LENGTH)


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


def _dump(data: Any, *, flow_style: bool | None) -> str:
    """With None, only the innermost lists and mappings are put on one line."""
    return yaml.dump(
        data, Dumper=_Dumper, default_flow_style=flow_style, allow_unicode=True, sort_keys=False, width=math.inf
    )


REPLY = "reply"  # a plan's own verb: the `expect` of the chat message before it
RESULT_VERBS = ("expect", "judge", REPLY)
SELF_PROVING_VERBS = ("login", "chat", "download")
_BARE_VERBS = ("login", "chat", "reload", "back")
_NEVER_GENERATED = ("request", "certificate", "capture", "use")


def as_text(statement: Statement) -> str:
    return statement if isinstance(statement, str) else one_line(statement)


def verb_in(code: str) -> str | None:
    """None if the code is only some text, such as a label."""
    head, colon, _ = code.partition(":")
    if not colon:
        return code if code in _BARE_VERBS else None
    return head.strip() if head.strip() in (*VERBS, REPLY) else None


def read_step(code: str) -> StepData:
    """Checked as a step of a flow's file is. Raises Unusable."""
    if not (verb := verb_in(code)):
        raise Unusable("it does not start with a step's verb")
    if verb in _NEVER_GENERATED:
        raise Unusable(f"a `{verb}` step is written by hand and never generated; add it to the flow afterwards")
    written = code.partition(":")[2].strip()
    try:
        value = _checked_value("expect" if verb == REPLY else verb, written)
    except ConfigError as error:
        raise Unusable(in_words(error, with_keys=False)) from None
    if verb == "chat" and isinstance(value, dict) and "api" in value:
        raise Unusable("a `chat` with an `api` is written by hand and never generated; add it to the flow afterwards")
    return {verb: value}


def _checked_value(verb: str, written: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "step.yaml")
        path.write_text(f"steps:\n  - {verb}: {written}\n", encoding="utf-8")
        document = read_document(path, path.parent)
    if document.problems:
        raise ConfigError(document.problems)
    [step] = document.data["steps"]
    parse_step(step, document.source, ("steps", 0))
    return None if verb in _BARE_VERBS and isinstance(step[verb], Null) else _ordinary(step[verb], verb)


def _ordinary(value: Any, verb: str = "") -> Any:
    """With plain strings, and each option under its usual name."""
    if isinstance(value, dict):
        return {key if verb in KEYED_BY_LABEL else plain_key(key): _ordinary(part) for key, part in value.items()}
    return [_ordinary(part, verb) for part in value] if isinstance(value, list) else str(value)
