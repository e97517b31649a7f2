"""Reading bodies, streams and sockets as they arrive. Only the outcome is kept, on the request."""

import re

from monitor.domain import awake, payloads
from monitor.domain.streams import Event, EventParser, Progress, finish_reason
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
        self.socket.heard_at = awake.now()
        text = re.sub(r"^\d+(/[^,]*,\d*)?", "", frame[:_LONGEST_FRAME]).rstrip("\x1e")  # a protocol's own framing
        value, name = payloads.parsed(text), ""
        if isinstance(value, list):  # such as ["error", {...}]
            name = next((part for part in value if isinstance(part, str)), "")
            value = next(
                (part for part in value if isinstance(part, dict | list)), {"text": value[-1]} if value else []
            )
        self._progress.hear(Event(name, text, value))
        _note(self._progress, self.socket)


class BodyReader:
    """Content types are often wrong, so the body itself says whether it is a document or a stream of events."""

    def __init__(self, request: Request) -> None:
        self._request, self._parser, self._progress = request, EventParser(), Progress()
        self._start = b""

    def feed(self, data: bytes) -> None:
        if len(self._start) <= _LONGEST_BODY:
            self._start += data
            self._read_as_document()
        self._hear(list(self._parser.feed(data)))

    def finish(self) -> None:
        self._hear(list(self._parser.finish()))
        if self._request.top and len(self._start) <= _LONGEST_BODY:
            markup = self._start.decode(errors="replace")
            self._request.is_shell = "<script" in markup.lower() and not _UNSEEN_MARKUP.sub("", markup).strip()

    def _read_as_document(self) -> None:
        if self._parser.is_stream or not self._start.rstrip().endswith((b"}", b"]")):
            return
        value, request = payloads.parsed(self._start.decode("utf-8-sig", errors="replace")), self._request
        if value is not None and payloads.holds_only_errors(value):
            request.error_inside_at = awake.now()
        elif finish_reason(value):
            self._hear([Event("", "", value)])

    def _hear(self, events: list[Event]) -> None:
        self._request.is_stream |= self._parser.is_stream
        for event in events:
            self._progress.hear(event)
        if events:
            _note(self._progress, self._request)


def _note(progress: Progress, request: Request) -> None:
    request.error_inside_at, request.end_marker_at = progress.error_at, progress.end_marker_at
    request.finish_reason, request.finish_reason_at = progress.finish_reason, progress.finish_reason_at
    request.text_at, request.text_length = progress.text_at, len(progress.text)
    request.totals = frozenset(map(int, _THREE_DIGITS.findall(progress.text)))
