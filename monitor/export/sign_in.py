"""`login` as statements of a test."""

from dataclasses import replace

from monitor.domain.placeholders import placeholder
from monitor.domain.script import Action, Purpose
from monitor.export.locators import LocatedControl
from monitor.export.statements import Statement, act, control_of, pressing, replayed, wanted
from monitor.steps.login import Login

_SECRETS = {Purpose.USERNAME: "username", Purpose.PASSWORD: "password"}
_FEWEST_DIGITS = 4


def sign_in_statements(step: Login, actions: list[Action], *, proven_later: bool) -> list[Statement]:
    """A script holds no key presses, and a button only once, so each form's submit may have to be put back."""
    statements, button = [], None
    unsent: Action | None = None
    for position, action in enumerate(actions):
        control = control_of(action)
        is_box = action.job in (*_SECRETS, Purpose.CODE)
        if is_box and unsent and not _on_one_form(unsent, action):
            statements.append(_submitting(button))
        if action.job in _SECRETS:
            statements.append(act("fill", control, placeholder(_SECRETS[action.job])))
            unsent = action
        elif action.job == Purpose.CODE:
            later = [control_of(one) for one in actions[position:] if one.job == Purpose.SUBMIT]
            send = later[0] if later else button
            statements.append(act("enter_code", _first_digit(control), *([send] if send else [])))
            unsent = None
        elif action.job != Purpose.SUBMIT:
            statements.append(replayed(action))
        elif unsent:
            statements.append(_submitting(button := control))
            unsent = None
    if unsent:
        statements.append(_submitting(button))
    proof = {"proven_later": True} if proven_later or step.expect else {}
    statements.append(act("expect_signed_in", **proof))
    if step.expect:
        statements.append(act("expect", **wanted(step.expect)))
    return statements


def _submitting(button: LocatedControl | None) -> Statement:
    return act("click", button) if button else pressing("Enter")


def _on_one_form(earlier: Action, later: Action) -> bool:
    if earlier.job == later.job:
        return True
    name = control_of(later).known.name
    return name in control_of(earlier).known.neighbours if name else later.job != Purpose.CODE


def _first_digit(control: LocatedControl) -> LocatedControl:
    """Of a code that has a box for each."""
    boxes = int(control.known.slot.partition("/")[2] or 1)
    if boxes < _FEWEST_DIGITS:
        return control
    return replace(control, locator=replace(control.locator, within=None, nth=1))
