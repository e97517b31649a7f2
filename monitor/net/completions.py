"""Reading the answer of an OpenAI-compatible Chat Completions endpoint, streamed or not."""

from collections.abc import Iterable, Iterator
from typing import Any

from monitor.domain import awake
from monitor.domain.streams import Completion, Event, EventParser, Progress


def read_completion(chunks: Iterable[bytes], into: Completion) -> None:
    """What came before a break stays in `into`."""
    progress = Progress()
    for event in _events(chunks, into):
        if event.data.strip() == "[DONE]":
            into.has_ended = True
            return
        progress.hear(event)
        into.error = progress.error and (progress.error.data or progress.error.name)
        into.finish_reason = progress.finish_reason
        if choice := _first_choice(event.value):
            into.is_completion = True
            into.content += _text_of(choice.get("delta") or choice.get("message"))
            into.has_ended |= bool(choice.get("finish_reason")) or not into.is_stream
            into.model = name if isinstance(name := event.value.get("model"), str) and name else into.model
            if into.first_text_at is None and into.reply:
                into.first_text_at = awake.now()


def _events(chunks: Iterable[bytes], into: Completion) -> Iterator[Event]:
    """An answer that is no stream is one event."""
    parser, body = EventParser(), bytearray()
    for chunk in chunks:
        events = list(parser.feed(chunk))
        into.is_stream = parser.is_stream
        body += b"" if parser.is_stream else chunk
        yield from events
    events = list(parser.finish())
    into.is_stream = parser.is_stream
    into.body = "" if parser.is_stream else body.decode("utf-8-sig", errors="replace")
    yield from events if parser.is_stream else [Event.of("", into.body)]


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
