"""Treats a username that is a single word more gently than other secrets, since pages use such words themselves.

The rules, the scripts and the baselines see its placeholder wherever the word occurs, as they do for any username.
Only what people read gets the word back, and only where it is a name that anyone would guess.
"""

import re
from collections.abc import Iterable

from monitor.domain.placeholders import placeholder

GENERIC_NAMES = frozenset(
    """
    account admin administrator agent alert alerts analyst audit auditor author automation bot buyer canary check
    checker checks client customer default demo dev developer editor employee example guest health heartbeat help
    info manager member moderator monitor monitoring monitors observer operations operator ops owner ping probe qa
    reader reporter reviewer robot root sales sample scout seller sentinel service shop shopper smoke staff staging
    status student superuser support synthetic synthmon system teacher team test tester testing trial uptime user
    viewer visitor watchdog watcher webmaster
    """.split()  # noqa: SIM905
)
_MOST_SPELLINGS = 5000
_PLACEHOLDER = placeholder("username")
_WORD_BEFORE = re.compile(r"[^\W\d_]{1,12}[ \xa0]?$")
_WORD_AFTER = re.compile(r"[ \xa0]?[^\W\d_]{1,12}")
_LONGEST_NEIGHBOUR = 13
_JOINS = ("/", "=", "@")  # after which the word is a value or part of an address


class OneWordName:
    def __init__(self, word: str, *, whole: bool) -> None:
        """`whole` says that it is a secret only as a whole word."""
        self.word = word.lower()
        self.pattern = rf"(?<![a-z0-9]){self.word}(?![a-z0-9])" if whole else self.word  # for JavaScript too
        self._regex = re.compile(self.pattern, re.IGNORECASE | re.ASCII)
        self._spellings: dict[tuple[str, str], str] = {}  # by the words before and after it

    def is_all_that_differs(self, text: str, scrubbed: str) -> bool:
        """Says whether hiding just this word hides everything that scrubbing did."""
        return self._regex.sub(_PLACEHOLDER, text) == self._regex.sub(_PLACEHOLDER, scrubbed)

    def note(self, text: str, spans: Iterable[tuple[int, int]]) -> None:
        """Remembers how a generic name is spelled in each sentence that it is about to be scrubbed from."""
        for start, end in spans if self.word in GENERIC_NAMES and len(self._spellings) < _MOST_SPELLINGS else ():
            if text[start:end].lower() == self.word:
                self._spellings |= dict.fromkeys(_neighbours(text, start, end), text[start:end])

    def in_sentences(self, scrubbed: str) -> str:
        """Puts a generic name back wherever it stood next to another word."""

        def spelling(found: re.Match[str]) -> str:
            known = (self._spellings.get(key) for key in _neighbours(scrubbed, *found.span()))
            return next(filter(None, known), found[0])

        return re.sub(re.escape(_PLACEHOLDER), spelling, scrubbed) if self._spellings else scrubbed


def _neighbours(text: str, start: int, end: int) -> list[tuple[str, str]]:
    """Returns the words on both sides, and then each alone, since a text may be quoted only in part."""
    if text[start - 1 : start] in _JOINS or text[end : end + 1] in _JOINS:
        return []
    found = _WORD_BEFORE.search(text, max(start - _LONGEST_NEIGHBOUR, 0), start), _WORD_AFTER.match(text, end)
    before, after = (word[0].replace("\xa0", " ") if word else "" for word in found)
    return [key for key in ((before, after), ("", after), (before, "")) if any(key)]
