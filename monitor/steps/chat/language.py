"""Where sentences end, and how alike two replies are, in any language."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache

from monitor.domain.text import UNSPACED, words

_MARKS = "。！？।؟"  # these need no space after them
_CLOSERS = r"[\"'”’»)*]*"
_STOP = rf"[.!?]+{_CLOSERS}(?=\s|$)|[{_MARKS}]"
_NO_STOP = re.compile(r"^\s*\d{1,2}\.|(?<![\w'’])[^\W\d_]\.", re.MULTILINE)  # a list's number, or an initial
_CLAUSE_BREAK = re.compile(r"[,;:](?:\s|$)|[，、；：،()]| [-–—] ")
# Articles and conjunctions, which end no sentence in any of these languages.
_NEEDS_MORE = re.compile(
    r"(?:^|\s)(?:[Tt]he|an?|and|or|but|because|than|your|our|their|my|of|within|whether|if"
    r"|der|dem|und|oder|eine[mnr]?|dass|weil|les?|la|une|et|aux|el|los|las|del|het|och)$"
)
_SELDOM_LAST = re.compile(
    r"\s(?:I|we|they|am|is|are|was|were|be|been|has|have|can|will|may|to|from|at|by|as|into|which|when|de|en|con|für)$"
)
_LAST_WORDS = 4
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_GIST = 1000  # characters
_STEM = 5  # letters; enough to take "orders" for "order"
_SHORTEST_TERM = 4
_MOST = 0.75
_LONG_ENOUGH_TO_VARY = 8  # words, past which one of them may be a name or a day
_LETTERS_ONLY_ID = re.compile(r"\b(?=[A-Za-z]{6,}\b)(?:[A-Za-z]*[a-z][A-Z]+[a-z]*[A-Z][A-Za-z]*|[a-f]{8,})\b")
_CODE = re.compile(r"\b[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)+\b")


class Ending(Enum):
    """How a reply ended. In all but the first and the last, its last words are prose with no full stop."""

    WHOLE = auto()
    FINISHED = auto()  # as its finish reason says
    NO_FULL_STOP = auto()  # and nothing more is known
    UNMARKED = auto()  # in a chat that ends its sentences, and its stream closed with no last event
    SILENT = auto()  # the same, and nothing at all showed that it was over
    TOKEN_LIMIT = auto()  # as its finish reason says


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(rf"{_STOP}|\n", text) if words(part)]


def clauses(text: str) -> list[str]:
    return [part.strip() for sentence in sentences(text) for part in _CLAUSE_BREAK.split(sentence) if words(part)]


def has_whole_sentence(text: str) -> bool:
    """Finished lines of a list or of code count as one."""
    return re.search(_STOP, _NO_STOP.sub("", text)) is not None or len(sentences(text.rpartition("\n")[0])) > 1


def lacks_an_end(line: str) -> bool:
    """Whether it is prose that stops at a word, a number or a comma."""
    is_prose = len(line.split()) > 1 or bool(re.search(f"[{UNSPACED}]{{4}}", line))
    return is_prose and (line[-1].isalnum() or line[-1] in ",，、") and "://" not in line.split()[-1]


def needs_more(text: str) -> bool:
    """Whether it stops where no sentence does. A doubtful last word counts if its other sentences have full stops."""
    end = text[-20:]
    if end.endswith((",", "，", "、")) or _NEEDS_MORE.search(end):
        return True
    return _SELDOM_LAST.search(end) is not None and has_whole_sentence(text)


def ends_like(text: str, earlier: Sequence[str]) -> bool:
    """Whether one of these earlier sentences ended with its last word."""
    last = _WORD.findall(words(text))[-1:]
    return any(_WORD.findall(sentence)[-1:] == last for sentence in earlier)


def goes_on_in(text: str, earlier: Sequence[str]) -> bool:
    """Whether earlier sentences had its last words and then more, and none ended there. It may stop inside a word."""
    last = " ".join(_WORD.findall(words("".join(sentences(text)[-1:])))[-_LAST_WORDS:])
    spaced = [" " + " ".join(_WORD.findall(sentence)) for sentence in earlier]
    return any(f" {last}" in one for one in spaced) and not any(one.endswith(f" {last}") for one in spaced)


def gist(reply: str, message: str) -> str:
    """Its words, without an echo of the message or a reference such as REQ-7F-ABC."""
    text = _CODE.sub(lambda code: "0" if _is_reference(code[0]) else code[0], reply[: _GIST + len(message)])
    text, echo = words(_LETTERS_ONLY_ID.sub("0", text)), words(message)
    without_echo = text.replace(echo, " ") if len(echo) > _SHORTEST_TERM * 2 else text
    return " ".join(without_echo.split())[:_GIST]


def is_same(one: str, other: str, questions: Iterable[str] = ()) -> bool:
    """Of two gists. Numbers, ids and the questions' own words do not make them different."""
    echoed = {word for question in questions for word in _WORD.findall(words(question))}
    first, second = (Counter(word for word in _plain_words(text) if word not in echoed) for text in (one, other))
    if not first and not second:
        return _plain_words(one) == _plain_words(other) if _plain_words(one) else one == other
    allowed = 1 if min(first.total(), second.total()) >= _LONG_ENOUGH_TO_VARY else 0
    return max((first - second).total(), (second - first).total()) <= allowed


@lru_cache(maxsize=256)
def terms(text: str) -> frozenset[str]:
    """What may carry meaning: numbers, the stems of longer words, and pairs of characters where there are no words."""
    spaced = re.sub(rf"[{UNSPACED}]", " ", text).split()
    pairs = re.findall(rf"(?=([{UNSPACED}]{{2}}))", text)
    return frozenset([*(word[:_STEM] for word in spaced if len(word) >= _SHORTEST_TERM or word.isdigit()), *pairs]) - {
        "0"
    }


def weight(shared: Iterable[str]) -> int:
    """A number says more than a word."""
    return sum(2 if term.isdigit() else 1 for term in shared)


def in_common(gists: Sequence[str]) -> frozenset[str]:
    counts = Counter(term for text in gists for term in terms(text))
    return frozenset(term for term, count in counts.items() if count > _MOST * len(gists) - 0.01)


def overlap(one: str, other: str) -> float:
    """From 0 to 1."""
    total = weight(terms(one)) + weight(terms(other))
    return 2 * weight(terms(one) & terms(other)) / total if total else 0


def takes_up(reply: str, message: str) -> bool:
    """Whether a gist uses one of the message's telling words."""
    asked = terms(words(message))
    telling = {term for term in asked if len(term) != _SHORTEST_TERM} or asked
    return bool(telling & terms(reply)) or len(asked & terms(reply)) > 1


def _plain_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if not re.search(r"\d", word)]


def _is_reference(code: str) -> bool:
    """As opposed to "2-4" or "30-day"."""
    return bool(re.search(r"\d", code)) and not re.fullmatch(r"\d{1,3}-(\d{1,3}|[a-z]+)", code)
