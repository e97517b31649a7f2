"""Reads the answer of a chat's API, streamed or not, in one of three known formats or by a JMESPath.

Nothing here has been scrubbed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from monitor.domain import awake, streams
from monitor.domain.streams import Completion, Event, EventParser, Progress
from monitor.net.responses import search

_DONE = "[DONE]"
_CITING = ("citation", "citations", "annotation", "annotations", "sources", "references")
_MOST_CITED, _DEEPEST_CITATION = 100, 12
_REWRITTEN = 2  # characters at the end of a snapshot, such as a cursor, that the next may replace


class Part(NamedTuple):
    """What one event, or a whole answer, adds to the reply."""

    text: str = ""
    model: Any = None
    is_last: bool = False
    finish_reason: str | None = None
    whole: str = ""  # the reply once more, which counts only if no piece of it came


class Piece(NamedTuple):
    at: float  # on the `awake` clock
    text: str


def read_completion(chunks: Iterable[bytes], into: Completion, query: str | None = None) -> None:
    """Reads an answer. What came before a break stays in `into`. Raises SearchTooSlow."""
    reader = _ByQuery(into, query) if query else _KnownFormats(into)
    try:
        for event in _events_of(chunks, into):
            into.body = into.body or event.data
            if event.data.strip() == _DONE:
                into.has_ended |= reader.ends_at_done
                return
            reader.add(event)
    finally:
        reader.finish()


class _Reader:
    ends_at_done = True

    def __init__(self, completion: Completion) -> None:
        self._completion, self._progress = completion, Progress()
        self._pieces: list[Piece] = []

    def add(self, event: Event) -> None:
        completion, progress = self._completion, self._progress
        progress.add(event)
        completion.error = progress.error and (progress.error.data or progress.error.name)
        completion.finish_reason = progress.finish_reason
        completion.cited = tuple(dict.fromkeys([*completion.cited, *_cited(event.value)]))[:_MOST_CITED]

    def finish(self) -> None:
        texts = [piece.text for piece in self._pieces]
        self._keep("".join(texts), accumulate(map(len, texts)))

    def _take(self, text: str, model: Any) -> None:
        if text:
            self._pieces.append(Piece(awake.now(), text))
        if model and isinstance(model, str):
            self._completion.model = model

    def _keep(self, content: str, lengths: Iterable[int]) -> None:
        completion = self._completion
        completion.content = content
        if reply := completion.reply:
            before = max(content.rfind(reply), 0)  # reasoning and blank lines
            timed = zip((piece.at for piece in self._pieces), lengths, strict=True)
            completion.growth = tuple((at, min(length - before, len(reply))) for at, length in timed if length > before)


class _KnownFormats(_Reader):
    """Reads Chat Completions, Messages and Responses, each told by its shape."""

    _finish_reason: str | None = None

    def add(self, event: Event) -> None:
        super().add(event)
        completion, fields = self._completion, _fields(event.value)
        if (part := _chat_completion(fields)) is None:
            if (part := _message(fields) or _response(fields)) is None:
                completion.finish_reason = self._finish_reason or completion.finish_reason
                return
            self.ends_at_done = False  # these have a last event of their own, and a gateway may add `[DONE]` to a stub
            completion.finish_reason = self._finish_reason = part.finish_reason or self._finish_reason
        completion.is_completion = True
        completion.has_ended |= part.is_last or not completion.is_stream
        self._take(part.text or ("" if self._pieces else part.whole), part.model)


def _chat_completion(fields: dict[str, Any]) -> Part | None:
    if not (choice := _fields(next(iter(_items(fields.get("choices"))), None))):
        return None
    message = _fields(choice.get("delta") or choice.get("message"))
    text = _text_in(message.get("content") or message.get("refusal"))
    return Part(text, fields.get("model"), is_last=bool(choice.get("finish_reason")))


def _message(fields: dict[str, Any]) -> Part | None:
    match fields.get("type"):
        case "message" if isinstance(fields.get("content"), list):
            reason = _text(fields.get("stop_reason")) or None
            return Part(_text_in(fields["content"]), fields.get("model"), finish_reason=reason)
        case "message_start":
            return Part(model=_fields(fields.get("message")).get("model"))
        case "content_block_start" | "content_block_delta":
            return Part(_text_in([fields.get("content_block"), fields.get("delta")]))
        case "message_delta":
            return Part(finish_reason=_text(_fields(fields.get("delta")).get("stop_reason")) or None)
        case "message_stop":
            return Part(is_last=True)
    return None


def _response(fields: dict[str, Any]) -> Part | None:
    kind = _text(fields.get("type"))
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        return Part(_text(fields.get("delta")))
    is_whole = fields.get("object") == "response"
    if not is_whole and kind not in ("response.completed", "response.incomplete", "response.failed"):
        return Part() if kind.startswith("response.") else None
    response = fields if is_whole else _fields(fields.get("response"))
    messages = [item for item in map(_fields, _items(response.get("output"))) if item.get("type") == "message"]
    # Some servers say "completed" of a reply that the token limit has cut, so that status proves nothing.
    status = _text(response.get("status")) or kind.removeprefix("response.") or None
    return Part(
        model=response.get("model"),
        is_last=True,
        finish_reason=_text(_fields(response.get("incomplete_details")).get("reason")) or status,
        whole="\n".join(_text_in(message.get("content")) for message in messages),
    )


def _text_in(content: Any) -> str:
    """Returns the text of a message's content, without its reasoning and its calls of tools."""
    if isinstance(content, str):
        return content
    blocks = map(_fields, _items(content))
    said = [block for block in blocks if block.get("type") in ("text", "text_delta", "output_text", "refusal")]
    return "".join(_text(block.get("text") or block.get("refusal")) for block in said)


