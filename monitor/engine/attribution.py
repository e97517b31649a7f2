"""Whose a request is: the site's or another's, and an action's work or something that the page sends by itself."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from urllib.parse import unquote, unquote_plus, urlsplit

from rapidfuzz import fuzz

from monitor.domain import statuses
from monitor.domain.origins import registered_domain
from monitor.domain.script import Purpose
from monitor.domain.site import Site
from monitor.domain.text import has_text, without_ids, words
from monitor.domain.traffic import NAVIGATIONS, SOCKET, Interaction, Request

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
    """Whether both have one registered domain. Two customers of one hosting service are two sites."""
    hosts = urlsplit(origin).hostname, urlsplit(other).hostname
    return bool(hosts[0] and hosts[1]) and (
        hosts[0] == hosts[1] or registered_domain(hosts[0]) == registered_domain(hosts[1])
    )


def is_of_site(origin: str, site: Site) -> bool:
    return site.trusts(origin) or origin in site.header_origins or same_site(origin, site.origin)


def is_telemetry(request: Request) -> bool:
    """Whether its path sounds like telemetry. Such a write still counts if it turns out to be an action's work."""
    is_named = _REPORTS.search(request.path) or (request.method != "GET" and _FIGURES.search(request.path))
    return not request.top and bool(is_named)


def _may_be_tracking(request: Request) -> bool:
    return not request.top and bool(_TRACKING.search(request.path))


def is_ignored(url: str, site: Site) -> bool:
    """Whether `ignore_requests` covers it. A pattern names a path or a host or both, and all that is below that."""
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
    """Returns what `ignore_requests` needs to cover this request in later runs too."""
    return re.sub(r"\{\{.*?\}\}|…", "*", _host_if_other(request, site) + _without_ids(request))


def signature(request: Request, site: Site) -> str:
    """Names the request in the same way from run to run, such as `GET /assets/app.*.js`."""
    return f"{request.method} {_host_if_other(request, site)}{_without_ids(request)}"


def _host_if_other(request: Request, site: Site) -> str:
    return "" if site.is_home(request.origin) else urlsplit(request.origin).netloc


def _without_ids(request: Request) -> str:
    path = request.path[:200]
    path = _LAST_HASH.sub("*", path) if request.kind in _FILE_KINDS else path
    path = _GENERATED.sub(lambda part: part[0] if re.fullmatch(r"v\d|woff2", part[0]) else "*", path)
    return re.sub(r"\*([._~-]?\*)+", "*", path)


