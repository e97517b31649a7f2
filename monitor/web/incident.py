"""One incident: its checks, and what happened in it, in order."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Literal

from monitor.domain.result import Result
from monitor.store.acks import acks_in_force, acks_of
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incident_log import find_episode, notifications_of
from monitor.store.incidents import Ack, Episode

_MOST_RUNS = 2000  # the newest, of an incident that has gone on for weeks
_MOST_ALIKE = 3  # runs in a row with one outcome that are each listed


@dataclass(frozen=True)
class TimelineEntry:
    at: datetime
    kind: Literal["runs", "notice", "ack"]
    text: str
    detail: str = ""
    runs: tuple[Result, ...] = ()  # in a row, with one verdict and cause; oldest first


@dataclass(frozen=True)
class IncidentStory:
    incident: Episode
    others: list[Episode]  # that share it
    ack: Ack | None
    entries: list[TimelineEntry]


def incident_story(home: Home, history: History, check: str, since: datetime) -> IncidentStory | None:
    if not (found := find_episode(home, check, since)):
        return None
    incident, *others = found
    acks = acks_of(home, incident.id)
    entries = [
        *_runs(history, incident),
        *(TimelineEntry(one.at, "ack", one.by, one.reason) for one in acks),
        *(
            TimelineEntry(one.settled_at or one.at, "notice", one.subject, f"To {one.to}. {one.summary}")
            for one in notifications_of(home, incident.id)
            if one.subject
        ),
    ]
    ack = (acks[-1] if acks else None) if incident.until else acks_in_force(home).get(check)
    return IncidentStory(incident, others, ack, sorted(entries, key=lambda entry: entry.at))


def _runs(history: History, incident: Episode) -> list[TimelineEntry]:
    """Up to the pass that ended it."""
    end = [incident.until + timedelta(seconds=1)] if incident.until else []
    runs = list(islice(history.since(incident.check, incident.since, *end), _MOST_RUNS))[::-1]
    entries = []
    for _, group in groupby(runs, key=lambda run: (run.verdict, run.cause)):
        alike = tuple(group)
        parts = [alike] if len(alike) > _MOST_ALIKE else [(run,) for run in alike]
        entries += [TimelineEntry(part[0].started_at, "runs", part[0].health_description, runs=part) for part in parts]
    return entries
