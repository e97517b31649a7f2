"""The fourth stage: adds a notification wherever an incident differs from a destination's last notice of it.

This stage compares states, and does not react to events. The end of a mute, a new destination and a restart therefore
need no code of their own.
"""

import logging
from collections import defaultdict
from datetime import datetime, timedelta

from monitor.alerts import suppression
from monitor.alerts.checks import LASTING
from monitor.alerts.context import GRAVEST_FIRST, Context, is_graver
from monitor.alerts.s3 import Bucket
from monitor.domain.verdict import ENDING, Cause, FaultCause, Verdict
from monitor.store.incidents import UNKNOWN, CheckState, Episode, Fault, Incident, LastNotice, Notification, Reason

log = logging.getLogger(__name__)

# A half-edited file, a busy database or a worker that is restarting is not worth a notice unless it stays so.
_OFTEN_TRANSIENT = (
    FaultCause.PROJECT_BROKEN,
    FaultCause.CANNOT_RECORD,
    FaultCause.DESTINATION_LOST,
    Cause.LOCATION_SILENT,
)
_TRANSIENT_FOR = timedelta(minutes=1)
_MAY_COME_BACK = timedelta(days=1)  # a destination that empty or broken settings may have named
_HURTS_CUSTOMERS = (Cause.FLAKY, Cause.REGIONAL_FAILURE)  # so these remind, though they are only `degraded`


def notify(context: Context, as_of: datetime | None = None) -> None:
    """Adds the notifications that are due. In a backlog, `as_of` is the last result's time, and no reminder is due."""
    state, pending = context.state, defaultdict(list)
    for row in state.pending.values():
        pending[row.incident].append(row)
    for incident in list(state.incidents.values()):
        _reroute(context, incident, pending[incident.id])
        before = len(state.pending)
        if incident.until:
            _notify_of_end(context, incident, as_of or context.now)
        elif incident.fault:
            _notify_of_fault(context, incident, incident.fault)
        else:
            _notify_of_checks(context, incident, as_of)
        has_more = pending[incident.id] or len(state.pending) > before
        if incident.until and not has_more and all(last.is_over for last in incident.notified.values()):
            state.closed.append(state.incidents.pop(incident.id).model_copy(update={"last_to_leave": None}))


def pass_on_ack(context: Context, incident: Incident) -> None:
    for check in context.state.members(incident)[:1]:
        for destination, last in incident.notified.items():
            _add(context, incident, destination, Reason.ACKNOWLEDGED, check, last)


def is_undelivered(incident: Incident, row: Notification) -> bool:
    """Returns whether a notification has reached nobody, through any destination. An ack does not count."""
    if row.destination == UNKNOWN:
        return True
    return row.reason != Reason.ACKNOWLEDGED and (not incident.delivered_at or incident.delivered_at < row.at)


def upload_id(row: Notification, bucket: Bucket) -> str:
    """Returns the id of an upload, which is the same for all the notifications that quote one run."""
    return f"{row.evidence_of.run_id if row.evidence_of else ''} {bucket.key}"


