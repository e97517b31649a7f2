"""The one scrubber turns secrets back into placeholders, however a page has encoded, garbled or split them.

To find one whose characters stand apart, as in `KRUG S4ZA`, the text is reduced to its letters and digits and searched
for the secret's, so the time taken follows its length.
"""

import base64
import re
import threading
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from html.entities import codepoint2name
from itertools import accumulate, islice
from urllib.parse import quote, quote_plus

from monitor.domain.placeholders import placeholder
from monitor.domain.text import SearchTooSlow, values_matching
from monitor.domain.usernames import OneWordName

_LEGACY_ENCODINGS = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp437", "cp850"),
    *("iso8859-2", "iso8859-15", "koi8-r", "mac-roman", "shift_jis", "euc-jp", "euc-kr", "gbk", "big5"),
)
_TELLING = 5  # letters and digits in ASCII, which identify a secret whatever has become of its other characters
_MOST_PER_CHARACTER = 8  # four bytes, each encoded twice
_GARBLED = (
    r"(?>[^\x00-\x7f]|\?|%3f|(?:%(?:25)?|\\{1,4}x|=)[89a-f][0-9a-f]|(?:\\{1,4}|%)u[0-9a-f]{4}|\\{1,4}[23][0-7]{2}"
    r"|&(?:amp;)?#?\w{2,8};|%26%23\d{3,6}%3b)"
)


def garbled_forms(secret: str, spell: Callable[[str], str]) -> list[str]:
    """Returns regexes for the secret. `spell` makes one for a text as URLs, HTML and JSON may write it."""
    if secret.isascii():
        return []
    data = secret.encode(errors="replace")
    usual = [data.decode("latin-1"), _as_browsers_read(data)]
    usual += [unicodedata.normalize(form, secret) for form in ("NFD", "NFC")]
    forms = [spell(text) for text in dict.fromkeys(usual) if text != secret]
    rare = sorted(set(_in_legacy_encodings(secret, data)), key=len, reverse=True)
    forms += [r"\s+".join(map(re.escape, text.split())) for text in rare]
    if len(re.findall("[A-Za-z0-9]", secret)) >= _TELLING:
        forms.append(_by_its_ascii(secret, spell))
    return forms


def _as_browsers_read(data: bytes) -> str:
    """Decodes Windows-1252 as browsers do, with no undefined bytes."""
    return "".join(bytes([byte]).decode("cp1252", errors="ignore") or chr(byte) for byte in data)


def _in_legacy_encodings(secret: str, data: bytes) -> Iterator[str]:
    for encoding in _LEGACY_ENCODINGS:
        yield data.decode(encoding, errors="replace")
        with suppress(UnicodeEncodeError):
            legacy = secret.encode(encoding)
            yield from (quote(legacy), quote_plus(legacy), repr(legacy)[2:-1])
            yield from (legacy.decode("latin-1"), _as_browsers_read(legacy), legacy.decode(errors="replace"))


def _by_its_ascii(secret: str, spell: Callable[[str], str]) -> str:
    """Matches a secret by its ASCII. The rest may have turned into anything, or inside it have been dropped."""
    runs, pattern = re.findall(r"[\x00-\x7f]+|[^\x00-\x7f]+", secret), ""
    for number, run in enumerate(runs):
        most = _MOST_PER_CHARACTER * len(run)
        if run.isascii():
            pattern += spell(run)
        elif 0 < number < len(runs) - 1:
            pattern += rf"(?:(?:{_GARBLED} ?){{1,{most}}}|[a-z]{{0,{2 * len(run)}}})"
        else:
            pattern += rf"{_GARBLED}{{1,{most}}}" + (" ?" if number == 0 else "")
    return pattern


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
    """Yields each match's start, end and name. A gap is read as it stands, then as URLs, HTML and JSON write it."""
    for gap in (_PLAIN_GAP, _ESCAPED_GAP) if _MAY_ESCAPE.search(text) else (_PLAIN_GAP,):
        letters = gap.sub("", text).casefold()
        if present := [secret for secret in secrets if secret.letters and secret.letters in letters]:
            places = _places(text, gap)
            for secret in present:
                yield from _matches(secret, text, letters, places)


def _places(text: str, gap: re.Pattern[str]) -> list[int]:
    """Returns where each letter is in the text. One that folds to two, as ß does, is listed twice."""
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


