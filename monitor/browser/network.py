"""Records requests, and answers basic auth for the profile's own origin alone."""

import base64
import re
import time
from collections.abc import Callable

from monitor.browser.bidi import Connection, Json
from monitor.domain.scrub import Scrubber, without_tokens
from monitor.domain.site import Site, origin_of
from monitor.domain.traffic import SOCKET, Request

_MAX_BODY = 300_000
_MAX_REQUESTS = 20_000
_QUOTA_HEADER = re.compile(r"(x-)?rate-?limit-remaining(-\w+)?")


class Network:
    def __init__(
        self, connection: Connection, site: Site, scrub: Scrubber, *, is_window: Callable[[str], bool]
    ) -> None:
        self._connection, self._site, self._scrub, self._is_window = connection, site, scrub, is_window
        self._by_hop: dict[tuple[str, int], Request] = {}
        self._challenged: set[str] = set()
        self._intercept: str | None = None
        self.requests: list[Request] = []

    def intercept(self) -> None:
        if self._site.basic_auth:
            self._intercept = self._connection.call("network.addIntercept", phases=["authRequired"])["intercept"]

    def release(self) -> None:
        if self._intercept:
            self._connection.post("network.removeIntercept", intercept=self._intercept)

    def began(self, event: Json) -> None:
        self._request_of(event)

    def answered(self, event: Json, *, complete: bool) -> None:
        if request := self._request_of(event):
            headers = {one["name"].lower(): one["value"].get("value", "") for one in event["response"]["headers"]}
            request.status = event["response"]["status"]
            request.quota_spent = any(_QUOTA_HEADER.fullmatch(name) and left == "0" for name, left in headers.items())
            # A body that the page never reads never completes; one of known length is no stream anyway.
            if complete or "content-length" in headers or request.status == 204:
                request.ended = time.monotonic()

    def failed(self, event: Json) -> None:
        if request := self._request_of(event):
            request.error, request.ended = event["errorText"], time.monotonic()

    def challenged(self, event: Json) -> None:
        sent, auth = event["request"], self._site.basic_auth
        answer: Json = {"action": "cancel"}
        if auth and self._site.is_home(origin_of(sent["url"])) and sent["request"] not in self._challenged:
            credentials = {"type": "password", "username": auth[0], "password": auth[1]}
            answer = {"action": "provideCredentials", "credentials": credentials}
        self._challenged.add(sent["request"])
        self._connection.post("network.continueWithAuth", request=sent["request"], **answer)

    def socket_sent(self, event: Json) -> None:
        frame = event["params"]["response"]
        body = frame["payloadData"]
        if frame["opcode"] == 2:
            body = base64.b64decode(body).decode(errors="replace")
        self._record(method=SOCKET, url="", body=body, kind="socket", top=False).ended = time.monotonic()

    def _request_of(self, event: Json) -> Request | None:
        """Any event may be the first: on a busy machine the browser can tell of an answer before its request."""
        sent = event["request"]
        hop = sent["request"], event["redirectCount"]
        if hop not in self._by_hop and sent["url"].startswith("http"):
            self._by_hop[hop] = self._record(
                method=sent["method"],
                url=sent["url"],
                body=sent.get("goog:postData") or "",
                kind="document" if event["navigation"] else str(sent.get("goog:resourceType", "other")).lower(),
                top=bool(event["navigation"]) and self._is_window(event["context"]),
            )
        return self._by_hop.get(hop)

    def _record(self, *, method: str, url: str, body: str, kind: str, top: bool) -> Request:
        request = Request(
            method=method,
            url=without_tokens(self._scrub(url)),
            origin=origin_of(url),
            started=time.monotonic(),
            kind=kind,
            top=top,
            body=self._scrub(body) if len(body) <= _MAX_BODY else "",
        )
        if len(self.requests) < _MAX_REQUESTS:
            self.requests.append(request)
        return request
