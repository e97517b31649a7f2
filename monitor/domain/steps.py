"""A flow's steps, as the loader hands them on. Texts still hold their `{{ name }}` placeholders.

Each subclass of Step is a verb of the flow language. Its fields decide how it is written (`config.step_forms`), and its
docstring is what an editor shows. These are the ones that other packages know by name; `monitor.steps` lists them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

from monitor.domain.placeholders import names_in

Fields = tuple[tuple[str, str], ...]  # each label, and its value
# Marks for a field whose text has a syntax. A variable is escaped there, so that its value stays text.
REGEX, ADDRESS, JSON, JMESPATH = ({"syntax": name} for name in ("regex", "address", "json", "jmespath"))


@dataclass(frozen=True, kw_only=True)
class Expectation:
    text: tuple[str, ...] = ()
    no_text: tuple[str, ...] = ()
    matches: tuple[str, ...] = field(default=(), metadata=REGEX)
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
class ChatApi:
    url: str = field(metadata=ADDRESS)
    model: str | None = None
    stream: bool = True
    headers: Fields = ()


@dataclass(frozen=True, kw_only=True)
class JsonValue:
    query: str = field(metadata=JMESPATH)
    json: str = field(metadata=JSON)
    as_text: bool = False  # it holds a variable, and a captured 17 is "17"


@dataclass(frozen=True, kw_only=True)
class ResponseExpectation:
    status: tuple[str, ...] = ()  # such as `201` and `4xx`
    values: tuple[JsonValue, ...] = ()
    body: Expectation = Expectation()
    headers: Fields = ()


@dataclass(frozen=True, kw_only=True)
class Variable:
    """One that a step sets, from just one of `query`, `header` and `matches`."""

    name: str
    query: str | None = field(default=None, metadata=JMESPATH)
    header: str | None = None
    matches: str | None = field(default=None, metadata=REGEX)
    nth: int | None = None
    secret: bool = False


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str  # the user's, else `login`, `chat`, or the verb and its subject, as in `click: Billing`
    timeout: float | None = None  # seconds; replaces the flow's `step_timeout`

    @property
    def needs_browser(self) -> bool:
        return True

    @property
    def sets(self) -> tuple[Variable, ...]:
        return ()

    @property
    def sends_password(self) -> bool:
        """Whether it signs in with the account's password, so that refusals must be counted."""
        return False

    def run(self, step_run: Any) -> None:
        """For a step in a file of its own. Those in this file are run by `graph.steps`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Login(Step):
    """Reach a signed-in state, with the profile's account."""

    hint: str | None = None
    expect: Expectation | None = None

    @property
    def sends_password(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Chat(Step):
    """Hold a conversation. With no options it asks for the sum of two fresh numbers, and checks the answer."""

    rounds: tuple[int, int] | None = None  # lowest and highest; None when not given
    messages: tuple[Message, ...] | Literal["improvise"] = ()
    replies: int | tuple[str, ...] = 1
    reply_timeout: float = 60
    slow_after: float | None = None
    api: ChatApi | None = None

    @property
    def needs_browser(self) -> bool:
        return self.api is None


@dataclass(frozen=True, kw_only=True)
class Goto(Step):
    """Open a page of the site, such as /pricing."""

    path: str = field(metadata=ADDRESS)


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
    """Plain language, which a model works out once. A step that checks, such as `expect`, must come after it."""

    instruction: str


@dataclass(frozen=True, kw_only=True)
class Expect(Step):
    """Wait for visible text, as whole words in any letter case. A list means all of them."""

    expectation: Expectation


@dataclass(frozen=True, kw_only=True)
class Judge(Step):
    """Ask the model, on every run, whether this is true of the page."""

    claim: str


@dataclass(frozen=True, kw_only=True)
class Capture(Step):
    """Set variables from the page, each by a regular expression: {number: 'T-(\\d+)'}."""

    variables: tuple[Variable, ...]

    @property
    def sets(self) -> tuple[Variable, ...]:
        return self.variables


@dataclass(frozen=True, kw_only=True)
class HttpRequest(Step):
    """Send an HTTP request with no browser, and check its answer."""

    verb = "request"

    url: str = field(metadata=ADDRESS)
    method: str = "GET"
    headers: Fields = ()
    json: str | None = field(default=None, metadata=JSON)
    form: Fields | None = None
    body: str | None = None
    expect: ResponseExpectation = ResponseExpectation()
    variables: tuple[Variable, ...] = ()
    slow_after: float | None = None

    @property
    def needs_browser(self) -> bool:
        return False

    @property
    def sets(self) -> tuple[Variable, ...]:
        return self.variables

    @property
    def sends_password(self) -> bool:
        fields = [text for pair in (*self.headers, *(self.form or ())) for text in pair]
        return "password" in names_in("\n".join([self.url, self.json or "", self.body or "", *fields]))


@dataclass(frozen=True, kw_only=True)
class Certificate(Step):
    """Check the chain, name and expiry of the site's TLS certificate."""

    url: str | None = field(metadata=ADDRESS)
    valid_for: float | None

    @property
    def needs_browser(self) -> bool:
        return False


def verb_of(step: Step | type[Step]) -> str:
    kind = step if isinstance(step, type) else type(step)
    return getattr(kind, "verb", kind.__name__.lower())


def texts_of(step: Step) -> Iterator[str]:
    def walk(value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple) or is_dataclass(value):
            for item in value if isinstance(value, tuple) else vars(value).values():
                yield from walk(item)

    return walk(step)


def names_used(step: Step) -> set[str]:
    return {name for text in texts_of(step) for name in names_in(text)}
