"""One page of the overview: the checks that its filters let through, and what is said of all of them."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Self
from urllib.parse import urlencode

from monitor.daemon.status import CheckStatus
from monitor.web.overview import NOT_PASSING, WORST_FIRST, Overview, View, state_of

_PAGE_SIZE = 50
_FAILING, _MUTED, _MISTAKES = "failing", "muted", "with mistakes"
STATES = (_FAILING, *WORST_FIRST, _MUTED, _MISTAKES)


@dataclass(frozen=True)
class Filters:
    state: str = ""
    tag: str = ""
    profile: str = ""
    q: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        return cls(**{field.name: query.get(field.name, "").strip() for field in fields(cls)})

    def __bool__(self) -> bool:
        return any(asdict(self).values())

    def let_through(self, check: CheckStatus, description: str) -> bool:
        text = f"{check.check} {description} {check.cause or ''} {check.health_description or ''}".casefold()
        return (
            self.state.lower() in ("", *_states_of(check))
            and self.tag.lower() in ("", *check.tags)
            and self.profile in ("", check.profile)
            and all(word in text for word in self.q.casefold().split())
        )

    def url(self, page: int) -> str:
        return "/?" + urlencode({name: value for name, value in asdict(self).items() if value} | {"page": page})


def _states_of(check: CheckStatus) -> list[str]:
    state = state_of(check)
    holds = {_FAILING: state in NOT_PASSING, _MUTED: check.muted_until, _MISTAKES: check.problems}
    return [state, *(name for name, does in holds.items() if does)]


@dataclass(frozen=True)
class Listing:
    overview: Overview  # with this page's checks
    filters: Filters
    page: int
    pages: int
    matching: int
    incidents: list[list[CheckStatus]]  # of the matching checks, those of a shared one together
    # Of the whole project.
    total: int
    states: Counter[str]
    tags: list[str]
    profiles: list[str]


def listing_of(view: View, query: Mapping[str, str]) -> Listing:
    def description(check: CheckStatus) -> str:
        flow = view.live.flow_named(check.flow)
        return flow.description or "" if flow else ""

    everything, filters = view.worst_first(), Filters.of(query)
    matching = [check for check in everything if filters.let_through(check, description(check))]
    pages, asked = max(math.ceil(len(matching) / _PAGE_SIZE), 1), query.get("page", "")[:9]
    page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
    incidents: dict[str, list[CheckStatus]] = {}
    for check in matching:
        if check.incident:
            incidents.setdefault(check.incident.id, []).append(check)
    return Listing(
        overview=view.overview(matching[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]),
        filters=filters,
        page=page,
        pages=pages,
        matching=len(matching),
        incidents=list(incidents.values()),
        total=len(everything),
        states=Counter(state for check in everything for state in _states_of(check)),
        tags=sorted({tag for check in everything for tag in check.tags}),
        profiles=sorted({check.profile for check in everything}),
    )
