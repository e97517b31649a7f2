"""Talks over a Selenium session's WebDriver BiDi socket, or its DevTools one, whose messages have the same shape.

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


class BidiConnection:
    def __init__(self, url: str) -> None:
        self._socket = websocket.create_connection(url, suppress_origin=True, skip_utf8_validation=True, timeout=30)
        self._socket.settimeout(None)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Future[Json]] = {}
        self.alive = True
        self.on_event: Callable[[str, Json], None] | None = None  # runs on the reading thread: it may only `post`
        threading.Thread(target=self._read, daemon=True).start()

    def post(self, method: str, /, **params: Any) -> Future[Json]:
        """Sends a command without waiting for its reply."""
        number = next(self._numbers)
        reply = self._waiting[number] = Future()
        if self.alive:
            with contextlib.suppress(OSError, websocket.WebSocketException):
                self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
                return reply
        self._answer(number, {})
        return reply

    def call(self, method: str, limit: float = 20, /, **params: Any) -> Json:
        promised, deadline = self.post(method, **params), awake.now() + limit
        while not promised.done():
            if (left := deadline - awake.now()) <= 0:
                raise Unresponsive(method)
            with contextlib.suppress(TimeoutError):  # which counts the time of a pause too
                promised.result(left)
        reply = promised.result()
        if not reply or reply.get("error") == "invalid session id":
            raise BrowserFailed(_GONE)
        if "error" in reply:
            raise CommandFailed(f"{reply['error']}: {reply.get('message', '')}")
        result: Json = reply["result"]
        return result

    def devtools(self, context: str, method: str, limit: float = 20, /, **params: object) -> Json:
        """Sends a DevTools command to a window, for a job that BiDi has no command for."""
        session = self.call("goog:cdp.getSession", limit, context=context)["session"]
        result: Json = self.call("goog:cdp.sendCommand", limit, session=session, method=method, params=params)["result"]
        return result

    def close(self) -> None:
        self.alive = False
        self._socket.abort()  # type: ignore[no-untyped-call]

    def _answer(self, number: int, message: Json) -> None:
        if reply := self._waiting.pop(number, None):
            reply.set_result(message)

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
        elif self.on_event and "method" in message:
            try:
                self.on_event(message["method"], message["params"])
            except (KeyError, TypeError, ValueError) as error:  # one odd event must not end the connection
                logging.getLogger(__name__).warning("ignored a %s event: %s", message["method"], type(error).__name__)
