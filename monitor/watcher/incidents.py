"""The life of an incident, as pure functions of a check's standing, its rules and the time."""

from datetime import datetime, timedelta
from typing import Any

from monitor.domain.result import Result
from monitor.store.events import Reason
from monitor.store.incidents import OVERDUE, Incident, Standing, Told
from monitor.watcher import flapping
from monitor.watcher.gist import is_graver
from monitor.watcher.rules import Rules

_SLACK = timedelta(minutes=1)  # for a run to get a worker and a browser


def ended_at(result: Result) -> datetime:
    return result.started_at + timedelta(milliseconds=result.duration_ms)


def observe(standing: Standing, result: Result, rules: Rules, now: datetime, *, backing_off: bool = False) -> Standing:
    """The standing after one more result."""
    newer_failure = standing.failures and standing.latest and result.started_at < standing.latest.started_at <= now
    if result.verdict.ok and newer_failure:
        return standing  # a pass that arrives late says nothing about now
    was_overdue = standing.incident is not None and standing.incident.verdict == OVERDUE
    failed = result.verdict in rules.verdicts or (was_overdue and not result.verdict.ok)
    if not rules.flapping:
        standing = _with(standing, recent="", flapping=None)
    elif failed or result.verdict.ok:
        standing = flapping.counted(standing, result, failed=failed)
    standing = _with(standing, heard_at=min(ended_at(result), now), site=result.site or standing.site)
    if result.verdict.ok:
        passing_since = None if standing.failures else standing.passing_since
        standing = _with(standing, last_pass=result.started_at, passing_since=passing_since or result.started_at)
    if failed:
        return _failed(standing, result, rules, backing_off)
    if not result.verdict.ok:
        return standing
    standing = _with(standing, failures=0, failing_since=None, waits_for=None)
    if standing.flapping and standing.incident:
        return standing
    return _with(standing, incident=None, excused=False, latest=result if standing.told else None)


def _failed(standing: Standing, result: Result, rules: Rules, backing_off: bool) -> Standing:
    since, before = standing.failing_since or result.started_at, standing.incident
    standing = _with(standing, failures=standing.failures + 1, failing_since=since, latest=result)
    if standing.failures < rules.after_failures and not (backing_off or before or standing.told or standing.flapping):
        return standing
    is_outage = backing_off or standing.failures >= max(flapping.OUTAGE, rules.after_failures)
    incident = Incident(check=standing.check, verdict=result.verdict, cause=result.cause, since=since)
    if before:
        incident = incident.model_copy(update={"since": before.since, "shared": before.shared})
    elif standing.told:  # its recovery was held back, so to everyone else this is still that incident
        incident = incident.model_copy(update={"shared": standing.told.incident.shared})
    if standing.flapping and not is_outage:
        incident = _while_flapping(before, incident)
    may_be_news = standing.told and standing.told.presumed
    return _with(standing, incident=incident, told=None if may_be_news else standing.told)


def _while_flapping(before: Incident | None, now: Incident) -> Incident:
    """It only ever gets graver, and an outage stays one. Otherwise its names would take turns, each with a notice."""
    if before is None:
        return now.model_copy(update={"flapping": True})
    return before if is_graver(before.verdict, now.verdict) else now.model_copy(update={"flapping": before.flapping})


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


def overdue_after(turn: datetime, rules: Rules) -> datetime:
    """By then even the slowest run of that turn would have ended."""
    return turn + rules.longest_run + _SLACK


def notice_silence(standing: Standing, rules: Rules, now: datetime) -> Standing:
    turn = turn_owed(standing, rules)
    if turn is None or now <= overdue_after(turn, rules):
        return standing
    opened = standing.incident or Incident(check=standing.check, verdict=OVERDUE, since=turn)
    incident = opened.model_copy(update={"verdict": OVERDUE, "cause": None, "flapping": False})
    return _with(standing, incident=incident, recent="", flapping=None)


def decide(standing: Standing, remind_every: timedelta | None, now: datetime) -> Reason | None:
    """Why a notice is due, if one is: the gap between how things are and what people last heard."""
    incident, told = standing.incident, standing.told
    if told is None:
        return Reason.OPENED if incident else None
    if incident is None:
        return Reason.RECOVERED
    if (incident.verdict, incident.flapping) != (told.incident.verdict, told.incident.flapping):
        return Reason.CHANGED
    return Reason.REMINDER if remind_every and now - told.at >= remind_every and not incident.flapping else None


def tell(standing: Standing, now: datetime) -> Standing:
    if standing.incident:
        return _with(standing, told=Told(incident=standing.incident, at=now))
    return _with(standing, told=None, latest=None)


def _with(standing: Standing, **changes: Any) -> Standing:
    return standing.model_copy(update=changes)
