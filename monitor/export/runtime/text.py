"""Comparing text, on top of the engine's rules."""

import re

from monitor.domain.text import has_text, tidy, words
from monitor.engine.expectation import DENIAL


def label_of(text: str) -> str:
    """Its words, or for a label such as "×" its symbols."""
    return words(text) or tidy(text)


def contains(text: str, wanted: str) -> bool:
    """As `has_text`, with each number made one word: "12." is not in "12.50" either."""
    text, wanted = (re.sub(r"(?<=\d)[.,](?=\d)", r"_\g<0>_", tidy(one)) for one in (text, wanted))
    return has_text(text, wanted)


def affirms(text: str, wanted: str) -> bool:
    """The text "could not be saved" has the word "saved", and says the opposite."""
    lines = "\n".join(map(tidy, text.split("\n")))
    return contains(re.sub(DENIAL + r"\s".join(map(re.escape, tidy(wanted).split())), "|", lines), wanted)
