"""Finding a secret whose characters stand apart, as in `KRUG S4ZA` or `krug-s4za`.

The text is reduced to its letters and digits and searched for the secret's, so the time taken follows its length.
"""

import re
from collections.abc import Iterator, Sequence

_LEAST = 6  # characters. A shorter secret, such as 1234, is in every price and time of day.
_ANY_GROUPS = 8  # a shorter one must be in groups of one size, as a code is in "123 456"
_UNMISTAKABLE = 16  # letters and digits that do not meet by chance, even across words
_GROUPING = re.compile(r"[\s._-]")  # in the secret itself; a page may group it otherwise
_LETTER = re.compile(r"[^\W_]")
_PLAIN_GAP = re.compile(r"[\W_]+")
_MAY_ESCAPE = re.compile(r"[%&\\<]")
_ESCAPED_GAP = re.compile(
    r"(?:%(?:25)?[0-9a-f]{2}|&(?:amp;)?#?\w{1,8};|\\(?:[nrt]|u[0-9a-f]{4}|x[0-9a-f]{2})|</?[a-z][^<>]{0,500}+>|[\W_])++",
    re.IGNORECASE,
)


class Separable:
    """One secret. The shorter it is, the more a match must show, so that ordinary text is left alone."""

    def __init__(self, name: str, secret: str) -> None:
        self.name, self._bare = name, _GROUPING.sub("", secret)
        self.letters = _PLAIN_GAP.sub("", secret).casefold() if len(self._bare) >= _LEAST else ""
        self._signs = set(_LETTER.sub("", self._bare))
        around = _LETTER.split(self._bare)
        self._leading, self._trailing = around[0], around[-1]

    def with_outer_signs(self, text: str, start: int, end: int, room: tuple[int, int]) -> tuple[int, int]:
        """Widens a match, within `room`, over the signs that the secret starts and ends with."""
        for sign in reversed(self._leading):
            if (at := text.rfind(sign, room[0], start)) >= 0:
                start = at
        for sign in self._trailing:
            if (at := text.find(sign, end, room[1])) >= 0:
                end = at + 1
        return start, end

    def is_shown_by(self, found: str, *, whole_words: bool) -> bool:
        if len(self.letters) >= _UNMISTAKABLE:
            return "@" in found or "@" not in self._signs  # shop.example.com is not shop@example.com
        if not whole_words or not self._signs <= set(found):
            return False
        group_sizes = {len(group) for group in _PLAIN_GAP.split(found) if group}
        return len(self._bare) >= _ANY_GROUPS or len(group_sizes) == 1


def find_separated(text: str, secrets: Sequence[Separable]) -> Iterator[tuple[int, int, str]]:
    """Each match's start, end and name. A gap is read as it stands, then as URLs, HTML and JSON would write it."""
    for gap in (_PLAIN_GAP, _ESCAPED_GAP) if _MAY_ESCAPE.search(text) else (_PLAIN_GAP,):
        letters = gap.sub("", text).casefold()
        if present := [secret for secret in secrets if secret.letters and secret.letters in letters]:
            places = _places(text, gap)
            for secret in present:
                yield from _matches(secret, text, letters, places)


def _places(text: str, gap: re.Pattern[str]) -> list[int]:
    """Where each letter is in the text. One that folds to two, as ß does, is listed twice."""
    blanked = gap.sub(lambda found: " " * len(found[0]), text)
    return [at for at, character in enumerate(blanked) if character != " " for _ in character.casefold()]


def _matches(secret: Separable, text: str, letters: str, places: list[int]) -> Iterator[tuple[int, int, str]]:
    first = letters.find(secret.letters)
    while first >= 0:
        following = first + len(secret.letters)
        start, end = places[first], places[following - 1] + 1
        room = (places[first - 1] + 1 if first else 0, places[following] if following < len(places) else len(text))
        whole_words = (first == 0 or room[0] < start) and (following == len(places) or end < room[1])
        start, end = secret.with_outer_signs(text, start, end, room)
        is_shown = secret.is_shown_by(text[start:end], whole_words=whole_words)
        if is_shown:
            yield start, end, secret.name
        first = letters.find(secret.letters, following if is_shown else first + 1)
