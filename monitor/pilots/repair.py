"""The repair pilot finds a renamed control. Telling "renamed" from "gone" matters more than finding it."""

import re
from urllib.parse import urlsplit

from rapidfuzz import fuzz

from monitor.domain.page import PRESS_ROLES, TICK_ROLES, Control, Page
from monitor.domain.script import Fingerprint
from monitor.domain.text import same_label, words
from monitor.pilots import counts
from monitor.pilots.fingerprint import (
    address_of,
    has_its_icon,
    is_beside,
    is_main,
    is_unchanged,
    name_of,
    peers,
    signature,
    slot_of,
)
from monitor.pilots.meaning import CONSEQUENTIAL, DESTRUCTIVE, actions, concepts, meant, other_words, things
from monitor.pilots.rows import context_of
from monitor.pilots.selector import clear_winner, points_for

_MARGIN = 2
_SAME, _NEARLY_SAME, _MORE_OR_LESS, _NO_TELLING = 3, 2, 1, 0  # what a new name says, beside the old one
_SAME_SPELLING = 85  # per cent
_SAME_TITLE = 90  # per cent, of the last part of two addresses
_FOR_ITS_ADDRESS = 8  # points
_BOILERPLATE_IN = 2  # neighbours' names, at least
_FIRM_ANCHOR = 2  # points, such as for an id
_FEWEST_NEIGHBOURS = 3  # that can show a translation
_NEIGHBOURS_LEFT = 0.7  # of as many as there were
NEVER_STANDS_IN = DESTRUCTIVE | {"publish"}
# Verbs that products use for one another.
_NEAR_SYNONYMS = [
    {"save", "submit"},
    {"send", "submit"},
    {"next", "submit"},
    {"sign_in", "next"},
    {"sign_in", "submit"},
    {"accept", "acknowledge"},
    {"submit", "acknowledge"},
    {"close", "cancel"},
]


def locate(known: Fingerprint, candidates: list[Control], page: Page) -> Control | None:
    return clear_winner(
        candidates, lambda control: _score(counts.with_count_of(control, known), control, page), _MARGIN
    )


def locate_by_place(known: Fingerprint, candidates: list[Control], page: Page, box: Control | None) -> Control | None:
    """Finds a button by its place, in a language that we cannot read. Use it only where a click can be held back."""

    def fits(control: Control) -> bool:
        stands_in_for_it = control.role == known.role == "button" and _is_in_its_place(known, control, page, box)
        if not stands_in_for_it:
            return False
        is_foreign = bool(words(control.name)) and not meant(control) and not _shares_a_word(known.name, control.name)
        return is_foreign and not contradicts(known.name, control.name) and _is_translated(known, control, page)

    fitting = list(filter(fits, candidates))
    return fitting[0] if len(fitting) == 1 else None


def _is_in_its_place(known: Fingerprint, control: Control, page: Page, box: Control | None) -> bool:
    """Says whether it is where the old one was. A send button's place is next to its box, on either side."""
    if known.beside_box and box:
        return is_beside(control, box, page) and _has_same_row(known, control, page)
    return slot_of(control, page) == known.slot


def _has_same_row(known: Fingerprint, control: Control, page: Page) -> bool:
    """Says whether it is one of as many controls as before."""
    return slot_of(control, page).partition("/")[2] == known.slot.partition("/")[2]


def is_unread(known: Fingerprint, control: Control) -> bool:
    """Says whether its name fails to show the old one's job: it is another name, or adds words that we do not know."""
    old, new = _own_words(known, control), name_of(control)
    means_the_same = any(_is_among(concept, concepts(old)) for concept in meant(control))
    if not words(old) or not words(new):
        return not means_the_same and (old, known.icon) != (new, control.icon)
    is_longer_or_shorter = _word_set(old) <= _word_set(new) or _word_set(new) <= _word_set(old)
    says_more = bool(other_words(new) - other_words(old)) and not has_its_address(known, control)
    return not is_respelled(old, new) and (says_more or not (means_the_same or is_longer_or_shorter))


def resemblance(known: Fingerprint, control: Control, page: Page) -> float:
    """Scores how alike they are, for a shortlist, whether or not that is enough to act on."""
    wording = fuzz.token_set_ratio(words(known.name), words(control.name)) / 25
    in_place = slot_of(control, page) == known.slot
    return _anchors(known, control, page) + wording + points_for((2, is_same_kind(known, control)), (1, in_place))


