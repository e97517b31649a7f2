"""A flow's steps, as the loader hands them on. Texts still hold their `{{ name }}` placeholders.

Each subclass of Step is a verb of the flow language. Its fields decide how it is written (`config.step_forms`), and its
docstring is what an editor shows.
"""

from dataclasses import dataclass
from typing import Literal

Fields = tuple[tuple[str, str], ...]  # each label, and its value


@dataclass(frozen=True, kw_only=True)
class Expectation:
    text: tuple[str, ...] = ()
    no_text: tuple[str, ...] = ()
    matches: tuple[str, ...] = ()
    url: str | None = None
    title: str | None = None
    any: tuple[str, ...] = ()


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
    judge: str | None = None  # a claim about the reply, for the model


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str  # the user's, else `login`, `chat`, or the verb and its subject, as in `click: Billing`
    timeout: float | None = None  # seconds; replaces the flow's `step_timeout`


@dataclass(frozen=True, kw_only=True)
class Login(Step):
    """Reach a signed-in state, with the profile's account."""

    hint: str | None = None
    expect: Expectation | None = None


@dataclass(frozen=True, kw_only=True)
class Chat(Step):
    """Hold a conversation. With no options it asks for the sum of two fresh numbers, and checks the answer."""

    rounds: tuple[int, int] | None = None  # lowest and highest; None when not given
    messages: tuple[Message, ...] | Literal["improvise"] = ()
    replies: int | tuple[str, ...] = 1
    reply_timeout: float = 60
    slow_after: float | None = None


@dataclass(frozen=True, kw_only=True)
class Goto(Step):
    """Open a page of the site, such as /pricing."""

    path: str


@dataclass(frozen=True, kw_only=True)
class Click(Step):
    """Press the control that a person would call this."""

    target: Target


@dataclass(frozen=True, kw_only=True)
class Fill(Step):
    """Type in each box, by its label: {City: Oslo}."""

    fields: Fields


@dataclass(frozen=True, kw_only=True)
class Select(Step):
    """Choose an option in each drop-down, by its label: {Size: Large}."""

    fields: Fields


@dataclass(frozen=True, kw_only=True)
class Tick(Step):
    """Turn on the box, radio button or switch with this label."""

    target: Target


@dataclass(frozen=True, kw_only=True)
class Press(Step):
    """Press a key, such as Enter, Escape or Ctrl+K."""

    key: str  # as `monitor.domain.keys.parse_keys` accepts it


@dataclass(frozen=True, kw_only=True)
class Upload(Step):
    """Give each file field a path from the project's folder: {Photo: files/cat.png}."""

    fields: Fields


@dataclass(frozen=True, kw_only=True)
class Download(Step):
    """Press this control, and wait for a file that is not empty."""

    target: Target


@dataclass(frozen=True, kw_only=True)
class Do(Step):
    """Plain language, which a model works out once. An `expect`, `judge` or `chat` must come after it."""

    instruction: str


@dataclass(frozen=True, kw_only=True)
class Expect(Step):
    """Wait for visible text, as whole words in any letter case. A list means all of them."""

    expectation: Expectation


@dataclass(frozen=True, kw_only=True)
class Judge(Step):
    """Ask the model, on every run, whether this is true of the page."""

    claim: str


BY_VERB = {kind.__name__.lower(): kind for kind in Step.__subclasses__()}