def requests_of(
    interactions: Sequence[Interaction], chosen: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[Request]:
    """Returns the requests that the chosen actions caused. `interactions` are all of the attempt's actions."""
    ends = {id(interaction): later.at for interaction, later in pairwise(interactions)}
    caused: list[Request] = []
    for interaction in chosen:
        until_the_next = [request for request in requests if request.started < ends.get(id(interaction), math.inf)]
        caused += _caused_by(interaction, interactions, until_the_next, site)
    return caused


def _caused_by(
    interaction: Interaction, interactions: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[Request]:
    later = [request for request in requests if request.started >= interaction.at]
    if interaction.incidental:
        return [request for request in later if request.top]
    own = _prompted(interaction, interactions, requests, site)
    if not own:  # a name that sounds like telemetry is only a hint, and the typed text says what a request is for
        own = [request for request in later if carries(request, interaction) and _to_site(request, site, interaction)]
    own = [request for request in own if not _may_be_tracking(request)] or own
    notes = [sent for sent in own if sent.failed and _is_side_note(sent, own, interaction, interactions)]
    own = [request for request in own if all(request is not note for note in notes)]
    failed, taken = [request for request in own if request.failed], set(map(id, own))
    others = [request for request in later if id(request) not in taken]
    retries = [request for request in others if any(is_retry(request, first) for first in failed)]
    return sorted([*own, *retries], key=lambda request: request.started)


def _prompted(
    interaction: Interaction, interactions: Sequence[Interaction], requests: Sequence[Request], site: Site
) -> list[Request]:
    later = [request for request in requests if request.started >= interaction.at and not is_telemetry(request)]
    with_text = [request for request in later if carries(request, interaction)]
    # Analytics may be sent the same text; a widget's own server, though, is elsewhere too.
    carriers = [request for request in with_text if request.socket or _to_site(request, site, interaction)]
    carriers = carriers or with_text[:1]
    carrying, origins = set(map(id, carriers)), {request.origin for request in carriers}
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


def _sends(request: Request, site: Site, interaction: Interaction) -> bool:
    is_message = request.socket is not None and len(request.body) > _PING
    is_write = request.writes and request.kind in ("fetch", "xhr", "document")
    return (is_message or is_write) and _to_site(request, site, interaction)


def _polls(
    request: Request, requests: Sequence[Request], interaction: Interaction, interactions: Sequence[Interaction]
) -> bool:
    """Whether the page has sent the like before, unasked. The body counts, since one endpoint may serve all."""
    shape = re.sub(r"\d+", "", request.body)
    earlier = [other for other in requests if other.started < interaction.at and other.line == request.line]
    times = [other.started for other in earlier if re.sub(r"\d+", "", other.body) == shape]
    asking = [other.at for other in interactions if other.tool in ("click", "press_key") and not other.incidental]
    return len(times) > max(1, sum(any(0 <= time - at < WITH_THE_ACTION for time in times) for at in asking))


def _to_site(request: Request, site: Site, interaction: Interaction) -> bool:
    origins = [site.origin, *site.allowed_origins, interaction.control.origin if interaction.control else ""]
    return any(same_site(request.origin, origin) for origin in origins)


def is_retry(request: Request, first: Request) -> bool:
    """Whether it repeats `first`. The body and the query count, since one endpoint may serve every action."""
    if request is first or request.started < first.started or request.line != first.line:
        return False
    if not request.writes and _stable_query(request) != _stable_query(first):
        return False
    sent, sent_first = (words(without_ids(body[:2000])) for body in (request.body, first.body))
    return sent == sent_first or fuzz.token_set_ratio(sent, sent_first) >= _SAME_REQUEST


def _stable_query(request: Request) -> set[str]:
    """Returns the query without what a retry may change: a count of tries, a time or a token."""
    parts = _CHANGING_VALUE.sub("", urlsplit(request.url).query).split("&")
    return {part for part in parts if part.partition("=")[2] and not re.match(r"(?i)\w*(try|attempt)\w*=", part)}


def may_be_work(request: Request, interaction: Interaction) -> bool:
    """Whether it may be the action's work, as opposed to a picture, a ping, or a report of the action."""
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
    """Whether the page only asked for a feature that the site lacks, and got on without it.

    `sends` are the routes that the action wrote to when it worked.
    """
    if request.method != "POST" or request.status not in _NO_SUCH_FEATURE or request.top:
        return False
    succeeded = [other for other in traffic if other.answered and not other.failed]
    later = [other for other in succeeded if other.started >= request.started and may_be_work(other, interaction)]
    got_on = any(other.kind in ("fetch", "xhr") for other in later)
    earlier = {other.route for other in succeeded if other.started >= interaction.at}
    did_its_work = request.route not in sends and (not sends or not earlier.isdisjoint(sends))
    return got_on and did_its_work and not carries(request, interaction)


def delivered(own: Sequence[Request]) -> bool:
    return any(request.writes or request.top or request.method == SOCKET for request in own)


def routes_written(own: Sequence[Request]) -> list[str]:
    done = [request for request in own if request.writes and request.status and not statuses.is_error(request.status)]
    return list(dict.fromkeys(request.route for request in done))


def _is_side_note(
    request: Request, own: Sequence[Request], interaction: Interaction, interactions: Sequence[Interaction]
) -> bool:
    """Whether it is a short write with none of the typed text, right after which all of that text was sent."""
    if request.top or not 0 < len(request.body) < _SHORT_NOTE or carries(request, interaction):
        return False
    if not _sends_only_typing(interaction, interactions):
        return False
    at_once = [other for other in own if 0 <= other.started - request.started < _AT_ONCE]
    sent = [other for other in at_once if other.writes and not other.failed]
    return all(any(holds_text(other, text) for other in sent) for text in interaction.carried)


def _sends_only_typing(interaction: Interaction, interactions: Sequence[Interaction]) -> bool:
    """Whether nothing was ticked, chosen or attached for the action, so that its text traces its work."""
    earlier = reversed([other for other in interactions if other.at < interaction.at and not other.incidental])
    entered = list(takewhile(lambda other: other.job not in (Purpose.CLICK, Purpose.NONE), earlier))
    is_all_typed = all(entry.job == Purpose.FILL for entry in entered)
    return bool(entered) and len(entered) == len(interaction.carried) and is_all_typed


def side_notes(interactions: Sequence[Interaction], requests: Sequence[Request]) -> list[Request]:
    failed = [request for request in requests if request.failed and request.writes]
    return [
        request
        for interaction in interactions
        for request in failed
        if 0 <= request.started - interaction.at < WITH_THE_ACTION
        and _is_side_note(request, requests, interaction, interactions)
    ]


@dataclass
class PageTraffic:
    """The site's own requests. Pages themselves and telemetry are left out."""

    set_off: list[Request] = field(default_factory=list)
    background: list[Request] = field(default_factory=list)
    reissued: list[Request] = field(default_factory=list)  # of both: sent again once answered, as a long poll is


@dataclass(frozen=True)
class OutsideWrite:
    """A write that came with an action, but went to another site or to an address that sounds like telemetry."""

    request: Request
    is_only_write: bool  # no other write of the action got through
    failed_unprompted: bool  # the page had already failed to send the like by itself


def sorted_traffic(interactions: Sequence[Interaction], requests: Sequence[Request], site: Site) -> PageTraffic:
    traffic, actions = PageTraffic(), [interaction.at for interaction in interactions]
    latest: dict[str, Request] = {}  # by line
    repeats, until = Counter[str](), 0.0
    for request in requests:
        if request.top:
            latest, repeats, until = {}, Counter(), (request.ended or request.started) + _FOLLOWS_WITHIN
        if request.top or request.kind not in (*DATA, *CODE, *PICTURES) or not is_of_site(request.origin, site):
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
    """Finds an action's outside writes. A link only opens its page and a box takes text, so neither has any."""
    only_moves = interaction.tool in (*NAVIGATIONS, "hover") or bool(interaction.control and interaction.control.href)
    if only_moves or interaction.incidental or interaction.job in (Purpose.FILL, Purpose.ENTRY, Purpose.LAUNCHER):
        return []
    own = requests_of(interactions, [interaction], requests, site)
    ends = [request.started for request in own if request.top]
    ends += [other.at for other in interactions if other.at > interaction.at]
    until = max([interaction.at, *(request.ended or 0 for request in own if not request.is_stream)]) + WITH_THE_ACTION
    writes = [sent for sent in requests if sent.writes and sent.kind in ("fetch", "xhr") and not sent.held]
    outside = [
        write
        for write in writes
        if interaction.at <= write.started < min([until, *ends])
        and (is_telemetry(write) or _may_be_tracking(write) or not is_of_site(write.origin, site))
        and all(write is not other for other in own)
        and not _is_side_note(write, own, interaction, interactions)
    ]
    through = [request for request in (*own, *outside) if (request.writes or request.socket) and not request.failed]
    failing = {(write.origin, write.route) for write in writes if write.failed and write.started < interaction.at}
    return [
        OutsideWrite(write, all(other is write for other in through), (write.origin, write.route) in failing)
        for write in outside
    ]


def _follows(request: Request, previous: Request, acted_at: float) -> bool:
    """Whether the same request has succeeded, and nothing has been done since to make the page ask again."""
    has_succeeded = previous.ended is not None and acted_at < previous.ended <= request.started and not previous.failed
    is_same = without_ids(previous.body[:2000]) == without_ids(request.body[:2000])
    return request.kind in DATA and has_succeeded and is_same


def _query(request: Request) -> str:
    return without_ids(urlsplit(request.url).query)
