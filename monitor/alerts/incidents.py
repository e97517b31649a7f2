"""The second stage: keeps one incident for each cause, and records what happens in it, whoever is notified.

Faults of the monitor's own, such as a lost network or a silent location, are incidents too.
"""

import logging
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from monitor.alerts.checks import LASTING, has_retries, is_calm
from monitor.alerts.context import GRAVEST_FIRST, Context, is_graver
from monitor.domain.result import LocationResult, Result
from monitor.domain.verdict import NO_ANSWER, Cause, Verdict
from monitor.store.incidents import OVERDUE, Ack, CheckState, Episode, Fault, Incident, Part, new_id

log = logging.getLogger(__name__)


WAIT_FOR_THE_REST = timedelta(minutes=15)
_WARNING_SPREADS_FOR = timedelta(hours=6)
_STILL_TRIED, _HANGS = timedelta(minutes=5), (Cause.TIMEOUT, Cause.UNREACHABLE)
_OF_A_WHOLE_SITE = (
    Cause.UNREACHABLE,
    Cause.SERVER_ERROR,
    Cause.TIMEOUT,
    Cause.BAD_CERTIFICATE,
    Cause.RATE_LIMITED,
    Cause.BOT_CHECK,
)


def follow_result(context: Context, check: CheckState, result: Result) -> None:
    """Puts the check in the incident that its trouble belongs to, or takes it out."""
    incident = _incident_of(context, check)
    if result.verdict != Verdict.HEALTHY and check.trouble:
        is_degraded = check.trouble.verdict == Verdict.DEGRADED
        warning = (f"{Verdict.DEGRADED} {result.site} {result.cause}",) if is_degraded and result.site else ()
        check.points_of_failure = _points_of_failure(result, context.policy(check).account) or warning
    if is_calm(check.recent):
        check.last_incident = None
    if not check.trouble:
        if incident:
            _leave(context, incident, check, "passing", check.passing_since or result.started_at, result)
    elif not incident:
        _join(context, _shared_with(context, check) or _open(context, check), check)
    elif result.verdict == Verdict.HEALTHY:
        _update(incident, check)
    else:
        _regroup(context, incident, check, result)


def hanging_sites(context: Context) -> set[str]:
    """Returns the sites that time out. Their checks queue behind each other, through no fault of the monitor's."""
    return {
        incident.origin
        for incident in context.state.incidents.values()
        if incident.origin and not incident.until
        if any(_has_just_timed_out(check, context.now) for check in context.state.members(incident))
    }


def _has_just_timed_out(check: CheckState, now: datetime) -> bool:
    is_recent = check.heard_at is not None and abs(now - check.heard_at) < _STILL_TRIED
    return is_recent and check.failures > 0 and check.latest is not None and check.latest.cause in _HANGS


def follow_overdue(context: Context, check: CheckState) -> None:
    if incident := _incident_of(context, check):
        _update(incident, check)
    else:
        check.points_of_failure = (OVERDUE,)
        _join(context, _shared_with(context, check) or _open(context, check), check)


def withdraw(context: Context, check: CheckState) -> None:
    """Takes a check out of its incident when it will have no run that could end it."""
    if incident := _incident_of(context, check):
        _leave(context, incident, check, "removed", context.now)


def close_cleared(context: Context, as_of: datetime) -> None:
    """Takes the last few checks out of a shared incident that has cleared. Their next runs decide about them."""
    for incident in context.state.incidents.values():
        if incident.until or "passing" not in incident.checks.values():
            continue
        parts, cleared = Counter(incident.checks.values()), incident.cleared_at
        for check in context.state.members(incident):
            has_not_run = cleared and check.failures and not check.unsteady and (check.heard_at or cleared) <= cleared
            is_only_degraded = check.degraded_runs >= LASTING and not is_warning(incident)
            if cleared and has_not_run and as_of - cleared >= WAIT_FOR_THE_REST and not check.overdue:
                _leave(context, incident, check, "not run", cleared)
            elif parts["passing"] > parts["open"] and not check.overdue and (check.passes or is_only_degraded):
                _leave(context, incident, check, "passing" if check.passes else "failing", as_of)


