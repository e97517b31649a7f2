"""Stops requests on their way, to add headers, answer basic auth, or hold back what a stand-in should not send.

Headers set on the browser would go to every origin, so each request for the profile's own is stopped and given them.
"""

import contextlib
import json
from collections.abc import Callable
from functools import partial

from monitor.browser.devtools import BROWSER, CommandFailed, Connection, Json
from monitor.browser.frames import Frame, PageScripts
from monitor.browser.snapshot import Snapshots
from monitor.browser.targets import BrowserContext
from monitor.domain import awake
from monitor.domain.site import Site, origin_of, with_cookies
from monitor.domain.traffic import Hold, Request


class SiteHeaders:
    """Adds the profile's headers to requests for its origins, from any window or worker of the browser."""

    def __init__(self, connection: Connection, site: Site, traceparent: Callable[[], str | None]) -> None:
        self._connection, self._site, self._traceparent = connection, site, traceparent
        self.withheld = False  # while a guest looks, to see whether it is a header that signs us in
        self._are_wanted = bool(site.headers or site.trace)

    def start(self) -> None:
        if self._are_wanted:
            origins = (*self._site.home_origins, *self._site.header_origins)
            self._connection.call(BROWSER, "Fetch.enable", patterns=[{"urlPattern": f"{one}/*"} for one in origins])

    def stop(self) -> None:
        if self._are_wanted:
            self._connection.post(BROWSER, "Fetch.disable")

    def add_to(self, paused: Json) -> None:
        sent, changes = paused["request"], {}
        if not self.withheld and (added := self._site.headers_for(origin_of(sent["url"]), self._traceparent())):
            headers = {name.lower(): {"name": name, "value": value} for name, value in sent["headers"].items()}
            for name, value in added.items():
                session = headers.get("cookie") if name.lower() == "cookie" else None
                whole = with_cookies(session["value"], value) if session else value
                headers[name.lower()] = {"name": name, "value": whole}
            changes["headers"] = list(headers.values())
        self._connection.post(BROWSER, "Fetch.continueRequest", requestId=paused["requestId"], **changes)


_UNTIL_RELEASED = 3600  # seconds


class BasicAuthResponder:
    """Answers the challenges of the profile's own origin, and of its proxy, which come on the same requests."""

    def __init__(self, connection: Connection, site: Site) -> None:
        self._connection, self._site = connection, site
        self.is_needed = bool(site.basic_auth or site.proxy)
        self._answered: set[tuple[str, str]] = set()  # each request, and who asked

    def answer(self, session: str, event: Json) -> None:
        """Gives an account once, so that a wrong one is not tried again."""
        challenge = event["authChallenge"]
        account, asked = self._account_for(event["request"], challenge), (event["requestId"], challenge.get("source"))
        answer: Json = {"response": "CancelAuth"}
        if account and asked not in self._answered:
            answer = {"response": "ProvideCredentials", "username": account[0], "password": account[1]}
        self._answered.add(asked)
        self._connection.post(
            session, "Fetch.continueWithAuth", requestId=event["requestId"], authChallengeResponse=answer
        )

    def _account_for(self, sent: Json, challenge: Json) -> tuple[str, str] | None:
        site = self._site
        if challenge.get("source") == "Server":
            return site.basic_auth if site.is_home(origin_of(sent["url"])) else None
        return site.proxy.account if site.proxy and site.proxy.is_at(challenge["origin"]) else None


class RequestGate:
    """Stops each request while a hold is on, and asks the hold. The page holds back what cannot be stopped."""

    def __init__(self, context: BrowserContext, scripts: PageScripts, snapshots: Snapshots, *, for_auth: bool) -> None:
        """`for_auth` says that requests are stopped all the time anyway, for the sake of their challenges."""
        self._context, self._scripts, self._snapshots, self._for_auth = context, scripts, snapshots, for_auth
        self._is_intercepting = False  # for a hold's sake
        self._frames: list[Frame] = []  # those that are holding back in the page
        self.hold: Hold | None = None

    def close(self, hold: Hold) -> None:
        if not (self._is_intercepting or self._for_auth):
            self._is_intercepting = True
            self._context.intercept(challenges=False)
        self._frames = list(self._snapshots.shown)
        seconds = _UNTIL_RELEASED if hold.must_send else hold.seconds
        for frame in self._frames:
            self._evaluate(frame, _holding_in_page(seconds, hold.address))
        hold.begin()
        self.hold = hold

    def open(self) -> None:
        """Ends the hold. Interception stays on, since ending it could strand a request that it has just stopped."""
        self.hold = None
        self._release_page()

    def remove(self) -> None:
        self.open()
        if self._is_intercepting:
            self._is_intercepting = False
            self._context.stop_intercepting()

    def has_service_worker(self) -> bool:
        """Says whether the page hands its requests to a service worker, where the gate cannot see them."""
        asked = "Boolean(navigator.serviceWorker?.controller)"
        return any(self._evaluate(frame, asked) for frame in self._snapshots.shown)

    def has_web_worker(self) -> bool:
        """Says whether the page has started a worker, whose requests do not always come to the gate."""
        asked = "!dispatchEvent(new Event('synthmon:workers', {cancelable: true}))"
        return any(self._evaluate(frame, asked) for frame in self._snapshots.shown)

    def decide(self, session: str, paused: Json, request: Request | None) -> None:
        hold, answer = self.hold, partial(self._context.connection.post, session, requestId=paused["requestId"])
        if not hold or not request or hold.lets_through(request, is_redirect="redirectedRequestId" in paused):
            if hold and hold.has_sent:
                self._release_page()
            answer("Fetch.continueRequest")
        elif request.kind == "document" or not hold.on_trial:  # a failure would break a page that is still needed
            answer("Fetch.fulfillRequest", responseCode=204, body="")
        else:
            answer("Fetch.failRequest", errorReason="Failed")

    def held_in_page(self, line: str) -> None:
        method, _, url = line.partition(" ")
        if hold := self.hold:
            hold.keep_back(Request(method=method, url=url, origin=origin_of(url), started=awake.now()))

    def _release_page(self) -> None:
        frames, self._frames = self._frames, []
        for frame in frames:
            self._scripts.post(frame, _holding_in_page(0))

    def _evaluate(self, frame: Frame, expression: str) -> object:
        with contextlib.suppress(CommandFailed):  # the frame has gone
            return self._scripts.evaluate(frame.target, frame.id, expression)
        return None


def _holding_in_page(seconds: float, address: str = "") -> str:
    detail = json.dumps({"milliseconds": seconds * 1000, "address": address})
    return f"dispatchEvent(new CustomEvent('synthmon:hold', {{detail: {detail}}}))"