def _notify_of_checks(context: Context, incident: Incident, as_of: datetime | None) -> None:
    audiences: dict[str, list[CheckState]] = defaultdict(list)
    for check in context.state.members(incident):
        if not _is_suppressed(context, incident, check, as_of or context.now):
            for destination in context.routes.of(check).keys:
                audiences[destination].append(check)
    for destination, checks in audiences.items():
        lead, last = min(checks, key=lambda check: _rank(_episode(check))), incident.notified.get(destination)
        episode, every = _episode(lead), context.policy(lead).remind_every
        level = LastNotice(at=context.now, verdict=episode.verdict, flapping=episode.flapping, cause=episode.cause)
        notified = last.verdicts if last else frozenset()
        fresh = next((check for check in checks if last and _is_new_total_outage(incident, check, last)), None)
        if last and (last.in_doubt or all(is_graver(level.verdict, verdict) for verdict in notified)):
            _start_new_page(context, incident, lead)
            notified = frozenset()
        elif last and (fresh or _is_down_after_milder(level, last)):
            _start_new_page(context, incident, fresh or lead)
        if not last or last.in_doubt:
            reason, last = Reason.OPENED, None
        elif _rank(level) < _rank(last) or level.verdict not in notified:
            reason = Reason.CHANGED  # so verdicts that alternate get one notice
        elif level.cause in ENDING and level.cause != last.cause and last.verdict == Verdict.DEGRADED:
            reason = Reason.CHANGED  # an earlier DEGRADED must not hide it
        elif fresh:
            reason, lead = Reason.CHANGED, fresh
        elif as_of or context.now - last.at < every:
            continue
        elif any(not check.ack and (_rank(level) != _rank(last) or _reminds(context, check)) for check in checks):
            reason = Reason.REMINDER
        else:  # if it gets worse again, that will get a notice
            incident.notified[destination] = level.model_copy(update={"at": last.at, "verdicts": notified})
            continue
        incident.notified[destination] = level.model_copy(update={"verdicts": notified | {level.verdict}})
        _add(context, incident, destination, reason, lead, last)


def _episode(check: CheckState) -> Episode:
    assert check.episode, "it is in an incident"
    return check.episode


def _rank(level: Episode | LastNotice) -> tuple[int, bool]:
    return GRAVEST_FIRST.index(level.verdict), level.flapping


def _is_down_after_milder(now: LastNotice, last: LastNotice) -> bool:
    """Detects a new outage within an incident, which can stay degraded or flapping for weeks."""
    is_down = now.verdict == Verdict.UNHEALTHY and not now.flapping
    return is_down and (last.flapping or last.verdict == Verdict.DEGRADED)


def _start_new_page(context: Context, incident: Incident, check: CheckState) -> None:
    """Starts a new page, since a pager does not ring again for an open one. An ack from before this failure ends."""
    page = f"{incident.id} {_episode(check).verdict} {context.now}"
    incident.pages = tuple(dict.fromkeys([*incident.pages, page]))
    if check.ack and check.failing_since and check.ack.at < check.failing_since:
        check.ack = incident.ack = None


def _is_new_total_outage(incident: Incident, check: CheckState, last: LastNotice) -> bool:
    """Detects the total outage of a check that had been steady in an incident that comes and goes."""
    had_worked = check.last_pass is not None and check.last_pass > incident.opened_at
    is_since = check.failing_since is not None and check.failing_since > last.at
    is_total = check.failures >= LASTING and not check.unsteady
    return had_worked and is_since and is_total and _episode(check).verdict == Verdict.UNHEALTHY


def _reminds(context: Context, check: CheckState) -> bool:
    episode, policy = _episode(check), context.policy(check)
    is_mild = episode.verdict == Verdict.DEGRADED and episode.verdict not in policy.verdicts
    is_still_run = policy.active or (check.heard_at is not None and context.now - check.heard_at < policy.remind_every)
    return is_still_run and (not is_mild or episode.cause in _HURTS_CUSTOMERS)


def _is_suppressed(context: Context, incident: Incident, check: CheckState, at: datetime) -> bool:
    """Applies the suppression rules. Each one that begins to apply leaves a row, for `synthmon why`."""
    stage, why = suppression.reason_for(context, check, at) or (None, "")
    if stage and stage != check.suppressed_by:
        row = Notification(incident=incident.id, at=context.now, check=check.check, stage=stage, why=why)
        context.state.settle(row, "suppressed", context.now)
    check.suppressed_by = stage
    return stage is not None


def _notify_of_fault(context: Context, incident: Incident, fault: Fault) -> None:
    may_be_brief = fault.over and fault.cause in _OFTEN_TRANSIENT and abs(context.now - incident.since) < _TRANSIENT_FOR
    if not incident.notified and (fault.suspected or (context.can_wait and may_be_brief)):
        return
    every = timedelta(seconds=context.files.alerts(None).remind_every)
    for destination in context.routes.of(fault).keys:
        if not (last := incident.notified.get(destination)):
            reason = Reason.OPENED
        elif last.cause != fault.cause:
            reason = Reason.CHANGED
        elif fault.over and context.now - last.at >= every:
            reason = Reason.REMINDER
        else:
            continue
        incident.notified[destination] = LastNotice(at=context.now, cause=fault.cause)
        _add(context, incident, destination, reason, fault, last)


