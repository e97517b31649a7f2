"""Tells a count, as in "Inbox (12)", from a number that says which record is meant, as in "Invoice 17".

A count is in brackets at the end of a name, or is drawn as a badge.
"""

import re

from monitor.domain.page import Control, Page
from monitor.domain.script import Fingerprint
from monitor.domain.text import has_text, same_label, words
from monitor.pilots.meaning import DESTRUCTIVE, meant

_NUMBER = r"\d+(?:[.,]\d+)*[kK]?\+?"
_IN_BRACKETS = re.compile(rf"[(\[] ?(?!\d{{4}}){_NUMBER} ?[)\]]$")  # four digits are more likely a year


def count_of(control: Control) -> str:
    """Returns the count in its name, as it is written there. Where it deletes or pays, every number matters."""
    if control.editable or not re.search(r"\d", control.name) or meant(control) & DESTRUCTIVE:
        return ""
    count = _in_brackets(control.name) or control.badge
    return count if words(_without(control.name, count)) not in ("", words(control.name)) else ""


def uncounted(control: Control) -> str:
    return _without(control.name, count_of(control))


def without_numbers(name: str) -> str:
    return words(re.sub(_NUMBER, " ", name))


def fits(control: Control, label: str) -> bool:
    """Says whether the label is its name, with another count or with none."""
    if count_of(control):
        return any(same_label(uncounted(control), name) for name in (label, _without_its_last_number(label)))
    count = _in_brackets(label)
    is_named = bool(count and words(control.name)) and same_label(control.name, _without(label, count))
    return is_named and not control.editable and not meant(control) & DESTRUCTIVE


def is_recounted(known: Fingerprint, control: Control, page: Page, label: str, *, placed: bool) -> bool:
    """Says whether it is the script's control with another count. A number that the flow leaves out may be one too."""
    stem = without_numbers(known.name)
    if not stem or stem != without_numbers(control.name) or control.editable or meant(control) & DESTRUCTIVE:
        return False
    is_a_count = fits(control, known.name) or same_label(_without(known.name, known.count), control.name)
    is_left_out = has_text(words(known.name), words(label)) and has_text(words(control.name), words(label))
    if not is_a_count and (not is_left_out or _leads_to_its_number(control)):
        return False
    if control.href and "?" not in control.href:  # the caller has compared the addresses
        return True
    is_a_neighbour = control.name in known.neighbours and sum(other.name == control.name for other in page.controls) < 2
    is_one_of_a_series = any(words(name) != stem == without_numbers(name) for name in known.neighbours)
    return not is_a_neighbour and (placed or not is_one_of_a_series)


def with_count_of(control: Control, known: Fingerprint) -> Fingerprint:
    """Returns the fingerprint with the count that a renamed control has now, so that only their words differ."""
    if not known.count or without_numbers(known.name) == without_numbers(control.name):
        return known
    return known.model_copy(update={"name": f"{_without(known.name, known.count)} {count_of(control)}".strip()})


def _in_brackets(name: str) -> str:
    found = _IN_BRACKETS.search(name)
    return found[0] if found else ""


def _without(name: str, count: str) -> str:
    return (name.removesuffix(count) if name.endswith(count) else name.removeprefix(count)).strip()


def _without_its_last_number(label: str) -> str:
    if count := _in_brackets(label):
        return _without(label, count)
    return re.sub(rf"{_NUMBER}$|^{_NUMBER}(?=\D*$)", "", label)


def _leads_to_its_number(link: Control) -> bool:
    return any(re.search(rf"[/=#-]{number}/?$", link.href) for number in re.findall(r"\d+", link.name))
