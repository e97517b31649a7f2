"""Finds the control that a person would call by the flow's words."""

from rapidfuzz import fuzz

from monitor.domain.page import Block, Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, same_label, words
from monitor.pilots.forms import is_picker
from monitor.pilots.meaning import actions
from monitor.pilots.rows import closest, inside
from monitor.pilots.selector import Ambiguous, Selector, same_thing, tied_for_best

EXACT = 3
_MOST_LISTED = 3
_UNDOING = {"decline", "cancel", "back", "stop"}  # "Don't save" is not a longer way to say "Save"


def fit(control: Control, label: str) -> int:
    if any(same_label(name, label) for name in control.labels):
        return EXACT + 1
    if control.caption and same_label(control.caption, label):
        return EXACT
    for name in (*control.labels, control.caption):
        if has_text(words(name), words(label)) and len(name) <= len(label) + 80:
            return 0 if (actions(name) - actions(label)) & _UNDOING and not control.editable else 1
    return 0


def best_fitting(selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
    """Returns the candidates that fit the label equally well, in reading order."""
    fits = [(fit(control, selector.label), control) for control in candidates]
    top = max((points for points, _ in fits), default=0)
    return nearest(selector, [control for points, control in fits if points == top > 0], page)


def nearest(selector: Selector, controls: list[Control], page: Page) -> list[Control]:
    """Narrows equally named controls down as a person would."""
    if selector.target and (within := selector.target.within):
        controls = closest(within, controls, page)
    in_front = [control for control in controls if control.layer and not control.covered and control.in_view]
    if in_front and any(control.covered for control in page.controls if not control.layer):
        controls = in_front
    return [control for control in controls if _suits(control, selector.job)] or controls


def _suits(control: Control, job: Purpose) -> bool:
    match job:
        case Purpose.SELECT:
            return is_picker(control)
        case Purpose.UPLOAD:
            return control.role == "file"
    return job == Purpose.FILL or (control.role != "clickable" and not control.editable)


def _apart(controls: list[Control]) -> list[Control]:
    """Drops each control that is inside the one before it, so that the two count once."""
    apart: list[Control] = []
    for control in controls:
        if not apart or apart[-1].node not in control.path:
            apart.append(control)
    return apart


def nth_of(controls: list[Control], nth: int) -> Control | None:
    return next(iter(_apart(controls)[nth - 1 :]), None)


def by_label(selector: Selector, candidates: list[Control], page: Page) -> Control | None:
    fitting = best_fitting(selector, candidates, page) if selector.target else []
    if selector.target and selector.target.nth:
        return nth_of(fitting, selector.target.nth)
    tied = tied_for_best(fitting, lambda _: 1)
    if not all(same_thing(tied[0], other) for other in tied):
        raise Ambiguous(_apart(fitting))
    return tied[0] if tied else None


def text_for(selector: Selector, page: Page) -> Block | None:
    """Returns the plain text that answers to the label, where no control does."""
    blocks = [block for block in page.blocks if block.node in page.nodes and has_text(block.text, selector.label)]
    if selector.target and (within := selector.target.within):
        blocks = inside(within, blocks, page)
    blocks = [block for block in blocks if same_label(block.text, selector.label)] or blocks
    return next(iter(blocks[(selector.target and selector.target.nth or 1) - 1 :]), None)


def most_alike(selector: Selector, page: Page) -> list[Control]:
    """Lists controls of the right kind whose names are most like the label. It is only for a message."""
    is_field = selector.job != Purpose.CLICK
    named = {control.name: control for control in page.controls if control.name and control.is_field == is_field}
    likeness = {name: fuzz.WRatio(words(name), words(selector.label)) for name in named}
    return [named[name] for name in sorted(named, key=lambda name: -likeness[name])[:_MOST_LISTED]]
