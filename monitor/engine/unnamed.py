"""Gives words the first chance when a step's name fits only a tooltip or markup, and reads tooltips by pointing."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.domain import awake
from monitor.domain.locators import is_locator
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.engine.step_run import StepRun
from monitor.pilots import labels, markup
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import has_its_icon
from monitor.pilots.selector import Selector

_FOR_WORDS_TO_COME = 1.5  # seconds, in which a page may draw them or the pointer may bring them out of a menu
_MOST_POINTED_AT = 24  # in the search for one control


class UnnamedControls:
    def __init__(self, step_run: StepRun, selectors: Sequence[Selector], wanted: Sequence[str]) -> None:
        """`selectors` has one for each name that the step would take, and `wanted` is what a look must keep."""
        self._step_run, self._selectors, self._wanted = step_run, selectors, wanted
        self._words_due = awake.now() + min(_FOR_WORDS_TO_COME, step_run.timeout / 2)
        self._pointed_at: set[int] = set()

    def must_wait(self, selector: Selector, page: Page) -> bool:
        """Whether only a tooltip or markup fits so far, on a first visit, and words may yet outrank that."""
        is_early = page.at < self._words_due and not self._step_run.known_controls(selector)
        return is_early and 0 < labels.best_fit(selector, page) <= labels.TOOLTIP

    def with_tooltips(self, page: Page) -> Page:
        """Points at the controls with no words if nothing else answers to the name, and returns the page after that."""
        step_run, attempt, started = self._step_run, self._step_run.attempt, awake.now()
        is_holding_a_menu = any(action.tool == "hover" for action in attempt.interactions[-1:])
        if page.loading or is_holding_a_menu or attempt.tab.device.touch:
            return page
        unread = self._worth_pointing_at(page)[: _MOST_POINTED_AT - len(self._pointed_at)]
        if not unread or any(labels.best_fit(selector, page) for selector in self._selectors):
            return page
        self._pointed_at |= {control.node for control in unread}
        attempt.user_input.read_tooltips(unread)
        step_run.saw(replace(attempt.tab.look(self._wanted), quiet=0))
        step_run.clock.deadline += awake.now() - started  # that was not the site's time
        return step_run.page

    def _worth_pointing_at(self, page: Page) -> list[Control]:
        """Returns, on a replay, only those with the script's icon until the step has waited a little."""
        selector = next((selector for selector in self._selectors if not is_locator(selector.label)), None)
        if not selector or selector.job not in (Purpose.CLICK, Purpose.UPLOAD):
            return []
        known = [old for selector in self._selectors for old in self._step_run.known_controls(selector)]
        is_late = page.at >= self._words_due
        if not (any(old.markup for old in known) if known else is_late):
            return []
        wordless = [control for control in eligible(selector, page) if markup.is_wordless(control)]
        shown = [control for control in wordless if control.in_view and not control.covered and not control.is_field]
        unread = [control for control in shown if not control.tooltip and control.node not in self._pointed_at]
        return [control for control in unread if is_late or any(has_its_icon(old, control) for old in known)]
