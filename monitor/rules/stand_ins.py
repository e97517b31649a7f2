"""The rule on a control that was pressed in another's place, though nothing showed that it has the same job."""

from monitor.checks import triage
from monitor.checks.addresses import is_telemetry, same_site
from monitor.domain.text import quoted
from monitor.domain.traffic import SOCKET, Hold, Request
from monitor.domain.verdict import Cause, Finding
from monitor.rules.observation import Observation
from monitor.rules.ruling import Pending, veto


@veto
def stand_in_does_something_else(seen: Observation) -> Finding | Pending | None:
    """It shows that it has the old control's job by sending what that did, and nothing else."""
    if not (hold := seen.hold) or not hold.on_trial:
        return None
    said = f"The control is missing, and {quoted(hold.control)} does something else:"
    if held := next((request for request in hold.held if not _only_counts_visits(request, hold)), None):
        tried = "a message over a WebSocket" if held.method == SOCKET else held.line
        description = f"{said} it tried {tried}, which was held back."
        return Finding(Cause.CONTROL_MISSING, description, "a control with the same job", tried)
    if not hold.is_on:
        return None
    if hold.has_sent or not hold.must_send:  # it may yet try something more
        description = f"Time ran out while {quoted(hold.control)} was being tried in the missing control's place."
        return Pending(Finding(Cause.TIMEOUT, description))
    wanted, shown = hold.must_send[0], triage.glimpse(seen.page)
    return Pending(Finding(Cause.CONTROL_MISSING, f"{said} it did not send {wanted}.", wanted, shown))


def _only_counts_visits(request: Request, hold: Hold) -> bool:
    return is_telemetry(request) or (request.kind in ("ping", "image") and not same_site(request.origin, hold.home))
