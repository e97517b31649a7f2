"""Writes a flow as a pytest file on `Session`, with a line for each step, and tries that file."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from monitor.config.project import Check, Project
from monitor.config.step_parser import WrittenStep, options_of
from monitor.domain.options import Null, Quoted, plain_key
from monitor.steps.request import as_json

_HOLD_JSON = (("request", "json"), ("request", "expect", "json"), ("chat", "body"))
_PYTEST = ["-B", "-m", "pytest", "--exitfirst", "--quiet", "--tb=short", "-rN", "--color=no", "--import-mode=importlib"]
_WITHOUT_ITS_SURROUNDINGS = ["--noconftest", "-c", os.devnull, "-p", "no:cacheprovider"]


def source_of(checks: list[Check], project: Project, folder: Path) -> str:
    """Returns the file for one flow's checks with one profile, to be kept in `folder`. Its texts are only literals."""
    flow, file = checks[0].flow, project.flow_files[checks[0].flow.name]
    session = f"Session({_literal(checks[0].profile.name)}, project=PROJECT, flow={_literal(flow.name)}"
    lines = ['"""Exported by synthmon, which it needs to run."""', "", "from pathlib import Path", ""]
    lines += ["import pytest", ""] if flow.for_each else []
    lines += ["from monitor.api import Session", ""]
    lines += [f"PROJECT = Path(__file__).parent / {_literal(os.path.relpath(project.root, folder.resolve()))}", "", ""]
    if flow.for_each:
        lines += [f'@pytest.mark.parametrize("values", {_literal([check.vars for check in checks])}, ids=str)']
        lines += [f"def {test_name(flow.name)}(values):", f"    with {session}, vars=values) as site:"]
    else:
        lines += [f"def {test_name(flow.name)}():", f"    with {session}) as site:"]
    lines += [f"        site.cleanup.{_call(step)}" for step in file.cleanup]
    lines += [f"        site.{_call(step)}" for step in file.steps]
    return "\n".join([*lines, ""])


def test_name(flow: str) -> str:
    return "test_" + re.sub(r"\W+", "_", flow, flags=re.ASCII)


def run_pytest(source: str, folder: Path) -> subprocess.CompletedProcess[str]:
    """Runs the file in the folder where it is to be kept. Each of its sessions has the flow's own deadline."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, prefix="exported_", suffix=".py") as file:
        file.write(source)
        file.flush()
        return subprocess.run(
            [sys.executable, *_PYTEST, *_WITHOUT_ITS_SURROUNDINGS, "--rootdir", folder, file.name],
            env=inherited | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )


def _call(step: WrittenStep) -> str:
    verb = str(step.path[-1])
    beside = {plain_key(key): value for key, value in step.data.items()}
    if (model := options_of(verb)) and model.model_fields.keys() & (beside.keys() - {verb}):
        return f"step({_literal(as_python(beside))})"  # as a keyword, it would be taken for the option
    arguments = list(_arguments(verb, beside.pop(verb)))
    arguments += [f"{key}={_literal(as_python(value))}" for key, value in beside.items() if not isinstance(value, Null)]
    return f"{verb}({', '.join(arguments)})"


def _arguments(verb: str, value: Any) -> Iterator[str]:
    model = options_of(verb)
    if model and not model.shorthand and isinstance(value, Null):
        return
    if not model or not isinstance(value, dict):
        yield _literal(as_python(value))
        return
    options = as_python({plain_key(key): option for key, option in value.items()}, (verb,))
    if None in options.values():  # which a keyword would leave out
        yield _literal(options)
        return
    if len(options) > 1 and model.shorthand in options:
        yield _literal(options.pop(model.shorthand))
    yield from (f"{key}={_literal(option)}" for key, option in options.items())


def as_python(value: Any, path: tuple[str, ...] = ()) -> Any:
    """Returns YAML's texts as the values that give the same step. Only in JSON does a value's type matter."""
    if path in _HOLD_JSON:
        return json.loads(as_json(value))
    if isinstance(value, dict):
        return {key: as_python(item, (*path, plain_key(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [as_python(item) for item in value]
    if not isinstance(value, Quoted) and re.fullmatch(r"0|[1-9][0-9]{0,8}|true|false", value):
        return json.loads(value)
    return str(value)


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    is_plain_text = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_plain_text else repr(value)
