"""Measures each document that a window loads, from what the browser reports by itself, so that nothing waits for it.

A load's figures grow until the monitor first acts on its page or leaves it, which may be in a later step.
"""

import json
import re
from dataclasses import dataclass, field

from monitor.browser.devtools import Json
from monitor.browser.targets import Realm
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
    realm: Realm | None = None  # of the script that reports on it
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
        request = event.get("requestId", "")
        is_navigation = in_window and request == event.get("loaderId")
        if method == "Network.responseReceived" and is_navigation:
            self._coming[event["frameId"]] = request, _Load(requests={request})
        elif method == "Network.requestWillBeSent" and not is_navigation and event["request"]["url"].startswith("http"):
            if not self._latest.is_over and len(self._latest.requests) < _MOST_REQUESTS:
                self._latest.requests.add(request)
        elif method == "Network.loadingFinished":
            loads = [self._latest, *(load for _, load in self._coming.values())]
            if figures := next((load.figures for load in loads if request in load.requests), None):
                figures.bytes = (figures.bytes or 0) + max(round(event["encodedDataLength"]), 0) or None

    def committed(self, frame: Json) -> None:
        """Begins a load, unless the browser shows a page of its own or one that it had kept in memory."""
        navigation, load = self._coming.get(frame["id"], ("", _Load()))
        self._latest.is_over = True
        if navigation == frame["loaderId"] and frame["url"].startswith("http") and not load.url:
            load.url = frame["url"] + frame.get("urlFragment", "")
            self._latest = self._shown[frame["id"]] = load
            if len(self._new) < _MOST_IN_A_STEP:
                self._new.append(load)

    def reported(self, realm: Realm, report: str) -> None:
        load = self._shown.get(realm.frame)
        if not load or load.realm not in (None, realm):
            return
        told, figures = json.loads(report), load.figures
        load.realm, load.is_over = realm, load.is_over or told["over"]
        figures.ttfb_ms, figures.lcp_ms = (round(told[name]) if name in told else None for name in ("ttfb", "lcp"))
        figures.cls = round(told["cls"], 4) if "cls" in told else None


def _address(url: str, vault: Vault, home: str) -> str:
    """Returns an address as a result may hold it: scrubbed, with no query, and with no origin if that is `home`."""
    origin = origin_of(url)
    shown = vault.for_output(vault.scrub(url))  # whole, since a secret may reach into the query
    path = re.split("[?#]", re.sub("^[^/]*//[^/]*", "", shown))[0]
    return excerpt(path if origin == home else vault.scrub(origin) + path, 120)
