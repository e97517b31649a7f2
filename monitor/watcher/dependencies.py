"""`depends_on`: a check's failure is no news while a flow that it needs is down."""

from datetime import datetime, timedelta

from monitor.domain.verdict import Verdict
from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, Standing
from monitor.store.ledger import Contents
from monitor.watcher.rules import Rules

_WAIT_FOR_A_VERDICT = timedelta(minutes=2)


def are_down(ledger: Contents, rules: Rules) -> bool:
    return any(all(_is_down(ledger.standings.get(check)) for check in checks) for checks in rules.depends_on)


def _is_down(standing: Standing | None) -> bool:
    """One that is excused itself has told nobody, and may have been up for hours."""
    if not standing or not standing.incident or standing.excused:
        return False
    return standing.incident.verdict == Verdict.UNHEALTHY and standing.failures > 0


def excuse(ledger: Contents, standing: Standing) -> Standing:
    """For a check that failed just before its dependency did. A notice that has reached nobody is taken back."""
    standing = standing.model_copy(update={"excused": True})
    if not standing.incident or standing.incident.verdict == OVERDUE:
        return standing
    own = [event for event in ledger.events.values() if _is_about(event, standing)]
    if len(own) != 1 or own[0].reason != Reason.OPENED or own[0].delivered:
        return standing
    if shared := ledger.shared.get(standing.incident.id):
        if len(shared.checks) > 1:  # and so it is one notice already
            return standing
        del ledger.shared[standing.incident.id]
    del ledger.events[own[0].id]
    return standing.model_copy(update={"told": None, "incident": standing.incident.model_copy(update={"shared": None})})


def _is_about(event: Event, standing: Standing) -> bool:
    return isinstance(event.about, Standing) and event.about.check == standing.check


def verdict_is_awaited(ledger: Contents, event: Event, rules: Rules, now: datetime) -> bool:
    """The daemon runs a check's dependencies as soon as it fails, and its notice waits for them."""
    failure = event.evidence_of
    if event.reason != Reason.OPENED or not failure or abs(now - event.at) >= _WAIT_FOR_A_VERDICT:
        return False
    needed = (ledger.standings.get(check) for checks in rules.depends_on for check in checks)
    return any(one and one.schedule and (not one.heard_at or one.heard_at < failure.started_at) for one in needed)
