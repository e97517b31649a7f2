"""What may follow each verb in a flow."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from monitor.config.schema import ConfigModel
from monitor.config.values import (
    Count,
    Duration,
    HeaderName,
    HeaderValue,
    Many,
    Text,
    check_site_url,
    each_header_once,
    from_text,
    not_empty,
)
from monitor.domain import steps
from monitor.domain.keys import parse_keys
from monitor.domain.placeholders import PLACEHOLDER

MAX_ROUNDS = 100
_PRIVATE_ENDINGS = ("example", "test", "invalid", "localhost", "local", "internal", "lan", "corp", "svc")
_IMPROVISE = ("improvise", None, None)


def _regex(pattern: str) -> str:
    try:
        re.compile(PLACEHOLDER.sub("x", pattern))
    except (re.error, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, re.error) else "too large"
        raise ValueError(f"not a regular expression ({reason}); put \\ before a sign that is meant literally") from None
    return pattern


def check_address(text: str) -> str:
    """Raises ValueError for one that would be taken for a path on the site, and was most likely not meant as one."""
    address = text.strip()
    if re.match(r"[A-Za-z]+\s", address):
        raise ValueError("has a word before the address; write only a path such as /health, or a whole address")
    if _starts_with_a_host(address):
        raise ValueError("could be a host or a path; put https:// before a host, or / before a path")
    if re.match(r"(?i)[a-z][a-z0-9+.-]*:|//", address):
        # Only the scheme and credentials can be judged before the placeholders have their values.
        check_site_url(PLACEHOLDER.sub("1", f"https:{address}" if address.startswith("//") else address))
    return address


def _starts_with_a_host(address: str) -> bool:
    """A name with dots is a file's only if it stands alone, and ends as no host's name does."""
    found = re.match(r"((?:[\w-]+\.)+[\w-]+|localhost)(/|[?#]|$)", PLACEHOLDER.sub("x", address).lower())
    if not found or re.fullmatch(r"v?\d+(\.\d+){1,2}", found[1]):  # an API's version
        return False
    from publicsuffixlist import PublicSuffixList  # most addresses start with a slash

    ending = found[1].rpartition(".")[2]
    is_public = PublicSuffixList(accept_unknown=False).is_public(ending)
    return found[2] == "/" or ending.isdigit() or ending in _PRIVATE_ENDINGS or is_public


def _key(text: str) -> str:
    parse_keys(text)
    return text


def _rounds(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})(?:\s*(?:[-–—]|\.\.|to)\s*(\d{1,9}))?", text.strip().lower())
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_ROUNDS:
        raise ValueError(f"not a number of rounds; write one from 1 to {MAX_ROUNDS}, or a rising range such as 1-3")
    return int(found[1]), int(found[2] or found[1])


def _one_mapping(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("needs a label and a value; write {Label: value}")
    return value


Address = Annotated[Text, AfterValidator(check_address)]
Regex = Annotated[Text, AfterValidator(_regex)]
Rounds = Annotated[
    tuple[int, int] | None,
    from_text(_rounds),
    WithJsonSchema({"type": ["integer", "string"], "minimum": 1, "maximum": MAX_ROUNDS, "pattern": r"^\s*\d"}),
]
Headers = Annotated[dict[HeaderName, HeaderValue], AfterValidator(each_header_once)]
Key = Annotated[Text, AfterValidator(_key)]
Texts = Annotated[dict[Text, str], BeforeValidator(_one_mapping), AfterValidator(not_empty)]  # a box may be emptied
Choices = Annotated[dict[Text, Text], BeforeValidator(_one_mapping), AfterValidator(not_empty)]


class StepOptions(ConfigModel):
    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        # Dropping an empty `expect:` would quietly weaken the check, and `no_text: null` is about the word.
        return False


class NoOptions(StepOptions):
    pass


class ExpectOptions(StepOptions):
    shorthand = "text"

    text: Many[Text] = Field(default=(), description="Text that must be visible, as whole words in any letter case.")
    any: Many[Text] = Field(default=(), description="Texts of which at least one must be visible.")
    no_text: Many[Text] = Field(
        default=(), description="Text that must be absent from a page that has settled and is not blank."
    )
    matches: Many[Regex] = Field(
        default=(),
        description="A Python regular expression to find in the visible text. Letter case counts, and `^` and `$` "
        "match at each line.",
    )
    url: Text | None = Field(
        default=None,
        description="Whole words that the address must contain. Its query counts only if you write a `?` or `=`.",
    )
    title: Text | None = Field(default=None, description="Words that the window's title must contain.")

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("expects nothing; give text, any, no_text, matches, url or title")
        return self

    def build(self) -> steps.Expectation:
        return steps.Expectation(**dict(self))

    def in_words(self) -> str:
        absent = [f"no {text}" for text in self.no_text]
        either = [" or ".join(self.any)] if self.any else []
        return ", ".join(self.text or [*either, *absent, *self.matches, *filter(None, (self.url, self.title))])


class TargetOptions(StepOptions):
    shorthand = "text"

    text: Text = Field(description="The control's text, label, placeholder or title.")
    within: Text | None = Field(default=None, description="Text in its row, or the heading of its section.")
    nth: Count | None = Field(default=None, description="Which of several alike, from 1, in reading order.")

    def build(self) -> steps.Target:
        return steps.Target(**dict(self))


class LoginOptions(StepOptions):
    hint: Text | None = Field(default=None, description="Words for the model, if it is asked to help.")
    expect: ExpectOptions | None = Field(default=None, description="What the signed-in page must show.")

    def values(self) -> tuple[Any, ...]:
        return self.hint, self.expect.build() if self.expect else None


class MessageOptions(StepOptions):
    shorthand = "say"

    say: Text = Field(description="The message to send.")
    expect: ExpectOptions | None = Field(default=None, description="What the reply to it must hold.")
    judge: Text | None = Field(default=None, description="What the model must find true of the reply, on every run.")

    def build(self) -> steps.Message:
        return steps.Message(say=self.say, expect=self.expect.build() if self.expect else None, judge=self.judge)


class ChatOptions(StepOptions):
    rounds: Rounds = Field(
        default=None,
        description="How many messages, up to 100, or a range such as 1-3. Your `messages` are then drawn at "
        "random. Default: 1-2 sums, or all `messages` in order.",
    )
    messages: Annotated[Many[MessageOptions], AfterValidator(not_empty)] = Field(
        default=(), description="What to send, or `improvise` to have the model write it. Default: sums."
    )
    replies: int | tuple[str, ...] = Field(
        default=1,
        description="How many answers each message must get, or their names, such as [GPT, Claude]. Each must meet "
        "the `expect`.",
    )
    reply_timeout: Duration = Field(default=60.0, description="How long each reply may take to finish.")
    slow_after: Duration | None = Field(default=None, description="A slower reply makes the run degraded.")
    api: Address | None = Field(default=None, description="Talk to this OpenAI-compatible endpoint, not to the page.")
    model: Text | None = Field(default=None, description="With `api`: the model to ask for.")
    stream: bool = Field(default=True, description="With `api`: `false` asks for each reply in one piece.")
    headers: Headers = Field(default={}, description="With `api`: more request headers.")

    @model_validator(mode="after")
    def _fits_page_or_api(self) -> Self:
        if not self.api and (misplaced := self.model_fields_set & {"model", "stream", "headers"}):
            raise ValueError(f"`{min(misplaced)}` goes only with `api`; add that, or remove it")
        if self.api and self.replies != 1:
            raise ValueError("an `api` gives one reply; remove `replies`, and use `for_each` for several models")
        return self

    def in_words(self) -> str:
        return " ".join(filter(None, (self.api, self.model)))

    @field_validator("replies", mode="plain", json_schema_input_type=Count | list[str])
    @classmethod
    def _count_or_names(cls, value: Any) -> int | tuple[str, ...]:
        if isinstance(value, str) and re.fullmatch(r"0*[1-9]\d?", value.strip()):
            return int(value)
        names = value if isinstance(value, list) else []
        if names and all(isinstance(name, str) and name.strip() for name in names) and len(set(names)) == len(names):
            return tuple(names)
        raise ValueError("expected a number from 1 to 99, or a list of different names such as [GPT, Claude]")

    def values(self) -> tuple[Any, ...]:
        messages = tuple(message.build() for message in self.messages)
        improvised = [(one.say.strip().lower(), one.expect, one.judge) for one in messages] == [_IMPROVISE]
        api = None
        if self.api:
            api = steps.ChatApi(url=self.api, model=self.model, stream=self.stream, headers=tuple(self.headers.items()))
        said = "improvise" if improvised else messages
        return self.rounds, said, self.replies, self.reply_timeout, self.slow_after, api
