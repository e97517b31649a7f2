"""A form that the browser's own validation refused to send."""

from dataclasses import replace

from monitor.domain.page import Block, Page, Refusal
from monitor.domain.text import quoted
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine.expectation import is_positive, only_in_an_error, unmet
from monitor.engine.rules import Observation, Pending, veto

_TO_SHOW_ITS_OWN_MESSAGE = 1.5  # seconds


@veto
def form_refused(seen: Observation) -> Finding | Pending | None:
    """The browser refused to send the form because a field is invalid, and the next step does not `expect` that."""
    action = seen.interactions[-1]
    refusal = _brought_by(action, seen.page)
    if not refusal or not _stopped_the_action(refusal, seen) or _is_expected(seen):
        return None
    field = next((control for control in seen.page.controls if control.node == refusal.node), None)
    # A field with no label is better known by the text beside it than by its placeholder.
    shown = field and ((not refusal.label and field.caption) or field.name)
    name = shown or refusal.label or refusal.field_name
    which = ("the field " if field else "the hidden field ") + quoted(name, 60) if name else "a field"
    why = f"{which} says {quoted(refusal.message, 200)}" if refusal.message else f"{which} is not valid"
    description = f"The browser refused to send the form: {why}."
    finding = Finding(Cause.CONTROL_DEAD, description, "a form that is sent", why)
    may_yet_show = seen.expectation is not None and seen.page.at - action.at < _TO_SHOW_ITS_OWN_MESSAGE
    return Pending(finding) if may_yet_show else finding


def with_browsers_message(page: Page, action: Interaction) -> Page:
    """Returns the page with the message that the browser shows over it, if the action's form was refused."""
    if not (refusal := _brought_by(action, page)):
        return page
    bubble = Block(path=(-2,), order=(10**9,), text=refusal.message, raw=refusal.raw_message, alarming=True)
    return replace(page, blocks=(*page.blocks, bubble))


def _brought_by(action: Interaction, page: Page) -> Refusal | None:
    return next((refusal for refusal in page.refusals if refusal not in action.before.refusals), None)


def _stopped_the_action(refusal: Refusal, seen: Observation) -> bool:
    """Whether the action was to send that form, and did not merely empty it, draw it, or act beside it."""
    action = seen.interactions[-1]
    field = next((control for control in action.before.controls if control.node == refusal.node), None)
    if field and field.editable and field.raw_value and refusal.is_empty:
        return False
    if refusal.was_submitting:
        return True
    if not field or (action.control and action.control.is_field):
        return False
    if refusal.is_own_form:
        return True
    # A button outside any form stands for the form in its dialog, or for the one that has just been filled in.
    is_beside = action.control is not None and action.control.layer == field.layer
    is_meant = (is_beside and bool(field.layer)) or bool(action.carried)
    return is_meant and not any(request.writes for request in seen.own)


def _is_expected(seen: Observation) -> bool:
    """Whether the next step's expectation is met, and only thanks to an error or to what the refusal has brought."""
    if not seen.expectation or not is_positive(seen.expectation):
        return False
    action, wanted = seen.interactions[-1], replace(seen.expectation, no_text=(), within=None, exact=False)
    page = with_browsers_message(seen.page, action)
    new = page.blocks_new_since(action.before)
    rest = replace(page, blocks=tuple(block for block in page.blocks if not block.alarming and block not in new))
    is_met_by_it = not unmet(wanted, page, seen.reveal) and bool(unmet(wanted, rest, seen.reveal))
    return is_met_by_it and not only_in_an_error(replace(seen, page=page), wanted, action, Cause.CONTROL_DEAD)
