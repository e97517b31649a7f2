"""The model client keeps to its limits and counts its bill. None of its failures is the site's."""

import uuid
from collections.abc import Callable, Collection, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import parse_qsl, urlsplit

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from langsmith import tracing_context

from monitor.domain import awake
from monitor.domain.result import ModelUsage
from monitor.domain.scrub import Scrubber
from monitor.domain.statuses import retry_after
from monitor.domain.text import excerpt, seconds
from monitor.domain.verdict import Cause, Finding, StepFailed

if TYPE_CHECKING:
    import openai


_MAX_CALLS = 5
_TEXT_KEPT = 200


def with_calls(answer: AIMessage, used_ids: Collection[str | None] = ()) -> AIMessage:
    """Keeps an answer's first calls, with their reasoning. None may be broken, and each must then get a reply."""
    calls: list[ToolCall] = []
    for call in answer.tool_calls[:_MAX_CALLS]:
        # Some servers give every call the same id, or none.
        is_distinct = call["id"] and call["id"] not in [*used_ids, *(kept["id"] for kept in calls)]
        calls.append(call if is_distinct else call | {"id": f"call_{uuid.uuid4().hex[:24]}"})
    content = answer.content[:_TEXT_KEPT] if isinstance(answer.content, str) else _items(answer.content, calls)
    return AIMessage(content, tool_calls=calls, additional_kwargs=answer.additional_kwargs)


def with_reminder(answer: AIMessage) -> tuple[AIMessage, BaseMessage]:
    """Pairs a useless answer with a reminder. A broken call is left out, since it would be sent back broken."""
    said = AIMessage(answer.text.strip()[:_TEXT_KEPT] or "(no usable tool call)")
    return said, HumanMessage("Answer with one tool call, with valid JSON arguments.")


def _items(output: list[Any], calls: list[ToolCall]) -> list[Any]:
    """Cuts the Responses API's output after the last of `calls`, since it refuses reasoning that nothing follows."""
    items, waiting = [], list(calls)
    for item in output:
        if not waiting:
            break
        if item["type"] == "function_call":
            items.append(item | {"call_id": waiting.pop(0)["id"]})
        elif item["type"] == "text":
            items.append(item | {"text": item["text"][:_TEXT_KEPT]})
        else:
            items.append(item)
    return items


_DEFAULT_URL = "https://api.openai.com/v1"
_RETRIES = 2  # which the SDK makes, when the server is throttling or failing
_SHORTEST_KEY = 12  # characters; a shorter one is a stand-in for a server that needs none


class ModelOptions(Protocol):
    """The part of the `model` settings that the client reads."""

    name: str
    escalate_to: str | None
    base_url: str | None
    api_key: str | None
    timeout: float
    tracing: bool

    @property
    def uses_responses_api(self) -> bool: ...


def model_failed(why: str) -> StepFailed:
    return StepFailed(Finding(Cause.MODEL_FAILED, f"The monitor's model failed: {why}. The site may be fine."))


