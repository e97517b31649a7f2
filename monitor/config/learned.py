"""Reads and writes `learned/FLOW.yaml`, in which a project keeps the controls that a flow has learned.

The file holds only roles and names. A whole fingerprint can hold an account's data, and what a rule reads must not be
editable in git.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import ValidationError

from monitor.config.document import MAX_BYTES, read_document
from monitor.config.errors import ConfigError, Problem, collecting, in_order
from monitor.config.files import find_files
from monitor.config.flow import Flow
from monitor.config.project import Check, Project
from monitor.domain.options import mistakes_in
from monitor.domain.placeholders import PLACEHOLDER, is_only_a_name, names_in, placeholder
from monitor.domain.script import Purpose, Scripts, SharedControl, Stored
from monitor.domain.site import Site
from monitor.domain.text import has_text
from monitor.domain.values import KEYS
from monitor.engine.keys import keys_for
from monitor.engine.step import Step, names_used, texts_of
from monitor.pilots.shared import digest_of

FOLDER = "learned"
FORMAT = 1
_HEADING = "# Written by `synthmon heals pull`. It says which control each step uses, and nothing of what is checked.\n"
_CONFLICT = re.compile(rb"(?m)^(<{7}|>{7}) ")
_KEY_ORDER = ("job", "label", "role", "name", "digest")
_SITES_WORDS = ("step", "label", "name", "text", "digest", "values", "row")
_PULL_AGAIN = "or delete the file and run `synthmon heals pull`"


class SharedStep(Stored):
    step: str = ""  # its name, for the reader
    key: str  # a digest of the step as it is written, before any variable is filled in
    controls: tuple[SharedControl, ...]


class _File(Stored):
    format: int
    steps: tuple[SharedStep, ...]


def learned_path(root: Path, flow: str) -> Path:
    return root / FOLDER / f"{flow}.yaml"


def learned_files(project: Project) -> list[Path]:
    return [path for flow in project.flows if os.path.lexists(path := learned_path(project.root, flow))]


def read_learned(root: Path, flow: Flow) -> tuple[SharedStep, ...]:
    """Returns nothing for a flow with no file. Raises ConfigError."""
    if not os.path.lexists(path := learned_path(root, flow.name)):
        return ()
    _refuse_conflict(path, root)
    document = read_document(path, root)
    source, version = document.source, str(document.data.get("format", ""))
    if version.isdecimal() and version != str(FORMAT):
        raise ConfigError([source.problem(("format",), "a newer synthmon wrote this file; upgrade this one")])
    try:
        steps = _File.model_validate(document.data).steps
    except ValidationError as error:
        mistakes = [(place, f"{message}, {_PULL_AGAIN}") for place, message in _mistakes(error)]
        raise ConfigError([*document.problems, *(source.problem(*mistake) for mistake in mistakes)]) from None
    problems, written = list(document.problems), {key: step for step, key, _ in keyed_steps(flow, {})}
    for number, step in enumerate(steps):
        if any(earlier.key == step.key for earlier in steps[:number]):
            problems.append(source.problem(("steps", number, "key"), "an earlier step has this key; keep only one"))
        for position, control in enumerate(step.controls):
            if mistake := _mistake_in(control, written.get(step.key)):
                problems.append(source.problem(("steps", number, "controls", position), f"{mistake}, {_PULL_AGAIN}"))
    if problems:
        raise ConfigError(problems)
    return steps


def _refuse_conflict(path: Path, root: Path) -> None:
    content = b""
    with suppress(OSError):  # reading it as a document says why
        content = path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_BYTES else b""
    if marker := _CONFLICT.search(content):
        message = "a merge conflict starts here; keep either side, and run `synthmon heals pull` again"
        line = content.count(b"\n", 0, marker.start()) + 1
        raise ConfigError([Problem(message, path.relative_to(root).as_posix(), line)])


def _mistakes(error: ValidationError) -> Iterable[tuple[tuple[str | int, ...], str]]:
    for detail, (place, message) in zip(error.errors(), mistakes_in(error), strict=True):
        yield place, "this file has no such key; remove it" if detail["type"] == "extra_forbidden" else message


_TOOLS = {
    Purpose.NONE: ("press_key", "navigate"),
    Purpose.FILL: ("", "type_text"),
    Purpose.SELECT: ("", "select_option"),
}


def is_said_by(step: Step, control: SharedControl) -> bool:
    """Says whether the step itself gives what the action types, chooses or opens. A key with a name types nothing."""
    if (
        not control.text
        or is_only_a_name(control.text)
        or (control.tool == "press_key" and control.text.lower() in KEYS)
    ):
        return True
    spaced_alike = [PLACEHOLDER.sub(lambda found: placeholder(found[1]), text) for text in texts_of(step)]
    return any(has_text(text, control.text) for text in spaced_alike)


def _mistake_in(control: SharedControl, step: Step | None) -> str | None:
    """`step` is None for one that has been edited or deleted since, whose controls are never used."""
    if step and not is_said_by(step, control):
        return "the step does not give this `text`; write it in the flow"
    if control.tool not in _TOOLS.get(control.job, ("", "click", "type_text", "select_option")):
        return f"this `tool` does not go with the job `{control.job}`; correct it"
    named = [*control.under, *([] if control.job == Purpose.NONE else [control])]
    if not all(each.role and (each.name or each.digest) for each in named):
        return "a control needs a `role`, and a `name` or a `digest`; add what is missing"
    return None


def learned_problems(project: Project) -> list[Problem]:
    problems: list[Problem] = []
    for flow in project.flows.values():
        with collecting(problems):
            read_learned(project.root, flow)
    return in_order(problems)


def learned_warnings(project: Project) -> list[Problem]:
    """Finds the files of flows that have been renamed or deleted. Another program's are left alone."""
    found = []
    for name, path in find_files(project.root, FOLDER, []).items():
        if name not in project.flow_files or path != learned_path(project.root, name):
            with suppress(OSError):
                if path.is_file() and b"synthmon" in path.read_bytes()[: len(_HEADING)]:
                    message = f"this is ignored; name it {FOLDER}/FLOW.yaml after its flow, or delete it"
                    found.append(Problem(message, path.relative_to(project.root).as_posix()))
    return found


