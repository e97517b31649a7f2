"""One cause, one incident: checks that fail in the same account's login, or on the same unreachable site.

Each check keeps its own state and events. What is shared is the recovery, and what each destination has heard.
"""

from datetime import datetime, timedelta

from monitor.alerts.notice import step_at_fault
from monitor.domain.result import Result, StepResult
from monitor.domain.verdict import Cause
from monitor.store.incidents import OVERDUE, CheckState, Incident, LastNotice, SharedIncident
from monitor.store.ledger import LedgerContents

_WAIT_FOR_THE_REST = timedelta(minutes=15)
_UNAFFECTED_AFTER = timedelta(hours=1)  # of passing while the incident is open


def points_of_failure(result: Result, account: str) -> tuple[str, ...]:
    """What other checks could fail on too, the widest first."""
    step = step_at_fault(result)
    in_login = step is not None and _is_login(step)
    return tuple(filter(None, (_unreachable_origin(result), account if in_login else None)))


def _is_login(step: StepResult) -> bool:
    return step.login or step.name == "login"  # an earlier release's results have only the name


def _unreachable_origin(result: Result) -> str | None:
    step = step_at_fault(result)
    if step and step.origin:
        return step.origin
    got_nowhere = not any(one.verdict.ok for one in result.steps)
    return result.site if result.cause == Cause.UNREACHABLE and got_nowhere else None


def suffers_from(shared: SharedIncident, check_state: CheckState) -> bool:
    is_running = check_state.incident is not None and check_state.incident.verdict != OVERDUE
    return is_running and not set(shared.points_of_failure).isdisjoint(check_state.points_of_failure)


def join(ledger: LedgerContents, check_state: CheckState) -> CheckState:
    """For a check whose incident is about to be announced. The first with its cause opens the shared one."""
    incident, result = check_state.incident, check_state.latest
    if not incident or not result or incident.verdict == OVERDUE or not check_state.points_of_failure:
        return check_state
    if shared := next((one for one in reversed(ledger.shared.values()) if _belongs_in(one, check_state)), None):
        # A site's outage takes in its logins. A login's must not take in the site, and hide that from everyone else.
        points = (*shared.points_of_failure, *(check_state.points_of_failure if shared.origin else ()))
        checks = (*shared.checks, check_state.check)
        grown = {"points_of_failure": _once(points), "checks": _once(checks), "cleared_at": None}
        shared = shared.model_copy(update=grown)
    else:
        shared = SharedIncident(
            first=incident.model_copy(update={"shared": incident.id}),
            origin=_unreachable_origin(result),
            points_of_failure=check_state.points_of_failure,
            checks=(check_state.check,),
        )
    ledger.shared[shared.first.id] = shared
    return check_state.model_copy(update={"incident": incident.model_copy(update={"shared": shared.first.id})})


def _belongs_in(shared: SharedIncident, check_state: CheckState) -> bool:
    if shared.over or not suffers_from(shared, check_state):
        return False
    since = shared.first.since
    if not check_state.last_pass or check_state.last_pass <= since:
        return True
    # It has passed meanwhile. Either the cause comes and goes, or this is news that an old incident must not hide.
    passed_for = check_state.last_pass - max(check_state.passing_since or since, since)
    same_cause = check_state.incident is not None and check_state.incident.cause == shared.first.cause
    return same_cause and passed_for < _UNAFFECTED_AFTER


def follow(ledger: LedgerContents, check_state: CheckState, result: Result) -> CheckState:
    """Notes what one more result shows of the shared incidents that its check has been in."""
    for id, shared in list(ledger.shared.items()):
        if shared.over or check_state.check not in shared.checks:
            continue
        is_member = check_state.incident is not None and check_state.incident.shared == id
        if is_member and suffers_from(shared, check_state):
            if not result.verdict.ok:
                ledger.shared[id] = shared.model_copy(update={"cleared_at": None})
        elif not _got_past(shared, result):
            continue
        elif len(shared.checks) == 1:  # nobody joined, so it is an incident like any other
            ledger.shared[id] = shared.model_copy(update={"over": True})
        else:
            ledger.shared[id] = shared.model_copy(update={"cleared_at": shared.cleared_at or result.started_at})
            if is_member:
                check_state = _on_its_own(ledger, check_state, result.started_at).model_copy(update={"waits_for": id})
    return check_state


