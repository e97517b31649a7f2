"""Stops requests on their way, to add headers, answer basic auth, or hold back what a stand-in should not send.

Headers set on the browser would go to every origin, so each request for the profile's own is stopped and given them.
That is done over DevTools' own socket: on a busy machine, BiDi lets some redirects through without stopping them.
"""

import contextlib
import json
from collections.abc import Callable
from urllib.parse import urldefrag

from monitor.browser.bidi import BidiConnection, CommandFailed, Json
from monitor.browser.snapshot import Snapshots
from monitor.domain import awake
from monitor.domain.site import Site, origin_of, with_cookies
from monitor.domain.traffic import Hold, Request


class SiteHeaders:
    """Adds the profile's headers to requests for its origins, until the connection is closed."""

    def __init__(self, devtools: BidiConnection, site: Site, traceparent: Callable[[], str | None]) -> None:
        self.devtools, self._site, self._traceparent = devtools, site, traceparent
        self.withheld = False  # while a guest looks, to see whether it is a header that signs us in
        devtools.on_event = self._let_through
        origins = (*site.home_origins, *site.header_origins)
        devtools.call("Fetch.enable", patterns=[{"urlPattern": f"{origin}/*"} for origin in origins])

    def _let_through(self, _method: str, paused: Json) -> None:
        sent, changes = paused["request"], {}
        if not self.withheld and (added := self._site.headers_for(origin_of(sent["url"]), self._traceparent())):
            headers = {name.lower(): {"name": name, "value": value} for name, value in sent["headers"].items()}
            for name, value in added.items():
                session = headers.get("cookie") if name.lower() == "cookie" else None
                whole = with_cookies(session["value"], value) if session else value
                headers[name.lower()] = {"name": name, "value": whole}
            changes["headers"] = list(headers.values())
        self.devtools.post("Fetch.continueRequest", requestId=paused["requestId"], **changes)


_UNTIL_RELEASED = 3600  # seconds
_NO_BODY = {"type": "string", "value": ""}


class BasicAuthResponder:
    """Answers the challenges of the profile's own origin, and of its proxy, which come on the same requests.

    BiDi does not say who is asking, so each challenge waits for DevTools' word of the same one, which does.
    """

    def __init__(self, connection: BidiConnection, site: Site) -> None:
        self._connection, self._site = connection, site
        self._answered: set[tuple[str, str]] = set()  # each request, and who asked
        self._requests = list[Json]()
        self._challenges = list[Json]()
        self._intercept: str | None = None

    def start(self) -> None:
        if self._site.basic_auth or self._site.proxy:
            self._intercept = self._connection.call("network.addIntercept", phases=["authRequired"])["intercept"]

    def stop(self) -> None:
        if self._intercept:
            self._connection.post("network.removeIntercept", intercept=self._intercept)

    def challenged(self, event: Json) -> None:
        self._requests.append(event["request"])
        self._answer_pairs()

    def asker_named(self, event: Json) -> None:
        self._challenges.append(event["params"])
        self._answer_pairs()

    def _answer_pairs(self) -> None:
        for sent in list(self._requests):
            address = urldefrag(sent["url"]).url
            if event := next((event for event in self._challenges if event["request"]["url"] == address), None):
                self._requests.remove(sent)
                self._challenges.remove(event)
                self._answer(sent, event["authChallenge"])

    def _account_for(self, sent: Json, challenge: Json) -> tuple[str, str] | None:
        site = self._site
        if challenge.get("source") == "Server":
            return site.basic_auth if site.is_home(origin_of(sent["url"])) else None
        return site.proxy.account if site.proxy and site.proxy.is_at(challenge["origin"]) else None

    def _answer(self, sent: Json, challenge: Json) -> None:
        auth, asked = self._account_for(sent, challenge), (sent["request"], str(challenge.get("source")))
        answer: Json = {"action": "cancel"}
        if auth and asked not in self._answered:
            credentials = {"type": "password", "username": auth[0], "password": auth[1]}
            answer = {"action": "provideCredentials", "credentials": credentials}
        self._answered.add(asked)
        self._connection.post("network.continueWithAuth", request=sent["request"], **answer)


class RequestGate:
    """Stops each request while a hold is on, and asks the hold. The page holds back what cannot be stopped."""

    def __init__(self, connection: BidiConnection, snapshots: Snapshots) -> None:
        self._connection, self._snapshots = connection, snapshots
        self._intercept: str | None = None
        self._frames: list[str] = []  # those that are holding back in the page
        self.hold: Hold | None = None

    def close(self, hold: Hold) -> None:
        if not self._intercept:
            self._intercept = self._connection.call("network.addIntercept", phases=["beforeRequestSent"])["intercept"]
        self._frames = [frame.context for frame in self._snapshots.shown]
        seconds = _UNTIL_RELEASED if hold.must_send else hold.seconds
        for context in self._frames:
            self._evaluate(context, _holding_in_page(seconds, hold.address))
        hold.begin()
        self.hold = hold

    def open(self) -> None:
        """Ends the hold. The intercept stays, since removing it could strand a request that it has just stopped."""
        self.hold = None
        self._release_page()

    def remove(self) -> None:
        self.open()
        if intercept := self._intercept:
            self._intercept = None
            self._connection.post("network.removeIntercept", intercept=intercept)

    def has_service_worker(self) -> bool:
        """Says whether the page hands its requests to a service worker, where the gate cannot see them."""
        asked = "Boolean(navigator.serviceWorker?.controller)"
        return any(self._evaluate(frame.context, asked) for frame in self._snapshots.shown)

    def has_web_worker(self) -> bool:
        """Says whether the page has started a worker, whose requests do not always come to the gate."""
        asked = "!dispatchEvent(new Event('synthmon:workers', {cancelable: true}))"
        return any(self._evaluate(frame.context, asked) for frame in self._snapshots.shown)

    def decide(self, event: Json, request: Request | None) -> None:
        hold, stopped = self.hold, event["request"]["request"]
        if not hold or not request or hold.lets_through(request, is_redirect=event["redirectCount"] > 0):
            if hold and hold.has_sent:
                self._release_page()
            self._connection.post("network.continueRequest", request=stopped)
        elif request.kind == "document" or not hold.on_trial:  # a failure would break a page that is still needed
            self._connection.post("network.provideResponse", request=stopped, statusCode=204, body=_NO_BODY)
        else:
            self._connection.post("network.failRequest", request=stopped)

    def held_in_page(self, line: str) -> None:
        method, _, url = line.partition(" ")
        if hold := self.hold:
            hold.keep_back(Request(method=method, url=url, origin=origin_of(url), started=awake.now()))

    def _release_page(self) -> None:
        frames, self._frames = self._frames, []
        for context in frames:
            target = {"context": context}
            self._connection.post("script.evaluate", expression=_holding_in_page(0), target=target, awaitPromise=False)

    def _evaluate(self, context: str, expression: str) -> object:
        with contextlib.suppress(CommandFailed):  # the frame has gone
            target = {"context": context}
            reply = self._connection.call("script.evaluate", expression=expression, target=target, awaitPromise=False)
            return reply.get("result", {}).get("value")
        return None


def _holding_in_page(seconds: float, address: str = "") -> str:
    detail = json.dumps({"milliseconds": seconds * 1000, "address": address})
    return f"dispatchEvent(new CustomEvent('synthmon:hold', {{detail: {detail}}}))"
