"""One entry of `steps:` or `cleanup:`, turned into a step."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import Field, ValidationError, create_model

from monitor.config.document import Null, Source, plain_key
from monitor.config.errors import ConfigError, KeyPath, Problem, suggest
from monitor.config.schema import ConfigModel, Stage, mistakes_in
from monitor.config.step_forms import KINDS, build, form_of
from monitor.config.values import Duration, Text
from monitor.domain import steps


@dataclass(frozen=True)
class WrittenStep:
    """A step and where it was written. `step` is None for one with a mistake in it."""

    step: steps.Step | None
    source: Source
    path: KeyPath
    may_capture: bool = False  # of one with a mistake, whose names are then not known

    def problem(self, message: str) -> Problem:
        return self.source.problem(self.path, message)


class _Entry(ConfigModel):
    name: Text | None = Field(default=None, description="What results and alerts call this step.")
    timeout: Duration | None = Field(default=None, description="Replaces the flow's `step_timeout` for this step.")


@cache
def entry_of(verb: str) -> type[_Entry]:
    """The model of a step with this verb. Building one takes time, so only those that a project uses are built."""
    written: dict[str, Any] = {verb: (form_of(verb).written, Field(description=KINDS[verb].__doc__))}
    return create_model(f"{verb.capitalize()}Step", __base__=_Entry, **written)


VERBS = tuple(KINDS)
# What other tools call the same thing.
_ELSEWHERE = {"type": "fill", "check": "tick", "open": "goto", "visit": "goto", "wait": "expect", "assert": "expect"}
_ELSEWHERE |= {"http": "request", "get": "request", "post": "request", "refresh": "reload", "extract": "capture"}


def parse_step(data: Any, source: Source, path: KeyPath) -> WrittenStep:
    """Raises ConfigError."""
    if isinstance(data, str) and plain_key(data) in VERBS:
        data = {data: Null()}
    verbs = [plain_key(key) for key in data if plain_key(key) in VERBS] if isinstance(data, dict) else []
    if problem := _shape_problem(data, verbs, source, path):
        raise ConfigError([problem])
    try:
        entry = entry_of(verbs[0]).model_validate(data, context=Stage.FILE)
    except ValidationError as error:
        raise ConfigError(source.problem((*path, *at), message) for at, message in mistakes_in(error)) from None
    step = build(verbs[0], getattr(entry, verbs[0]), entry.name, entry.timeout)
    return WrittenStep(step, source, (*path, verbs[0]))


def _shape_problem(data: Any, verbs: list[str], source: Source, path: KeyPath) -> Problem | None:
    if isinstance(data, str) and data.strip():
        word = data.replace(":", " ").split(maxsplit=1)[0].lower() if data.strip(": \t\n") else ""
        fix = suggest(word, VERBS, "for plain language, put `do: ` before it")
        return source.problem(path, f"not a step; {f'write `{word}: ...`' if word in VERBS else fix}")
    if not isinstance(data, dict) or all(plain_key(key) in _Entry.model_fields for key in data):
        return source.problem(path, f"this step has no verb; use one of {', '.join(VERBS)}")
    if verbs and isinstance(options := form_of(verbs[0]).written, type) and issubclass(options, ConfigModel):
        for key in data:
            if plain_key(key) in options.model_fields:
                fix = _nest(verbs[0], key, options.shorthand)
                return source.problem((*path, key), f"this is an option of `{verbs[0]}`; {fix}")
    if len(set(verbs)) > 1:
        message = f"this step is already a `{verbs[0]}`; start a new one with `- `"
        return source.problem((*path, verbs[1]), message)
    if not verbs:
        key = next(key for key in data if plain_key(key) not in _Entry.model_fields)
        return source.problem((*path, key), f"unknown step; {suggest(_ELSEWHERE.get(plain_key(key)) or key, VERBS)}")
    return None


def _nest(verb: str, key: str, shorthand: str | None) -> str:
    return f"write `{verb}: {{{shorthand}: ..., {key}: ...}}`" if shorthand else "indent it further, below the verb"
