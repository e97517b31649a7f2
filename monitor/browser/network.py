"""Records an attempt's requests, streams and sockets, in bounded memory.

The newest requests are always kept, so recording never ends.
"""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from weakref import WeakValueDictionary

from monitor.browser.bodies import Bodies, SocketReader
from monitor.browser.devtools import Connection, Json
from monitor.domain import awake, statuses
from monitor.domain.scrub import Scrubber
from monitor.domain.site import origin_of
from monitor.domain.statuses import retry_after
from monitor.domain.traffic import CANCELLED, SOCKET, Request, Transcripts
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


_REMEMBERED = 1000  # requests that have ended
_MAX_BODY = 300_000
_QUOTA_HEADER = re.compile(r"(x-)?rate-?limit-remaining(-\w+)?")
_TEXTUAL = re.compile(r"json|^text/|^$")
_STREAMED = re.compile(r"event-stream|ndjson|jsonl")
_BINARY_FRAME = 2  # a WebSocket opcode


@dataclass
class _Hop:
    """A request to one address. A redirect begins another."""

    request: Request
    url: str  # not scrubbed
    sent: Json  # the request, as the page made it
    is_logged: bool = False
    response: Json | None = None
    used_the_network: bool = True  # if it did not, nothing is told of it from the wire


@dataclass
class _Exchange:
    """All that has been told of one request's id. What went over the wire is told apart, and may come at any time."""

    session: str = ""  # of the target that sent it
    frame: str = ""
    document: str = ""  # the loader's id of the one that sent it
    is_left_behind: bool = False  # that document has gone, so only the wire can still tell of it
    hops: list[_Hop] = field(default_factory=list)
    sent_on_the_wire: list[Json] = field(default_factory=list)
    answered_on_the_wire: list[Json] = field(default_factory=list)

    @property
    def latest(self) -> _Hop | None:
        return next((hop for hop in reversed(self.hops) if hop.is_logged), None)


