"""Speaks the DevTools protocol to the browser, over one socket.

Selenium's own client polls for replies and hands each event to a new thread. Verdicts need events in order,
and a time limit on each command.
"""

import contextlib
import itertools
import json
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import websocket

from monitor.domain import awake

Json = dict[str, Any]
Listener = Callable[[str, Json], None]  # runs on the reading thread, so it may only `post`
BROWSER = ""  # the session of the browser itself
_GONE = "the browser stopped unexpectedly"


class BrowserFailed(Exception):
    """The browser did not start, or it died. That is the monitor's problem, and not the site's."""


class Unresponsive(Exception):
    """The browser is alive, but the page gave no answer in time."""


class CommandFailed(Exception):
    """The browser refused one command, most often because the page had moved on."""


class NotDelivered(Exception):
    """The input was held back, so the page saw nothing."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason  # `gone`, `disabled`, `covered` or `dead`


class Connection:
    def __init__(self, url: str) -> None:
        self._socket = websocket.create_connection(url, suppress_origin=True, skip_utf8_validation=True, timeout=30)
        self._socket.settimeout(None)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, tuple[str, Future[Json]]] = {}  # each command's session, and its reply
        self.alive = True
        self.listeners: dict[str, Listener] = {}  # by session
        threading.Thread(target=self._read, daemon=True).start()

    def post(self, session: str, method: str, /, **params: Any) -> Future[Json]:
        """Sends a command without waiting for its reply."""
        number, reply = next(self._numbers), Future[Json]()
        self._waiting[number] = session, reply
        command = {"id": number, "method": method, "params": params} | ({"sessionId": session} if session else {})
        if self.alive:
            with contextlib.suppress(OSError, websocket.WebSocketException):
                self._socket.send(json.dumps(command))
                return reply
        self._answer(number, {})
        return reply

    def call(self, session: str, method: str, limit: float = 20, /, **params: Any) -> Json:
        promised, deadline = self.post(session, method, **params), awake.now() + limit
        while not promised.done():
            if (left := deadline - awake.now()) <= 0:
                raise Unresponsive(method)
            with contextlib.suppress(TimeoutError):  # which counts the time of a pause too
                promised.result(left)
        if not (reply := promised.result()):
            raise BrowserFailed(_GONE)
        if "error" in reply:
            raise CommandFailed(reply["error"]["message"])
        result: Json = reply["result"]
        return result

    def forget(self, session: str) -> None:
        """Fails the commands of a session that has ended, since the browser never answers them."""
        self.listeners.pop(session, None)
        for number, (sent_to, _) in list(self._waiting.items()):
            if sent_to == session:
                self._answer(number, {"error": {"message": "the page has closed"}})

    def close(self) -> None:
        self.alive = False
        self._socket.abort()  # type: ignore[no-untyped-call]

    def _answer(self, number: int, message: Json) -> None:
        if waiting := self._waiting.pop(number, None):
            waiting[1].set_result(message)

    def _read(self) -> None:
        with contextlib.suppress(OSError, websocket.WebSocketException):
            while data := self._socket.recv():
                self._dispatch(json.loads(data))
        self.alive = False
        self._socket.shutdown()  # type: ignore[no-untyped-call]
        for number in list(self._waiting):
            self._answer(number, {})

    def _dispatch(self, message: Json) -> None:
        if "id" in message:
            self._answer(message["id"], message)
        elif listener := self.listeners.get(message.get("sessionId", BROWSER)):
            try:
                listener(message["method"], message["params"])
            except (KeyError, TypeError, ValueError) as error:  # one odd event must not end the connection
                logging.getLogger(__name__).warning("ignored a %s event: %s", message["method"], type(error).__name__)


def result_of(reply: Future[Json]) -> Json:
    """Returns the result of a command that was posted and has been answered, or nothing if it failed."""
    result: Json = reply.result().get("result", {})
    return result
