"""Measures each document that a window loads, from what the browser reports by itself, so that nothing waits for it.

A load's figures grow until the monitor first acts on its page or leaves it, which may be in a later step.
"""

import json
import re
from dataclasses import dataclass, field

from monitor.browser.bidi import Json
from monitor.domain.result import PageLoad
from monitor.domain.site import origin_of
from monitor.domain.text import excerpt
from monitor.domain.vault import Vault

_MOST_IN_A_STEP = 10  # a page may reload itself without end
_MOST_REQUESTS = 4000  # of one load


@dataclass
class _Load:
    url: str = ""  # not scrubbed
    figures: PageLoad = field(default_factory=lambda: PageLoad(address=""))
    requests: set[str] = field(default_factory=set)
    realm: str | None = None  # of the script that reports on it
    is_over: bool = False


class PageLoads:
    """The browser's events come on the connection's reading thread, and only `take` is called from another."""

    def __init__(self) -> None:
        self._coming: dict[str, tuple[str, _Load]] = {}  # each window's latest answered navigation, and its load
        self._shown: dict[str, _Load] = {}  # by window
        self._latest = _Load(is_over=True)
        self._new: list[_Load] = []
        self._taken: list[_Load] = []

    def take(self, vault: Vault, home: str) -> list[PageLoad]:
        """Returns the loads since the last call. Earlier addresses are written again, as more secrets may be known."""
        new, self._new = self._new, []
        self._taken += new
        for load in self._taken:
            load.figures.address = _address(load.url, vault, home)
        return [load.figures for load in new]

    def network_event(self, method: str, event: Json, *, in_window: bool) -> None:
        """Counts a request towards its own document, or else towards the load that was under way when it began."""
        request, navigation = event["request"], event["navigation"]
        if not request["url"].startswith("http"):
            return
        if navigation and in_window:
            if "response" not in event:
                return
            if self._coming.get(event["context"], ("",))[0] != navigation:
                self._coming[event["context"]] = navigation, _Load()
            load = self._coming[event["context"]][1]
            load.requests.add(request["request"])
        else:
            load = self._latest
            if not load.is_over and len(load.requests) < _MOST_REQUESTS:
                load.requests.add(request["request"])
        if method == "network.responseCompleted" and request["request"] in load.requests:
            load.figures.bytes = (load.figures.bytes or 0) + round(event["response"]["bytesReceived"] or 0) or None

    def committed(self, event: Json) -> None:
        """Begins a load, unless the browser shows a page of its own or one that it had kept in memory."""
        navigation, load = self._coming.get(event["context"], ("", _Load()))
        self._latest.is_over = True
        if navigation == event["navigation"] and event["url"].startswith("http") and not load.url:
            load.url = event["url"]
            self._latest = self._shown[event["context"]] = load
            if len(self._new) < _MOST_IN_A_STEP:
                self._new.append(load)

    def reported(self, event: Json) -> None:
        load, realm = self._shown.get(event["source"]["context"]), event["source"]["realm"]
        if not load or load.realm not in (None, realm):
            return
        told, figures = json.loads(event["data"]["value"]), load.figures
        load.realm, load.is_over = realm, load.is_over or told["over"]
        figures.ttfb_ms, figures.lcp_ms = (round(told[name]) if name in told else None for name in ("ttfb", "lcp"))
        figures.cls = round(told["cls"], 4) if "cls" in told else None


def _address(url: str, vault: Vault, home: str) -> str:
    """Returns an address as a result may hold it: scrubbed, with no query, and with no origin if that is `home`."""
    origin = origin_of(url)
    shown = vault.for_output(vault.scrub(url))  # whole, since a secret may reach into the query
    path = re.split("[?#]", re.sub("^[^/]*//[^/]*", "", shown))[0]
    return excerpt(path if origin == home else vault.scrub(origin) + path, 120)
