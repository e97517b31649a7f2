"""Choosing an option from a drop-down list."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from monitor.browser.errors import NotDelivered
from monitor.domain.keys import ESCAPE
from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.text import has_text, quoted, same_label
from monitor.domain.verdict import Cause
from monitor.graph.calls import Refused
from monitor.graph.context import Attempt

Option = TypeVar("Option")
_FILTER_AFTER = 0.8  # seconds


def choose(attempt: Attempt, picker: Control, text: str, page: Page, deadline: float) -> None:
    option = attempt.vault.scrub(text)
    if picker.tag == "select":
        if not (label := _best(option, picker.options, lambda one: one)):
            raise NotDelivered(f"without the option {quoted(option)}")
        return attempt.hands.pick(picker, attempt.vault.reveal(label))
    if picker.role != "listbox":
        attempt.hands.click(picker)
    opened, filtered = time.monotonic(), not picker.editable
    while time.monotonic() < max(deadline, opened + 2 * _FILTER_AFTER):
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
