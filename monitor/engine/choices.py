"""Picks which of a step's `any` to use. Each choice is learned and healed as if it were a step of its own."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from monitor.domain.page import Page, Target
from monitor.domain.script import Purpose
from monitor.engine.step_run import StepRun
from monitor.pilots import labels
from monitor.pilots.eligible import eligible
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Ambiguous, Selector


class Choice(NamedTuple):
    selector: Selector
    key: str  # of its script
    ladder: Ladder


def choices_of(job: Purpose, target: Target, step_run: StepRun) -> list[Choice]:
    """Returns a single choice for a target with one name."""
    from monitor.engine.learning import choice_key, ladder_for  # which loads the browser's libraries

    scrub, choices = step_run.attempt.vault.scrub, []
    for number, choice in enumerate(target.choices, start=1):
        selector = Selector(
            job, replace(choice, text=scrub(choice.text), within=choice.within and scrub(choice.within))
        )
        if not target.otherwise:
            return [Choice(selector, step_run.key, step_run.ladder)]
        key = choice_key(step_run.key, number)
        choices.append(Choice(selector, key, ladder_for(step_run.step, key, step_run.attempt, step_run.of_this_run)))
    return choices


def the_one_there(choices: list[Choice], page: Page) -> Choice | None:
    """Returns the first that is there by its whole name, or else the first that its ladder finds in any way."""
    for choice in choices:
        if any(
            labels.fit(control, choice.selector.label) >= labels.EXACT for control in eligible(choice.selector, page)
        ):
            return choice
    for choice in sorted(choices, key=lambda choice: not choice.ladder.script):
        with suppress(Ambiguous):
            if not choice.ladder.find(choice.selector, page):
                continue
        return choice
    return None
