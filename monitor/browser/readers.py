"""Reading bodies, streams and sockets as they arrive. Only the outcome is kept, on the request."""

import re
from typing import Any

from monitor.domain import awake, payloads
from monitor.domain.traffic import Request

_LONGEST_BODY = 64_000  # bytes; a refusal is short
_LONGEST_EVENT = 1_000_000
_RECOVERY_ON_A_SOCKET = 3  # events with data; a socket also carries news of other things
_UNSEEN_MARKUP = re.compile(r"<(script|style|noscript|title)\b.*?</\1\s*>|<[^<>]*>", re.DOTALL | re.IGNORECASE)


class _Events:
    """An error event stands until the answer has gone on after it."""

    def __init__(self, request: Request, recovery: int) -> None:
        self._request, self._recovery, self._since_error = request, recovery, 0

    def hear(self, name: str, text: str, value: Any) -> None:
        request = self._request
        if payloads.is_error_event(name, value):
            request.error_inside_at, self._since_error = awake.now(), 0
        elif text == "[DONE]" or payloads.is_end_event(name, value):
            request.end_marker_at = awake.now()
        elif payloads.contents(text if value is None else value).data and name not in ("ping", "heartbeat"):
            self._since_error += 1
            if self._since_error >= self._recovery:
                request.error_inside_at = None


class SocketReader:
    def __init__(self, socket: Request) -> None:
        self.socket, self._events = socket, _Events(socket, _RECOVERY_ON_A_SOCKET)

    def feed(self, frame: str) -> None:
        self.socket.heard_at = awake.now()
        text = re.sub(r"^\d+(/[^,]*,\d*)?", "", frame[:_LONGEST_EVENT]).rstrip("\x1e")  # a protocol's own framing
        value, name = payloads.parsed(text), ""
        if isinstance(value, list):  # such as ["error", {...}]
            name = next((part for part in value if isinstance(part, str)), "")
            value = next((part for part in value if isinstance(part, dict | list)), value[-1:])
        self._events.hear(name, text, value)


class BodyReader:
    """Content types are often wrong, so the body itself says whether it is a document or a stream of events."""

    def __init__(self, request: Request) -> None:
        self._request, self._events = request, _Events(request, 1)
        self._start, self._rest, self._event_name = b"", b"", ""
        self._is_stream: bool | None = None

    def feed(self, data: bytes) -> None:
        if len(self._start) <= _LONGEST_BODY:
            self._start += data
            self._read_as_document()
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:_LONGEST_EVENT]
        for line in lines:
            self._read_line(line)

    def finish(self) -> None:
        self._read_line(self._rest)
        self._rest = b""
        if self._request.top and len(self._start) <= _LONGEST_BODY:
            markup = self._start.decode(errors="replace")
            self._request.is_shell = "<script" in markup.lower() and not _UNSEEN_MARKUP.sub("", markup).strip()

    def _read_as_document(self) -> None:
        if self._start.rstrip().endswith((b"}", b"]")):
            value = payloads.parsed(self._start.decode("utf-8-sig", errors="replace"))
            if value is not None and payloads.holds_only_errors(value):
                self._request.error_inside_at = awake.now()

    def _read_line(self, data: bytes) -> None:
        if self._is_stream is False or not (line := data.decode(errors="replace").strip()):
            self._event_name = ""
            return
        field = re.match(r"(data|event|id|retry|): ?", line)
        text = line[field.end() :] if field else line
        value = payloads.parsed(text)
        if self._is_stream is None:
            self._is_stream = bool(field) or isinstance(value, dict)
            if not field:
                return  # one object alone is a document, and has been read as one
        if not self._is_stream:
            return
        self._request.is_stream = True
        match field[1] if field else "data":
            case "event":
                self._event_name = text
                if payloads.is_error_event(text, None):  # it may have no data
                    self._events.hear(text, "", None)
            case "data":
                self._events.hear(self._event_name, text, value)
