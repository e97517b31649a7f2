"""Says what a control answers to besides its words: its tooltip, icon, test id and id."""

import re
from functools import lru_cache

from monitor.domain.page import Control
from monitor.domain.text import same_label, words
from monitor.pilots.meaning import DESTRUCTIVE, actions, other_words, things

_KINDS = frozenset({"button", "btn", "icon", "input", "field", "link"})  # they say what it is, and not which
_SHORTCUT = re.compile(r"\s*\([^()]*[+⌘][^()]*\)$")  # as in "Bold (Ctrl+B)"


def is_wordless(control: Control) -> bool:
    """Says whether it shows no more than a sign, a number or an initial."""
    return re.fullmatch(r"[\d ]*[a-z]?", words(control.name)) is not None


@lru_cache(maxsize=8192)
def in_words(mark: str) -> str:
    """Spells an id or an icon's name out, so that `uploadButton` is "upload"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", mark)
    return " ".join(word for word in words(spaced).split() if word not in _KINDS)


def has_tooltip(control: Control, label: str) -> bool:
    tooltips = (control.tooltip, _SHORTCUT.sub("", control.tooltip))
    return bool(control.tooltip) and any(same_label(tooltip, label) for tooltip in tooltips)


def is_marked(control: Control, label: str) -> bool:
    """Says whether the label is the whole of its icon's name, its test id or its id.

    A control with words of its own answers only to an id that is written exactly, and that could not be a plain word.
    If it shows none of those words, it answers to its icon too.
    """
    if is_wordless(control):
        is_named = any(_spells(mark, label) for mark in (control.test_id, control.id, *control.icon_names))
    else:
        is_named = label in (control.test_id, control.id) and bool(re.search(r"\w[-_]+\w|[a-z][A-Z]", label))
        is_named |= control.only_icon and any(_spells(name, label) for name in control.icon_names)
    return is_named and _names_its_harm(control, label)


def _spells(mark: str, label: str) -> bool:
    wanted = in_words(label).replace(" ", "")
    return bool(wanted) and in_words(mark).replace(" ", "") == wanted


def _names_its_harm(control: Control, label: str) -> bool:
    """Says whether the label is in full what its markup says that it deletes, pays or signs out of."""
    marks = [in_words(mark) for mark in (control.tooltip, control.test_id, control.id)]
    harmful = [mark for mark in marks if actions(mark) & DESTRUCTIVE]
    if any(_spells(mark, label) for mark in harmful):
        return True
    return not any(
        things(mark) or not all(map(str.isdigit, other_words(mark))) or actions(mark) & DESTRUCTIVE - actions(label)
        for mark in harmful
    )
