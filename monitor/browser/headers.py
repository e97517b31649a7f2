"""Adds the profile's headers to requests for its own origins, and to no others.

Headers set on the browser would go to every origin, so each request is stopped and given them. That is done over
DevTools' own socket: on a busy machine, BiDi lets some redirects through without stopping them.
"""

from collections.abc import Callable

from monitor.browser.bidi import BidiConnection, Json
from monitor.domain.site import Site, origin_of, with_cookies


class SiteHeaders:
    """Until the connection is closed."""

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
