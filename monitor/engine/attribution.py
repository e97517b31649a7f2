"""Whose a request is: the site's or another's, and an action's work or something that the page sends by itself."""

import ipaddress
import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_plus, urlsplit

from rapidfuzz import fuzz

from monitor.domain import statuses
from monitor.domain.script import Purpose
from monitor.domain.site import Site
from monitor.domain.text import has_text, without_ids, words
from monitor.domain.traffic import NAVIGATIONS, SOCKET, Interaction, Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

DATA = ("fetch", "xhr", "eventsource", "document")  # kinds of request
CODE = ("script", "stylesheet")
PICTURES = ("image", "font")
_FOLLOWS_WITHIN = 2  # seconds from an action, or from the answer to a request that it set off
_REISSUED_WITHIN = 0.5  # seconds from the end of one long poll to the next
_REPEATS_OF_A_POLL = 2
_REPORTS = re.compile(
    r"/(telemetry|beacon|rum|heartbeat|envelope)(/(events?|track|collect))?/?$"
    r"|/(analytics|metrics)/(events?|track|collect)/?$"
    r"|^(/(api|v\d+|\w))*/(collect|track)(/events?)?/?$"
)
_FIGURES = re.compile(r"/(analytics|metrics)/?$")  # which a page may report, and may also read
_TRACKING = re.compile(r"/(collect|track)(/events?)?/?$")  # which customers also do, to parcels
# A bundler's hash has digits or capitals here and there, or else eight characters before the extension.
_LAST_HASH = re.compile(r"(?<=[.-])[\w-]{8}(?=\.\w+$)")
_GENERATED = re.compile(r"[^\W_]*(\d|[a-z][A-Z]+[a-z]{0,2}[A-Z]|[A-Z]{2}[a-z]{1,2}[A-Z])[^\W_]*|\b[a-f]{8,}\b")
_FILE_KINDS = ("script", "stylesheet", "image", "font")
WITH_THE_ACTION = 1.0  # seconds
_SAME_REQUEST = 85  # percent of its body; a retry may have a new token or time
_PING = 8  # characters
_AT_ONCE = 0.1  # seconds: sooner than a page that saves after a pause in the typing
_SHORT_NOTE = 500  # characters
_CHANGING_VALUE = re.compile(r"(?<==)[^&]*\d[^&]{7,}")  # in a query, such as a time or a token
_NO_SUCH_FEATURE = (404, 405)
_OF_SCRIPTS = ("fetch", "xhr", "eventsource", "document", "socket")


def same_site(origin: str, other: str) -> bool:
    """`app.example.co.uk` and `api.example.co.uk` are one site. Two customers of one hosting service are not."""
    hosts = urlsplit(origin).hostname, urlsplit(other).hostname
    return bool(hosts[0] and hosts[1]) and (hosts[0] == hosts[1] or _domain(hosts[0]) == _domain(hosts[1]))


def is_sites(origin: str, site: Site) -> bool:
    return origin in site.allowed_origins or origin in site.header_origins or same_site(origin, site.origin)


def is_telemetry(request: Request) -> bool:
    """A name is only a hint, so such a write still counts where it turns out to be an action's work."""
    is_named = _REPORTS.search(request.path) or (request.method != "GET" and _FIGURES.search(request.path))
    return not request.top and bool(is_named)


def may_be_tracking(request: Request) -> bool:
    return not request.top and bool(_TRACKING.search(request.path))


def is_ignored(url: str, site: Site) -> bool:
    """A pattern names a path, or a host with or without one. It also covers whatever is below that."""
    parts = urlsplit(unquote(url).lower()) if site.ignore_requests else urlsplit("")
    for written in site.ignore_requests:
        host, slash, path = unquote(written).lower().split("://")[-1].partition("/")
        is_there = not host or any(fnmatchcase(name or "", host) for name in (parts.hostname, parts.netloc))
        asked = f"{parts.path}?{parts.query}" if "?" in path else parts.path
        pattern = ".*".join(map(re.escape, f"{slash}{path}".rstrip("/").split("*")))
        if is_there and re.match(f"{pattern}($|[/&])", asked):
            return True
    return False


def pattern_for(request: Request, site: Site) -> str:
    """What `ignore_requests` needs to cover this request in later runs too."""
    return re.sub(r"\{\{.*?\}\}|…", "*", _host_if_other(request, site) + _without_ids(request))