def take_ack(context: Context, incident: Incident, ack: Ack) -> None:
    members = context.state.members(incident)
    gravest = min((check.episode.verdict for check in members if check.episode), key=GRAVEST_FIRST.index)
    incident.ack, incident.from_backup = ack.model_copy(update={"verdict": gravest}), False
    for check in members:
        check.ack = incident.ack


def _points_of_failure(result: Result, account: str) -> tuple[str, ...]:
    """Returns what other checks could fail on too, the widest first."""
    steps = result.other_attempts[0].steps if result.cause == Cause.FLAKY and result.other_attempts else result.steps
    failed = next((step for step in steps if step.failed), None) if result.verdict.ok else result.step_at_fault
    cause = failed.cause if failed else result.cause
    got_nowhere = not any(step.verdict.ok for step in steps)
    origin = (failed and failed.origin) or (result.site if got_nowhere and cause in _OF_A_WHOLE_SITE else None)
    return tuple(filter(None, (origin, account if failed and failed.login else None)))


def is_warning(incident: Incident) -> bool:
    """Returns whether the incident groups checks that are degraded in the same way on one site."""
    return any(point.startswith(f"{Verdict.DEGRADED} ") for point in incident.points_of_failure)


def _incident_of(context: Context, check: CheckState) -> Incident | None:
    return context.state.incidents.get(check.episode.id) if check.episode else None


def _has_its_cause(incident: Incident, check: CheckState) -> bool:
    return not set(incident.points_of_failure).isdisjoint(check.points_of_failure)


def _shared_with(context: Context, check: CheckState) -> Incident | None:
    """Finds the open incident that has this check's cause.

    A check that has worked since an incident opened does not join it, unless that incident comes and goes.
    """
    worked_at = check.heard_at if check.overdue else check.last_pass
    for incident in reversed(context.state.incidents.values()):
        if incident.until or not _has_its_cause(incident, check):
            continue
        if is_warning(incident):  # each check takes some runs to show it
            return incident if context.now - incident.opened_at < _WARNING_SPREADS_FOR else None
        if not worked_at or worked_at <= incident.opened_at or _comes_and_goes(context, incident):
            return incident
    return None


def _comes_and_goes(context: Context, incident: Incident) -> bool:
    return any(
        check.trouble and (check.unsteady or (check.last_healthy and check.last_healthy > incident.opened_at))
        for check in context.state.members(incident)
    )


def _regroup(context: Context, incident: Incident, check: CheckState, result: Result) -> None:
    """Moves a check to another incident if it has got worse, or has got past a shared cause."""
    assert check.episode and check.trouble
    if incident.from_backup:
        _doubt_restored(context, incident)
    was_overdue = OVERDUE in incident.points_of_failure
    is_worse = check.episode.verdict != OVERDUE and is_graver(check.trouble.verdict, check.episode.verdict)
    has_failed_outright = result.verdict == check.trouble.verdict != Verdict.DEGRADED and not check.trouble.flapping
    if _has_its_cause(incident, check):
        incident.cleared_at = None
    elif len(incident.checks) == 1:
        if is_worse or was_overdue:
            if shared := _shared_with(context, check):
                return _move(context, incident, check, shared)
            _take_cause(incident, check)
    elif was_overdue or (is_warning(incident) and has_failed_outright):
        return _move(context, incident, check, _shared_with(context, check) or _open(context, check))
    elif has_failed_outright and _got_past(incident, result):
        trouble = check.trouble.model_copy(update={"since": result.started_at})
        _leave(context, incident, check, "failing", result.started_at)
        check.trouble, check.latest, check.waits_for = trouble, result, incident.id
        return _join(context, _shared_with(context, check) or _open(context, check), check)
    return _update(incident, check)


def _got_past(incident: Incident, result: Result) -> bool:
    passed = [step for step in result.steps if step.verdict.ok]
    return result.verdict == Verdict.UNHEALTHY and any(incident.origin or step.login for step in passed)


