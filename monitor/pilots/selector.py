"""Defines what a step asks a pilot for, and scores the candidates so that only a clear choice is made."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from monitor.domain.page import Control, Page, Target
from monitor.domain.script import Action, Purpose
from monitor.domain.verdict import PilotName


def points_for(*signs: tuple[float, object]) -> float:
    """Adds up the weights of the signs whose conditions hold."""
    return sum(weight for weight, holds in signs if holds)


LABELLED = frozenset({Purpose.CLICK, Purpose.FILL, Purpose.SELECT, Purpose.TICK, Purpose.UPLOAD})


@dataclass(frozen=True)
class Selector:
    job: Purpose
    target: Target | None = None  # the flow's words for it
    anchor: Control | None = None  # a control that it goes with: the box of a send button, a field of a form
    earlier: Page | None = None  # the page before anything was typed
    exclude: frozenset[str] = frozenset()  # references that have been tried
    action: Action | None = None  # the very line of a script that is due

    @property
    def label(self) -> str:
        return self.target.text if self.target else ""


@dataclass(frozen=True)
class Found:
    selector: Selector
    control: Control
    pilot: PilotName
    learned: Action | None = None  # the line of the script that it answers to


class Ambiguous(Exception):
    """Several controls fit equally well, and do different things."""

    def __init__(self, controls: list[Control]) -> None:
        super().__init__(f"{len(controls)} controls fit")
        self.controls = controls


def same_thing(first: Control, other: Control) -> bool:
    """Says whether two controls would do the same, so that it does not matter which is used."""
    if first.node in other.path or other.node in first.path:
        return True
    if first.href or other.href:
        return first.href == other.href
    are_alike = (first.form, first.name, first.field_name) == (other.form, other.name, other.field_name)
    both_submit = first.submits and other.submits
    return are_alike and both_submit and _is_form_level(first) and _is_form_level(other)


def _is_form_level(button: Control) -> bool:
    """Says whether it serves the whole form, as Save at the top or the bottom does, and not one row."""
    return button.form in button.path[-4:-1]


def tied_for_best(controls: Iterable[Control], score: Callable[[Control], float], margin: float = 1) -> list[Control]:
    """Returns the best that scores above zero, then each that does something else and is within the margin."""
    scored = [(points, control) for control in controls if (points := score(control)) > 0]
    scored.sort(key=lambda pair: (-pair[0], pair[1].role == "clickable", pair[1].covered, not pair[1].in_view))
    if not scored:
        return []
    top, best = scored[0]
    return [best, *(other for points, other in scored[1:] if top - points < margin and not same_thing(best, other))]


def clear_winner(controls: Iterable[Control], score: Callable[[Control], float], margin: float = 1) -> Control | None:
    tied = tied_for_best(controls, score, margin)
    return tied[0] if len(tied) == 1 else None
