"""A draft as the YAML file that a person would have written, and that file as a flow."""

import math
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml

from monitor.authoring.step_data import StepData
from monitor.config.errors import IN_CURLY_QUOTES, ConfigError
from monitor.config.files import load_flow_file
from monitor.config.linking import link_flow
from monitor.config.project import Flow, Project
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
