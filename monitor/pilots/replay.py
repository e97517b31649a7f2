"""The replay pilot uses the same control as last time. Its id, class and position may differ, but not its name."""

from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.script import Fingerprint
from monitor.domain.text import same_label
from monitor.pilots.fingerprint import address_of, is_unchanged, name_of, signature
from monitor.pilots.rows import context_of
from monitor.pilots.selector import clear_winner, points_for


def locate(known: Fingerprint, candidates: list[Control], page: Page, *, placed: bool = False) -> Control | None:
    """Finds the known control. `placed` says that the flow's `within` or `nth` has already chosen the row."""
    same = [control for control in candidates if _is_same(known, control)]
    had_namesakes = signature(known) in known.neighbours and not placed
    if len(same) == 1 and not had_namesakes:
        return same[0]

    def score(control: Control) -> float:
        same_address = is_unchanged(known.href, address_of(control))
        same_context = context_of(control, page) == known.context
        marks = points_for((3, same_address), (2, same_context))
        if had_namesakes and not marks:
            return 0  # ours has gone, and this is its namesake
        same_id = is_unchanged(known.id, control.id)
        same_field_name = is_unchanged(known.field_name, control.field_name)
        return 1 + marks + points_for((1, same_id), (1, same_field_name))

    return clear_winner(same, score)


def _is_same(known: Fingerprint, control: Control) -> bool:
    if control.role != known.role and not {control.role, known.role} <= PRESS_ROLES:
        return False
    if control.is_password != (known.type == "password") or not same_label(name_of(control), known.name):
        return False
    return bool(known.name) or control.icon == known.icon
