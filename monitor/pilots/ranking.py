"""Choosing only when there is a clear choice."""

from collections.abc import Callable, Iterable

from monitor.domain.page import Control


def same_thing(one: Control, other: Control) -> bool:
    """Two controls that would do the same, so that it does not matter which is used."""
    if one.node in other.path or other.node in one.path:
        return True
    if one.href or other.href:
        return one.href == other.href
    twins = (one.form, one.name, one.field_name) == (other.form, other.name, other.field_name)
    both_submit = one.submits and other.submits
    return twins and both_submit and _is_form_level(one) and _is_form_level(other)


def _is_form_level(button: Control) -> bool:
    """Save at the top and Save at the bottom, and not a button on each row."""
    return button.form in button.path[-4:-1]


def tied_for_best(controls: Iterable[Control], score: Callable[[Control], float], margin: float = 1) -> list[Control]:
    """The best of those that score above zero, then each that does something else and comes within the margin."""
    scored = [(points, control) for control in controls if (points := score(control)) > 0]
    scored.sort(key=lambda pair: (-pair[0], pair[1].role == "clickable", pair[1].covered, not pair[1].in_view))
    if not scored:
        return []
    top, best = scored[0]
    return [best, *(one for points, one in scored[1:] if top - points < margin and not same_thing(best, one))]


def clear_winner(controls: Iterable[Control], score: Callable[[Control], float], margin: float = 1) -> Control | None:
    tied = tied_for_best(controls, score, margin)
    return tied[0] if len(tied) == 1 else None
