"""`login` as lines of a test."""

from dataclasses import replace

from monitor.domain.placeholders import placeholder
from monitor.domain.script import Action, Purpose
from monitor.domain.steps import Login
from monitor.export.lines import Line, act, control_of, pressing, replayed, wanted
from monitor.export.locators import Spot, spot_for

_SECRETS = {Purpose.USERNAME: "username", Purpose.PASSWORD: "password"}
_FEWEST_DIGITS = 4


def sign_in_lines(step: Login, actions: list[Action], *, proven_later: bool) -> list[Line]:
    """A script holds no key presses, and a button only once, so each form's submit may have to be put back."""
    lines, button = [], None
    unsent: Action | None = None
    for position, action in enumerate(actions):
        spot = spot_for(control_of(action))
        if action.job in (*_SECRETS, Purpose.CODE) and unsent and not _on_one_form(unsent, action):
            lines.append(_submitting(button))
        if action.job in _SECRETS:
            lines.append(act("fill", spot, placeholder(_SECRETS[action.job])))
            unsent = action
        elif action.job == Purpose.CODE:
            later = [spot_for(control_of(one)) for one in actions[position:] if one.job == Purpose.SUBMIT]
            lines.append(act("enter_code", _first_digit(spot), *later[:1] or filter(None, [button])))
            unsent = None
        elif action.job != Purpose.SUBMIT:
            lines.append(replayed(action, spot))
        elif unsent:
            lines.append(_submitting(button := spot))
            unsent = None
    if unsent:
        lines.append(_submitting(button))
    proof = {"proven_later": True} if proven_later or step.expect else {}
    return [*lines, act("expect_signed_in", **proof), *([act("expect", **wanted(step.expect))] if step.expect else [])]


def _submitting(button: Spot | None) -> Line:
    return act("click", button) if button else pressing("Enter")


def _on_one_form(earlier: Action, later: Action) -> bool:
    name = control_of(later).name
    return earlier.job == later.job or (name in control_of(earlier).neighbours if name else later.job != Purpose.CODE)


def _first_digit(spot: Spot) -> Spot:
    """Of a code that has a box for each."""
    boxes = int(spot.known.slot.partition("/")[2] or 1)
    return replace(spot, locator=replace(spot.locator, within=None, nth=1)) if boxes >= _FEWEST_DIGITS else spot
