"""Describes a control for a script, and finds the same one again, which is what the replay pilot does."""

import re
from urllib.parse import urlsplit

from monitor.domain.locators import is_locator
from monitor.domain.page import PRESS_ROLES, TICK_ROLES, Control, Page
from monitor.domain.script import Fingerprint
from monitor.domain.text import excerpt, has_text, same_label, words
from monitor.pilots import counts, labels
from monitor.pilots.rows import context_of
from monitor.pilots.selector import clear_winner, points_for, same_thing

_NEIGHBOURS = 20
_NAME_LENGTH = 100


def fingerprint(control: Control, page: Page, box: Control | None = None) -> Fingerprint:
    """Describes a control for the script. For a send button, `box` is the one whose message it sends."""
    return Fingerprint(
        role=control.role,
        name=name_of(control),
        tag=control.tag,
        type=control.type,
        id=control.id,
        field_name=control.field_name,
        test_id=control.test_id,
        autocomplete=control.autocomplete,
        href=address_of(control),
        icon=control.icon,
        sprite=control.sprite,
        count=counts.count_of(control),
        main=is_main(control, page),
        opens=control.expanded is not None,
        context=context_of(control, page),
        slot=slot_of(control, page),
        beside_box=box is not None and is_beside(control, box, page),
        language=page.language,
        neighbours=_neighbours(control, page),
        linked_neighbours=() if control.href else _linked_neighbours(control, page),
        other_captions=_other_captions(control, page) if labels.captions_of(control) else (),
    )


def name_of(control: Control) -> str:
    return excerpt(control.name, _NAME_LENGTH)


def signature(control: Control | Fingerprint) -> str:
    """Returns what tells a control from its neighbours, for a person: its name, or failing that its icon."""
    return excerpt(control.name, _NAME_LENGTH) or (f"icon {control.icon}" if control.icon else "")


def address_of(control: Control) -> str:
    """Returns a link's address without the query, which tends to hold session state."""
    parts = urlsplit(control.href)
    elsewhere = "" if not parts.netloc or control.href.startswith(control.origin) else f"//{parts.netloc}"
    return elsewhere + parts.path + (f"#{parts.fragment}" if parts.fragment else "")


def is_unchanged(learned: str, found: str) -> bool:
    """Says whether an attribute is as it was. One that the control never had says nothing."""
    return bool(learned) and learned == found


def has_appeared(control: Control, before: Page, page: Page) -> bool:
    """Says whether it is new, going by how many have its name, since a page may draw its controls anew."""
    earlier, now = (sum(signature(other) == signature(control) for other in look.controls) for look in (before, page))
    return earlier < now


def is_main(control: Control, page: Page) -> bool:
    return control.submits and not any(other.submits and other.form == control.form for other in peers(control, page))


def peers(control: Control, page: Page) -> list[Control]:
    """Returns the others that could be mistaken for it: fields for a field, buttons and links for those."""
    return [other for other in page.controls if other.editable == control.editable and other is not control]


def slot_of(control: Control, page: Page) -> str:
    alike = [other for other in peers(control, page) if other.role == control.role]
    depth = max((control.shared_depth(other) for other in alike), default=0)
    row = [other for other in alike if control.shared_depth(other) == depth]
    return f"{sum(other.order < control.order for other in row) + 1}/{len(row) + 1}"


def is_beside(button: Control, box: Control, page: Page) -> bool:
    others = [other for other in peers(button, page) if not same_thing(button, other)]
    return all(button.box.gap(box.box) < other.box.gap(box.box) for other in others)


def _neighbours(control: Control, page: Page) -> tuple[str, ...]:
    def distance(other: Control) -> tuple[bool, float]:
        return not _shares_words(control, other), other.box.gap(control.box)

    others = sorted((other for other in peers(control, page) if not same_thing(control, other)), key=distance)
    return tuple(dict.fromkeys(filter(None, map(signature, others))))[:_NEIGHBOURS]


def _linked_neighbours(control: Control, page: Page) -> tuple[str, ...]:
    alike = [other for other in peers(control, page) if _shares_words(control, other)]
    linked = {signature(other) for other in alike} - {signature(other) for other in alike if not other.href}
    return tuple(name for name in _neighbours(control, page) if name in linked)


def _other_captions(control: Control, page: Page) -> tuple[str, ...]:
    others = sorted(page.controls, key=lambda other: other.box.gap(control.box))
    captions = [caption for other in others for caption in labels.captions_of(other)]
    return tuple(dict.fromkeys(caption for caption in captions if caption not in labels.captions_of(control)))[
        :_NEIGHBOURS
    ]


def _shares_words(control: Control, other: Control) -> bool:
    return any(has_text(other.name, word) for word in words(control.name).split()[:4])


def find_again(
    known: Fingerprint, candidates: list[Control], page: Page, *, placed: bool = False, label: str = ""
) -> Control | None:
    """Finds the same control as last time. Its id, class, position and count may differ, but not its name.

    `placed` says that the flow's `within`, `nth` or `role` has already chosen among namesakes. `label` is its word.
    """
    alike = [control for control in candidates if _is_same_kind(known, control)]
    same = [control for control in alike if _has_its_name(known, control)] or [
        control
        for control in alike
        if address_of(control) == known.href and counts.is_recounted(known, control, page, label, placed=placed)
    ]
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


def has_its_icon(known: Fingerprint, control: Control) -> bool:
    return control.icon == known.icon and known.sprite in ("", control.sprite)


def is_look_alike(known: Fingerprint, control: Control, page: Page, label: str) -> bool:
    """Says whether it only looks like the script's control, and has lost what the flow told that one by."""
    if labels.fit(control, label) or any(same_label(caption, label) for caption in labels.captions_of(control)):
        return False
    if set(labels.captions_of(control)) & set(known.other_captions):
        return True
    is_bare = not signature(known)
    goes_by_markup = known.markup or is_locator(label) or (is_bare and (known.id or known.test_id))
    if not goes_by_markup or signature(control) != signature(known):
        return False
    if _is_another_record(known, control, page, label):
        return True
    is_anchored = is_unchanged(known.id, control.id) or is_unchanged(known.test_id, control.test_id)
    is_anchored |= is_bare and control.role not in TICK_ROLES and is_unchanged(known.field_name, control.field_name)
    return not is_anchored and (is_bare or signature(known) in known.neighbours or not _has_its_name(known, control))


def _is_another_record(known: Fingerprint, control: Control, page: Page, label: str) -> bool:
    """Says whether the flow's name has a number in it, and the control has another or is in another row."""
    if not known.markup or not re.search(r"\d", label):
        return False
    ids = [(known.id, control.id), (known.test_id, control.test_id)]
    is_renumbered = any(old != new and re.sub(r"\d+", "0", old) == re.sub(r"\d+", "0", new) for old, new in ids)
    return is_renumbered or context_of(control, page) != known.context


def _is_same_kind(known: Fingerprint, control: Control) -> bool:
    has_its_role = control.role == known.role or {control.role, known.role} <= PRESS_ROLES
    return has_its_role and control.is_password == (known.type == "password")


def _has_its_name(known: Fingerprint, control: Control) -> bool:
    return same_label(name_of(control), known.name) and (bool(known.name) or has_its_icon(known, control))
