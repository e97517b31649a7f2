"""Where sentences end, and what shows that one has not."""

import re
from collections.abc import Sequence
from enum import Enum, auto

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
