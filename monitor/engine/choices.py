"""Picks which of a step's `any` to use. Each choice is learned and healed as if it were a step of its own.

Which of them the page shows may change from run to run, and that change is not a heal.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from monitor.domain import locators
from monitor.domain.page import Page, Target
from monitor.domain.script import Purpose, choice_key
from monitor.engine.step_run import StepRun
from monitor.pilots import labels
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Ambiguous, Selector


class Choice(NamedTuple):
    selector: Selector
    key: str  # of its script
    ladder: Ladder


def choices_of(job: Purpose, target: Target, step_run: StepRun) -> list[Choice]:
    """Returns a single choice for a target with one name."""
    from monitor.engine.learning import ladder_for  # which loads the browser's libraries

    def label_for(name: str) -> str:
        label = vault.scrub(locators.unescaped(name))
        if locators.is_locator(name):
            step_run.attempt.tab.selectors[label] = locators.css_of(name, vault.reveal)
        return label

    vault, choices = step_run.attempt.vault, []
    for number, choice in enumerate(target.choices, start=1):
        within = choice.within and label_for(choice.within)
        selector = Selector(job, replace(choice, text=label_for(choice.text), within=within))
        if not target.otherwise:
            return [Choice(selector, step_run.key, step_run.ladder)]
        key = choice_key(step_run.key, number)
        choices.append(Choice(selector, key, ladder_for(step_run.step, key, step_run.attempt, step_run.of_this_run)))
    return choices


def the_one_there(choices: list[Choice], page: Page) -> Choice | None:
    """Returns the first that is there by its whole name, or else the first that its ladder finds in any way."""
    fits = [labels.best_fit(choice.selector, page) for choice in choices]
    if named := [choice for choice, fit in zip(choices, fits, strict=True) if fit >= labels.EXACT]:
        return named[0]
    ranked = sorted(zip(choices, fits, strict=True), key=lambda pair: (not pair[0].ladder.script, -pair[1]))
    for choice, _ in ranked:
        with suppress(Ambiguous):
            if not choice.ladder.find(choice.selector, page):
                continue
        return choice
    return None
