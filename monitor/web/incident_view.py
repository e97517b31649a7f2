"""Gathers what the dashboard shows of one incident: how each of its checks stands, and what happened in it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Literal

from monitor.domain.result import Result
from monitor.store.alert_tables import acks_in_force, acks_of, find_episode, notifications_of, open_episodes
from monitor.store.history import History
from monitor.store.incidents import Ack, Episode
from monitor.web.views import View, state_of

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
class IncidentDetail:
    incident: Episode  # the part of the check that was asked for
    since: datetime  # of the whole incident
    until: datetime | None  # when its last check left it
    parts: list[Episode]  # the latest of each check, the open ones first
    states: dict[str, str]  # as they are now, of the checks that the project still has
    ack: Ack | None
    entries: list[TimelineEntry]


def incident_detail(view: View, check: str, since: datetime) -> IncidentDetail | None:
    """Describes the incident that the check joined at that time. It is open while any check is in it."""
    home = view.home
    if not (episodes := find_episode(home, check, since)):
        return None
    incident = episodes[0]
    still_open = [episode for episode in open_episodes(home) if episode.id == incident.id]
    latest = {episode.check: episode for episode in (*episodes, *still_open)}
    acks = acks_of(home, incident.id)
    entries = [
        *_runs(view.history, incident),
        *(TimelineEntry(row.at, "ack", row.by, row.reason) for row in acks),
        *(
            TimelineEntry(row.settled_at or row.at, "notice", row.subject, f"To {row.to}. {row.summary}")
            for row in notifications_of(home, incident.id)
            if row.subject
        ),
    ]
    return IncidentDetail(
        incident=incident,
        since=min(episode.since for episode in episodes),
        until=None if still_open else max(episode.until or view.now for episode in episodes),
        parts=sorted(latest.values(), key=lambda episode: (episode.until is not None, episode.check)),
        states={status.check: state_of(status) for status in view.status.checks if status.check in latest},
        ack=acks_in_force(home).get(still_open[0].check) if still_open else next(reversed(acks), None),
        entries=sorted(entries, key=lambda entry: entry.at),
    )


def _runs(history: History, incident: Episode) -> list[TimelineEntry]:
    """Returns the entries for an incident's runs, up to the pass that ended it."""
    end = [incident.until + timedelta(seconds=1)] if incident.until else []
    runs = list(islice(history.since(incident.check, incident.since, *end), _MOST_RUNS))[::-1]
    entries = []
    for _, group in groupby(runs, key=lambda run: (run.verdict, run.cause)):
        alike = tuple(group)
        parts = [alike] if len(alike) > _MOST_ALIKE else [(run,) for run in alike]
        entries += [TimelineEntry(part[0].started_at, "runs", part[0].health_description, runs=part) for part in parts]
    return entries