def signature(request: Request, site: Site) -> str:
    """Such as `GET /assets/app.*.js`."""
    return f"{request.method} {_host_if_other(request, site)}{_without_ids(request)}"


def _host_if_other(request: Request, site: Site) -> str:
    return "" if site.is_home(request.origin) else urlsplit(request.origin).netloc


def _without_ids(request: Request) -> str:
    path = request.path[:200]
    path = _LAST_HASH.sub("*", path) if request.kind in _FILE_KINDS else path
    path = _GENERATED.sub(lambda part: part[0] if re.fullmatch(r"v\d|woff2", part[0]) else "*", path)
    return re.sub(r"\*([._~-]?\*)+", "*", path)


@lru_cache(maxsize=1024)
def _domain(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # a site on one host never needs it

    return PublicSuffixList()


def requests_of(
    interactions: Sequence[Interaction], chosen: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[Request]:
    """Those that the chosen actions caused. `interactions` are all of the attempt's."""
    ends = {id(interaction): later.at for interaction, later in pairwise(interactions)}
    return [
        request
        for interaction in chosen
        for request in _caused_by(
            interaction,
            interactions,
            [one for one in requests if one.started < ends.get(id(interaction), math.inf)],
            site,
        )
    ]


def is_retry(request: Request, first: Request) -> bool:
    """The body and the query count, since one endpoint may serve every action."""
    if request is first or request.started < first.started or request.line != first.line:
        return False
    if not request.writes and _query_of(request) != _query_of(first):
        return False
    sent, sent_first = (words(without_ids(one.body[:2000])) for one in (request, first))
    return sent == sent_first or fuzz.token_set_ratio(sent, sent_first) >= _SAME_REQUEST


def may_be_work(request: Request, interaction: Interaction) -> bool:
    """As opposed to a picture, a ping, or telling somebody that the action was taken."""
    origins = (interaction.before.origin, interaction.control.origin if interaction.control else "")
    is_nearby = any(same_site(request.origin, origin) for origin in origins)
    is_plain = request.kind in _OF_SCRIPTS and is_nearby and not is_telemetry(request)
    return request.kind == "document" or is_plain or carries(request, interaction)


def carries(request: Request, interaction: Interaction) -> bool:
    """Whether the request holds text that was typed for this action."""
    return any(holds_text(request, text) for text in interaction.carried)


def holds_text(request: Request, text: str) -> bool:
    if request.kind not in _OF_SCRIPTS:
        return False
    sent = f"{request.body} {unquote_plus(request.body)} {unquote_plus(urlsplit(request.url).query)}"
    sent = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), sent)
    sent = " ".join(re.findall(r"[^\W_]+", re.sub(r"\\+[nrt]", " ", sent)))
    return has_text(sent, words(text))


def is_probe(request: Request, interaction: Interaction, traffic: Sequence[Request], sends: Sequence[str]) -> bool:
    """The page asked whether the site has a feature, was told that it has not, and got on without it.

    `sends` are the routes that the action wrote to when it worked.
    """
    if request.method != "POST" or request.status not in _NO_SUCH_FEATURE or request.top:
        return False
    later = [one for one in traffic if one.started >= request.started and may_be_work(one, interaction)]
    done = {one.route for one in later if one.answered and not one.failed and one.kind in ("fetch", "xhr")}
    earlier = {one.route for one in traffic if one.started >= interaction.at and one.answered and not one.failed}
    did_its_work = request.route not in sends and (not sends or not earlier.isdisjoint(sends))
    return bool(done) and did_its_work and not carries(request, interaction)


def delivered(own: Sequence[Request]) -> bool:
    return any(request.writes or request.top or request.method == SOCKET for request in own)


