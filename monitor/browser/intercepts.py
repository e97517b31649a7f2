"""Requests that are stopped on their way: to answer basic auth, and to hold back what a stand-in should not send."""

from collections.abc import Collection
from urllib.parse import urldefrag

from monitor.browser.bidi import BidiConnection, Json
from monitor.domain import awake
from monitor.domain.site import Site, origin_of
from monitor.domain.traffic import Request

_CLOSED_FOR = 2  # seconds


class BasicAuthResponder:
    """For the profile's own origin, and for its proxy. A proxy's challenge comes on that origin's requests too.

    BiDi does not say who is asking, so each challenge waits for DevTools' word of the same one, which does.
    """

    def __init__(self, connection: BidiConnection, site: Site) -> None:
        self._connection, self._site = connection, site
        self._answered: set[tuple[str, str]] = set()  # each request, and who asked
        self._requests = list[Json]()
        self._askers = list[Json]()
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
        self._askers.append(event["params"])
        self._answer_pairs()

    def _answer_pairs(self) -> None:
        for sent in list(self._requests):
            address = urldefrag(sent["url"]).url
            if asker := next((one for one in self._askers if one["request"]["url"] == address), None):
                self._requests.remove(sent)
                self._askers.remove(asker)
                self._answer(sent, asker["authChallenge"])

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


class WriteGate:
    """For a moment after it is closed, a write gets through only on a known route. The first that does opens it."""

    def __init__(self, connection: BidiConnection) -> None:
        self._connection = connection
        self._routes: Collection[str] = ()
        self._closed_until = 0.0
        self._intercept: str | None = None

    def close(self, routes: Collection[str]) -> None:
        if not self._intercept:
            self._intercept = self._connection.call("network.addIntercept", phases=["beforeRequestSent"])["intercept"]
        self._routes, self._closed_until = routes, awake.now() + _CLOSED_FOR

    def remove(self) -> None:
        self._closed_until = 0
        if intercept := self._intercept:
            self._intercept = None
            self._connection.post("network.removeIntercept", intercept=intercept)

    def decide(self, event: Json, request: Request | None) -> None:
        command = "network.continueRequest"
        if request and request.writes and awake.now() < self._closed_until:
            if request.route in self._routes:
                self._closed_until = 0
            else:
                request.held, command = True, "network.failRequest"
        self._connection.post(command, request=event["request"]["request"])