def keyed_steps(flow: Flow, variables: Mapping[str, str]) -> list[tuple[Step, str, str]]:
    """Returns each step with its key in the file, and the key of its script for these variables."""
    steps = flow.all_steps
    return list(zip(steps, keys_for(steps, {}), keys_for(steps, dict(variables)), strict=True))


def values_digest(step: Step, label: str, variables: Mapping[str, str]) -> str:
    """Tells apart the controls that one step uses for different values. It is empty where the values do not matter."""
    names = (names_used(step) if step.is_free_form else names_in(label)) & variables.keys()
    return digest_of(json.dumps([variables[name] for name in sorted(names)])) if names else ""


def with_shared(scripts: Scripts, check: Check, site: Site, root: Path) -> Scripts:
    """Adds the controls in the flow's file to what a check knows. Raises ConfigError."""
    if check.pilot == "model" or not (written := read_learned(root, check.flow)):
        return scripts
    by_key, variables = {step.key: step.controls for step in written}, site.vars | check.vars
    shared = {
        script_key: tuple(
            control.filled(variables)
            for control in by_key[key]
            if control.values == values_digest(step, control.label, variables)
        )
        for step, key, script_key in keyed_steps(check.flow, variables)
        if key in by_key
    }
    # A heal with no script behind it could not be kept waiting for review.
    may_heal = check.heal == "auto" and check.pilot != "replay"
    return scripts.model_copy(update={"shared": shared, "heals_from_shared": may_heal})


class _Quoted(str):
    """A text that is written in quotes, so that no reader takes it for a number or for nothing."""

    __slots__ = ()


class _Line(dict[str, object]):
    """A control, which is written on one line, so that a heal is one line of a diff."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"'))
_Dumper.add_representer(_Line, lambda dumper, line: dumper.represent_mapping("tag:yaml.org,2002:map", line, True))


def _line(control: Mapping[str, object]) -> _Line:
    line = _Line({key: control[key] for key in (*_KEY_ORDER, *control) if key in control})
    if isinstance(under := line.get("under"), list):
        line["under"] = list(map(_line, under))
    return _Line(line | {key: _Quoted(line[key]) for key in _SITES_WORDS if key in line})


def as_text(steps: Iterable[SharedStep]) -> str:
    written = [
        {
            "step": _Quoted(step.step),
            "key": step.key,
            "controls": [_line(control.model_dump(mode="json", exclude_defaults=True)) for control in step.controls],
        }
        for step in steps
    ]
    data = {"format": FORMAT, "steps": written}
    return _HEADING + yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=MAX_BYTES)