SHORT = 8  # a shorter secret, such as "admin", is also part of ordinary words
_MOST_OF_A_SHAPE = 50
_SHORTEST_BASE64 = 5  # characters
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2000, 1000  # texts, and characters in each
_LAST_OF_LATIN_1 = 0xFF
_Span = tuple[int, int, str]  # where a secret starts and ends, and its name
_MORE_ENTITIES = {"'": "apos"}
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}


class _Secret:
    """A pattern is slow to make and a run may meet hundreds of tokens, so it is made only for a text that needs it."""

    def __init__(self, name: str, value: str) -> None:
        self.name, self.value = name, value
        self._traces = _traces_of(value)

    def spans_in(self, text: str, folded: str) -> Iterator[_Span]:
        if any(trace in folded for trace in self._traces):
            yield from ((*found.span(), self.name) for found in self._pattern.finditer(text))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(_any_form(self.value), re.IGNORECASE)


class Scrubber:
    def __init__(self) -> None:
        self._known: set[tuple[str, str]] = set()
        self._secrets: list[_Secret] = []  # the longest first
        self._separable: list[Separable] = []
        self._shapes: dict[str, str] = {}
        self._found: dict[str, Sequence[_Span]] = {}  # by text, since each look at a page reads much the same ones
        self.one_word_name: OneWordName | None = None  # the username, if it is one word that no other secret is
        self._lock = threading.Lock()  # the browser's events are scrubbed on a thread of their own

    def add(self, name: str, value: str | None) -> None:
        if value and value.strip() and (name, value) not in self._known:
            with self._lock:
                self._secrets = sorted([*self._secrets, _Secret(name, value)], key=lambda secret: -len(secret.value))
                self._separable = [*self._separable, Separable(name, value)]
                self._found = {}  # a new one, so that a search which is under way cannot add to it
                self._known.add((name, value))
                self._note_one_word_name(name, value.strip())

    def watch_for(self, name: str, pattern: str) -> None:
        """Registers the pattern of a secret that a page will show before the step that captures it."""
        self._shapes[name] = pattern

    def learn_from(self, texts: Iterable[str]) -> None:
        text = "\n".join(texts) if self._shapes else ""
        for name, pattern in self._shapes.items():
            with suppress(SearchTooSlow):  # the capture then fails too, and what may show the secret is withheld
                for value in islice(values_matching(pattern, text), _MOST_OF_A_SHAPE):
                    self.add(name, value)

    def __call__(self, text: str) -> str:
        return _replaced(text, self._find(text))

    def pieces(self, texts: Sequence[str], joint: str = "\n") -> list[str]:
        """Scrubs texts that are read in a row. Each part of a secret that they share becomes its placeholder."""
        starts = [0, *accumulate(len(text) + len(joint) for text in texts)]
        parts: dict[int, list[_Span]] = {}
        for start, end, name in self._find(joint.join(texts)):
            for number in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                text, offset = texts[number], starts[number]
                part = max(start - offset, 0), min(end - offset, len(text))
                if text[part[0] : part[1]].strip():
                    parts.setdefault(number, []).append((*part, name))
        return [_replaced(text, parts[number]) if number in parts else text for number, text in enumerate(texts)]

    def in_sentences(self, scrubbed: str) -> str:
        """Puts a username such as `admin` back into the sentences that it was scrubbed from."""
        name = self.one_word_name
        return name.in_sentences(scrubbed) if name else scrubbed

    def _note_one_word_name(self, name: str, value: str) -> None:
        if name == "username" and value.isascii() and value.isalpha():
            self.one_word_name = OneWordName(value, whole=len(value) < SHORT)
        if word := self.one_word_name and self.one_word_name.word:
            others = (secret.value for secret in self._secrets if secret.name != "username")
            if any(_PLAIN_GAP.sub("", other).lower() == word for other in others):
                self.one_word_name = None

    def _find(self, text: str) -> Sequence[_Span]:
        """Returns where the secrets are, in order, with those that overlap made one."""
        if not self._secrets or not text:
            return []
        found = self._found
        if (spans := found.get(text)) is None:
            spans = self._search(text)
            if len(text) <= _LONGEST_REMEMBERED and len(found) < _MOST_REMEMBERED:
                found[text] = spans
        if one_word_name := self.one_word_name:
            one_word_name.note(text, (span[:2] for span in spans if span[2] == "username"))
        return spans

    def _search(self, text: str) -> list[_Span]:
        secrets, folded = self._secrets, _folded(text)
        # A placeholder stays, so that scrubbing twice changes nothing.
        kept = "|".join(re.escape(placeholder(name)) for name in sorted({secret.name for secret in secrets}))
        placeholders = {at for found in re.finditer(kept, text, re.IGNORECASE) for at in range(*found.span())}
        spans = [span for secret in secrets for span in secret.spans_in(text, folded) if span[0] not in placeholders]
        spans += [span for span in find_separated(text, self._separable) if placeholders.isdisjoint(range(*span[:2]))]
        merged: list[_Span] = []
        for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
            else:
                merged.append((start, end, name))
        return merged


