"""Adds the profile's headers to requests for its own origin, and to no others.

Headers set on the browser would go to every origin, so each request is stopped and given them. That is done over
DevTools' own socket: on a busy machine, BiDi lets some redirects through without stopping them.
"""

from functools import partial

from monitor.browser.bidi import Connection, Json
from monitor.domain.site import Site, origin_of


def add_headers(devtools: Connection, site: Site) -> None:
    """Until the connection is closed."""
    devtools.on_event = partial(_let_through, devtools, site)
    devtools.call("Fetch.enable", patterns=[{"urlPattern": f"{origin}/*"} for origin in site.home_origins])


def _let_through(devtools: Connection, site: Site, _method: str, paused: Json) -> None:
    sent, changes = paused["request"], {}
    if site.is_home(origin_of(sent["url"])):
        replaced = {name.lower() for name in site.headers}
        kept = {name: value for name, value in sent["headers"].items() if name.lower() not in replaced}
        changes["headers"] = [{"name": name, "value": value} for name, value in (kept | site.headers).items()]
    devtools.post("Fetch.continueRequest", requestId=paused["requestId"], **changes)
