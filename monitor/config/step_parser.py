"""Turns one entry of `steps:` or `cleanup:` into a step. How it is written follows from the step's class."""

import dataclasses
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Any

from pydantic import Field, ValidationError, create_model

from monitor.config.document import Source
from monitor.config.errors import ConfigError, KeyPath, Problem
from monitor.domain.options import ConfigModel, Null, Stage, mistakes_in, plain_key, suggest
from monitor.domain.values import Duration, FileName, Text
from monitor.engine.step import Form, Step
from monitor.steps import ELSEWHERE, STEPS, step_class
from monitor.steps.options import BY_FIELDS, StepOptions, one_text


@dataclass(frozen=True, kw_only=True)
class Use(Step):
    """Run the steps of the named flow at this point."""

    flow: str

    written_as = one_text(FileName)


VERBS = (*STEPS, "use")  # `linking` replaces a `use` before anyone else sees it


def class_of(verb: str) -> type[Step]:
    return Use if verb == "use" else step_class(verb)


@cache
def form_of(verb: str) -> Form:
    shape = tuple(field.type for field in _own_fields(verb))
    return class_of(verb).written_as or BY_FIELDS.get(shape) or _with_options(verb)


def options_of(verb: str) -> type[ConfigModel] | None:
    """Returns the model of the verb's options, or None if it takes only a text, or labels with their values."""
    written = form_of(verb).written
    return written if isinstance(written, type) and issubclass(written, ConfigModel) else None


def _with_options(verb: str) -> Form:
    """Makes an option of each field. The first may be written bare, and is the step's subject."""
    first, *_ = own = _own_fields(verb)
    written: dict[str, Any] = {key.name: (key.type, ... if key.default is MISSING else key.default) for key in own}
    model = create_model(f"{class_of(verb).__name__}Options", __base__=StepOptions, **written)
    model.shorthand = first.name
    return Form(model, lambda given: tuple(dict(given).values()), lambda given: str(getattr(given, first.name)))


def _build(verb: str, entry: "Beside") -> Step:
    form, written, name = form_of(verb), getattr(entry, verb), entry.name
    if not name and verb != "use":  # whose steps keep their own names
        name = ": ".join(filter(None, [verb, form.subject(written)]))
    own = {field.name: value for field, value in zip(_own_fields(verb), form.values(written), strict=True)}
    own |= {"timeout": entry.timeout, "optional": entry.optional, "poll": entry.poll, "time_budget": entry.slow_after}
    return class_of(verb)(name=" ".join((name or "").split()), **own)


@cache
def _own_fields(verb: str) -> tuple[dataclasses.Field[Any], ...]:
    return fields(class_of(verb))[len(fields(Step)) :]


@dataclass(frozen=True)
class WrittenStep:
    """A step and where it was written. `step` is None for one with a mistake in it."""

    step: Step | None
    source: Source
    path: KeyPath
    may_capture: bool = False  # of one with a mistake, whose names are then not known
    data: Any = dataclasses.field(default=None, repr=False)  # the whole entry, as YAML has it

    def problem(self, message: str) -> Problem:
        return self.source.problem(self.path, message)


class Beside(ConfigModel):
    """The keys that may stand beside any verb."""

    name: Text | None = Field(default=None, description="What results and alerts call this step.")
    timeout: Duration | None = Field(default=None, description="Replaces the flow's `step_timeout` for this step.")
    optional: bool = Field(
        default=False,
        description="Skip this step if its control or text is not there after about two seconds, or after its own "
        "`timeout`. A renamed control is skipped, and not healed.",
    )
    poll: Duration | None = Field(
        default=None,
        description="For how long to reload the page for an `expect`, or to repeat a GET, HEAD or OPTIONS `request`, "
        "until it passes.",
    )
    slow_after: Duration | None = Field(
        default=None, description="The run is degraded if this step takes longer than this."
    )


@cache
def entry_of(verb: str) -> type[Beside]:
    """Builds the model of a step with this verb. That takes time, so only those that a project uses are built."""
    written: dict[str, Any] = {verb: (form_of(verb).written, Field(description=class_of(verb).__doc__))}
    return create_model(f"{verb.capitalize()}Step", __base__=Beside, **written)


def parse_step(data: Any, source: Source, path: KeyPath) -> WrittenStep:
    """Turns one entry into a step, or raises ConfigError with every mistake in it."""
    if isinstance(data, str) and plain_key(data) in VERBS:
        data = {data: Null()}
    verbs = [plain_key(key) for key in data if plain_key(key) in VERBS] if isinstance(data, dict) else []
    if problem := _shape_problem(data, verbs, source, path):
        raise ConfigError([problem])
    try:
        entry = entry_of(verbs[0]).model_validate(data, context=Stage.FILE)
    except ValidationError as error:
        raise ConfigError(source.problem((*path, *at), message) for at, message in mistakes_in(error)) from None
    step = _build(verbs[0], entry)
    if step.poll and step.optional:
        raise ConfigError([source.problem((*path, "poll"), "an `optional` step waits only briefly; keep only one")])
    if step.poll and step.why_not_polled:
        raise ConfigError([source.problem((*path, "poll"), step.why_not_polled)])
    return WrittenStep(step, source, (*path, verbs[0]), data=data)


def _shape_problem(data: Any, verbs: list[str], source: Source, path: KeyPath) -> Problem | None:
    if isinstance(data, str) and data.strip():
        word = data.replace(":", " ").split(maxsplit=1)[0].lower() if data.strip(": \t\n") else ""
        fix = suggest(word, VERBS, "for plain language, put `do: ` before it")
        return source.problem(path, f"not a step; {f'write `{word}: ...`' if word in VERBS else fix}")
    if not isinstance(data, dict) or all(plain_key(key) in Beside.model_fields for key in data):
        return source.problem(path, f"this step has no verb; use one of {', '.join(VERBS)}")
    if verbs and (misplaced := next(_misplaced_keys(data, verbs[0]), None)):
        return source.problem((*path, *misplaced[0]), misplaced[1])
    if len(set(verbs)) > 1:
        message = f"this step is already a `{verbs[0]}`; start a new one with `- `"
        return source.problem((*path, verbs[1]), message)
    if not verbs:
        key = next(key for key in data if plain_key(key) not in Beside.model_fields)
        return source.problem((*path, key), f"unknown step; {suggest(ELSEWHERE.get(plain_key(key)) or key, VERBS)}")
    return None


def _misplaced_keys(data: dict[str, Any], verb: str) -> Iterator[tuple[KeyPath, str]]:
    """Yields each option that stands beside its verb, and each key below the verb that belongs beside it."""
    if not (options := options_of(verb)):
        return
    for key, value in data.items():
        if plain_key(key) in options.model_fields.keys() - Beside.model_fields.keys() - {verb}:
            yield (key,), f"this is an option of `{verb}`; {_nest(verb, key, options.shorthand)}"
        for inner in value if plain_key(key) == verb and isinstance(value, dict) else ():
            if plain_key(inner) in Beside.model_fields.keys() - options.model_fields.keys():
                yield (
                    (key, inner),
                    f"this goes beside `{verb}`, not inside it; put it on a line of its own, level with the verb",
                )


def _nest(verb: str, key: str, shorthand: str | None) -> str:
    return f"write `{verb}: {{{shorthand}: ..., {key}: ...}}`" if shorthand else "indent it further, below the verb"