def contradicts(old: str, new: str, *, is_field: bool = False) -> bool:
    """Says whether two labels are known to mean different things."""
    if set(re.findall(r"\d+", old)) != set(re.findall(r"\d+", new)) and re.search(r"\d", old):
        return True
    if is_field:
        nouns = [things(label) | concepts(label) & {"search"} for label in (old, new)]
        return all(nouns) and not nouns[0] & nouns[1]
    before, after = _verbs(old), _verbs(new)
    if (after - before) & (CONSEQUENTIAL | {"decline"}):
        return True
    added = " ".join(word for word in words(new).split() if word not in words(old).split())
    if _word_set(old) < _word_set(new) and before and not actions(added):
        return False  # a word in the middle of a phrase, as in "Create free account"
    if before and after:
        return not all(_is_among(verb, before) for verb in after)
    if things(old) and things(new) and not things(old) & things(new):
        return True
    # "Save" against "Settings": one does something, and the other is a place.
    became_a_place = before and things(new) and not things(old)
    became_an_action = after and things(old) and not things(new)
    return bool(became_a_place or became_an_action)


def _is_among(verb: str, others: frozenset[str]) -> bool:
    return any(verb == other or {verb, other} in _NEAR_SYNONYMS for other in others)


def _word_set(label: str) -> set[str]:
    return set(words(label).split())


def _shares_a_word(old: str, new: str) -> bool:
    return not _word_set(old).isdisjoint(_word_set(new))


def _verbs(label: str) -> frozenset[str]:
    """Returns a label's verbs. "View invoices" is "Invoices", but "View" alone is a verb like any other."""
    return actions(label) - {"view"} if concepts(label) - {"view"} else actions(label)


def _score(known: Fingerprint, control: Control, page: Page) -> float:
    old, new = _own_words(known, control), name_of(control)
    is_field = control.editable or control.role in ("combobox", "listbox", "file", *TICK_ROLES)
    if not is_same_kind(known, control) or _is_ruled_out(known, control, is_field=is_field):
        return 0
    anchors = _anchors(known, control, page)
    in_place = slot_of(control, page) == known.slot
    if same_label(known.name, new) and old:  # replay passed, so it has namesakes
        return anchors if context_of(control, page) == known.context or _is_translated(known, control, page) else 0
    if has_its_address(known, control):
        return _FOR_ITS_ADDRESS + anchors + points_for((_MARGIN, not is_unread(known, control)))
    wording, same_verb = _wording(old, new), bool(actions(old)) and actions(old) == actions(new)
    same_row = _has_same_row(known, control, page)
    if known.href and control.href and wording < _SAME:
        return _MARGIN + anchors if has_its_record(known, control) else 0
    support = anchors + points_for((1, in_place))
    is_reworded = wording == _NEARLY_SAME and (anchors or same_row)
    is_longer_or_shorter = wording == _MORE_OR_LESS and (anchors or (same_verb and same_row))
    if wording == _SAME or is_reworded or is_longer_or_shorter:
        return 2 * wording + support
    if not words(old) or not words(new):  # a word has become an icon, or the reverse
        drawn = concepts(control.hints) & actions(old) or (known.icon and has_its_icon(known, control))
        could_be_it = anchors and not contradicts(old, control.hints.replace(known.id, ""))
        return anchors + points_for((2, drawn)) if could_be_it else 0
    if is_field and known.field_name and control.field_name:  # no translation changes what the server calls it
        return support if known.field_name == control.field_name else 0
    is_anchored = anchors >= _FIRM_ANCHOR or (in_place and anchors)
    return support if is_anchored and _is_translated(known, control, page) else 0


def _is_ruled_out(known: Fingerprint, control: Control, *, is_field: bool) -> bool:
    """Says whether its name rules it out. At the same address, only a consequence or another record does."""
    old, new = known.name, name_of(control)
    if not has_its_address(known, control) or urlsplit(control.href).query:
        return contradicts(old, new, is_field=is_field)
    numbers = [set(re.findall(r"\d+", name)) for name in (old, new)]
    is_another_record = all(numbers) and numbers[0] != numbers[1]
    return is_another_record or bool((actions(new) - actions(old)) & (NEVER_STANDS_IN | {"decline"}))


def has_its_address(known: Fingerprint, control: Control) -> bool:
    """Says whether a link leads where the old one did. The home page does not count, since so many lead there."""
    return is_unchanged(known.href.rstrip("/"), address_of(control).rstrip("/"))


