"""One entry of `steps:` or `cleanup:`, turned into a step."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from monitor.config.document import Null, Source, plain_key
from monitor.config.errors import ConfigError, KeyPath, Problem, suggest
from monitor.config.flow import FileName
from monitor.config.schema import Model, Stage, mistakes_in
from monitor.config.step_options import (
    Address,
    ChatOptions,
    Choices,
    ExpectOptions,
    Key,
    LoginOptions,
    TargetOptions,
    Texts,
)
from monitor.config.values import Duration, Text
from monitor.domain import steps


@dataclass(frozen=True, kw_only=True)
class Use(steps.Step):
    """Replaced by the other flow's steps before anyone else sees it."""

    flow: str


@dataclass(frozen=True)
class Placed:
    """A step and where it was written. `step` is None for one with a mistake in it."""

    step: steps.Step | None
    source: Source
    path: KeyPath

    def problem(self, message: str) -> Problem:
        return self.source.problem(self.path, message)


class _Entry(Model):
    login: LoginOptions | None = None
    chat: ChatOptions | None = None
    goto: Address | None = None
    click: TargetOptions | None = None
    fill: Texts | None = None
    select: Choices | None = None
    tick: TargetOptions | None = None
    press: Key | None = None
    upload: Choices | None = None
    download: TargetOptions | None = None
    do: Text | None = None
    expect: ExpectOptions | None = None
    judge: Text | None = None
    use: FileName | None = None
    name: Text | None = None
    timeout: Duration | None = None

    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        return key not in VERBS


VERBS = tuple(key for key in _Entry.model_fields if key not in ("name", "timeout"))
_OPTIONS: dict[str, type[Model]] = {"login": LoginOptions, "chat": ChatOptions, "expect": ExpectOptions}
_OPTIONS |= dict.fromkeys(("click", "tick", "download"), TargetOptions)
_TARGETED = {"click": steps.Click, "tick": steps.Tick, "download": steps.Download}
_LABELLED = {"fill": steps.Fill, "select": steps.Select, "upload": steps.Upload}
# What other tools call the same thing.
_ELSEWHERE = {"type": "fill", "check": "tick", "open": "goto", "visit": "goto", "wait": "expect", "assert": "expect"}


def parse_step(data: Any, source: Source, path: KeyPath) -> Placed:
    """Raises ConfigError."""
    if isinstance(data, str) and plain_key(data) in VERBS:
        data = {data: Null()}
    verbs = [plain_key(key) for key in data if plain_key(key) in VERBS] if isinstance(data, dict) else []
    if problem := _shape_problem(data, verbs, source, path):
        raise ConfigError([problem])
    try:
        entry = _Entry.model_validate(data, context=Stage.FILE)
    except ValidationError as error:
        raise ConfigError(source.problem((*path, *at), message) for at, message in mistakes_in(error)) from None
    return Placed(_build(verbs[0], entry), source, (*path, verbs[0]))


def _shape_problem(data: Any, verbs: list[str], source: Source, path: KeyPath) -> Problem | None:
    if isinstance(data, str) and data.strip():
        word = data.replace(":", " ").split(maxsplit=1)[0].lower() if data.strip(": \t\n") else ""
        fix = suggest(word, VERBS, "for plain language, put `do: ` before it")
        return source.problem(path, f"not a step; {f'write `{word}: ...`' if word in VERBS else fix}")
    if not isinstance(data, dict) or all(plain_key(key) in ("name", "timeout") for key in data):
        return source.problem(path, f"this step has no verb; use one of {', '.join(VERBS)}")
    if verbs and (options := _OPTIONS.get(verbs[0])):
        for key in data:
            if plain_key(key) in options.model_fields:
                return source.problem((*path, key), f"this is an option of `{verbs[0]}`; {_nest(verbs[0], key)}")
    if len(set(verbs)) > 1:
        message = f"this step is already a `{verbs[0]}`; start a new one with `- `"
        return source.problem((*path, verbs[1]), message)
    if not verbs:
        key = next(key for key in data if plain_key(key) not in ("name", "timeout"))
        return source.problem((*path, key), f"unknown step; {suggest(_ELSEWHERE.get(plain_key(key)) or key, VERBS)}")
    return None


def _nest(verb: str, key: str) -> str:
    shorthand = _OPTIONS[verb].shorthand
    return f"write `{verb}: {{{shorthand}: ..., {key}: ...}}`" if shorthand else "indent it further, below the verb"


def _build(verb: str, entry: _Entry) -> steps.Step:
    value = getattr(entry, verb)

    def common(subject: str = "") -> dict[str, Any]:
        name = entry.name or (f"{verb}: {subject}" if subject else verb)
        return {"name": " ".join(name.split()), "timeout": entry.timeout}

    if verb in _TARGETED:
        return _TARGETED[verb](target=value.build(), **common(value.text))
    if verb in _LABELLED:
        return _LABELLED[verb](fields=tuple(value.items()), **common(", ".join(value)))
    match verb:
        case "login":
            return steps.Login(**value.fields(), **common())
        case "chat":
            return steps.Chat(**value.fields(), **common())
        case "expect":
            absent = [f"no {text}" for text in value.no_text]
            subjects = value.text or [*absent, *value.matches, *filter(None, (value.url, value.title))]
            return steps.Expect(expectation=value.build(), **common(", ".join(subjects)))
        case "goto":
            return steps.Goto(path=value, **common(value))
        case "press":
            return steps.Press(key=value, **common(value))
        case "do":
            return steps.Do(instruction=value, **common(value))
        case "judge":
            return steps.Judge(claim=value, **common(value))
    return Use(flow=value, name=entry.name or "", timeout=entry.timeout)