def _got_past(shared: SharedIncident, result: Result) -> bool:
    passed = [step for step in result.steps if step.verdict.ok]
    if shared.origin:
        return result.verdict.ok or (bool(passed) and _unreachable_origin(result) != shared.origin)
    return result.verdict.ok or any(_is_login(step) for step in passed)


def is_waiting(ledger: LedgerContents, check_state: CheckState, now: datetime) -> bool:
    """A failure of its own is told after the shared recovery, unless that is slow to come."""
    shared = ledger.shared.get(check_state.waits_for or "")
    return bool(
        shared and not shared.over and check_state.incident and now - check_state.incident.since < _WAIT_FOR_THE_REST
    )


def close_if_over(ledger: LedgerContents, id: str, as_of: datetime) -> list[CheckState]:
    """Returns the states to announce its recovery with: one for each check, since each has its own destinations."""
    shared = ledger.shared[id]
    if shared.over or not shared.cleared_at:
        return []
    known = [ledger.check_states[check] for check in shared.checks if check in ledger.check_states]
    members = [one for one in known if one.incident and one.incident.shared == id]
    waited = as_of - shared.cleared_at >= _WAIT_FOR_THE_REST
    if any(suffers_from(shared, one) and (one.flapping or not waited) for one in members):
        return []
    ledger.shared[id] = shared.model_copy(update={"over": True})
    for one in known:
        if one.told and one.told.incident.shared == id:  # also of one that has passed, in a mute or just now
            latest = one.latest if one.incident else None
            ledger.check_states[one.check] = one.model_copy(update={"told": None, "latest": latest})
    for one in members:
        if suffers_from(shared, one) or not one.latest:  # it has not run since, and its next run decides
            ledger.check_states[one.check] = _left(ledger, one, shared.cleared_at)
        else:
            ledger.check_states[one.check] = _on_its_own(ledger, one, one.latest.started_at)
    over = {"incident": None, "latest": None, "told": LastNotice(incident=shared.first, at=as_of)}
    return [ledger.check_states[one.check].model_copy(update=over) for one in known]


def forget_settled(ledger: LedgerContents) -> None:
    in_events = {event.shared.id for event in ledger.events.values() if event.shared}
    for id, shared in list(ledger.shared.items()):
        if id not in in_events and (shared.over or ledger.check_states.keys().isdisjoint(shared.checks)):
            del ledger.shared[id]


def about(ledger: LedgerContents, check_state: CheckState) -> Incident | None:
    """The shared incident that a check's own event is news of."""
    shared = ledger.shared.get(check_state.incident.id) if check_state.incident else None
    return shared.first if shared and not shared.over and suffers_from(shared, check_state) else None


def tells_its_recovery(ledger: LedgerContents, check_state: CheckState) -> bool:
    """Whether a shared incident does, once it is over."""
    shared = ledger.shared.get(check_state.told.incident.id) if check_state.told else None
    return shared is not None and len(shared.checks) > 1


def _left(ledger: LedgerContents, check_state: CheckState, at: datetime) -> CheckState:
    if check_state.incident:
        ledger.closed.append(check_state.incident.model_copy(update={"until": max(at, check_state.incident.since)}))
    return check_state.model_copy(update={"incident": None, "told": None, "failing_since": None})


def _on_its_own(ledger: LedgerContents, check_state: CheckState, since: datetime) -> CheckState:
    own = check_state.incident and check_state.incident.model_copy(update={"since": since, "shared": None})
    return _left(ledger, check_state, since).model_copy(update={"incident": own, "failing_since": since})


def _once(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
