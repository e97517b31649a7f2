"""Takes jobs' pings at their secret addresses on `serve`."""

import asyncio
import logging
import re
import time
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from monitor.domain.pings import LONGEST_FAILURE, Ping, failure_in_words
from monitor.store import pings
from monitor.store.home import STORAGE_ERRORS, explain
from monitor.web.views import Views

log = logging.getLogger(__name__)

_PATH = re.compile(r"([0-9a-f]{32})(?:/(fail|\d{1,3}))?", re.IGNORECASE | re.ASCII)
_BODY_WITHIN = 5  # seconds
_REPEAT_WITHIN = 1  # seconds, in which a ping like the last one is not stored again


class PingAddresses:
    """Answers everything under /ping/. It has no password, so an answer tells nothing of the project."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._one_at_a_time = asyncio.Lock()  # so that a flood takes one thread, and not all of the dashboard's
        self._stored: dict[str, tuple[float, bool]] = {}  # by check: when, and whether it was a success

    async def answer(self, request: Request) -> Response:
        try:
            found = _PATH.fullmatch(request.path_params["rest"])
            check = found and pings.check_with(self._views.home, found[1])
            if found and check and await self._take(check, await _ping_in(request, found[1], found[2] or "0")):
                return PlainTextResponse("OK\n")
        except STORAGE_ERRORS as error:
            log.error("a ping could not be stored: %s", explain(self._views.home, error))
            return PlainTextResponse("The ping could not be stored. Try again.\n", 503)
        return PlainTextResponse("No job has this address. Only /fail or an exit status may follow the address.\n", 404)

    async def _take(self, check: str, ping: Ping) -> bool:
        async with self._one_at_a_time:
            at, was_success = self._stored.get(check, (0, None))
            if was_success == (ping.failure is None) and time.monotonic() - at < _REPEAT_WITHIN:
                return True
            if is_stored := await run_in_threadpool(self._store, check, ping):
                self._stored[check] = time.monotonic(), ping.failure is None
            return is_stored

    def _store(self, name: str, ping: Ping) -> bool:
        with self._views.open() as view:
            if not (check := view.live.check_named(name)) or not check.flow.has_heartbeat:
                return False
        with self._views.history() as history:
            pings.take(history, name, ping, is_scheduled=bool(check.flow.enabled and check.flow.schedule))
        return True


async def _ping_in(request: Request, token: str, ending: str) -> Ping:
    """Only a failure's body is read, and only its start. However that goes, the failure counts."""
    status = int(ending) if ending.isdecimal() else None
    if status == 0:
        return Ping(time.time(), by_address=True)
    body = b""
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(_BODY_WITHIN):
            async for chunk in request.stream():
                if len(body := body + chunk) > LONGEST_FAILURE:
                    break
    message = re.sub(token, "***", body.decode(errors="replace"), flags=re.IGNORECASE)  # a job's log may quote it
    return Ping(time.time(), failure_in_words(status, message), by_address=True)
