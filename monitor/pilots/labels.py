"""Finds the control that a person would call by the flow's words.

Each way of matching has a rank. Rank a new way below the others, so that it cannot change what an existing flow finds.
"""

from rapidfuzz import fuzz

from monitor.domain.locators import is_locator
from monitor.domain.page import Block, Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, same_label, words
from monitor.pilots import counts, markup
from monitor.pilots.eligible import eligible
from monitor.pilots.forms import is_picker
from monitor.pilots.meaning import actions
from monitor.pilots.rows import closest, inside
from monitor.pilots.selector import Ambiguous, Selector, same_thing, tied_for_best

# How well a label fits, from the worst to the best. What a person reads outranks what only the markup says.
MARKUP, TOOLTIP, RECOUNTED, PARTIAL, EXACT = 1, 2, 3, 4, 5
_MOST_LISTED, _MOST_LISTED_OF_A_DIALOG = 3, 6
UNDOING = {"decline", "cancel", "back", "stop"}  # "Don't save" is not a longer way to say "Save"


def fit(control: Control, label: str) -> int:
    if is_locator(label):
        return EXACT + 1 if label in control.locators else 0
    if any(same_label(name, label) for name in control.labels):
        return EXACT + 1
    if control.caption and same_label(control.caption, label):
        return EXACT
    for name in (*control.labels, control.caption):
        if has_text(words(name), words(label)) and len(name) <= len(label) + 80:
            return 0 if (actions(name) - actions(label)) & UNDOING and not control.editable else PARTIAL
    if counts.fits(control, label):
        return RECOUNTED
    if markup.has_tooltip(control, label):
        return TOOLTIP
    return MARKUP if markup.is_marked(control, label) else 0


def fit_for(selector: Selector, control: Control) -> int:
    """Returns the fit for the step's job. Any click on a box passes, so markup alone never chooses one for that."""
    points = fit(control, selector.label)
    if points == PARTIAL and selector.target and selector.target.exact:
        return 0
    if selector.job == Purpose.SELECT and control.menu_caption and same_label(control.menu_caption, selector.label):
        return max(points, PARTIAL)
    is_a_box = control.editable or control.role == "file"
    return 0 if selector.job == Purpose.CLICK and is_a_box and points <= TOOLTIP else points


def is_only_part_of(label: str, control: Control) -> bool:
    """Says whether the control's name has more words than the label, as "Close issue" has for "Close"."""
    return fit(control, label) == PARTIAL and not counts.fits(control, label)


def best_fit(selector: Selector, page: Page) -> int:
    return max((fit_for(selector, control) for control in eligible(selector, page)), default=0)


def is_in_markup(selector: Selector, control: Control) -> bool:
    """Says whether the flow names it by something other than what it shows."""
    return selector.label in control.locators or 0 < fit_for(selector, control) <= TOOLTIP


def is_drop_down(control: Control) -> bool:
    return is_picker(control) or control.drops_down


def captions_of(control: Control) -> list[str]:
    """Returns what a drop-down is called whatever it shows, as "Size" is in "Size: Large"."""
    if not is_drop_down(control):
        return []
    shown = filter(None, (control.value, *control.aliases))
    rests = [control.name.replace(choice, "") for choice in shown if choice in control.name]
    before_a_colon = control.name.partition(":")[0] if ":" in control.name else ""
    return [caption for caption in (control.caption, control.menu_caption, before_a_colon, *rests) if words(caption)]


def best_fitting(selector: Selector, candidates: list[Control], page: Page) -> list[Control]:
    """Returns the candidates that fit the label equally well, in reading order."""
    fits = [(fit_for(selector, control), control) for control in candidates]
    top = max((points for points, _ in fits), default=0)
    best = nearest(selector, [control for points, control in fits if points == top > 0], page)
    if top == RECOUNTED and not (selector.target and selector.target.nth):
        best = list(filter(counts.count_of, best)) or best
        is_a_series = len({control.name for control in best}) > 1  # so its numbers are no counts
        return [] if is_a_series and words(selector.label) != counts.without_numbers(selector.label) else best
    return best


def nearest(selector: Selector, controls: list[Control], page: Page) -> list[Control]:
    """Narrows equally named controls down as a person would."""
    if selector.target and (within := selector.target.within):
        controls = closest(within, controls, page)
    in_front = [control for control in controls if control.layer and not control.covered and control.in_view]
    if in_front and any(control.covered for control in page.controls if not control.layer):
        controls = in_front
    suited = [control for control in controls if _suits(control, selector.job)]
    if not suited and selector.job == Purpose.SELECT:
        suited = [control for control in controls if same_label(control.menu_caption, selector.label)]
    return suited or controls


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
    # Of "Issues 3" and "New issues", only the first says no more than "Issues".
    only_counted = [control for control in fitting if counts.without_numbers(control.name) == words(selector.label)]
    if only_counted and selector.job != Purpose.FILL and fit(only_counted[0], selector.label) == PARTIAL:
        fitting = only_counted
    tied = tied_for_best(fitting, lambda _: 1)
    if not all(same_thing(tied[0], other) for other in tied):
        raise Ambiguous(_apart(fitting))
    return tied[0] if tied else None


def text_for(selector: Selector, page: Page) -> Block | None:
    """Returns the plain text that answers to the label, where no control does."""
    if selector.target and selector.target.role:
        return None
    blocks = [block for block in page.blocks if block.node in page.nodes and has_text(block.text, selector.label)]
    if is_locator(selector.label):
        firsts = [block for node in page.located.get(selector.label, ()) for block in page.blocks_in(node)[:1]]
        blocks = sorted(firsts, key=lambda block: block.order)
    if selector.target and (within := selector.target.within):
        blocks = inside(within, blocks, page)
    whole = [block for block in blocks if same_label(block.text, selector.label)]
    if whole or (selector.target and selector.target.exact and not is_locator(selector.label)):
        blocks = whole
    return next(iter(blocks[(selector.target and selector.target.nth or 1) - 1 :]), None)


def most_alike(selector: Selector, page: Page) -> list[Control]:
    """Lists controls of the right kind whose names are most like the label, an open dialog's first, for a message."""
    is_field = selector.job != Purpose.CLICK
    worded = [control for control in page.controls if not markup.is_wordless(control)]
    fitting = [control for control in worded if control.is_field == is_field]
    in_dialog = [control for control in fitting if control.layer in page.dialog_layers]
    others = [control for control in fitting if control.layer not in page.dialog_layers]
    first = _by_likeness(in_dialog, selector)[:_MOST_LISTED_OF_A_DIALOG]
    return first + _by_likeness(others, selector)[:_MOST_LISTED]


def _by_likeness(controls: list[Control], selector: Selector) -> list[Control]:
    named = {control.name: control for control in controls}
    return sorted(named.values(), key=lambda control: -fuzz.WRatio(words(control.name), words(selector.label)))
