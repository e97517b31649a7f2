"""Reading the answer of an OpenAI-compatible Chat Completions endpoint, streamed or not."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from monitor.domain import awake, payloads
from monitor.domain.completion import Completion

_FIELD = re.compile(r"(data|event|id|retry|): ?")


def read_completion(chunks: Iterable[bytes], into: Completion) -> None:
    """Content types are often wrong, so the first line says which it is. What came before a break stays in `into`."""
    lines = _lines(chunks)
    first = next((line for line in lines if line.strip()), "")
    if _FIELD.match(first):
        into.is_stream = True
        for name, data in _events(chain([first], lines)):
            if data.strip() == "[DONE]":
                into.has_ended = True
                return
            _hear(into, name, data)
            if into.error:
                return
    else:
        into.body = "\n".join([first, *lines])
        _hear(into, "", into.body)


def _hear(into: Completion, name: str, data: str) -> None:
    value = payloads.parsed(data)
    if payloads.is_error_event(name, value):
        into.error = data or name
    elif choice := _first_choice(value):
        into.is_completion = True
        into.content += _text_of(choice.get("delta") or choice.get("message"))
        into.finish_reason = choice.get("finish_reason") or into.finish_reason
        into.has_ended = bool(into.finish_reason) or not into.is_stream
        if into.first_text_at is None and into.reply:
            into.first_text_at = awake.now()


def _first_choice(value: Any) -> dict[str, Any]:
    choices = value.get("choices") if isinstance(value, dict) else None
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}


def _text_of(message: Any) -> str:
    content = (message.get("content") or message.get("refusal")) if isinstance(message, dict) else None
    if isinstance(content, list):
        return "".join(
            str(part.get("text")) for part in content if isinstance(part, dict) and part.get("type") == "text"
        )
    return content if isinstance(content, str) else ""


def _events(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line of data is one: servers put no line break in their JSON, and some leave the blank line out."""
    name = ""
    for line in lines:
        field = _FIELD.match(line)
        if not field:  # an error may be an event with no data, or bare JSON
            if name or line.strip():
                yield name, line
            name = ""
        elif field[1] == "event":
            name = line[field.end() :]
        elif field[1] == "data":
            yield name, line[field.end() :]


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.decode("utf-8-sig", errors="replace").rstrip("\r") for line in lines)
    yield rest.decode("utf-8-sig", errors="replace")
