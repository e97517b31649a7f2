"""`depends_on`: a check's failure is no news while a flow that it needs is down."""

from datetime import datetime, timedelta

from monitor.alerts.policy import AlertPolicy
from monitor.domain.verdict import Verdict
from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, CheckState
from monitor.store.ledger import LedgerContents

_WAIT_FOR_A_VERDICT = timedelta(minutes=2)


def are_down(ledger: LedgerContents, policy: AlertPolicy) -> bool:
    return any(all(_is_down(ledger.check_states.get(check)) for check in checks) for checks in policy.depends_on)


def _is_down(check_state: CheckState | None) -> bool:
    """One that is excused itself has told nobody, and may have been up for hours."""
    if not check_state or not check_state.incident or check_state.excused:
        return False
    return check_state.incident.verdict == Verdict.UNHEALTHY and check_state.failures > 0


def excuse(ledger: LedgerContents, check_state: CheckState) -> CheckState:
    """For a check that failed just before its dependency did. A notice that has reached nobody is taken back."""
    check_state = check_state.model_copy(update={"excused": True})
    if not check_state.incident or check_state.incident.verdict == OVERDUE:
        return check_state
    own = [event for event in ledger.events.values() if _is_about(event, check_state)]
    if len(own) != 1 or own[0].reason != Reason.OPENED or own[0].delivered:
        return check_state
    if shared := ledger.shared.get(check_state.incident.id):
        if len(shared.checks) > 1:  # and so it is one notice already
            return check_state
        del ledger.shared[check_state.incident.id]
    del ledger.events[own[0].id]
    return check_state.model_copy(
        update={"told": None, "incident": check_state.incident.model_copy(update={"shared": None})}
    )


def _is_about(event: Event, check_state: CheckState) -> bool:
    return isinstance(event.about, CheckState) and event.about.check == check_state.check


def verdict_is_awaited(ledger: LedgerContents, event: Event, policy: AlertPolicy, now: datetime) -> bool:
    """The daemon runs a check's dependencies as soon as it fails, and its notice waits for them."""
    failure = event.evidence_of
    if event.reason != Reason.OPENED or not failure or abs(now - event.at) >= _WAIT_FOR_A_VERDICT:
        return False
    needed = (ledger.check_states.get(check) for checks in policy.depends_on for check in checks)
    return any(one and one.schedule and (not one.heard_at or one.heard_at < failure.started_at) for one in needed)
