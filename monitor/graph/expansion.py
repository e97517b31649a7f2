"""A step as it is in this run, and the key that its script is kept under."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from monitor.domain.placeholders import expand, inert, placeholder
from monitor.domain.script import StepScript
from monitor.domain.steps import Step


def expanded(step: Step, variables: dict[str, str]) -> Step:
    """With its variables filled in. Secrets stay placeholders until they are typed."""
    filled: Step = _fill(step, {name: inert(value) for name, value in variables.items()})
    return filled


def _fill(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, str):
        return expand(value, values)
    if isinstance(value, tuple):
        return tuple(_fill(item, values) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        escaped = {name: re.escape(text) for name, text in values.items()}
        parts = {name: _fill(part, escaped if name == "matches" else values) for name, part in vars(value).items()}
        return dataclasses.replace(value, **parts)
    return value


def keys_for(steps: Sequence[Step], variables: dict[str, str]) -> list[str]:
    """A digest of what each step says, so that an edited step is learned again and the others are not."""
    digests = []
    for step in steps:
        defaults = {field.name: field.default for field in dataclasses.fields(step)}
        said = dataclasses.asdict(expanded(step, variables), dict_factory=_as_first_released)
        said = {name: part for name, part in said.items() if name not in ("name", "timeout") and part != defaults[name]}
        digests.append(
            hashlib.sha256(json.dumps([type(step).__name__, said], sort_keys=True).encode()).hexdigest()[:10]
        )
    return [f"{digest}-{digests[:position].count(digest) + 1}" for position, digest in enumerate(digests)]


def _as_first_released(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """An option that came later must not change the key of a step that does not use it."""
    return {name: value for name, value in fields if value or name not in ("any", "judge")}


def for_this_run(script: StepScript | None, run_id: str) -> StepScript | None:
    return script and _replacing(script, placeholder("run_id"), run_id)


def for_any_run(script: StepScript, run_id: str) -> StepScript:
    return _replacing(script, run_id, placeholder("run_id"))


def _replacing(script: StepScript, old: str, new: str) -> StepScript:
    return StepScript.model_validate_json(script.model_dump_json().replace(old, new))
