"""The `chat` step and its options.

`graph` is its subgraph. It makes a `Question` of each message, and the reply gets its verdict in three stages:

1. Did a whole reply come? On a page, the subgraph in `exchange` sends the message, and a `watch.ReplyWatch` follows the
   reply until it ends, while `reply_rules` judges each look. `conversation` finds the new text near our message, and
   `reading` tells which of that is the reply. For an endpoint, `api` does all of this. Either gives an `Exchange`.
2. Is it broken in itself? The rules in `degeneration` judge that `Exchange` alone.
3. Is it an answer? After the last message, `transcript` sets each exchange beside the others and the good replies of
   earlier runs, and the rules in `contrast` judge that, with the help of `language`.

A veto at any stage fails the step, and a proof at the third passes it. A doubt leads to a cross-check, which is a
second question, and then to the model. One that remains makes the step degraded, unless its cause is a failure, as
that of an error notice is.

Once the replies are sound, each feature that the flow asks for is tried: `attach`, `history` and `links` have modules
of those names, and `codes` has the fresh codes that prove `memory` and `attach`.
"""

import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from monitor.domain.placeholders import ADDRESS, JMESPATH, JSON, expand, names_in
from monitor.domain.values import Count, Duration, Many, Text, from_text, not_empty
from monitor.engine.step import Expectation, Fields, Form, Step
from monitor.steps.options import Address, ExpectOptions, Headers, StepOptions
from monitor.steps.request import Json, Query

if TYPE_CHECKING:
    from monitor.engine.step_run import StepRun

MAX_ROUNDS = 100
MESSAGE_SLOT = "{{message:}}"  # stands for `{{ message }}` in an API's `body`, where no variable of that name fills it
_IMPROVISE = ("improvise", None, None)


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
    body: str | None = field(default=None, metadata=JSON)
    reply: str | None = field(default=None, metadata=JMESPATH)


def _rounds(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})(?:\s*(?:[-–—]|\.\.|to)\s*(\d{1,9}))?", text.strip().lower())
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_ROUNDS:
        raise ValueError(f"not a number of rounds; write one from 1 to {MAX_ROUNDS}, or a rising range such as 1-3")
    return int(found[1]), int(found[2] or found[1])


Rounds = Annotated[
    tuple[int, int] | None,
    from_text(_rounds),
    WithJsonSchema({"type": ["integer", "string"], "minimum": 1, "maximum": MAX_ROUNDS, "pattern": r"^\s*\d"}),
]


class MessageOptions(StepOptions):
    shorthand = "say"

    say: Text = Field(description="The message to send.")
    expect: ExpectOptions | None = Field(default=None, description="What the reply must contain.")
    judge: Text | None = Field(
        default=None, description="A claim about the reply. The model is asked on every run whether the claim is true."
    )

    def build(self) -> Message:
        return Message(say=self.say, expect=self.expect.build() if self.expect else None, judge=self.judge)


