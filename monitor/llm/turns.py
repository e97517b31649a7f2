"""A model's answer, as it goes back to the model in the next request."""

import uuid
from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall

_MAX_CALLS = 5
_TEXT_KEPT = 200


def with_calls(answer: AIMessage, used_ids: Collection[str | None] = ()) -> AIMessage:
    """Its first calls as they came, with their reasoning. None may be broken, and each must then get a reply."""
    calls: list[ToolCall] = []
    for call in answer.tool_calls[:_MAX_CALLS]:
        # Some servers give every call the same id, or none.
        is_distinct = call["id"] and call["id"] not in [*used_ids, *(one["id"] for one in calls)]
        calls.append(call if is_distinct else call | {"id": f"call_{uuid.uuid4().hex[:24]}"})
    content = answer.content[:_TEXT_KEPT] if isinstance(answer.content, str) else _items(answer.content, calls)
    return AIMessage(content, tool_calls=calls, additional_kwargs=answer.additional_kwargs)


def with_reminder(answer: AIMessage) -> tuple[AIMessage, BaseMessage]:
    """For an answer that is no use. A broken call is left out, since it would need a reply and be sent back broken."""
    said = AIMessage(answer.text.strip()[:_TEXT_KEPT] or "(no usable tool call)")
    return said, HumanMessage("Answer with one tool call, with valid JSON arguments.")


def _items(output: list[Any], calls: list[ToolCall]) -> list[Any]:
    """The Responses API's output up to the last of `calls`: it refuses reasoning that nothing follows."""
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
