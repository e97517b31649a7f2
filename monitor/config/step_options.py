"""What may follow each verb in a flow."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from monitor.config.schema import Model
from monitor.config.values import Count, Duration, Many, Text, check_site_url, from_text, not_empty
from monitor.domain import steps
from monitor.domain.keys import parse_keys
from monitor.domain.placeholders import PLACEHOLDER

MAX_ROUNDS = 100


def _regex(pattern: str) -> str:
    try:
        re.compile(PLACEHOLDER.sub("x", pattern))
    except (re.error, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, re.error) else "too large"
        raise ValueError(f"not a regular expression ({reason}); put \\ before a sign that is meant literally") from None
    return pattern


def _address(text: str) -> str:
    address = text.strip()
    if re.match(r"(?i)[a-z][a-z0-9+.-]*:|//", address):
        # Only the scheme and credentials can be judged before the placeholders have their values.
        check_site_url(PLACEHOLDER.sub("1", f"https:{address}" if address.startswith("//") else address))
    return address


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


Address = Annotated[Text, AfterValidator(_address)]
Key = Annotated[Text, AfterValidator(_key)]
Texts = Annotated[dict[Text, str], BeforeValidator(_one_mapping), AfterValidator(not_empty)]  # a box may be emptied
Choices = Annotated[dict[Text, Text], BeforeValidator(_one_mapping), AfterValidator(not_empty)]


class _Options(Model):
    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        # Dropping an empty `expect:` would quietly weaken the check, and `no_text: null` is about the word.
        return False


class ExpectOptions(_Options):
    shorthand = "text"

    text: Many[Text] = ()
    no_text: Many[Text] = ()
    matches: Many[Annotated[Text, AfterValidator(_regex)]] = ()
    url: Text | None = None
    title: Text | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("expects nothing; give text, no_text, matches, url or title")
        return self

    def build(self) -> steps.Expectation:
        return steps.Expectation(**dict(self))


class TargetOptions(_Options):
    shorthand = "text"

    text: Text
    within: Text | None = None
    nth: Count | None = None

    def build(self) -> steps.Target:
        return steps.Target(**dict(self))


class LoginOptions(_Options):
    hint: Text | None = None
    expect: ExpectOptions | None = None

    def fields(self) -> dict[str, Any]:
        return {"hint": self.hint, "expect": self.expect.build() if self.expect else None}


class MessageOptions(_Options):
    shorthand = "say"

    say: Text
    expect: ExpectOptions | None = None

    def build(self) -> steps.Message:
        return steps.Message(say=self.say, expect=self.expect.build() if self.expect else None)


class ChatOptions(_Options):
    rounds: Annotated[tuple[int, int] | None, from_text(_rounds)] = None
    messages: Annotated[Many[MessageOptions], AfterValidator(not_empty)] = ()
    replies: int | tuple[str, ...] = 1
    reply_timeout: Duration = 60.0
    slow_after: Duration | None = None

    @field_validator("replies", mode="plain")
    @classmethod
    def _count_or_names(cls, value: Any) -> int | tuple[str, ...]:
        if isinstance(value, str) and re.fullmatch(r"0*[1-9]\d?", value.strip()):
            return int(value)
        names = value if isinstance(value, list) else []
        if names and all(isinstance(name, str) and name.strip() for name in names) and len(set(names)) == len(names):
            return tuple(names)
        raise ValueError("expected a number from 1 to 99, or a list of different names such as [GPT, Claude]")

    def fields(self) -> dict[str, Any]:
        messages = tuple(message.build() for message in self.messages)
        improvised = [(one.say.strip().lower(), one.expect) for one in messages] == [("improvise", None)]
        return dict(self) | {"messages": "improvise" if improvised else messages}