def _caused_by(
    interaction: Interaction, interactions: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[Request]:
    later = [request for request in requests if request.started >= interaction.at]
    if interaction.incidental:
        return [request for request in later if request.top]
    own = _prompted(interaction, interactions, requests, [one for one in later if not is_telemetry(one)], site)
    # A name is only a hint. Where the action sent nothing else, the typed text says what the request is for.
    own = own or [one for one in later if carries(one, interaction) and _to_site(one, site, interaction)]
    own = [one for one in own if not may_be_tracking(one)] or own
    own = [one for one in own if not (one.failed and is_side_note(one, own, interaction, interactions))]
    failed, taken = [one for one in own if one.failed], set(map(id, own))
    retries = [one for one in later if id(one) not in taken and any(is_retry(one, first) for first in failed)]
    return sorted([*own, *retries], key=lambda request: request.started)


def _prompted(
    interaction: Interaction,
    interactions: Sequence[Interaction],
    requests: Sequence[Request],
    later: Sequence[Request],
    site: Site,
) -> list[Request]:
    carriers = [request for request in later if carries(request, interaction)]
    # Analytics may be sent the same text; a widget's own server, though, is elsewhere too.
    carriers = [one for one in carriers if one.socket or _to_site(one, site, interaction)] or carriers[:1]
    carrying, origins = set(map(id, carriers)), {one.origin for one in carriers}
    own: list[Request] = []
    began, window_closes, taken_until = interaction.at, math.inf, 0.0
    for request in later:
        if request.top or id(request) in carrying:
            own.append(request)
            window_closes = min(window_closes, request.started + (0 if request.top else WITH_THE_ACTION / 4))
            taken_until = 0 if request.top else (request.ended or request.started) + WITH_THE_ACTION
        elif request.is_stream and request.started < taken_until and request.origin in origins:
            own.append(request)  # the text is handed in on one request, and answered on the next
        elif request.started >= min(began + WITH_THE_ACTION, window_closes):
            continue
        elif _sends(request, site, interaction) and not _polls(request, requests, interaction, interactions):
            own.append(request)
            if not request.socket:  # one write may wait for another, as when a token is fetched first
                began = request.ended or began
    return own


def _sends_only_typing(interaction: Interaction, interactions: Sequence[Interaction]) -> bool:
    """Nothing was ticked, chosen or attached for it, so its work can be followed by the text."""
    earlier = reversed([one for one in interactions if one.at < interaction.at and not one.incidental])
    entered = list(takewhile(lambda one: one.job not in (Purpose.CLICK, Purpose.NONE), earlier))
    return (
        bool(entered) and len(entered) == len(interaction.carried) and all(one.job == Purpose.FILL for one in entered)
    )


def is_side_note(
    request: Request, own: Sequence[Request], interaction: Interaction, interactions: Sequence[Interaction]
) -> bool:
    """A short write with none of the typed text, straight after which the page sent all of that text regardless."""
    if request.top or not 0 < len(request.body) < _SHORT_NOTE or carries(request, interaction):
        return False
    if not _sends_only_typing(interaction, interactions):
        return False
    sent = [one for one in own if one.writes and not one.failed and 0 <= one.started - request.started < _AT_ONCE]
    return all(any(holds_text(one, text) for one in sent) for text in interaction.carried)


def _sends(request: Request, site: Site, interaction: Interaction) -> bool:
    is_message = request.socket is not None and len(request.body) > _PING
    is_write = request.writes and request.kind in ("fetch", "xhr", "document")
    return (is_message or is_write) and _to_site(request, site, interaction)


def _polls(
    request: Request, requests: Sequence[Request], interaction: Interaction, interactions: Sequence[Interaction]
) -> bool:
    """The page has sent the like before, unasked. The body counts, since one endpoint may serve every action."""
    shape = re.sub(r"\d+", "", request.body)
    earlier = [one for one in requests if one.started < interaction.at and one.line == request.line]
    times = [one.started for one in earlier if re.sub(r"\d+", "", one.body) == shape]
    asking = [one.at for one in interactions if one.tool in ("click", "press_key") and not one.incidental]
    return len(times) > max(1, sum(any(0 <= time - at < WITH_THE_ACTION for time in times) for at in asking))


def _to_site(request: Request, site: Site, interaction: Interaction) -> bool:
    origins = [site.origin, *site.allowed_origins, interaction.control.origin if interaction.control else ""]
    return any(same_site(request.origin, origin) for origin in origins)


def _query_of(request: Request) -> set[str]:
    """A retry may count itself, or have a new time or token."""
    parts = _CHANGING_VALUE.sub("", urlsplit(request.url).query).split("&")
    return {part for part in parts if part.partition("=")[2] and not re.match(r"(?i)\w*(try|attempt)\w*=", part)}


def routes_written(own: Sequence[Request]) -> list[str]:
    done = [request for request in own if request.writes and request.status and not statuses.is_error(request.status)]
    return list(dict.fromkeys(request.route for request in done))


@dataclass
class PageTraffic:
    """The site's own requests. Pages themselves and telemetry are left out."""

    set_off: list[Request] = field(default_factory=list)
    background: list[Request] = field(default_factory=list)
    reissued: list[Request] = field(default_factory=list)  # of both: sent again once answered, as a long poll is


@dataclass(frozen=True)
class OutsideWrite:
    """One that came with an action, but went to another site or to an address that sounds like telemetry."""

    request: Request
    is_only_write: bool  # no other write of the action got through
    failed_unprompted: bool  # the page had already failed to send the like by itself


def sorted_traffic(interactions: Sequence[Interaction], requests: Sequence[Request], site: Site) -> PageTraffic:
    traffic, actions = PageTraffic(), [one.at for one in interactions]
    latest: dict[str, Request] = {}  # by line
    repeats, until = Counter[str](), 0.0
    for request in requests:
        if request.top:
            latest, repeats, until = {}, Counter(), (request.ended or request.started) + _FOLLOWS_WITHIN
        if request.top or request.kind not in (*DATA, *CODE, *PICTURES) or not is_sites(request.origin, site):
            continue
        if is_telemetry(request) or request.held:
            continue
        done = bisect_right(actions, request.started)
        acted_at = actions[done - 1] if done else 0
        previous, latest[request.line] = latest.get(request.line), request
        is_repeat = previous is not None and _follows(request, previous, acted_at)
        if previous and is_repeat and request.started - (previous.ended or 0) < _REISSUED_WITHIN:
            traffic.reissued.append(request)
        is_repeat &= previous is not None and _query(previous) == _query(request)
        asked = f"{request.line} {_query(request)} {without_ids(request.body[:2000])}"
        repeats[asked] += is_repeat
        is_poll = is_repeat or repeats[asked] >= _REPEATS_OF_A_POLL
        if is_poll or request.started > max(until, acted_at + _FOLLOWS_WITHIN):
            traffic.background.append(request)
        else:
            traffic.set_off.append(request)
            is_retry = previous is not None and previous.failed  # a page that tries for ever must not keep this going
            until = until if is_retry else max(until, (request.ended or 0) + _FOLLOWS_WITHIN)
    return traffic


def outside_writes(
    interaction: Interaction, interactions: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[OutsideWrite]:
    """A link's work is to open its page, and a box's is to take text, so neither has any."""
    only_moves = interaction.tool in (*NAVIGATIONS, "hover") or bool(interaction.control and interaction.control.href)
    if only_moves or interaction.incidental or interaction.job in (Purpose.FILL, Purpose.ENTRY, Purpose.LAUNCHER):
        return []
    own = requests_of(interactions, [interaction], requests, site)
    ends = [one.started for one in own if one.top] + [one.at for one in interactions if one.at > interaction.at]
    until = max([interaction.at, *(one.ended or 0 for one in own if not one.is_stream)]) + WITH_THE_ACTION
    writes = [one for one in requests if one.writes and one.kind in ("fetch", "xhr") and not one.held]
    outside = [
        one
        for one in writes
        if interaction.at <= one.started < min([until, *ends])
        and (is_telemetry(one) or may_be_tracking(one) or not is_sites(one.origin, site))
        and all(one is not other for other in own)
        and not is_side_note(one, own, interaction, interactions)
    ]
    through = [one for one in (*own, *outside) if (one.writes or one.socket) and not one.failed]
    failing = {(one.origin, one.route) for one in writes if one.failed and one.started < interaction.at}
    return [
        OutsideWrite(one, all(other is one for other in through), (one.origin, one.route) in failing) for one in outside
    ]


def side_notes(interactions: Sequence[Interaction], requests: Sequence[Request]) -> list[Request]:
    failed = [one for one in requests if one.failed and one.writes]
    return [
        request
        for interaction in interactions
        for request in failed
        if 0 <= request.started - interaction.at < WITH_THE_ACTION
        and is_side_note(request, requests, interaction, interactions)
    ]


def _follows(request: Request, previous: Request, acted_at: float) -> bool:
    """The same request has succeeded, and nothing has been done since to make the page ask again."""
    has_succeeded = previous.ended is not None and acted_at < previous.ended <= request.started and not previous.failed
    is_same = without_ids(previous.body[:2000]) == without_ids(request.body[:2000])
    return request.kind in DATA and has_succeeded and is_same


def _query(request: Request) -> str:
    return without_ids(urlsplit(request.url).query)
