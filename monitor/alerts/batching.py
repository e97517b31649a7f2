"""Which of the events that one destination is owed share a notice. Pure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from monitor.alerts.summary import EventSummary, summary_of
from monitor.store.events import Event, Reason

GROUP_WAIT = timedelta(seconds=30)
MOST_AT_ONCE = 5  # more notices than this become one digest


@dataclass(frozen=True)
class Batch:
    events: tuple[Event, ...]
    digest: bool = False


def batches(events: Sequence[Event], now: datetime, company: Callable[[Event], int]) -> list[Batch]:
    """What to send now, in order. `company` is how many checks, its own included, could share an event's notice."""
    groups = _groups(events)
    ripe = [len(group) >= company(group[0]) or abs(now - group[0].at) >= GROUP_WAIT for group in groups]
    while ripe and not ripe[-1]:  # one that is ripe takes those before it along, to keep the order
        ripe.pop()
    if len(ripe) > MOST_AT_ONCE:
        return [Batch(tuple(events), digest=True)]
    return [Batch(tuple(group)) for group in groups[: len(ripe)]]


def _groups(events: Sequence[Event]) -> list[list[Event]]:
    groups: list[list[Event]] = []
    newest_alike: dict[object, int] = {}
    newest_about: dict[str, int] = {}
    for event in events:
        summary = summary_of(event)
        kind = _kind(event, summary)
        # Joining an older group must not put a check's news ahead of its own earlier news.
        if newest_alike.get(kind, -1) <= newest_about.get(summary.identity, -1):
            newest_alike[kind] = len(groups)
            groups.append([])
        groups[newest_alike[kind]].append(event)
        newest_about[summary.identity] = newest_alike[kind]
    return groups


def _kind(event: Event, summary: EventSummary) -> object:
    if event.shared and event.reason == Reason.RECOVERED:
        return event.shared.id
    return event.reason, summary.headline, event.shared.cause if event.shared else summary.cause, summary.site