class ChatOptions(StepOptions):
    rounds: Rounds = Field(
        default=None,
        description=(
            "How many messages to send: a number up to 100, or a range such as 1-3. With `rounds`, your `messages` "
            "are picked at random. Default: 1-2 sums, or all `messages` in order."
        ),
    )
    messages: Annotated[Many[MessageOptions], AfterValidator(not_empty)] = Field(
        default=(), description="The messages to send, or `improvise` to have the model write them. Default: sums."
    )
    replies: int | tuple[str, ...] = Field(
        default=1,
        description="How many answers each message must get, or their names, such as [GPT, Claude]. Each must meet "
        "the `expect`.",
    )
    reply_timeout: Duration = Field(default=60.0, description="How long each reply may take to finish.")
    slow_after: Duration | None = Field(
        default=None, description="The run is degraded if a reply takes longer than this."
    )
    first_text_within: Duration | None = Field(
        default=None, description="The run is degraded if a reply takes longer than this to begin."
    )
    memory: bool = Field(default=False, description="Tell the assistant a random code, and ask for it back.")
    attach: bool | str = Field(
        default=False,
        description=(
            "`true` uploads a file that contains a random code, and asks for the code. A path from the project's "
            "folder uploads that file with your `messages`."
        ),
    )
    history: bool = Field(default=False, description="Reload the page, and find this run's conversation again.")
    links: bool = Field(
        default=False, description="Follow each link to the site in the replies, and fail if a link is dead."
    )
    api: Address | None = Field(default=None, description="Talk to this JSON endpoint, and not to the page.")
    model: Text | None = Field(default=None, description="With `api`: the model to ask for.")
    stream: bool = Field(default=True, description="With `api`: `false` asks for each reply in one piece.")
    headers: Headers = Field(default={}, description="With `api`: more request headers.")
    body: Json | None = Field(
        default=None, description="With `api`: the JSON to send, with `{{ message }}` where the message goes."
    )
    reply: Query | None = Field(
        default=None,
        description="With `api`: a JMESPath to the reply's text, in the answer or in each event. `@` takes events that "
        "are plain text.",
    )

    @model_validator(mode="after")
    def _fits_page_or_api(self) -> Self:
        if not self.api and (misplaced := self.model_fields_set & {"model", "stream", "headers", "body", "reply"}):
            raise ValueError(f"`{min(misplaced)}` goes only with `api`; add that, or remove it")
        if self.api and self.replies != 1:
            raise ValueError("an `api` gives one reply; remove `replies`, and use `for_each` for several models")
        if self.api and (on_a_page := [name for name in ("attach", "history") if getattr(self, name)]):
            raise ValueError(f"`{on_a_page[0]}` needs the chat's page; move it to a `chat` that has no `api`")
        if isinstance(self.attach, str) and not self.messages:
            raise ValueError("`attach` with a path needs `messages` that ask about the file; add them, or write `true`")
        return self

    @field_validator("body")
    @classmethod
    def _may_be_written_as_text(cls, body: str | None) -> str | None:
        """JSON that is pasted in quotes, as from a `curl` command, is the body itself, and no string to send."""
        text = json.loads(body or "null")
        if not isinstance(text, str) or not re.match(r"\s*(\[|\{(?!\{))", text):
            return body
        try:
            return json.dumps(json.loads(text), ensure_ascii=False)
        except (ValueError, RecursionError):
            raise ValueError('not JSON; write it as YAML, such as {question: "{{ message }}"}') from None

    @model_validator(mode="after")
    def _body_is_whole(self) -> Self:
        if self.body is None:
            return self
        if "message" not in names_in(self.body):
            raise ValueError('`body` has no place for the message; write one such as {question: "{{ message }}"}')
        if beside := self.model_fields_set & {"model", "stream"}:
            raise ValueError(f"`body` is all that is sent; move `{min(beside)}` into it")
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

    @field_validator("attach", mode="plain", json_schema_input_type=bool | str)
    @classmethod
    def _switch_or_path(cls, value: Any) -> bool | str:
        try:
            return TypeAdapter(bool).validate_python(value)
        except ValidationError:
            if isinstance(value, str) and value.strip():
                return str(value)
        raise ValueError("expected true, false or the path of one file, such as files/terms.pdf")

    def values(self) -> tuple[Any, ...]:
        messages = tuple(message.build() for message in self.messages)
        written = [(message.say.strip().lower(), message.expect, message.judge) for message in messages]
        api = None
        if self.api:
            api = ChatApi(
                url=self.api,
                model=self.model,
                stream=self.stream,
                headers=tuple(self.headers.items()),
                body=self.body and expand(self.body, {"message": MESSAGE_SLOT}),
                reply=self.reply,
            )
        said = "improvise" if written == [_IMPROVISE] else messages
        times = self.reply_timeout, self.slow_after, self.first_text_within
        return self.rounds, said, self.replies, *times, api, self.memory, self.attach, self.history, self.links


@dataclass(frozen=True, kw_only=True)
class Chat(Step):
    """Talk to the site's assistant. By default it asks for the sum of two random numbers, and checks the answer."""

    rounds: tuple[int, int] | None = None  # lowest and highest; None when not given
    messages: tuple[Message, ...] | Literal["improvise"] = ()
    replies: int | tuple[str, ...] = 1
    reply_timeout: float = 60
    slow_after: float | None = None
    first_text_within: float | None = None
    api: ChatApi | None = None
    memory: bool = False
    attach: bool | str = False  # or the path of the flow's own file
    history: bool = False
    links: bool = False

    written_as = Form(ChatOptions, ChatOptions.values, ChatOptions.in_words)
    node = "chat"
    checks = True

    @property
    def needs_browser(self) -> bool:
        return self.api is None

    @property
    def needs_model(self) -> bool:
        return self.messages == "improvise" or any(message.judge for message in self.messages)

    @property
    def has_time_budget(self) -> bool:
        return bool(self.slow_after or self.time_budget)

    @property
    def can_be_skipped(self) -> bool:
        return self.needs_browser

    @property
    def time_limits(self) -> dict[str, float]:
        is_given = self.reply_timeout != Chat.reply_timeout
        return super().time_limits | ({"reply_timeout": self.reply_timeout} if is_given else {})

    @property
    def files(self) -> list[str]:
        return [self.attach] if isinstance(self.attach, str) else []

    def runs_after_failure_of(self, before: Step) -> bool:
        """The API is still asked when the chat has just failed on the page, to tell the page from the model."""
        return self.api is not None and isinstance(before, Chat) and not before.api

    def run(self, step_run: "StepRun") -> None:
        from monitor.steps.chat.graph import run_chat  # LangGraph is slow to load

        run_chat(self, step_run)
