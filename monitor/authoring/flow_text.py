"""A draft as the YAML file that a person would have written, and that file as a flow."""

import math
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml

from monitor.authoring.plain_steps import StepData
from monitor.config.files import load_flow_file
from monitor.config.linking import link_flow
from monitor.config.project import Flow, Project


def flow_text(header: dict[str, str], steps: list[StepData], cleanup: list[StepData]) -> str:
    text = _dump(header, inline=False)
    for key, entries in (("steps", steps), ("cleanup", cleanup)):
        text += f"{key}:\n" + "".join(map(_step, entries)) if entries else ""
    return text


def load_draft(name: str, text: str, project: Project) -> Flow:
    """Checked like any file of the project. Raises ConfigError."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.yaml")
        path.write_text(text, encoding="utf-8")
        file = load_flow_file(path, path.parent)
    return link_flow(name, project.flow_files | {name: file}, dict(project.profiles), project.root)


def _step(entry: StepData) -> str:
    if list(entry.values()) in ([None], [{}]):
        return f"  - {_dump(next(iter(entry)), inline=False).splitlines()[0]}\n"
    is_simple = "chat" in entry or not any(isinstance(value, dict | list) for value in entry.values())
    return "  - " + textwrap.indent(_dump(entry, inline=not is_simple), "    ").lstrip()


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        return '"' if style == "'" else style


def _dump(data: Any, *, inline: bool) -> str:
    """`inline` puts the innermost lists and mappings on one line."""
    style = None if inline else False
    return yaml.dump(
        data, Dumper=_Dumper, default_flow_style=style, allow_unicode=True, sort_keys=False, width=math.inf
    )
