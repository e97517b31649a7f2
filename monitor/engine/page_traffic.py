"""Sorting a page's requests into those that an action set off, and those that it sends by itself."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from monitor.domain.script import Purpose
from monitor.domain.site import Site
from monitor.domain.text import without_ids
from monitor.domain.traffic import NAVIGATIONS, Interaction, Request
from monitor.engine.attribution import (
    WITH_THE_ACTION,
    is_side_note,
    is_sites,
    is_telemetry,
    may_be_tracking,
    requests_of,
)

DATA = ("fetch", "xhr", "eventsource", "document")  # kinds of request
CODE = ("script", "stylesheet")
PICTURES = ("image", "font")
_FOLLOWS_WITHIN = 2  # seconds from an action, or from the answer to a request that it set off
_REISSUED_WITHIN = 0.5  # seconds from the end of one long poll to the next
_REPEATS_OF_A_POLL = 2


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
