"""Requests that are stopped on their way: to answer basic auth, and to hold back what a stand-in should not send."""

from collections.abc import Collection

from monitor.browser.bidi import Connection, Json
from monitor.domain import awake
from monitor.domain.site import Site, origin_of
from monitor.domain.traffic import Request

_CLOSED_FOR = 2  # seconds


class BasicAuth:
    """For the profile's own origin alone. A proxy's challenge comes on that origin's requests too, as a 407."""

    def __init__(self, connection: Connection, site: Site) -> None:
        self._connection, self._site = connection, site
        self._challenged: set[str] = set()
        self._intercept: str | None = None

    def start(self) -> None:
        if self._site.basic_auth:
            self._intercept = self._connection.call("network.addIntercept", phases=["authRequired"])["intercept"]

    def stop(self) -> None:
        if self._intercept:
            self._connection.post("network.removeIntercept", intercept=self._intercept)

    def challenged(self, event: Json) -> None:
        sent, auth = event["request"], self._site.basic_auth
        answer: Json = {"action": "cancel"}
        is_sites = event["response"]["status"] == 401 and self._site.is_home(origin_of(sent["url"]))
        if auth and is_sites and sent["request"] not in self._challenged:
            credentials = {"type": "password", "username": auth[0], "password": auth[1]}
            answer = {"action": "provideCredentials", "credentials": credentials}
        self._challenged.add(sent["request"])
        self._connection.post("network.continueWithAuth", request=sent["request"], **answer)


class WriteGate:
    """For a moment after it is closed, a write gets through only on a known route. The first that does opens it."""

    def __init__(self, connection: Connection) -> None:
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
