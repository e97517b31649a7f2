"""Records requests, streams and sockets."""

import base64
import re
from collections.abc import Callable
from weakref import WeakValueDictionary

from monitor.browser.bidi import BidiConnection, Json
from monitor.browser.bodies import Bodies
from monitor.browser.readers import SocketReader
from monitor.browser.request_log import RequestLog
from monitor.domain import awake, statuses
from monitor.domain.retry_after import retry_after
from monitor.domain.scrub import Scrubber
from monitor.domain.site import origin_of
from monitor.domain.traffic import SOCKET, Request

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

    def began(self, event: Json) -> Request | None:
        """Any event may be the first: on a busy machine the browser can tell of an answer before its request."""
        sent = event["request"]
        hop = sent["request"], event["redirectCount"]
        if not (request := self._by_hop.get(hop)) and sent["url"].startswith("http"):
            kind = "document" if event["navigation"] else str(sent.get("goog:resourceType", "other")).lower()
            request = self._by_hop[hop] = self._record(sent["method"], sent["url"], kind, sent.get("goog:postData"))
            request.top = bool(event["navigation"]) and self._is_window(event["context"])
        return request

    def answered(self, event: Json, *, complete: bool) -> None:
        if not (request := self.began(event)):
            return
        name, response = event["request"]["request"], event["response"]
        headers = {one["name"].lower(): one["value"].get("value", "") for one in response["headers"]}
        if request.status is None:
            request.media = headers.get("content-type", "").partition(";")[0].strip().lower()
            request.is_stream = bool(_STREAMED.search(request.media))
            request.size = int(length) if (length := headers.get("content-length", "")).isdecimal() else None
            if request.size != 0 and _body_may_tell(request, response["status"]):
                self.bodies.follow(name, request)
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


def _waited(timings: Json) -> float | None:
    """Returns the seconds from connecting to the answer's headers. Our own events come late on a busy machine."""
    began, answered = timings.get("connectStart") or timings.get("requestStart"), timings.get("responseStart")
    return (answered - (began or 0)) / 1000 if answered else None


def _body_may_tell(request: Request, status: int) -> bool:
    """Whether it could change what the status says."""
    if not _TEXTUAL.search(request.media) or status in statuses.WITHOUT_CONTENT or status in statuses.REDIRECTS:
        return False
    if request.top:
        return statuses.is_error(status) or "json" in request.media
    may_be_errors = request.writes or request.is_stream or "?" in request.url or "json" in request.media
    return not statuses.is_error(status) and request.kind in ("fetch", "xhr", "eventsource") and may_be_errors


def _text_of(frame: Json) -> str:
    text: str = frame["payloadData"]
    return base64.b64decode(text).decode(errors="replace") if frame["opcode"] == _BINARY_FRAME else text