class Model:
    def __init__(self, settings: ModelOptions, *, allowance: int, deadline: float, scrub: Scrubber) -> None:
        """Allows `allowance` tokens, until `deadline` on the `awake` clock."""
        self._settings, self._allowance, self._deadline, self._scrub = settings, allowance, deadline, scrub
        scrub.add("api_key", settings.api_key if len(settings.api_key or "") >= _SHORTEST_KEY else None)
        address = urlsplit(settings.base_url or _DEFAULT_URL)  # explicit, or other variables would reroute it
        # The client would put each request's path after the query.
        self._url = address._replace(query="", fragment="").geturl()
        self._query = dict(parse_qsl(address.query, keep_blank_values=True))
        self.usage = ModelUsage()
        self.time_spent = 0.0

    @property
    def can_escalate(self) -> bool:
        return bool(self._settings.escalate_to)

    def ask(self, messages: Sequence[BaseMessage], tools: list[dict[str, Any]], *, stronger: bool = False) -> AIMessage:
        """Makes one model call. The answer may be text even when there are tools."""
        if self.usage.input_tokens + self.usage.output_tokens >= self._allowance:
            description = "The model's token budget is spent, so the check could not finish. The site may be fine."
            raise StepFailed(Finding(Cause.BUDGET_SPENT, description))
        started = awake.now()
        try:
            with tracing_context(enabled=self._settings.tracing):  # or LangSmith's own variables would decide
                answer = self._invoke(messages, tools, stronger)
        finally:
            self.time_spent += awake.now() - started
        # A server that reports no usage must not make the budget endless.
        counted = answer.usage_metadata
        characters_sent = sum(len(message.text) for message in messages)
        self.usage.input_tokens += counted["input_tokens"] if counted else characters_sent // 4
        self.usage.output_tokens += counted["output_tokens"] if counted else len(str(answer.tool_calls)) // 4
        return answer

    def ask_for_call(
        self,
        messages: Sequence[BaseMessage],
        tool: dict[str, Any],
        *,
        usable: Callable[[dict[str, Any]], bool] = lambda _: True,
    ) -> AIMessage | None:
        """Returns an answer with only usable calls of `tool`, or None. The model is reminded once."""
        for _ in range(2):
            answer = self.ask(messages, [tool])
            fitting = [call["name"] == tool["function"]["name"] and usable(call["args"]) for call in answer.tool_calls]
            if fitting and all(fitting) and not answer.invalid_tool_calls:
                return answer
            messages = [*messages, *with_reminder(answer)]
        return None

    def _invoke(self, messages: Sequence[BaseMessage], tools: list[dict[str, Any]], stronger: bool) -> AIMessage:
        import openai  # these take a second to import, and most runs never need them

        from monitor.pilots.chat_openai import QUOTA_SPENT, ReplayingChatOpenAI, TimedClient

        settings = self._settings
        try:
            with TimedClient(settings.timeout, self._deadline, self.usage) as http_client:
                client = ReplayingChatOpenAI(
                    model=settings.escalate_to if stronger and settings.escalate_to else settings.name,
                    base_url=self._url,
                    default_query=self._query,
                    api_key=lambda: settings.api_key or "none",
                    http_client=http_client,
                    openai_proxy=None,  # `http_client` has it
                    timeout=settings.timeout,
                    max_retries=_RETRIES,
                    use_responses_api=settings.uses_responses_api,
                    store=False if settings.uses_responses_api else None,  # or that API keeps the pages it is sent
                    output_version="responses/v1",  # the form of answer that `with_calls` reads
                )
                # Only `auto` is accepted everywhere: some thinking models refuse `required`.
                bound = client.bind_tools(tools, tool_choice="auto", parallel_tool_calls=False) if tools else client
                return bound.invoke(messages)
        except TimeoutError as error:
            why = str(error)
        except openai.APIConnectionError:
            why = "its server could not be reached"
        except openai.APIStatusError as error:
            reason = QUOTA_SPENT if QUOTA_SPENT in (error.code, error.type) else self._brief(_reason_of(error))
            why = f"its server answered {error.status_code} ({reason})"
            if pause := retry_after(error.response.headers):
                why += f" and asked for a pause of {seconds(pause)}"
        except (openai.OpenAIError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            why = f"its answer was malformed ({type(error).__name__})"
        raise model_failed(why)

    def _brief(self, text: str) -> str:
        scrub_query = Scrubber()  # some gateways take their key there
        for value in self._query.values():
            scrub_query.add("base_url", value if len(value) >= _SHORTEST_KEY else None)
        return excerpt(scrub_query(self._scrub(text)), 300)


def _reason_of(error: "openai.APIStatusError") -> str:
    """Gives the server's code and its own words."""
    if error.code and error.status_code == HTTPStatus.UNAUTHORIZED:
        return str(error.code)  # the words quote a part of the key, which the scrubber would not know
    said = error.body.get("message") if isinstance(error.body, dict) else None
    words = str(said or error.body or error.message)
    return f"{error.code}: {words}" if error.code and str(error.code) not in words else words