class _ByQuery(_Reader):
    """Reads any JSON, or any stream of events, by a JMESPath to the reply's text."""

    def __init__(self, completion: Completion, query: str) -> None:
        super().__init__(completion)
        self._query = query
        self._failure: str | None = None
        self._promised_an_end = self._is_half_an_event = False

    def add(self, event: Event) -> None:
        super().add(event)
        completion = self._completion
        self._is_half_an_event = event.value is None and event.data.startswith(("{", '["', "[{"))
        text = None if streams.is_reasoning(event) or self._is_half_an_event else self._text_of(event)
        flag, is_end = streams.says_if_last(event.value), streams.is_end_event(event.name, event.value)
        is_last = flag or is_end or streams.finish_reason(event.value) is not None or not completion.is_stream
        # An error or an end that more of the reply follows was only that of one stage of the work.
        if streams.is_error_event(event.name, event.value) or streams.reports_failure(event.value):
            self._failure = self._failure or event.data or event.name
        elif text and not is_last:
            self._failure = None
        completion.error = self._failure
        completion.has_ended = (is_last or (completion.has_ended and not text)) and not self._is_half_an_event
        completion.is_completion |= text is not None
        self._promised_an_end |= flag is False and bool(text)
        self._take(text or "", _fields(event.value).get("model"))

    def finish(self) -> None:
        self._completion.may_just_stop = not (self._promised_an_end or self._is_half_an_event)
        texts = [piece.text for piece in self._pieces]
        if _are_snapshots(texts):
            self._keep(texts[-1], map(len, texts))
            return
        so_far = "".join(texts[:-1]).strip()
        if len(so_far) > 1 and texts[-1].strip().startswith(so_far):  # a last event may hold it all
            self._keep(texts[-1], [*accumulate(map(len, texts[:-1])), len(texts[-1])])
            return
        super().finish()

    def _text_of(self, event: Event) -> str | None:
        value = event.value
        if value is None:  # no object or array, so only `@` finds anything in it
            value = event.data if self._completion.is_stream else None
            with suppress(ValueError):
                value = json.loads(event.data) if event.data.startswith('"') else value
        found = search(self._query, value)
        texts = found if isinstance(found, list) else [found]
        if texts and all(isinstance(text, str | int | float) and not isinstance(text, bool) for text in texts):
            return "\n".join(map(str, texts))
        return None


def _cited(value: Any, key: str = "", *, is_cited: bool = False, depth: int = 0) -> Iterator[str]:
    """Yields the addresses in a list of citations. A source's bare path may be that of a file on the server."""
    is_cited |= key in _CITING
    if isinstance(value, str) and is_cited and not any(map(str.isspace, value)):
        is_link = key in ("url", "uri", "href", "link")
        if (is_link and value.startswith("/")) or ((is_link or key in (*_CITING, "source")) and "://" in value):
            yield value
    parts = value.items() if isinstance(value, dict) else ((key, item) for item in _items(value))
    for name, part in parts if depth < _DEEPEST_CITATION else ():
        yield from _cited(part, name, is_cited=is_cited, depth=depth + 1)


def _are_snapshots(texts: Sequence[str]) -> bool:
    """Says whether most pieces hold the one before and more, so that each is the whole reply so far."""
    if len(set(texts)) == 1:
        return len(texts[0]) > 1  # the digits of 777 may come one by one
    changes = [(before, after) for before, after in pairwise(texts) if before != after and before.strip()]
    stems = [(before[:-_REWRITTEN] if len(before) > 2 * _REWRITTEN else before, after) for before, after in changes]
    return 2 * sum(after.startswith(stem) for stem, after in stems) > len(changes)


def _events_of(chunks: Iterable[bytes], into: Completion) -> Iterator[Event]:
    """Yields the answer's events. An answer that is no stream is one event."""
    parser, body = EventParser(), bytearray()
    for chunk in chunks:
        events = list(parser.feed(chunk))
        into.is_stream |= parser.is_stream
        body += b"" if parser.is_stream else chunk
        yield from events
    events = list(parser.finish())
    into.is_stream |= parser.is_stream
    yield from events if parser.is_stream else [Event.of("", body.decode("utf-8-sig", errors="replace"))]


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