def has_its_record(known: Fingerprint, control: Control) -> bool:
    """Says whether a link leads to the same numbered record, with only the title in its address spelled anew."""
    (old_folder, _, old_title), (folder, _, title) = (
        address.rstrip("/").rpartition("/") for address in (known.href, address_of(control))
    )
    is_same_record = old_folder == folder and bool(re.search(r"/\d+$", folder))
    is_same_title = fuzz.ratio(old_title, title) >= _SAME_TITLE and not actions(f"{old_title} {title}")
    is_undoing = title in (f"{prefix}{old_title}" for prefix in ("un", "de", "dis"))
    return is_same_record and is_same_title and not is_undoing and _shares_a_word(known.name, control.name)


def _own_words(known: Fingerprint, control: Control) -> str:
    """Returns its old name, less any lost ending that its neighbours shared, such as "opens a menu"."""
    old, new = words(known.name), words(control.name)
    ending = old.removeprefix(new)
    shared_by = sum(words(name).endswith(ending) for name in known.neighbours)
    is_boilerplate = old.startswith(f"{new} ") and shared_by >= _BOILERPLATE_IN and not things(ending)
    return new if is_boilerplate else known.name


def is_respelled(old: str, new: str) -> bool:
    """Says whether two names differ only in spelling, as a plural does."""
    return _wording(old, new) == _SAME


def is_worded_alike(old: str, new: str) -> bool:
    """Says whether its wording alone could speak for a control in the old one's place."""
    return _wording(old, new) > _NO_TELLING and not contradicts(old, new)


def _wording(old: str, new: str) -> int:
    meanings, rest = [_verbs(label) | things(label) for label in (old, new)], [other_words(old), other_words(new)]
    if not words(old) or not words(new):
        return _NO_TELLING
    same_rest = rest[0] == rest[1] or fuzz.ratio(" ".join(sorted(rest[0])), " ".join(sorted(rest[1]))) >= _SAME_SPELLING
    if same_rest and meanings[0] == meanings[1] and (meanings[0] or rest[0]):
        return _SAME
    if same_rest and things(old) == things(new) and actions(old) and actions(new):
        return _NEARLY_SAME
    shared = meanings[0] & meanings[1] or rest[0] & rest[1] or (actions(old) and actions(new))
    nested = same_rest or rest[0] <= rest[1] or rest[1] <= rest[0]
    nested_things = things(old) <= things(new) or things(new) <= things(old)
    # "Save as template" is another job; "Save profile" is not.
    added = " ".join(_word_set(new) - _word_set(old))
    qualified = re.search(r"\b(as|and|for|all|to|without|draft|template|copy|another)\b", added)
    return _MORE_OR_LESS if shared and nested and nested_things and not qualified else _NO_TELLING


def _anchors(known: Fingerprint, control: Control, page: Page) -> float:
    return points_for(
        (2, is_unchanged(known.id, control.id)),
        (2, is_unchanged(known.field_name, control.field_name)),
        (2, is_unchanged(known.test_id, control.test_id)),
        (2, known.main and is_main(control, page)),
        (1, known.icon and has_its_icon(known, control)),
        (1, is_unchanged(known.autocomplete.replace("off", ""), control.autocomplete)),
    )


def is_same_kind(known: Fingerprint, control: Control) -> bool:
    roles = {known.role, control.role}
    alike = len(roles) == 1 or roles <= PRESS_ROLES or roles <= TICK_ROLES or roles <= {"combobox", "listbox"}
    return alike and control.is_password == (known.type == "password")


def is_another_field(known: Fingerprint, control: Control, page: Page) -> bool:
    """Says whether it has a new label, and the server knows it by a new name."""
    renamed = bool(known.field_name and control.field_name) and known.field_name != control.field_name
    return renamed and bool(words(control.name)) and not _is_translated(known, control, page)


def _is_translated(known: Fingerprint, control: Control, page: Page) -> bool:
    """Says whether its neighbours were all renamed too, so that a name we cannot read says nothing against it."""
    if known.language and page.language and known.language != page.language:
        return True
    old = [name for name in known.neighbours if not name.startswith("icon ")]
    now = {signature(other) for other in peers(control, page)}
    can_tell = len(old) >= _FEWEST_NEIGHBOURS and len(now) >= len(old) * _NEIGHBOURS_LEFT
    return can_tell and sum(name in now for name in old) <= len(old) / 3