class Network:
    def __init__(self, connection: Connection, scrub: Scrubber, *, is_window: Callable[[str | None], bool]) -> None:
        self._scrub, self._is_window = scrub, is_window
        self._exchanges: dict[str, _Exchange] = {}  # by request id, the one that was last heard of at the end
        self._newest_document: dict[str, str] = {}  # by window, from when it is answered
        self._sockets: dict[str, SocketReader] = {}
        self._socket_at = WeakValueDictionary[str, Request]()  # the latest for each address
        self._bodies, self.log = Bodies(connection), RequestLog()
        self._transcripts = Transcripts()

    def on_event(self, session: str, method: str, event: Json) -> None:
        match method.removeprefix("Network."):
            case "requestWillBeSent":
                self._began(session, event)
            case "requestWillBeSentExtraInfo":
                (exchange := self._exchange(event["requestId"])).sent_on_the_wire.append(event)
                _read_headers(exchange)
            case "responseReceivedExtraInfo":
                (exchange := self._exchange(event["requestId"])).answered_on_the_wire.append(event)
                _read_headers(exchange)
                _take_late_answer(exchange)
            case "responseReceived":
                self._answered(session, event)
            case "dataReceived":
                self._bodies.received(session, event)
            case "loadingFinished" | "loadingFailed":
                self._ended(event)
            case what if what.startswith("webSocket"):
                self._socket_event(what.removeprefix("webSocket"), event)

    def paused(self, event: Json) -> Request | None:
        """Returns the request that has been stopped. The page may not have told of it yet, and then logs it later."""
        sent = event["request"]
        if not sent["url"].startswith("http"):
            return None
        hops = self._exchange(event.get("networkId") or event["requestId"]).hops
        if not (hop := next((hop for hop in hops if not hop.response and _is_same(hop.sent, sent)), None)):
            hops.append(hop := self._hop(sent, event["resourceType"], event.get("frameId")))
        return hop.request

    def sender_gone(self, *, session: str | None = None, frame: str | None = None, but: str | None = None) -> None:
        """Gives up the open requests of a target or a frame, apart from those of its new document, `but`.

        The browser says no more of them if they were sent from a process that it has left.
        """
        for name, exchange in self._exchanges.items():
            is_theirs = (exchange.session == session or exchange.frame == frame) and exchange.document != but
            if is_theirs and (hop := exchange.latest) and not hop.request.ended and hop.request.kind != "document":
                self._bodies.ended(name)
                _leave_behind(exchange, hop.request)

    def socket_dropped(self, url: str) -> None:
        if socket := self._socket_at.get(url):
            socket.error = "the socket broke"

    def _began(self, session: str, event: Json) -> None:
        sent = event["request"]
        if not sent["url"].startswith("http") and "redirectResponse" not in event:
            return
        exchange = self._exchange(event["requestId"])
        if earlier := exchange.latest:
            if "redirectResponse" not in event:
                return
            earlier.response, earlier.used_the_network = event["redirectResponse"], event["redirectHasExtraInfo"]
            _read_headers(exchange)
            earlier.request.status, earlier.request.ended = event["redirectResponse"]["status"], awake.now()
        if not sent["url"].startswith("http"):  # it leads to an application
            del self._exchanges[event["requestId"]]
            return
        kind, exchange.session = event.get("type", "Other"), session
        exchange.frame, exchange.document = event.get("frameId", ""), event.get("loaderId", "")
        if not (hop := next((hop for hop in exchange.hops if not hop.is_logged and _is_same(hop.sent, sent)), None)):
            exchange.hops.append(hop := self._hop(sent, kind, event.get("frameId")))
        hop.sent, hop.is_logged, hop.request.kind = sent, True, kind.lower()
        self.log.add(hop.request)
        body = sent.get("postData")
        transcript = Transcript(hop.url, _merged(sent["headers"]), body and body.encode(errors="replace"))
        self._transcripts.give(hop.request, transcript)
        _read_headers(exchange)

    def _answered(self, session: str, event: Json) -> None:
        name, response = event["requestId"], event["response"]
        if not response["url"].startswith("http"):
            return
        exchange = self._exchange(name)
        if not exchange.latest:  # a new window or worker had asked before it could be watched
            self._began(session, event | {"request": {"method": "GET", "url": response["url"], "headers": {}}})
        if not (hop := exchange.latest) or hop.response:
            return
        request, status = hop.request, response["status"]
        if request.top:
            self._newest_document[exchange.frame] = exchange.document
        hop.response, hop.used_the_network = response, event["hasExtraInfo"]
        _read_headers(exchange)
        may_matter = _body_may_matter(request, status)
        if request.size != 0 and (may_matter or statuses.is_error(status)):
            self._bodies.follow(name, request, is_judged=may_matter)
        request.status = status  # last, since another thread takes it to mean that the rest is known
        # A body that the page never reads never completes; one of known length is no stream anyway.
        if request.size is not None or status in statuses.WITHOUT_CONTENT:
            request.ended = awake.now()

    def _ended(self, event: Json) -> None:
        exchange = self._exchanges.get(event["requestId"])
        if exchange and (hop := exchange.latest):
            self._bodies.ended(event["requestId"])
            is_leaving = self._newest_document.get(exchange.frame, exchange.document) != exchange.document
            if is_leaving and event.get("errorText") == CANCELLED and hop.request.kind != "document":
                _leave_behind(exchange, hop.request)
            else:  # a page that failed also finishes, once the browser's own error page has loaded
                hop.request.error, hop.request.ended = event.get("errorText", hop.request.error), awake.now()

    def _exchange(self, name: str) -> _Exchange:
        exchange = self._exchanges[name] = self._exchanges.pop(name, _Exchange())
        if len(self._exchanges) > 2 * _REMEMBERED + LIMIT:
            self._forget_what_has_ended()
        return exchange

    def _forget_what_has_ended(self) -> None:
        """Keeps the newest, since their headers may be yet to come, and as many open ones as the log holds."""
        older = list(self._exchanges)[:-_REMEMBERED]
        still_open = [name for name in older if (hop := self._exchanges[name].latest) and not hop.request.ended]
        for name in set(older) - set(still_open[-LIMIT:]):
            del self._exchanges[name]

    def _hop(self, sent: Json, kind: str, frame: str | None) -> _Hop:
        url = sent["url"] + sent.get("urlFragment", "")
        request = self._request(sent["method"], url, kind.lower(), sent.get("postData"))
        request.top = kind == "Document" and self._is_window(frame)
        return _Hop(request, url, sent)

    def _socket_event(self, what: str, event: Json) -> None:
        name = event["requestId"]
        if what == "Created":
            socket = self._socket_at[event["url"]] = self._request("GET", event["url"], "websocket")
            socket.status = 101
            self._sockets[name] = SocketReader(socket)
            self.log.add(socket)
        elif not (reader := self._sockets.get(name)):
            return
        elif what == "FrameSent":
            message = self._request(SOCKET, "", "socket", _text_of(event["response"]), over=reader.socket)
            message.ended = message.started
            self.log.add(message)
        elif what == "FrameReceived":
            reader.feed(_text_of(event["response"]))
        elif what == "Closed":
            self._sockets.pop(name).socket.ended = awake.now()

    def _request(self, method: str, url: str, kind: str, body: str | None = "", over: Request | None = None) -> Request:
        return Request(
            method=method,
            url=self._scrub(url),
            origin=over.origin if over else origin_of(url),
            started=awake.now(),
            kind=kind,
            body=self._scrub(body) if body and len(body) <= _MAX_BODY else "",
            socket=over,
        )