def _traces_of(secret: str) -> set[str]:
    """Returns texts of which each form of the secret holds one, since no form respells ASCII's letters and digits."""
    if not secret.isascii():
        return {""}  # it may have been garbled into anything
    forms = [secret, *_base64_forms(secret)]
    return {max(re.findall("[a-z0-9]+", form.lower()), key=len, default="") for form in forms}


def _folded(text: str) -> str:
    """Ignores letter case as a pattern does, which takes both Turkish letters for an i."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


def _replaced(text: str, spans: Sequence[_Span]) -> str:
    kept, at = [], 0
    for start, end, name in spans:
        kept += [text[at:start], placeholder(name)]
        at = end
    return "".join([*kept, text[at:]])


def _any_form(secret: str) -> str:
    spelled = "(?:" + "|".join([_spelled(secret.strip()), *garbled_forms(secret.strip(), _spelled)]) + ")"
    encoded = ["".join(map(_base64_spelling, form)) + "(?:=|%3d){0,2}" for form in _base64_forms(secret)]
    if len(secret) < SHORT:
        starts = r"(?:(?<![^\W_])|(?<=%[0-9a-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))" if secret[0].isalnum() else ""
        spelled = starts + spelled + (r"(?![^\W_])" if secret[-1].isalnum() else "")
    return "|".join([spelled, *encoded])


def _spelled(text: str) -> str:
    return "".join(_any_spelling(part) for part in re.findall(r"\s+|\S", text))


def _any_spelling(part: str) -> str:
    """Matches one character, or a run of white space, as URLs, HTML and JSON may write it, once or twice over."""
    if part.isspace():
        forms = [form for space in {*part, " ", "\xa0"} for form in _encodings(space)]
        return rf"(?>\s|\+|%2b|{'|'.join(forms)})+"  # atomic: two forms match %20, and each would be tried
    if part.isascii() and part.isalnum():
        return part
    # The first form that fits is final, so ã comes before Ã, whose %C3 in Latin-1 is how ã starts in UTF-8.
    cases = sorted({part, part.lower(), part.upper()}, key=lambda case: (len(case), case), reverse=True)
    forms = [form for case in cases if len(case) == 1 for form in _encodings(case)]
    # Both cases of a letter match the same text, so a near miss would otherwise try every mix of them.
    group = "(?>" if len(cases) > 1 else "(?:"
    return group + "|".join([*forms, *(r"(?:\\|%5c){0,3}" + re.escape(case) for case in cases)]) + ")"


def _encodings(character: str) -> Iterator[str]:
    code = ord(character)
    yield r"(?:\\|%5c){0,3}" + "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", errors="replace").hex()
    yield "".join(rf"(?:\\|%5c){{1,2}}u{units[start : start + 4]}" for start in range(0, len(units), 4))
    name = codepoint2name.get(code) or _MORE_ENTITIES.get(character)
    yield rf"\\?&(?:amp;)?(?:#0*{code}|#x0*{code:x}{f'|{name}' if name else ''});"
    if code <= _LAST_OF_LATIN_1:
        yield rf"%{code:02x}|\\{{1,4}}x{code:02x}"
    if character in _ESCAPES:
        yield rf"\\{{1,2}}{_ESCAPES[character]}"


def _base64_forms(secret: str) -> list[str]:
    """Encodes the secret alone, and the part that is certain at each of its three offsets in a longer text."""
    forms = set()
    for data in {secret.encode(errors="replace"), secret.encode("latin-1", errors="replace")}:
        forms.add(base64.b64encode(data).decode().rstrip("="))
        for offset in range(3):
            encoded = base64.b64encode(bytes(offset) + data).decode()
            forms.add(encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6])
    return sorted((form for form in forms if len(form) >= _SHORTEST_BASE64), key=len, reverse=True)


def _base64_spelling(character: str) -> str:
    return {"+": r"(?:[+-]|%2b)", "/": r"(?:\\?/|_|%2f)"}.get(character, character)
