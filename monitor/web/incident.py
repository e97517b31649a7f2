"""One incident: its checks, and what happened in it, in order."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Literal

from monitor.domain.result import Result
from monitor.store.acks import Ack, acks_of
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import Incident, find_incident
from monitor.store.sent import sent_about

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
    incident: Incident
    others: list[Incident]  # that share it
    ack: Ack | None
    entries: list[TimelineEntry]


def incident_story(home: Home, history: History, check: str, since: datetime) -> IncidentStory | None:
    if not (found := find_incident(home, check, since)):
        return None
    incident, *others = found
    acks = acks_of(home, incident.id)
    entries = [
        *_runs(history, incident),
        *(TimelineEntry(one.at, "ack", one.by, one.reason) for one in acks),
        *(
            TimelineEntry(one.at, "notice", one.subject, f"To {one.destination}. {one.summary}")
            for one in sent_about(home, incident.id)
        ),
    ]
    return IncidentStory(incident, others, acks[-1] if acks else None, sorted(entries, key=lambda entry: entry.at))


def _runs(history: History, incident: Incident) -> list[TimelineEntry]:
    """Up to the pass that ended it."""
    end = [incident.until + timedelta(seconds=1)] if incident.until else []
    runs = list(islice(history.since(incident.check, incident.since, *end), _MOST_RUNS))[::-1]
    entries = []
    for _, group in groupby(runs, key=lambda run: (run.verdict, run.cause)):
        alike = tuple(group)
        parts = [alike] if len(alike) > _MOST_ALIKE else [(run,) for run in alike]
        entries += [TimelineEntry(part[0].started_at, "runs", part[0].health_description, runs=part) for part in parts]
    return entries
