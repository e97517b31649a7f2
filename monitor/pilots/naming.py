"""Gives the name by which a flow could reach a control that has none of its own, for messages and lists."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from monitor.domain.page import TICK_ROLES, Control, Page, Target
from monitor.domain.script import Purpose
from monitor.domain.text import quoted
from monitor.pilots import labels, markup
from monitor.pilots.eligible import eligible, of_the_right_kind
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Selector

CssFor = Callable[[Control], str]
_GENERATED = re.compile(r"\d|[:«]")  # in an id that may be another at the next visit


def unnamed(selector: Selector, page: Page, css_for: CssFor) -> list[tuple[Control, str]]:
    """Returns the controls with no words that could do the job, each with its name, the likeliest first."""
    found = [control for control in of_the_right_kind(selector, page) if markup.is_wordless(control)]
    if selector.job == Purpose.CLICK:
        found = [control for control in found if _job_of(control) in (Purpose.CLICK, Purpose.TICK)]
    found.sort(key=lambda control: (_job_of(control) != selector.job, not control.in_view))
    found.sort(key=lambda control: control.layer not in page.dialog_layers)
    named = [(control, name_for(control, page, css_for, selector.job)) for control in found]
    return [(control, name) for control, name in named if name != control.name]


def name_for(control: Control, page: Page, css_for: CssFor, job: Purpose | None = None) -> str:
    """Returns the plainest name that reaches it. Controls that are alike share one, and need `within` or `nth`."""
    selector = Selector(job or _job_of(control))
    for name in dict.fromkeys(filter(None, _plain_names(control))):
        asked = replace(selector, target=Target(text=name))
        rivals = [other for other in page.controls if labels.fit_for(asked, other)]
        best = labels.best_fitting(asked, eligible(asked, replace(page, controls=tuple(rivals))), page)
        if control in best and all(_is_alike(control, other) for other in best):
            return name
    return f"testid={control.test_id}" if control.test_id else f"css={css_for(control)}"


def why_not_found(selector: Selector, ladder: Ladder, page: Page) -> str:
    """Says why a locator that matches something has not led to a control."""
    if reached := [control for control in page.controls if selector.label in control.locators]:
        why = ladder.objection(selector, reached[0], page) or "that is not what the step asks for"
        name = f" {quoted(reached[0].name, 40)}" if reached[0].name else ""
        return f"It matches the {reached[0].role}{name}, but {why}."
    return "It matches something that is hidden, or is not one control." if page.located.get(selector.label) else ""


def _plain_names(control: Control) -> Iterator[str]:
    yield control.tooltip
    yield control.caption
    yield from (markup.in_words(mark) for mark in (control.test_id, control.id) if not _GENERATED.search(mark))
    yield from map(markup.in_words, control.icon_names)
    yield control.name


def _is_alike(control: Control, other: Control) -> bool:
    return (control.name, control.icon, control.icon_names) == (other.name, other.icon, other.icon_names)


def _job_of(control: Control) -> Purpose:
    if control.role in TICK_ROLES:
        return Purpose.TICK
    if control.role == "file":
        return Purpose.UPLOAD
    return Purpose.FILL if control.editable else Purpose.SELECT if control.role == "combobox" else Purpose.CLICK
