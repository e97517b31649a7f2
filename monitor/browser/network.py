"""Records an attempt's requests, streams and sockets, in bounded memory.

Bodies are read as they arrive, whether or not the page reads them. Only the outcome is kept for long. The newest
requests are always kept, so recording never ends.
"""

import base64
import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

from monitor.browser.bidi import BidiConnection, Json
from monitor.domain import awake, statuses, streams
from monitor.domain.scrub import Scrubber
from monitor.domain.site import origin_of
from monitor.domain.statuses import retry_after
from monitor.domain.streams import Event, EventParser, Progress, finish_reason, holds_only_errors
from monitor.domain.traffic import SOCKET, Request, Transcripts
from monitor.domain.transcript import Headers, Transcript

LIMIT = 4000
_AFTER_AN_ACTION = 200  # the requests that follow one are the likeliest to be its own


class RequestLog:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.dropped = 0
        self._pinned: set[int] = set()
        self._pins_left = 0

    def action_begins(self) -> None:
        self._pins_left = _AFTER_AN_ACTION

    def add(self, request: Request) -> None:
        if self._pins_left:
            self._pins_left -= 1
            self._pinned.add(id(request))
        self.requests.append(request)
        if len(self.requests) > LIMIT:
            self._thin_out()

    def _thin_out(self) -> None:
        """Drops a quarter of the log, beginning with old requests that went well."""
        going = {id(request) for request in sorted(self.requests, key=self._worth)[: LIMIT // 4]}
        self.requests = [request for request in self.requests if id(request) not in going]
        self._pinned -= going
        self.dropped += len(going)

    def _worth(self, request: Request) -> tuple[bool, bool]:
        is_open = request.ended is None
        return id(request) in self._pinned or request.top, is_open or (request.failed and not request.socket)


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

    def __init__(self, connection: BidiConnection) -> None:
        self._connection = connection
        self._sessions: dict[str, str] = {}  # DevTools' session for each request that has had data
        self._bodies: dict[str, _Body] = {}

    def follow(self, name: str, request: Request, *, is_judged: bool) -> None:
        if name not in self._bodies:
            request.reading = is_judged
            self._bodies[name] = _Body(request, BodyReader(request) if is_judged else None)
            _forget_oldest(self._bodies)
            self._ask(name)

    def received(self, event: Json) -> None:
        name, data = event["params"]["requestId"], event["params"].get("data")
        self._sessions[name] = event["session"]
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
                if start := _result(reply):
                    self._take(body, base64.b64decode(start["bufferedData"]))
                else:  # it had all come already
                    command("getResponseBody").add_done_callback(partial(self._take_whole, body))

            command("streamResourceContent").add_done_callback(on_start)

    def _take_whole(self, body: _Body, reply: Future[Json]) -> None:
        whole = _result(reply)
        text, body.ended = whole.get("body", ""), True
        self._take(body, base64.b64decode(text) if whole.get("base64Encoded") else text.encode(errors="replace"))

    def _take(self, body: _Body, start: bytes) -> None:
        early, body.early = body.early or [], None
        body.feed(b"".join([start, *early]))
        if body.ended and body.reader:
            body.reader.finish()
        body.request.reading = False

    def _command(self, session: str, name: str, method: str) -> Future[Json]:
        params = {"requestId": name}
        return self._connection.post("goog:cdp.sendCommand", session=session, method=f"Network.{method}", params=params)


def _result(reply: Future[Json]) -> Json:
    result: Json = reply.result().get("result", {}).get("result", {})
    return result


def _forget_oldest(records: dict[str, _Body] | dict[str, str]) -> None:
    if len(records) > _REMEMBERED:
        del records[next(iter(records))]


_MAX_BODY = 300_000
_QUOTA_HEADER = re.compile(r"(x-)?rate-?limit-remaining(-\w+)?")
_TEXTUAL = re.compile(r"json|^text/|^$")
_STREAMED = re.compile(r"event-stream|ndjson|jsonl")
_BINARY_FRAME = 2  # a WebSocket opcode


class Network:
    def __init__(self, connection: BidiConnection, scrub: Scrubber, *, is_window: Callable[[str], bool]) -> None:
        self._scrub, self._is_window = scrub, is_window
        self._by_hop = WeakValueDictionary[tuple[str, int], Request]()
        self._sockets: dict[str, SocketReader] = {}
        self._socket_at = WeakValueDictionary[str, Request]()  # the latest for each address
        self.bodies, self.log = Bodies(connection), RequestLog()
        self._transcripts = Transcripts()

    def began(self, event: Json) -> Request | None:
        """Records a request at whichever event is first: a busy browser can report an answer before its request."""
        sent = event["request"]
        hop = sent["request"], event["redirectCount"]
        if not (request := self._by_hop.get(hop)) and sent["url"].startswith("http"):
            kind = "document" if event["navigation"] else str(sent.get("goog:resourceType", "other")).lower()
            request = self._by_hop[hop] = self._record(sent["method"], sent["url"], kind, sent.get("goog:postData"))
            request.top = bool(event["navigation"]) and self._is_window(event["context"])
            body = sent.get("goog:postData")
            transcript = Transcript(sent["url"], _headers_of(sent), body and body.encode(errors="replace"))
            self._transcripts.give(request, transcript)
        return request

    def answered(self, event: Json, *, complete: bool) -> None:
        if not (request := self.began(event)):
            return
        name, response = event["request"]["request"], event["response"]
        headers = {key.lower(): value for key, value in _headers_of(response)}
        if transcript := request.transcript:  # by now the browser has added its own headers, such as cookies
            transcript.sent_headers, transcript.headers = _headers_of(event["request"]), _headers_of(response)
        if request.status is None:
            request.media = headers.get("content-type", "").partition(";")[0].strip().lower()
            request.is_stream = bool(_STREAMED.search(request.media))
            request.size = int(length) if (length := headers.get("content-length", "")).isdecimal() else None
            may_matter = _body_may_matter(request, response["status"])
            if request.size != 0 and (may_matter or statuses.is_error(response["status"])):
                self.bodies.follow(name, request, is_judged=may_matter)
        request.status = response["status"]
        request.retry_after = retry_after(headers)
        request.waited = request.waited or _waited(event["request"].get("timings", {}))
        request.sets_cookie |= "set-cookie" in headers
        request.quota_spent = any(_QUOTA_HEADER.fullmatch(key) and left == "0" for key, left in headers.items())
        if complete and request.status not in statuses.REDIRECTS:
            self.bodies.ended(name)
        # A body that the page never reads never completes; one of known length is no stream anyway.
        if complete or "content-length" in headers or request.status in statuses.WITHOUT_CONTENT:
            request.ended = awake.now()

    def failed(self, event: Json) -> None:
        if request := self.began(event):
            self.bodies.ended(event["request"]["request"])
            request.error, request.ended = event["errorText"], awake.now()

    def socket_event(self, what: str, event: Json) -> None:
        name = event["requestId"]
        if what == "Created":
            socket = self._socket_at[event["url"]] = self._record("GET", event["url"], "websocket")
            socket.status = 101
            self._sockets[name] = SocketReader(socket)
        elif not (reader := self._sockets.get(name)):
            return
        elif what == "FrameSent":
            message = self._record(SOCKET, "", "socket", _text_of(event["response"]), over=reader.socket)
            message.ended = message.started
        elif what == "FrameReceived":
            reader.feed(_text_of(event["response"]))
        else:
            self._sockets.pop(name).socket.ended = awake.now()

    def socket_dropped(self, url: str) -> None:
        if socket := self._socket_at.get(url):
            socket.error = "the socket broke"

    def _record(self, method: str, url: str, kind: str, body: str | None = "", over: Request | None = None) -> Request:
        request = Request(
            method=method,
            url=self._scrub(url),
            origin=over.origin if over else origin_of(url),
            started=awake.now(),
            kind=kind,
            body=self._scrub(body) if body and len(body) <= _MAX_BODY else "",
            socket=over,
        )
        self.log.add(request)
        return request


def _headers_of(message: Json) -> Headers:
    """The browser lists a header as the page gave it and again as it was sent, and an empty one that it left out."""
    pairs = ((header["name"], header["value"].get("value", "")) for header in message["headers"])
    return list({(name.lower(), value): (name, value) for name, value in pairs if value}.values())


def _waited(timings: Json) -> float | None:
    """Returns the seconds from connecting to the answer's headers. Our own events come late on a busy machine."""
    began, answered = timings.get("connectStart") or timings.get("requestStart"), timings.get("responseStart")
    return (answered - (began or 0)) / 1000 if answered else None


def _body_may_matter(request: Request, status: int) -> bool:
    """Says whether the body could change what the status means."""
    if not _TEXTUAL.search(request.media) or status in statuses.WITHOUT_CONTENT or status in statuses.REDIRECTS:
        return False
    if request.top:
        return statuses.is_error(status) or "json" in request.media
    may_be_errors = request.writes or request.is_stream or "?" in request.url or "json" in request.media
    return not statuses.is_error(status) and request.kind in ("fetch", "xhr", "eventsource") and may_be_errors


def _text_of(frame: Json) -> str:
    text: str = frame["payloadData"]
    return base64.b64decode(text).decode(errors="replace") if frame["opcode"] == _BINARY_FRAME else text
