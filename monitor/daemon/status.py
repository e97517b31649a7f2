"""How everything stands right now, from the project's files and the record."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from monitor.config.project import Check
from monitor.daemon.reload import LiveProject
from monitor.domain.result import Result
from monitor.domain.verdict import Cause, Verdict
from monitor.store import pulse
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import Incident, open_incidents
from monitor.store.mutes import muted_until
from monitor.store.outbox import Outbox

_SILENCE = {"daemon": timedelta(seconds=20), "watcher": timedelta(minutes=1)}


class Process(BaseModel):
    alive: bool
    last_seen: datetime | None


class CheckStatus(BaseModel):
    check: str
    flow: str
    profile: str
    vars: dict[str, str]
    enabled: bool
    schedule: str | None
    # Of its latest run, if it has had one.
    run_id: str | None = None
    verdict: Verdict | None = None
    health: Literal["OK", "ERROR"] | None = None
    cause: Cause | None = None
    health_description: str | None = None
    started_at: datetime | None = None
    duration_ms: int | None = None

    failing_since: datetime | None
    incident: Incident | None
    muted_until: datetime | None
    backoff_until: datetime | None


class Status(BaseModel):
    daemon: Process
    watcher: Process
    outbox: int  # results that the watcher has not finished with
    tokens_today: int
    problems: list[str]
    checks: list[CheckStatus]


def status_of(live: LiveProject, history: History, now: datetime) -> Status:
    home, checks = Home(live.project.home), live.checks
    incidents = {incident.check: incident for incident in open_incidents(home)}
    muted = muted_until(home, now)
    return Status(
        daemon=process_of(home, "daemon", now),
        watcher=process_of(home, "watcher", now),
        outbox=len(Outbox(home.outbox).waiting()),
        tokens_today=history.tokens_spent(now.date()),
        problems=list(map(str, live.problems)),
        checks=[_check(check, history, incidents.get(check.name), muted.get(check.flow.name), now) for check in checks],
    )


def _check(
    check: Check, history: History, incident: Incident | None, muted: datetime | None, now: datetime
) -> CheckStatus:
    last = next(iter(history.newest(check.name, 1)), None)
    return CheckStatus(
        check=check.name,
        flow=check.flow.name,
        profile=check.profile.name,
        vars=check.vars,
        enabled=check.flow.enabled,
        schedule=check.flow.schedule.describe() if check.flow.schedule else None,
        failing_since=_failing_since(history, last) if last and not last.verdict.ok else None,
        incident=incident,
        muted_until=muted,
        backoff_until=_if_ahead(history.backoff_until(check.name), now),
        **(last.model_dump(include=CheckStatus.model_fields.keys() - {"flow", "profile", "vars"}) if last else {}),
    )


def _failing_since(history: History, last: Result) -> datetime:
    passed = history.last_pass(last.check)
    return (history.first_failure(last.check, after=passed.started_at if passed else None) or last).started_at


def process_of(home: Home, name: str, now: datetime) -> Process:
    seen = pulse.last_beat(home, name)
    return Process(alive=seen is not None and now - seen < _SILENCE[name], last_seen=seen)


def _if_ahead(moment: datetime | None, now: datetime) -> datetime | None:
    return moment if moment and moment > now else None
