"""Carrying one move out in the browser. This is the only place where a secret becomes text."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from monitor.browser import capture
from monitor.browser.errors import NotDelivered
from monitor.checks.forms import code_boxes
from monitor.domain.keys import ESCAPE, parse_keys
from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.script import Job
from monitor.domain.text import has_text, quoted, same_label
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause
from monitor.graph import guards
from monitor.graph.context import Attempt
from monitor.graph.goals.base import Goal
from monitor.graph.moves import Move, Refused

_INCIDENTAL = (Job.DISMISS, Job.USERNAME, Job.PASSWORD, Job.MESSAGE)
_TELLING = 4  # characters; a shorter text is in every request
_FILTER_AFTER = 1  # seconds
Option = TypeVar("Option")


def perform(move: Move, goal: Goal, page: Page) -> None:
    """Raises Refused, or NotDelivered when the page saw nothing."""
    attempt, control = goal.attempt, move.control
    guards.check(move, attempt.site, attempt.vault, goal.secrets)
    is_learning = move.found and move.pilot != "replay" and move.job != Job.DISMISS and not attempt.model_drives
    if is_learning and not goal.work.portrait:
        goal.work.portrait = capture.screenshot(attempt.tab)
        goal.work.portrait_box = attempt.outline(control) if goal.work.portrait else None
    attempt.tab.confirms = lambda question: goal.confirms(move, question)
    attempt.tab.dialogs.clear()
    shown, carried = attempt.vault.scrub(move.text), goal.carried(move)
    deed = Deed(
        tool=move.tool,
        at=time.monotonic(),
        before=page,
        control=control,
        text=shown,
        incidental=move.job in _INCIDENTAL,
        carried=carried,
    )
    attempt.deeds.append(deed)  # first, since a click may be what freezes the page
    try:
        _TOOLS[move.tool](goal, control, move.text, page)
    except (NotDelivered, Refused):
        attempt.deeds.pop()
        raise
    _remember(move, attempt, shown, sent=bool(carried))
    if move.found:
        says_how = not move.found.want.target and move.job not in (*_INCIDENTAL, Job.CODE) and not move.submits
        goal.ladder.keep(move.found, page, **({"tool": move.tool, "text": shown} if says_how else {}))
    if (
        len({(one.tool, one.control and one.control.name) for one in attempt.deeds[-2:]}) > 1
        or move.tool != "type_text"
    ):
        goal.restart_clock()  # typing the same again is no progress
    goal.obstacle = None
    goal.did(move, deed)


def _remember(move: Move, attempt: Attempt, shown: str, *, sent: bool) -> None:
    if sent:
        attempt.unsent.clear()
    if move.job == Job.FILL and len(shown) >= _TELLING:
        attempt.unsent.append(shown)
    control = move.control
    where = {"role": control.role, "name": control.name[:200], "box": list(control.box)} if control else {}
    attempt.evidence.trace("action", tool=move.tool, pilot=move.pilot, job=move.job, text=shown, **where)


def _click(goal: Goal, control: Control, text: str, page: Page) -> None:
    goal.attempt.hands.click(control)


def _tick(goal: Goal, control: Control, text: str, page: Page) -> None:
    if not control.checked:
        goal.attempt.hands.click(control)


def _type(goal: Goal, control: Control, text: str, page: Page) -> None:
    hands, value = goal.attempt.hands, goal.attempt.vault.reveal_with_code(text)
    boxes = code_boxes(page)
    if len(boxes) == len(value) > 1 and control in boxes and {box.origin for box in boxes} == {control.origin}:
        for box, digit in zip(boxes, value, strict=True):
            hands.type(box, digit)
    else:
        hands.type(control, value)


def _select(goal: Goal, picker: Control, text: str, page: Page) -> None:
    attempt, option = goal.attempt, goal.attempt.vault.scrub(text)
    if picker.tag == "select":
        if not (label := _best(option, picker.options, lambda one: one)):
            raise NotDelivered(f"without the option {quoted(option)}")
        return attempt.hands.pick(picker, attempt.vault.reveal(label))
    if picker.role != "listbox":
        attempt.hands.click(picker)
    opened, filtered = time.monotonic(), not picker.editable
    while time.monotonic() < max(goal.deadline, opened + 2 * _FILTER_AFTER):
        now = attempt.tab.look([text])
        old = {control.ref for control in page.controls if control.role != "option"}
        offered = [one for one in now.controls if one.ref not in old and one.role in (*PRESS_ROLES, "menuitemradio")]
        offered = [one for one in offered if one.role == "option"] or offered
        if now.settled and (choice := _best(option, offered, lambda one: one.name)):
            return attempt.hands.click(choice)
        if not filtered and time.monotonic() > opened + _FILTER_AFTER:  # a long list draws only what is in view
            attempt.hands.type(picker, attempt.vault.reveal(text))
            filtered = True
        attempt.tab.wait(0.1)
    attempt.hands.press((ESCAPE,))
    raise Refused(f"{quoted(picker.name)} does not offer {quoted(option)}")


def _best(wanted: str, offered: Sequence[Option], name: Callable[[Option], str]) -> Option | None:
    exact = [one for one in offered if same_label(name(one), wanted)]
    partial = [one for one in offered if has_text(name(one), wanted)]
    if not exact and len({name(one) for one in partial}) > 1:
        names = ", ".join(quoted(name(one), 40) for one in partial[:4])
        raise Refused(f"several options fit {quoted(wanted)}: {names}", Cause.AMBIGUOUS_TARGET)
    return next(iter(exact or partial), None)


def _attach(goal: Goal, control: Control, text: str, page: Page) -> None:
    file = goal.attempt.root / text
    if not file.is_file():
        raise Refused(f"the file {quoted(text)} is not in the project", Cause.INTERNAL)
    goal.attempt.hands.attach(control, file)


def _press(goal: Goal, control: None, text: str, page: Page) -> None:
    goal.attempt.hands.press(parse_keys(text))


def _navigate(goal: Goal, control: None, text: str, page: Page) -> None:
    goal.attempt.tab.navigate(guards.address(text, goal.attempt.site))


_TOOLS: dict[str, Callable[[Goal, Any, str, Page], None]] = {
    "click": _click,
    "tick": _tick,
    "type_text": _type,
    "select_option": _select,
    "attach": _attach,
    "press_key": _press,
    "navigate": _navigate,
}
