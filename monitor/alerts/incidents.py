"""The life of an incident, as pure functions of a check's state, its alert policy and the time."""

from datetime import datetime, timedelta
from typing import Any

from monitor.alerts import flapping
from monitor.alerts.policy import AlertPolicy
from monitor.alerts.summary import is_graver
from monitor.domain.result import Result
from monitor.store.events import Reason
from monitor.store.incidents import OVERDUE, CheckState, Incident, LastNotice

_SLACK = timedelta(minutes=1)  # for a run to get a worker and a browser


def ended_at(result: Result) -> datetime:
    return result.started_at + timedelta(milliseconds=result.duration_ms)


def observe(
    check_state: CheckState, result: Result, policy: AlertPolicy, now: datetime, *, backing_off: bool = False
) -> CheckState:
    """The check's state after one more result."""
    newer_failure = (
        check_state.failures and check_state.latest and result.started_at < check_state.latest.started_at <= now
    )
    if result.verdict.ok and newer_failure:
        return check_state  # a pass that arrives late says nothing about now
    was_overdue = check_state.incident is not None and check_state.incident.verdict == OVERDUE
    failed = result.verdict in policy.verdicts or (was_overdue and not result.verdict.ok)
    if not policy.flapping:
        check_state = _with(check_state, recent="", flapping=None)
    elif failed or result.verdict.ok:
        check_state = flapping.counted(check_state, result, failed=failed)
    check_state = _with(check_state, heard_at=min(ended_at(result), now), site=result.site or check_state.site)
    if result.verdict.ok:
        passing_since = None if check_state.failures else check_state.passing_since
        check_state = _with(check_state, last_pass=result.started_at, passing_since=passing_since or result.started_at)
    if failed:
        return _failed(check_state, result, policy, backing_off)
    if not result.verdict.ok:
        return check_state
    check_state = _with(check_state, failures=0, failing_since=None, waits_for=None)
    if check_state.flapping and check_state.incident:
        return check_state
    return _with(check_state, incident=None, excused=False, latest=result if check_state.told else None)


def _failed(check_state: CheckState, result: Result, policy: AlertPolicy, backing_off: bool) -> CheckState:
    since, before = check_state.failing_since or result.started_at, check_state.incident
    check_state = _with(check_state, failures=check_state.failures + 1, failing_since=since, latest=result)
    is_in_trouble = backing_off or before or check_state.told or check_state.flapping
    if check_state.failures < policy.after_failures and not is_in_trouble:
        return check_state
    is_outage = backing_off or check_state.failures >= max(flapping.OUTAGE, policy.after_failures)
    incident = Incident(check=check_state.check, verdict=result.verdict, cause=result.cause, since=since)
    if before:
        incident = incident.model_copy(update={"since": before.since, "shared": before.shared})
    elif check_state.told:  # its recovery was held back, so to everyone else this is still that incident
        incident = incident.model_copy(update={"shared": check_state.told.incident.shared})
    if check_state.flapping and not is_outage:
        incident = _while_flapping(before, incident)
    may_be_news = check_state.told and check_state.told.presumed
    return _with(check_state, incident=incident, told=None if may_be_news else check_state.told)


def _while_flapping(before: Incident | None, now: Incident) -> Incident:
    """It only ever gets graver, and an outage stays one. Otherwise its names would take turns, each with a notice."""
    if before is None:
        return now.model_copy(update={"flapping": True})
    return before if is_graver(before.verdict, now.verdict) else now.model_copy(update={"flapping": before.flapping})


def follow_schedule(
    check_state: CheckState, policy: AlertPolicy, now: datetime, backoff: datetime | None
) -> CheckState:
    """No run is owed from before the schedule was first seen, or during a backoff."""
    zone = f" ({policy.zone})" if policy.schedule and policy.schedule.cron else ""
    schedule = policy.schedule.describe() + zone if policy.schedule else None
    if schedule != check_state.schedule:
        check_state = _with(check_state, schedule=schedule, scheduled_at=now)
    if not schedule and check_state.incident and check_state.incident.verdict == OVERDUE:
        check_state = _with(check_state, incident=None, told=None)  # no run will come to close it
    return check_state if backoff == check_state.backoff_until else _with(check_state, backoff_until=backoff)


def turn_owed(check_state: CheckState, policy: AlertPolicy) -> datetime | None:
    known = [moment for moment in (check_state.heard_at, check_state.scheduled_at, check_state.backoff_until) if moment]
    return policy.next_turn(max(known)) if known else None


def overdue_after(turn: datetime, policy: AlertPolicy) -> datetime:
    """By then even the slowest run of that turn would have ended."""
    return turn + policy.longest_run + _SLACK


def notice_silence(check_state: CheckState, policy: AlertPolicy, now: datetime) -> CheckState:
    turn = turn_owed(check_state, policy)
    if turn is None or now <= overdue_after(turn, policy):
        return check_state
    opened = check_state.incident or Incident(check=check_state.check, verdict=OVERDUE, since=turn)
    incident = opened.model_copy(update={"verdict": OVERDUE, "cause": None, "flapping": False})
    return _with(check_state, incident=incident, recent="", flapping=None)


def decide(check_state: CheckState, remind_every: timedelta | None, now: datetime) -> Reason | None:
    """Why a notice is due, if one is: the gap between how things are and what people last heard."""
    incident, told = check_state.incident, check_state.told
    if told is None:
        return Reason.OPENED if incident else None
    if incident is None:
        return Reason.RECOVERED
    if (incident.verdict, incident.flapping) != (told.incident.verdict, told.incident.flapping):
        return Reason.CHANGED
    return Reason.REMINDER if remind_every and now - told.at >= remind_every and not incident.flapping else None


def tell(check_state: CheckState, now: datetime) -> CheckState:
    if check_state.incident:
        return _with(check_state, told=LastNotice(incident=check_state.incident, at=now))
    return _with(check_state, told=None, latest=None)


def _with(check_state: CheckState, **changes: Any) -> CheckState:
    return check_state.model_copy(update=changes)
