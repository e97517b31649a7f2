"""Faults of the monitor's own as incidents, and those that show in results: its network, and silent locations."""

import logging
from collections.abc import Iterable

from monitor.alerts.context import Context
from monitor.domain.result import LocationResult, Result
from monitor.domain.verdict import NO_ANSWER, Cause, Verdict
from monitor.store.incidents import CheckState, Fault, Incident

log = logging.getLogger(__name__)

NETWORK, _LOCATION = "network", "location "
_CUT_OFF = (Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED)


def incident_for(context: Context, key: str) -> Incident | None:
    incidents = context.state.incidents.values()
    return next((one for one in incidents if one.fault and one.fault.key == key and not one.until), None)


def track(context: Context, found: Iterable[Fault]) -> None:
    """`found` is all that is wrong now, beside what results have shown. Every other fault is over."""
    lasting = {_LOCATION + name for name in context.files.locations}
    for fault in found:
        _open(context, fault)
        lasting.add(fault.key)
    for incident in context.state.incidents.values():
        if incident.fault and not incident.until and incident.fault.key not in lasting:
            is_cut_off = incident.fault.key == NETWORK and any(one.cut_off for one in context.state.checks.values())
            incident.until = None if is_cut_off else context.now


def explain(context: Context, check: CheckState, result: Result, *, suppressed: bool) -> bool:
    """Whether a fault of the monitor's accounts for this result, which then says nothing of the site."""
    # Silence is a check's own news if its locations serve other checks, while it goes without again and again.
    is_known = any(incident_for(context, _LOCATION + one.name) for one in result.locations)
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
            _open(context, _network_fault(result))
        return True
    if check.cut_off:  # one check that gets through again speaks for all, some of which may not run for hours
        for other in context.state.checks.values():
            other.cut_off = 0
        _close(context, NETWORK)
    return False


def _open(context: Context, fault: Fault) -> None:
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
        "Sites cannot be checked, so an outage would go unnoticed. The first to meet this was "
        f"{result.check}: {result.health_description}"
    )
    return Fault(key=NETWORK, cause=str(result.cause), description=description, over="The monitor reaches sites again.")


def _follow_location(context: Context, location: LocationResult, result: Result, *, suppressed: bool) -> None:
    """If no location can tell for a reason of the check's own, such as a missing model, that is the check's news."""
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
        _open(context, fault)