def _leave_behind(exchange: _Exchange, request: Request) -> None:
    """Ends a request as cancelled. A page's write stays open, since only its answer can show that it was saved."""
    exchange.is_left_behind = True
    _take_late_answer(exchange)
    is_awaited = exchange.frame and request.writes and not request.answered  # a worker has no frame
    if not (request.ended or is_awaited):
        request.error, request.ended = CANCELLED, awake.now()


def _take_late_answer(exchange: _Exchange) -> None:
    if not (exchange.is_left_behind and exchange.answered_on_the_wire and (hop := exchange.latest)) or hop.response:
        return
    answer = exchange.answered_on_the_wire[-1]
    if answer["statusCode"] not in statuses.REDIRECTS:
        _note_answer(hop.request, {}, _merged(answer["headers"]))
        hop.request.status, hop.request.ended = answer["statusCode"], awake.now()


def _is_same(sent: Json, other: Json) -> bool:
    return bool(sent["url"] == other["url"] and sent["method"] == other["method"])


def _read_headers(exchange: _Exchange) -> None:
    """Joins what the page saw of each hop with what was on the wire, where alone the cookies are."""
    sent, answers = iter(exchange.sent_on_the_wire), list(exchange.answered_on_the_wire)
    for hop in exchange.hops:
        if not hop.is_logged:
            continue
        on_the_wire = next(sent, {}) if hop.used_the_network else {}
        if transcript := hop.request.transcript:
            transcript.sent_headers = _merged(hop.sent["headers"], on_the_wire.get("headers", {}))
        if hop.response:
            same = (hop.response["status"], HTTPStatus.NOT_MODIFIED) if hop.used_the_network else ()
            if answer := next((answer for answer in answers if answer["statusCode"] in same), {}):
                answers.remove(answer)
            _note_answer(hop.request, hop.response, _merged(hop.response["headers"], answer.get("headers", {})))


def _note_answer(request: Request, response: Json, listed: Headers) -> None:
    headers = {name.lower(): value for name, value in listed}
    if request.transcript:
        request.transcript.headers = listed
    if request.status is None:
        request.media = headers.get("content-type", "").partition(";")[0].strip().lower()
        request.is_stream = bool(_STREAMED.search(request.media))
        request.size = int(length) if (length := headers.get("content-length", "")).isdecimal() else None
        request.waited = _waited(response.get("timing", {}))
    request.retry_after = retry_after(headers)
    request.sets_cookie |= "set-cookie" in headers
    request.quota_spent = any(_QUOTA_HEADER.fullmatch(name) and left == "0" for name, left in headers.items())


def _merged(*tellings: dict[str, str]) -> Headers:
    """Lists each header once, although the page and the wire both tell of it. The browser leaves out an empty one."""
    pairs = (pair for headers in tellings for pair in headers.items())
    return list({(name.lower(), value): (name, value) for name, value in pairs if value}.values())


def _waited(timing: Json) -> float | None:
    """Returns the seconds from connecting to the answer's headers. Our own events come late on a busy machine."""
    began = next((timing[stage] for stage in ("connectStart", "sendStart") if timing.get(stage, 0) > 0), 0)
    answered = timing.get("receiveHeadersStart", 0)
    return (answered - began) / 1000 if answered > 0 else None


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
