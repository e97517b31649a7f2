"""A step as it is in this run, and the key that its script is kept under."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from monitor.domain.placeholders import expand, in_address, in_json, inert, is_only_a_name, placeholder
from monitor.domain.script import StepScript
from monitor.domain.steps import Step
from monitor.domain.text import whole

_NOT_THE_SITES_WORDS = ("key", "job", "tool", "role", "tag", "type", "slot")
_ESCAPES: dict[str | None, Callable[[str], str]] = {
    "regex": re.escape,
    "json": in_json,
    "jmespath": lambda value: value.replace("'", "\\'"),
}


def expanded(step: Step, variables: Mapping[str, str], captured: Mapping[str, str] | None = None) -> Step:
    """With its variables filled in. Secrets stay placeholders until they are typed or sent."""
    filled: Step = _fill(step, None, variables, captured or {})
    return filled


def _fill(value: Any, syntax: str | None, variables: Mapping[str, str], captured: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        # What the flow's author gave may be a whole path. What the site gave is one part, unless it stands alone.
        if syntax == "address" and not is_only_a_name(value):
            captured = {name: in_address(text) for name, text in captured.items()}
        escape = _ESCAPES.get(syntax, str)
        return expand(value, {name: escape(inert(text)) for name, text in {**variables, **captured}.items()})
    if isinstance(value, tuple):
        return tuple(_fill(item, syntax, variables, captured) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        syntaxes = {field.name: field.metadata.get("syntax") for field in dataclasses.fields(value)}
        parts = {name: _fill(part, syntaxes[name], variables, captured) for name, part in vars(value).items()}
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


def for_this_run(script: StepScript | None, values: Mapping[str, str]) -> StepScript | None:
    """`values` are those that differ from run to run: its id, and what the step uses of what was captured."""
    return script and _reworded(script, lambda text: expand(text, values))


def for_any_run(script: StepScript, values: Mapping[str, str]) -> StepScript:
    def general(text: str) -> str:
        for name, value in values.items():
            pattern = re.escape(value) if name == "run_id" else whole(re.escape(value))
            text = re.sub(pattern, placeholder(name), text)
        return text

    return _reworded(script, general)


def _reworded(script: StepScript, reword: Callable[[str], str]) -> StepScript:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: part if name in _NOT_THE_SITES_WORDS else walk(part) for name, part in value.items()}
        if isinstance(value, tuple):
            return tuple(map(walk, value))
        return reword(value) if isinstance(value, str) else value

    return StepScript.model_validate(walk(script.model_dump()))
