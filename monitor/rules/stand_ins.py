"""Rules on a control that was pressed in another's place, though its name could not be read."""

from monitor.checks import triage
from monitor.domain.verdict import Cause, Finding
from monitor.rules.observation import Observation
from monitor.rules.ruling import Pending, veto


@veto
def stand_in_does_something_else(seen: Observation) -> Finding | None:
    """A renamed control, whose name we cannot read, tried to send what the old one never did."""
    if not (held := next((request for request in seen.requests if request.held), None)):
        return None
    description = f"The control in the old one's place does something else: it tried {held.line}, which was held back."
    return Finding(Cause.CONTROL_MISSING, description, "a control with the same job", held.line)


@veto
def stand_in_sends_nothing(seen: Observation) -> Pending | None:
    """A renamed control, whose name we cannot read, shows that it has the old one's job by sending what that did."""
    interaction = seen.interactions[-1]
    if not interaction.must_send or any(request.route in interaction.must_send for request in seen.requests):
        return None
    description = (
        f"The control in the place of {seen.subject} does something else: it did not send {interaction.must_send[0]}."
    )
    return Pending(Finding(Cause.CONTROL_MISSING, description, interaction.must_send[0], triage.glimpse(seen.page)))
