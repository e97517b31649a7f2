"""Getting answers' bodies from the browser, whether or not the page reads them, and handing them to their readers."""

import base64
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from monitor.browser.bidi import BidiConnection, Json
from monitor.browser.readers import BodyReader
from monitor.domain.traffic import Request

_REMEMBERED = 1000  # requests; data may be announced before its answer is, and unread bodies never end


@dataclass
class _Body:
    request: Request
    reader: BodyReader
    asked: bool = False
    ended: bool = False
    early: list[bytes] | None = field(default_factory=list)  # parts that came before the start did


class Bodies:
    """Everything here runs on the connection's reading thread."""

    def __init__(self, connection: BidiConnection) -> None:
        self._connection = connection
        self._sessions: dict[str, str] = {}  # DevTools' session for each request that has had data
        self._bodies: dict[str, _Body] = {}

    def follow(self, name: str, request: Request) -> None:
        if name not in self._bodies:
            request.reading = True
            self._bodies[name] = _Body(request, BodyReader(request))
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
            body.reader.feed(base64.b64decode(data))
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
        if data := b"".join([start, *early]):
            body.reader.feed(data)
        if body.ended:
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