def _doubt_restored(context: Context, incident: Incident) -> None:
    """Treats a restored incident as unannounced, since it may have ended after the backup was made."""
    incident.from_backup, incident.ack = False, None
    incident.notified = {key: last.model_copy(update={"in_doubt": True}) for key, last in incident.notified.items()}
    for check in context.state.members(incident):
        check.ack = None


def _open(context: Context, check: CheckState) -> Incident:
    """Opens an incident for a check. An unsteady check had not recovered, so its last incident goes on."""
    goes_on = check.unsteady or has_retries(check.recent)
    id = check.last_incident if goes_on and check.last_incident else new_id()
    since = check.trouble.since if check.trouble else check.due_at or context.now
    incident = context.state.incidents.setdefault(id, Incident(id=id, opened_at=since, since=since, pages=(id,)))
    incident.until, incident.ack = None, None
    incident.notified = {key: last for key, last in incident.notified.items() if not last.is_over}
    _take_cause(incident, check)
    incident.opened_at = context.now if check.overdue else incident.opened_at
    return incident


def _take_cause(incident: Incident, check: CheckState) -> None:
    incident.points_of_failure, incident.opened_at = check.points_of_failure, check.heard_at or incident.opened_at
    incident.origin = next((point for point in check.points_of_failure if point.startswith("http")), None)


def _join(context: Context, incident: Incident, check: CheckState) -> None:
    incident.checks[check.check], incident.cleared_at = "open", None
    if incident.origin:  # a site's outage takes in its logins; a login's must not take in the site
        incident.points_of_failure = tuple(dict.fromkeys(incident.points_of_failure + check.points_of_failure))
    since = check.trouble.since if check.trouble else check.due_at or context.now
    check.episode = Episode(id=incident.id, check=check.check, verdict=OVERDUE, since=since)
    check.ack, check.last_incident = check.ack or incident.ack, None
    _update(incident, check)


def _update(incident: Incident, check: CheckState) -> None:
    assert check.episode
    now: dict[str, object] = {"verdict": OVERDUE, "cause": None, "flapping": False}
    if check.trouble and not check.overdue:
        now = check.trouble.model_dump(include=set(now))
    shared = incident.id if incident.points_of_failure else None
    check.episode = check.episode.model_copy(update=now | {"shared": shared})
    if check.ack and is_graver(check.episode.verdict, check.ack.verdict):
        check.ack = None


def _leave(
    context: Context, incident: Incident, check: CheckState, part: Part, at: datetime, passed: Result | None = None
) -> None:
    _end_episode(context, incident, check, part, at)
    incident.last_to_leave = check.model_copy(update={"latest": passed})
    check.trouble = check.latest = check.ack = check.waits_for = None
    check.unsteady = check.unsteady and part == "failing"
    check.last_incident = incident.id if len(incident.checks) == 1 and check.recent else None
    if part == "removed":
        check.overdue, check.recent = False, ""
    elif incident.points_of_failure and not is_warning(incident) and OVERDUE not in incident.points_of_failure:
        incident.cleared_at = incident.cleared_at or at
    if "open" not in incident.checks.values():
        incident.until = max(at, incident.since)


def _move(context: Context, incident: Incident, check: CheckState, into: Incident) -> None:
    """Moves a check. An incident that this empties has not recovered: it merges, and is resolved with the other."""
    assert check.trouble
    check.trouble = check.trouble.model_copy(update={"since": check.failing_since or context.now})
    _end_episode(context, incident, check, "failing", check.trouble.since)
    if "open" not in incident.checks.values():
        into.pages, into.notified = incident.pages + into.pages, incident.notified | into.notified
        incident.until, incident.notified = check.trouble.since, {}
    _join(context, into, check)


def _end_episode(context: Context, incident: Incident, check: CheckState, part: Part, at: datetime) -> None:
    assert check.episode
    context.state.ended.append(check.episode.model_copy(update={"until": max(at, check.episode.since)}))
    incident.checks[check.check], check.episode, check.suppressed_by = part, None, None


