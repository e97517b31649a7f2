"""The fourth stage: a notification wherever an incident differs from what a destination last heard of it."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta

from monitor.alerts import suppression
from monitor.alerts.checks import LASTING
from monitor.alerts.context import GRAVEST_FIRST, Context, is_graver
from monitor.alerts.s3 import Bucket
from monitor.domain.verdict import Cause, Verdict
from monitor.store.incidents import UNKNOWN, CheckState, Episode, Fault, Incident, LastNotice, Notification, Reason

log = logging.getLogger(__name__)

# A half-edited file, a busy database or a worker that is restarting is not worth a notice unless it stays so.
_OFTEN_BRIEF = ("project_broken", "cannot_record", "destination_lost", Cause.LOCATION_SILENT)
_PATIENCE = timedelta(minutes=1)
_MAY_COME_BACK = timedelta(days=1)  # a destination that empty or broken settings may have named
_HURTS_CUSTOMERS = (Cause.FLAKY, Cause.REGIONAL_FAILURE)  # so these remind, though they are only `degraded`


def notify(context: Context, as_of: datetime | None = None) -> None:
    """`as_of` is the time of the last result, in the middle of a backlog. No reminder is due there."""
    state, pending = context.state, defaultdict(list)
    for one in state.pending.values():
        pending[one.incident].append(one)
    for incident in list(state.incidents.values()):
        _reroute(context, incident, pending[incident.id])
        before = len(state.pending)
        if incident.until:
            _tell_of_end(context, incident, as_of or context.now)
        elif incident.fault:
            _tell_of_fault(context, incident, incident.fault)
        else:
            _tell_of_checks(context, incident, as_of)
        has_more = pending[incident.id] or len(state.pending) > before
        if incident.until and not has_more and all(last.is_over for last in incident.notified.values()):
            state.closed.append(state.incidents.pop(incident.id).model_copy(update={"last_to_leave": None}))


def pass_on_ack(context: Context, incident: Incident) -> None:
    for check in context.state.members(incident)[:1]:
        for destination, last in incident.notified.items():
            _add(context, incident, destination, Reason.ACKNOWLEDGED, check, last)


def is_unheard(incident: Incident, one: Notification) -> bool:
    """Whether it is news that has reached nobody, through any destination. An ack is no news."""
    if one.destination == UNKNOWN:
        return True
    return one.reason != Reason.ACKNOWLEDGED and (not incident.delivered_at or incident.delivered_at < one.at)


def upload_id(one: Notification, bucket: Bucket) -> str:
    """The same for all the notifications that quote one run."""
    return f"{one.evidence_of.run_id if one.evidence_of else ''} {bucket.key}"


def _tell_of_checks(context: Context, incident: Incident, as_of: datetime | None) -> None:
    audiences: dict[str, list[CheckState]] = defaultdict(list)
    for check in context.state.members(incident):
        if not _is_suppressed(context, incident, check, as_of or context.now):
            for destination in context.routes.of(check).keys:
                audiences[destination].append(check)
    for destination, checks in audiences.items():
        lead, last = min(checks, key=lambda check: _rank(_episode(check))), incident.notified.get(destination)
        episode, every = _episode(lead), context.policy(lead).remind_every
        now = LastNotice(at=context.now, verdict=episode.verdict, flapping=episode.flapping, cause=episode.cause)
        heard = last.verdicts if last else frozenset()
        fresh = next((check for check in checks if last and _went_down_anew(incident, check, last)), None)
        if last and (last.in_doubt or all(is_graver(now.verdict, verdict) for verdict in heard)):
            _page_anew(context, incident, lead)
            heard = frozenset()
        elif last and (fresh or _is_down_after_less(now, last)):
            _page_anew(context, incident, fresh or lead)
        if not last or last.in_doubt:
            reason, last = Reason.OPENED, None
        elif _rank(now) < _rank(last) or now.verdict not in heard:  # so verdicts that alternate are told once
            reason = Reason.CHANGED
        elif now.cause == Cause.CERTIFICATE_ENDING != last.cause and last.verdict == Verdict.DEGRADED:
            reason = Reason.CHANGED  # an earlier DEGRADED must not hide it
        elif fresh:
            reason, lead = Reason.CHANGED, fresh
        elif as_of or context.now - last.at < every:
            continue
        elif any(not check.ack and (_rank(now) != _rank(last) or _reminds(context, check)) for check in checks):
            reason = Reason.REMINDER
        else:  # if it gets worse again, that will be news
            incident.notified[destination] = now.model_copy(update={"at": last.at, "verdicts": heard})
            continue
        incident.notified[destination] = now.model_copy(update={"verdicts": heard | {now.verdict}})
        _add(context, incident, destination, reason, lead, last)


def _episode(check: CheckState) -> Episode:
    assert check.episode, "it is in an incident"
    return check.episode


def _rank(level: Episode | LastNotice) -> tuple[int, bool]:
    return GRAVEST_FIRST.index(level.verdict), level.flapping


def _is_down_after_less(now: LastNotice, last: LastNotice) -> bool:
    """An incident can stay degraded or flapping for weeks, so this is another outage than the one it began with."""
    is_down = now.verdict == Verdict.UNHEALTHY and not now.flapping
    return is_down and (last.flapping or last.verdict == Verdict.DEGRADED)


def _page_anew(context: Context, incident: Incident, check: CheckState) -> None:
    """A pager does not ring again for a page that is open, and an ack from before this failure was of another."""
    page = f"{incident.id} {_episode(check).verdict} {context.now}"
    incident.pages = tuple(dict.fromkeys([*incident.pages, page]))
    if check.ack and check.failing_since and check.ack.at < check.failing_since:
        check.ack = incident.ack = None


def _went_down_anew(incident: Incident, check: CheckState, last: LastNotice) -> bool:
    """An incident that comes and goes must not hide the total outage of a check that had been steady in it."""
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
    """Each rule that begins to apply leaves a row, for `synthmon why`."""
    stage, why = suppression.reason_for(context, check, at) or (None, "")
    if stage and stage != check.suppressed_by:
        row = Notification(incident=incident.id, at=context.now, check=check.check, stage=stage, why=why)
        context.state.settle(row, "suppressed", context.now)
    check.suppressed_by = stage
    return stage is not None


def _tell_of_fault(context: Context, incident: Incident, fault: Fault) -> None:
    may_be_brief = fault.over and fault.cause in _OFTEN_BRIEF and abs(context.now - incident.since) < _PATIENCE
    if not incident.notified and (fault.suspected or (context.patient and may_be_brief)):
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


def _tell_of_end(context: Context, incident: Incident, at: datetime) -> None:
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
    one = Notification(incident=incident.id, at=context.now, reason=reason, destination=destination, before=before)
    one.about, one.until = about.model_copy(), incident.until
    one.pages = incident.pages if incident.until or reason == Reason.ACKNOWLEDGED else incident.pages[-1:]
    one.skip = frozenset([about.target] if isinstance(about, Fault) and about.target else [])
    _queue(context, one)
    log.info("incident %s: %s", incident.id, reason, extra={"check": getattr(about, "check", None)})


def _queue(context: Context, one: Notification) -> None:
    if one.destination not in one.skip:
        destination = context.routes.destination(one.destination)
        one.to = destination.name if destination else "a destination that the project does not name now"
        context.state.pending[one.id] = one
    result = one.evidence_of if one.reason != Reason.ACKNOWLEDGED else None
    if result and one.about and (bucket := context.routes.of(one.about).bucket) and bucket.key not in one.skip:
        upload = {"id": upload_id(one, bucket), "reason": Reason.UPLOAD, "destination": bucket.key}
        context.state.pending.setdefault(upload["id"], one.model_copy(update=upload | {"to": bucket.name}))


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
    for one in pending:
        if one.destination in named or one.reason == Reason.UPLOAD:
            continue
        for key in new if is_unheard(incident, one) else ():
            copy = Notification.model_validate(one.model_dump(exclude={"target", "why", "failed_at", "refused_at"}))
            copy.id, copy.destination = f"{one.id.partition(' ')[0]}>{key}", key  # one for all of the old targets
            _queue(context, copy)
            if last := incident.notified.get(one.destination):
                incident.notified[key] = last
        may_come_back = context.files.settings_say_nothing and not new and context.now - one.at < _MAY_COME_BACK
        if not context.routes.destination(one.destination) and not may_come_back:
            gone.add(one.destination)
            one.why = "the project no longer names this destination"
            state.settle(one, "dropped", context.now)
    if UNKNOWN not in named and (last := incident.notified.pop(UNKNOWN, None)):
        incident.notified |= dict.fromkeys(new, last)
    for key in gone:  # if it is named again, it has heard nothing
        incident.notified.pop(key, None)
