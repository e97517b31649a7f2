"""Names each control of a page so that a step with that name reaches it, and not a namesake."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from monitor.domain.locators import is_locator
from monitor.domain.page import TICK_ROLES, Control, Page, Target
from monitor.domain.script import Purpose
from monitor.domain.text import quoted, same_label, words
from monitor.pilots import counts, labels
from monitor.pilots.eligible import eligible
from monitor.pilots.naming import CssFor, name_for
from monitor.pilots.selector import Ambiguous, Selector, same_thing
from monitor.pilots.view import words_near


class Named(NamedTuple):
    """A control, as a step would name it."""

    verb: str
    role: str
    name: str
    nth: int | None  # where its name alone would be ambiguous
    near: str  # the words that tell it from those namesakes
    state: str
    options: tuple[str, ...]


def named_controls(page: Page, css_for: CssFor, shown: Callable[[str], str]) -> list[Named]:
    """Lists the controls in reading order, after an open dialog's. A name has no count where it needs none."""
    reached = cache(lambda verb, name: _reached(verb, name, page))
    names = [control.name or control.caption or name_for(control, page, css_for) for control in page.controls]
    plain = [
        counts.uncounted(control) if counts.count_of(control) else name
        for control, name in zip(page.controls, names, strict=True)
    ]
    namesakes, listed = Counter(map(words, plain)), dict[tuple[object, ...], Named]()
    is_overlaid = any(control.covered and not control.layer for control in page.controls)
    in_order = sorted(
        zip(page.controls, names, plain, strict=True),
        key=lambda named: not (is_overlaid and named[0].layer and not named[0].covered),
    )
    for control, whole, name in in_order:
        verb, nth = _verb(control), None
        if (name != whole or namesakes[words(name)] > 1) and not is_locator(name):
            name = name if _place(control, reached(verb, name)) else whole
            rivals = reached(verb, name)
            if (place := _place(control, rivals)) and len(rivals) > 1:
                nth = place
            elif rivals and not place:  # another control is preferred to it
                name = f"testid={control.test_id}" if control.test_id else f"css={css_for(control)}"
        near = shown(words_near(control, page)) if nth else ""
        if name != whole and is_locator(name):
            near = shown(whole)
        options = tuple(map(shown, control.options))
        state = _state(control, has_count=name == whole and bool(counts.count_of(control)))
        named = Named(verb, control.role, shown(name), nth, near, shown(state), options)
        listed.setdefault((verb, name, nth), named)
    return list(listed.values())


def doubt_about(label: str, used: Control, page: Page) -> str:
    """Says what was used if the label is only a part of its name, or names another control that may have been meant."""
    if is_locator(label) or "{{" in label or not used.name:
        return ""
    if labels.is_only_part_of(label, used):
        return f"It used the {used.role} {quoted(used.name, 80)}."
    for other in page.controls:
        is_counted = counts.count_of(other) and same_label(counts.uncounted(other), label)
        if is_counted and not same_label(other.name, used.name) and not same_thing(used, other):
            return f"It used the {used.role} {quoted(used.name, 80)}, not the {other.role} {quoted(other.name, 80)}."
    return ""


def _reached(verb: str, name: str, page: Page) -> list[Control]:
    """Returns the control that a step would use, or all that it could not choose from, as `nth` counts them."""
    selector = Selector(Purpose(verb), target=Target(text=name))
    try:
        found = labels.by_label(selector, eligible(selector, page), page)
    except Ambiguous as tie:
        return list(tie.controls)
    return [found] if found else []


def _place(control: Control, among: list[Control]) -> int | None:
    return next((n for n, other in enumerate(among, 1) if other.ref == control.ref or same_thing(control, other)), None)


def _verb(control: Control) -> str:
    if control.role in TICK_ROLES:
        return "tick"
    if control.role == "file":
        return "upload"
    return "fill" if control.editable else "select" if control.role in ("combobox", "listbox") else "click"


def _state(control: Control, *, has_count: bool) -> str:
    value = control.value and not control.is_password and control.role not in TICK_ROLES and control.is_field
    states = {
        f"holds {quoted(control.value, 40)}": value,
        "on": control.checked,
        "disabled": control.disabled,
        "covered": control.covered and not control.disabled,  # a disabled one often lets the pointer through
        "any count fits": has_count,
    }
    return ", ".join(state for state, holds in states.items() if holds)