NETWORK, _LOCATION = "network", "location "
_CUT_OFF = (Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED)


def incident_for(context: Context, key: str) -> Incident | None:
    still_open = (incident for incident in context.state.incidents.values() if not incident.until)
    return next((incident for incident in still_open if incident.fault and incident.fault.key == key), None)


def track_faults(context: Context, found: Iterable[Fault]) -> None:
    """Opens an incident for each fault in `found`, and ends those of other faults, unless results showed them."""
    lasting = {_LOCATION + name for name in context.files.locations}
    for fault in found:
        _open_fault(context, fault)
        lasting.add(fault.key)
    for incident in context.state.incidents.values():
        if incident.fault and not incident.until and incident.fault.key not in lasting:
            is_cut_off = incident.fault.key == NETWORK and any(check.cut_off for check in context.state.checks.values())
            incident.until = None if is_cut_off else context.now


def is_own_fault(context: Context, check: CheckState, result: Result, *, suppressed: bool) -> bool:
    """Returns whether a fault of the monitor's accounts for this result, which then says nothing of the site."""
    # Silence is a check's own trouble if its locations serve other checks, while it goes without again and again.
    is_known = any(incident_for(context, _LOCATION + location.name) for location in result.locations)
    is_unanswered = result.cause in NO_ANSWER and (is_known or not check.unanswered)
    check.unanswered = result.cause in NO_ANSWER
    for location in result.locations:
        _follow_location(context, location, result, suppressed=suppressed)
    policy = context.policy(check)
    if check.overdue or is_unanswered:
        return not check.overdue
    if result.cause in _CUT_OFF and result.verdict in policy.verdicts:
        check.cut_off += 1
        if check.cut_off >= policy.after_failures and not suppressed and not incident_for(context, NETWORK):
            _open_fault(context, _network_fault(result))
        return True
    if check.cut_off:  # one check that gets through again speaks for all, some of which may not run for hours
        for other in context.state.checks.values():
            other.cut_off = 0
        _close(context, NETWORK)
    return False


def _open_fault(context: Context, fault: Fault) -> None:
    if incident := incident_for(context, fault.key):
        if not incident.notified or (incident.fault and incident.fault.cause != fault.cause):
            incident.fault = fault
        return
    incident = Incident(opened_at=context.now, since=context.now, fault=fault, pages=(fault.key,))
    context.state.incidents[incident.id] = incident
    log.log(
        logging.WARNING if fault.suspected else logging.ERROR, "%s", fault.description, extra={"cause": fault.cause}
    )


def _close(context: Context, key: str) -> None:
    if incident := incident_for(context, key):
        incident.until = context.now


def _network_fault(result: Result) -> Fault:
    description = (
        f"Sites cannot be checked, so an outage would go unnoticed. The first check affected was {result.check}: "
        f"{result.health_description}"
    )
    return Fault(
        key=NETWORK, cause=str(result.cause), description=description, over="The monitor can reach sites again."
    )


def _follow_location(context: Context, location: LocationResult, result: Result, *, suppressed: bool) -> None:
    """Opens or closes the fault of a location that gives no verdicts.

    If no location can tell for a reason of the check's own, such as a missing model, the check is at fault instead.
    """
    key, others_could_tell = _LOCATION + location.name, result.verdict != Verdict.INCONCLUSIVE
    is_silent = location.cause in NO_ANSWER or (location.verdict == Verdict.INCONCLUSIVE and others_could_tell)
    if not is_silent and location.attempts:
        _close(context, key)
    elif is_silent and not suppressed:
        fault = Fault(
            key=key,
            name=key,
            cause=Cause.LOCATION_SILENT,
            description=f"The location {location.name} gives no verdicts. {location.description} Checks go on from "
            "their other locations, and one that has no other is not watched.",
            over=f"The location {location.name} answers again, or is no longer used.",
            # One missed run is only a suspicion, unless no location answered it.
            suspected=not incident_for(context, key) and result.cause not in NO_ANSWER,
        )
        _open_fault(context, fault)
