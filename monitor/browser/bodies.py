"""Reads bodies and socket messages as they arrive, even if the page does not, since a refusal can hide in a 200.

Only the outcome is kept for long.
"""

import base64
import re
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from monitor.browser.devtools import Connection, Json, result_of
from monitor.domain import awake, streams
from monitor.domain.streams import Event, EventParser, Progress, finish_reason, holds_only_errors
from monitor.domain.traffic import Request

_LONGEST_BODY = 64_000  # bytes; a refusal is short
_LONGEST_FRAME = 1_000_000
_RECOVERY_ON_A_SOCKET = 3  # events; a socket also carries news of other things
_UNSEEN_MARKUP = re.compile(r"<(script|style|noscript|title)\b.*?</\1\s*>|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_THREE_DIGITS = re.compile(r"(?<![\d.,])\d{3}(?![.,]?\d)")


class SocketReader:
    def __init__(self, socket: Request) -> None:
        self.socket, self._progress = socket, Progress(_RECOVERY_ON_A_SOCKET)

    def feed(self, frame: str) -> None:
        self.socket.received_at = awake.now()
        text = re.sub(r"^\d+(/[^,]*,\d*)?", "", frame[:_LONGEST_FRAME]).rstrip("\x1e")  # a protocol's own framing
        value, name = streams.parsed(text), ""
        if isinstance(value, list):  # such as ["error", {...}]
            name = next((part for part in value if isinstance(part, str)), "")
            value = next(
                (part for part in value if isinstance(part, dict | list)), {"text": value[-1]} if value else []
            )
        self._progress.add(Event(name, text, value))
        _copy_progress(self._progress, self.socket)


class BodyReader:
    """Reads a body as a document or a stream of events. The body says which, since content types are often wrong."""

    def __init__(self, request: Request) -> None:
        self._request, self._parser, self._progress = request, EventParser(), Progress()
        self._start = b""

    def feed(self, data: bytes) -> None:
        if len(self._start) <= _LONGEST_BODY:
            self._start += data
            self._read_as_document()
        self._add_events(list(self._parser.feed(data)))

    def finish(self) -> None:
        self._add_events(list(self._parser.finish()))
        if self._request.top and len(self._start) <= _LONGEST_BODY:
            markup = self._start.decode(errors="replace")
            self._request.is_shell = "<script" in markup.lower() and not _UNSEEN_MARKUP.sub("", markup).strip()

    def _read_as_document(self) -> None:
        if self._parser.is_stream or not self._start.rstrip().endswith((b"}", b"]")):
            return
        value, request = streams.parsed(self._start.decode("utf-8-sig", errors="replace")), self._request
        if value is not None and holds_only_errors(value):
            request.error_inside_at = awake.now()
        elif finish_reason(value):
            self._add_events([Event("", "", value)])

    def _add_events(self, events: list[Event]) -> None:
        self._request.is_stream |= self._parser.is_stream
        for event in events:
            self._progress.add(event)
        if events:
            _copy_progress(self._progress, self._request)


def _copy_progress(progress: Progress, request: Request) -> None:
    request.error_inside_at, request.end_marker_at = progress.error_at, progress.end_marker_at
    request.finish_reason, request.finish_reason_at = progress.finish_reason, progress.finish_reason_at
    request.text_at, request.text_length = progress.text_at, len(progress.text)
    request.event_times = progress.event_times
    request.totals = frozenset(map(int, _THREE_DIGITS.findall(progress.text)))


_REMEMBERED = 1000  # requests; data may be announced before its answer is, and unread bodies never end


@dataclass
class _Body:
    request: Request
    reader: BodyReader | None  # None if it is only kept as evidence, which no verdict waits for
    asked: bool = False
    ended: bool = False
    early: list[bytes] | None = field(default_factory=list)  # parts that came before the start did

    def feed(self, data: bytes) -> None:
        if self.request.transcript:
            self.request.transcript.receive(data)
        if self.reader and data:
            self.reader.feed(data)


class Bodies:
    """Fetches each followed body as it arrives. Everything here runs on the connection's reading thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sessions: dict[str, str] = {}  # DevTools' session for each request that has had data
        self._bodies: dict[str, _Body] = {}

    def follow(self, name: str, request: Request, *, is_judged: bool) -> None:
        if name not in self._bodies:
            request.reading = is_judged
            self._bodies[name] = _Body(request, BodyReader(request) if is_judged else None)
            _forget_oldest(self._bodies)
            self._ask(name)

    def received(self, session: str, event: Json) -> None:
        name, data = event["requestId"], event.get("data")
        self._sessions[name] = session
        _forget_oldest(self._sessions)
        if not (body := self._bodies.get(name)):
            return
        if not data:
            self._ask(name)
        elif body.early is None:
            body.feed(base64.b64decode(data))
        else:
            body.early.append(base64.b64decode(data))

    def ended(self, name: str) -> None:
        if body := self._bodies.get(name):
            body.ended = True
            if body.early is None or not body.asked:
                self._take(body, b"")

    def _ask(self, name: str) -> None:
        body = self._bodies[name]
        if name in self._sessions and not body.asked:
            body.asked = True
            command = partial(self._command, self._sessions[name], name)

            def on_start(reply: Future[Json]) -> None:
                if start := result_of(reply):
                    self._take(body, base64.b64decode(start["bufferedData"]))
                else:  # it had all come already
                    command("getResponseBody").add_done_callback(partial(self._take_whole, body))

            command("streamResourceContent").add_done_callback(on_start)

    def _take_whole(self, body: _Body, reply: Future[Json]) -> None:
        whole = result_of(reply)
        text, body.ended = whole.get("body", ""), True
        self._take(body, base64.b64decode(text) if whole.get("base64Encoded") else text.encode(errors="replace"))

    def _take(self, body: _Body, start: bytes) -> None:
        early, body.early = body.early or [], None
        body.feed(b"".join([start, *early]))
        if body.ended and body.reader:
            body.reader.finish()
        body.request.reading = False

    def _command(self, session: str, name: str, method: str) -> Future[Json]:
        return self._connection.post(session, f"Network.{method}", requestId=name)


def _forget_oldest(records: dict[str, Any]) -> None:
    if len(records) > _REMEMBERED:
        del records[next(iter(records))]
