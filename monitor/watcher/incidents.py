"""The life of an incident, as pure functions of a check's standing, its rules and the time."""

from datetime import datetime, timedelta
from typing import Any

from monitor.domain.result import Result
from monitor.store.events import Reason
from monitor.store.incidents import OVERDUE, Incident, Standing, Told
from monitor.watcher.rules import Rules

_SLACK = timedelta(minutes=1)  # for a run to get a worker and a browser


def ended_at(result: Result) -> datetime:
    return result.started_at + timedelta(milliseconds=result.duration_ms)


def observe(standing: Standing, result: Result, rules: Rules, now: datetime, *, backing_off: bool = False) -> Standing:
    """The standing after one more result."""
    newer_failure = standing.failures and standing.latest and result.started_at < standing.latest.started_at <= now
    if result.verdict.ok and newer_failure:
        return standing  # a pass that arrives late says nothing about now
    standing = _with(standing, heard_at=min(ended_at(result), now), site=result.site or standing.site)
    if result.verdict.ok:
        standing = _with(standing, last_pass=result.started_at)
    was_overdue = standing.incident and standing.incident.verdict == OVERDUE
    if result.verdict in rules.verdicts or (was_overdue and not result.verdict.ok):
        return _failed(standing, result, 1 if backing_off else rules.after_failures)
    if result.verdict.ok:
        return _with(standing, incident=None, failures=0, failing_since=None, latest=result if standing.told else None)
    return standing


def _failed(standing: Standing, result: Result, enough: int) -> Standing:
    since = standing.failing_since or result.started_at
    standing = _with(standing, failures=standing.failures + 1, failing_since=since, latest=result)
    if standing.failures < enough and not (standing.incident or standing.told):
        return standing
    since = standing.incident.since if standing.incident else since
    incident = Incident(check=standing.check, verdict=result.verdict, cause=result.cause, since=since)
    may_be_news = standing.told and standing.told.presumed
    return _with(standing, incident=incident, told=None if may_be_news else standing.told)


def follow_schedule(standing: Standing, rules: Rules, now: datetime, backoff: datetime | None) -> Standing:
    """No run is owed from before the schedule was first seen, or during a backoff."""
    zone = f" ({rules.zone})" if rules.schedule and rules.schedule.cron else ""
    schedule = rules.schedule.describe() + zone if rules.schedule else None
    if schedule != standing.schedule:
        standing = _with(standing, schedule=schedule, scheduled_at=now)
    if not schedule and standing.incident and standing.incident.verdict == OVERDUE:
        standing = _with(standing, incident=None, told=None)  # no run will come to close it
    return standing if backoff == standing.backoff_until else _with(standing, backoff_until=backoff)


def turn_owed(standing: Standing, rules: Rules) -> datetime | None:
    known = [moment for moment in (standing.heard_at, standing.scheduled_at, standing.backoff_until) if moment]
    return rules.next_turn(max(known)) if known else None


def notice_silence(standing: Standing, rules: Rules, now: datetime) -> Standing:
    """Overdue means that even the slowest run of its next turn would have ended by now."""
    turn = turn_owed(standing, rules)
    if turn is None or now <= turn + rules.longest_run + _SLACK:
        return standing
    since = standing.incident.since if standing.incident else turn
    return _with(standing, incident=Incident(check=standing.check, verdict=OVERDUE, since=since))


def decide(standing: Standing, remind_every: timedelta | None, now: datetime) -> Reason | None:
    """Why a notice is due, if one is: the gap between how things are and what people last heard."""
    incident, told = standing.incident, standing.told
    if told is None:
        return Reason.OPENED if incident else None
    if incident is None:
        return Reason.RECOVERED
    if incident.verdict != told.incident.verdict:
        return Reason.CHANGED
    return Reason.REMINDER if remind_every and now - told.at >= remind_every else None


def tell(standing: Standing, now: datetime) -> Standing:
    if standing.incident:
        return _with(standing, told=Told(incident=standing.incident, at=now))
    return _with(standing, told=None, latest=None)


def _with(standing: Standing, **changes: Any) -> Standing:
    return standing.model_copy(update=changes)
