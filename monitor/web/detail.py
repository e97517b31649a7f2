"""Gathers one check or one incident in full, as its page shows it and the API returns it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Literal

from pydantic import BaseModel

from monitor.domain.result import Result, first_text_ms
from monitor.domain.verdict import Cause, Verdict
from monitor.store.alert_tables import acks_in_force, acks_of, ended_episodes, find_episode, notifications_of
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import Ack, Episode
from monitor.store.scripts import HealStatus, ScriptFolder
from monitor.web.overview import CheckSummary, View
from monitor.web.status import CheckStatus

_RUNS, _HEALS = 96, 20


class Point(BaseModel):
    run_id: str
    started_at: datetime
    verdict: Verdict
    cause: Cause | None
    healed: bool
    health_description: str
    duration_ms: int
    first_text_ms: int | None  # of its slowest reply


class HealSummary(BaseModel):
    run_id: str
    at: datetime
    status: HealStatus
    changes: list[str]


class Detail(BaseModel):
    """Each list has the newest first."""

    at: datetime
    check: CheckSummary
    runs: list[Point]
    incidents: list[Episode]
    heals: list[HealSummary]


def detail_of(view: View, status: CheckStatus) -> Detail:
    [check], name, home = view.overview([status]).checks, status.check, view.home
    results = view.history.newest(name, _RUNS)
    site = next((result.site for result in results if result.site), None)
    heals = ScriptFolder(home.scripts, name, site).readable_heals() if site else []
    return Detail(
        at=view.now,
        check=check,
        runs=[Point(**vars(result), first_text_ms=first_text_ms(result.steps)) for result in results],
        incidents=[*filter(None, [check.incident]), *ended_episodes(home, name)],
        heals=[
            HealSummary(run_id=heal.id, at=heal.at, status=heal.status, changes=heal.changes)
            for heal in heals[::-1][:_HEALS]
        ],
    )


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
