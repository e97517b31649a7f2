"""Hides credentials in addresses: a site's tokens, by their shape, and what a reference puts in a profile's url."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

BLANK = "…"
_LEAST_IN_QUERY = 12  # random characters
_LEAST_IN_PATH = 16
_SHORTEST_IN_PATH = 20  # characters in all
_LONGEST_ID = 31  # in one letter case, as databases write theirs
_SHORTEST_NAMED = 8
_LONGEST_NUMBER = 19  # digits, in 64 bits
_LONGEST_WORD = 12
_LETTERS_PER_VOWEL = 4
_USUAL_PART = 3.5  # the least that a name's words and numbers have of characters, on average

_ORIGIN = re.compile(r"[^/]*//[^/?#]*")
_PARAMETER = re.compile(
    r"(?<=[?&#;])(?P<name>[\w.%\[\]-]{1,80}=|(?<=[\w/}][?#])(?![/!]))"  # a whole query or fragment has no name
    r"(?P<value>[\w.~%+/=:,|!*$@-]*[\w=-])"
)
_SEGMENT = re.compile(r"(?<=/)(?<!//)[\w.~%+=:@-]*[\w=-]")
_CREDENTIAL_NAME = re.compile(r"(code|token|key|secret|sess(ion)?(_?id)?|sig|signature|ticket|jwt|auth|sid)=$", re.I)
_ID_NAME = re.compile(r"((^|[_.-])(?i:(uu)?id)|[a-z]I[dD])=$")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_TIME = re.compile(r"(19|20)\d\d-?\d\d-?\d\dT\d[\d:.]*Z?")
_ASSET = re.compile(r"\.(m?js|css|map|wasm|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|otf)$", re.IGNORECASE)
_SLUG = re.compile(r"(?:[A-Z]?[a-z]{2,}-)*")
_PIECE = re.compile(r"[A-Za-z0-9]+")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
_CONSONANTS = re.compile("[^aeiouy]{5}", re.IGNORECASE)


def without_tokens(text: str) -> str:
    """Blanks the site's own credentials in every address in a text, for what people and models read."""
    return _SEGMENT.sub(_blank_segment, without_query_tokens(text))


def without_query_tokens(url: str) -> str:
    """Leaves the path, by which one page is told from another."""
    return _PARAMETER.sub(lambda found: found["name"] + BLANK if _is_token(found) else found[0], url)


def referenced_parts(url: str, values: Iterable[str]) -> Iterator[str]:
    """Yields what references have put after the host. Of one that holds the host too, only the tokens count."""
    rest = _ORIGIN.sub("", url, count=1)
    tokens = [found["value"] for found in _PARAMETER.finditer(rest) if _is_token(found)]
    tokens += [segment for segment in _SEGMENT.findall(rest) if is_random(segment)]
    for value in map(str.strip, values):
        if value in rest and (part := value.strip("/?#")):
            yield part
        yield from (token for token in tokens if token in value)


def is_plain(part: str) -> bool:
    """Says whether it is an everyday word such as `en` or `admin/login`, which cannot be hidden wherever it occurs."""
    return all(
        len(word) < _SHORTEST_NAMED or word.isalpha() and len(word) <= _LONGEST_WORD and _is_name(word)
        for word in part.split("/")
    )


def without_part(text: str, url: str, part: str, shown: str) -> str:
    """Replaces a part of `url` only where it follows the same text as there, such as `/bot` or `?team=`."""
    rest = _ORIGIN.sub("", url, count=1)
    for before in re.findall(rf"([/?&#][^/?&#]*?){re.escape(part)}", rest):
        spellings = "|".join(re.escape(before + spelling) for spelling in (part, quote(part)))
        text = re.sub(rf"(?:{spellings})(?![^\W_])", (before + shown).replace("\\", r"\\"), text)
    return text


def _is_token(parameter: re.Match[str]) -> bool:
    name, value = parameter["name"], parameter["value"]
    if _CREDENTIAL_NAME.search(name) and len(value) >= _SHORTEST_NAMED:
        return True
    return is_random(value) and not (_ID_NAME.search(name) and is_id(value))


def _blank_segment(found: re.Match[str]) -> str:
    if len(found[0]) < _SHORTEST_IN_PATH or _ASSET.search(found[0]):
        return found[0]
    rest = _SLUG.sub("", found[0], count=1)
    is_token = _random_characters(_UUID.sub("", rest)) >= _LEAST_IN_PATH and not is_id(rest)
    return found[0].removesuffix(rest) + BLANK if is_token else found[0]


def is_id(value: str) -> bool:
    return bool(_UUID.fullmatch(value)) or len(value) <= _LONGEST_ID and value in (value.lower(), value.upper())


def is_random(value: str) -> bool:
    return bool(_UUID.search(value)) or _random_characters(value) >= _LEAST_IN_QUERY


def _random_characters(value: str) -> int:
    """Counts the letters and digits that belong to no word, number or time."""
    pieces = _PIECE.findall(_TIME.sub(" ", unquote(unquote(value))))
    return sum(len(piece) for piece in pieces if not _is_name(piece))


def _is_name(piece: str) -> bool:
    """Knows run-together words and numbers, as in `monthlyReport2026`, which change kind seldom and have vowels."""
    parts = _NAME_PART.findall(piece)
    numbers, words = list(filter(str.isdigit, parts)), list(filter(str.isalpha, parts))
    if len(parts) > 1 and len(piece) < _USUAL_PART * len(parts):
        return False
    has_few_numbers = len(numbers) <= 2 and all(len(number) <= _LONGEST_NUMBER for number in numbers)
    return has_few_numbers and _can_be_said(words)


def _can_be_said(words: list[str]) -> bool:
    """Says whether the words can be pronounced. One of them may be an abbreviation."""
    letters = "".join(words)
    return (
        len(_VOWEL.findall(letters)) * _LETTERS_PER_VOWEL >= len(letters)
        and sum(not _VOWEL.search(word) for word in words) <= 1
        and not any(len(word) > _LONGEST_WORD and _CONSONANTS.search(word) for word in words)
    )
