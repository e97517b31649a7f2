"""Which requests an action caused. Any other request is evidence, never a cause."""

import math
import re
from collections.abc import Sequence
from urllib.parse import unquote_plus, urlsplit

from monitor.domain.site import Site
from monitor.domain.text import has_text, words
from monitor.domain.traffic import SOCKET, Deed, Request

WITH_THE_ACTION = 1.0  # seconds
_TELEMETRY = re.compile(r"/(analytics|telemetry|metrics|beacon|collect|track|rum|heartbeat|envelope)(/events?)?/?$")


def requests_of(deeds: Sequence[Deed], since: Deed, requests: Sequence[Request], site: Site) -> list[Request]:
    """Those caused by `since` and the actions after it. `deeds` are all of the attempt's."""
    ends = [*(deed.at for deed in deeds[1:]), math.inf]
    return [
        request
        for deed, end in zip(deeds, ends, strict=False)
        if deed.at >= since.at
        for request in _caused_by(deed, deeds, [one for one in requests if one.started < end], site)
    ]


def carries(request: Request, deed: Deed) -> bool:
    """Whether the request holds text that was typed for this action."""
    if not deed.carried or request.kind not in ("fetch", "xhr", "eventsource", "document", "socket"):
        return False
    sent = f"{request.body} {unquote_plus(request.body)} {unquote_plus(urlsplit(request.url).query)}"
    sent = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), sent)
    sent = " ".join(re.findall(r"[^\W_]+", re.sub(r"\\+[nrt]", " ", sent)))
    return any(has_text(sent, words(text)) for text in deed.carried)


def delivered(own: Sequence[Request]) -> bool:
    return any(request.writes or request.top or request.method == SOCKET for request in own)


def _caused_by(deed: Deed, deeds: Sequence[Deed], requests: Sequence[Request], site: Site) -> list[Request]:
    later = [request for request in requests if request.started >= deed.at]
    if deed.incidental:
        return [request for request in later if request.top]
    later = [one for one in later if one.top or not _TELEMETRY.search(one.path)]
    carriers = [request for request in later if carries(request, deed)]
    # Analytics may be sent the same text; a widget's own server, though, is elsewhere too.
    carriers = [one for one in carriers if one.method == SOCKET or _to_site(one, site, deed)] or carriers[:1]
    own: list[Request] = []
    began, window_closes = deed.at, math.inf
    for request in later:
        prompt = request.started < min(began + WITH_THE_ACTION, window_closes)
        sends = request.writes and request.kind in ("fetch", "xhr", "document")
        if request.top or any(request is carrier for carrier in carriers):
            own.append(request)
            window_closes = min(window_closes, request.started + (0 if request.top else WITH_THE_ACTION / 4))
        elif prompt and sends and _to_site(request, site, deed) and not _polls(request, requests, deed, deeds):
            own.append(request)
            began = request.ended or began  # one write may wait for another, as when a token is fetched first
    return own


def _polls(request: Request, requests: Sequence[Request], deed: Deed, deeds: Sequence[Deed]) -> bool:
    """The page has sent the like before, unasked. The body counts, since one endpoint may serve every action."""
    shape = re.sub(r"\d+", "", request.body)
    earlier = [one for one in requests if one.started < deed.at and one.line == request.line]
    times = [one.started for one in earlier if re.sub(r"\d+", "", one.body) == shape]
    asking = [one.at for one in deeds if one.tool in ("click", "press_key") and not one.incidental]
    return len(times) > max(1, sum(any(0 <= time - at < WITH_THE_ACTION for time in times) for at in asking))


def _to_site(request: Request, site: Site, deed: Deed) -> bool:
    origins = [site.origin, *site.allowed_origins, deed.control.origin if deed.control else ""]
    return _domain(request.origin) in map(_domain, origins)


def _domain(origin: str) -> str:
    """`example.com` for `api.example.com`, and `example.co.uk` likewise."""
    host = urlsplit(origin).hostname or ""
    found = re.search(r"[^.]+\.((com?|org|net|ac|gov|edu|ne|or)\.[a-z]{2}|[a-z-]+)$", host)
    return found[0] if found else host