def _notify_of_end(context: Context, incident: Incident, at: datetime) -> None:
    waiting = {destination: last for destination, last in incident.notified.items() if not last.is_over}
    checks = [context.state.checks[name] for name in incident.checks if waiting and name in context.state.checks]
    if checks and all(suppression.reason_for(context, check, at, recovered=True) for check in checks):
        return
    about = incident.fault or incident.last_to_leave
    was_removed = isinstance(about, CheckState) and incident.checks[about.check] == "removed"
    for destination, last in waiting.items():
        incident.notified[destination] = last.model_copy(update={"is_over": True})
        if about and (not incident.fault or incident.fault.over):
            _add(context, incident, destination, Reason.CLOSED if was_removed else Reason.RECOVERED, about, last)


def _add(
    context: Context,
    incident: Incident,
    destination: str,
    reason: Reason,
    about: CheckState | Fault,
    before: LastNotice | None,
) -> None:
    row = Notification(incident=incident.id, at=context.now, reason=reason, destination=destination, before=before)
    row.about, row.until = about.model_copy(), incident.until
    row.pages = incident.pages if incident.until or reason == Reason.ACKNOWLEDGED else incident.pages[-1:]
    row.skip = frozenset([about.target] if isinstance(about, Fault) and about.target else [])
    _queue(context, row)
    log.info("incident %s: %s", incident.id, reason, extra={"check": getattr(about, "check", None)})


def _queue(context: Context, row: Notification) -> None:
    if row.destination not in row.skip:
        destination = context.routes.destination(row.destination)
        row.to = destination.name if destination else "a destination that the project no longer names"
        context.state.pending[row.id] = row
    result = row.evidence_of if row.reason != Reason.ACKNOWLEDGED else None
    if result and row.about and (bucket := context.routes.of(row.about).bucket) and bucket.key not in row.skip:
        upload = {"id": upload_id(row, bucket), "reason": Reason.UPLOAD, "destination": bucket.key}
        context.state.pending.setdefault(upload["id"], row.model_copy(update=upload | {"to": bucket.name}))


def _reroute(context: Context, incident: Incident, pending: list[Notification]) -> None:
    """When the files name other destinations, what has reached nobody yet goes to the new ones."""
    if not pending and UNKNOWN not in incident.notified:
        return
    state = context.state
    checks = [state.checks[name] for name in incident.checks if name in state.checks]
    routes = [context.routes.of(incident.fault)] if incident.fault else map(context.routes.of, checks)
    named = {key: None for route in routes for key in route.keys}
    new = [key for key in named if key not in incident.notified]
    gone = set()
    for row in pending:
        if row.destination in named or row.reason == Reason.UPLOAD:
            continue
        for key in new if is_undelivered(incident, row) else ():
            copy = Notification.model_validate(row.model_dump(exclude={"target", "why", "failed_at", "refused_at"}))
            copy.id, copy.destination = (f"{row.id.partition(' ')[0]}>{key}", key)  # one for all of the old targets
            _queue(context, copy)
            if last := incident.notified.get(row.destination):
                incident.notified[key] = last
        may_come_back = context.files.settings_say_nothing and not new and context.now - row.at < _MAY_COME_BACK
        if not context.routes.destination(row.destination) and not may_come_back:
            gone.add(row.destination)
            row.why = "the project no longer names this destination"
            state.settle(row, "dropped", context.now)
    if UNKNOWN not in named and (last := incident.notified.pop(UNKNOWN, None)):
        incident.notified |= dict.fromkeys(new, last)
    for key in gone:  # if it is named again, it starts afresh
        incident.notified.pop(key, None)
