"""A flow's steps, as the loader hands them on. Texts still hold their `{{ name }}` placeholders."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Expectation:
    text: tuple[str, ...] = ()
    no_text: tuple[str, ...] = ()
    matches: tuple[str, ...] = ()
    url: str | None = None
    title: str | None = None


@dataclass(frozen=True, kw_only=True)
class Target:
    """A control, by what a person would call it."""

    text: str
    within: str | None = None
    nth: int | None = None  # counted from 1


@dataclass(frozen=True, kw_only=True)
class Message:
    say: str
    expect: Expectation | None = None


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str  # the user's, else `login`, `chat`, or the verb and its subject, as in `click: Billing`
    timeout: float | None = None  # seconds; replaces the flow's `step_timeout`


@dataclass(frozen=True, kw_only=True)
class Login(Step):
    hint: str | None = None
    expect: Expectation | None = None


@dataclass(frozen=True, kw_only=True)
class Chat(Step):
    rounds: tuple[int, int] | None = None  # lowest and highest; None when not given
    messages: tuple[Message, ...] | Literal["improvise"] = ()
    replies: int | tuple[str, ...] = 1
    reply_timeout: float = 60
    slow_after: float | None = None


@dataclass(frozen=True, kw_only=True)
class Goto(Step):
    path: str


@dataclass(frozen=True, kw_only=True)
class Click(Step):
    target: Target


@dataclass(frozen=True, kw_only=True)
class Tick(Step):
    target: Target


@dataclass(frozen=True, kw_only=True)
class Download(Step):
    target: Target


@dataclass(frozen=True, kw_only=True)
class Fill(Step):
    fields: tuple[tuple[str, str], ...]  # label and text


@dataclass(frozen=True, kw_only=True)
class Select(Step):
    fields: tuple[tuple[str, str], ...]  # label and option


@dataclass(frozen=True, kw_only=True)
class Upload(Step):
    fields: tuple[tuple[str, str], ...]  # label and a path from the project's folder


@dataclass(frozen=True, kw_only=True)
class Press(Step):
    key: str  # as `monitor.domain.keys.parse_keys` accepts it


@dataclass(frozen=True, kw_only=True)
class Do(Step):
    instruction: str


@dataclass(frozen=True, kw_only=True)
class Expect(Step):
    expectation: Expectation


@dataclass(frozen=True, kw_only=True)
class Judge(Step):
    claim: str
