"""Reading replies in any language: where their sentences end, how alike they are, and whether they contradict."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from monitor.domain.text import UNSPACED, words

Sentences = Sequence[str]  # a reply, as `normalize_sentences` gives it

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
_KEPT = 1000  # characters of a reply that are compared
_STEM = 5  # letters; enough to take "orders" for "order"
_SHORTEST_TERM = 4
_MOST = 0.75
_LONG_ENOUGH_TO_VARY = 8  # words, past which one of them may be a name or a day
_LETTERS_ONLY_ID = re.compile(r"\b(?=[A-Za-z]{6,}\b)(?:[A-Za-z]*[a-z][A-Z]+[a-z]*[A-Z][A-Za-z]*|[a-f]{8,})\b")
_CODE = re.compile(r"\b[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)+\b")

# Grammar has a closed set of these, in each language. "No more than" limits a fact, and does not deny it.
_NEGATION = re.compile(
    r"\b(?:no longer|not?(?! \w+ than\b| only\b)|cannot|\w+n t|never|nothing|none|unable"
    r"|nicht|nichts|kein\w{0,2}|niemals|pas|aucune?|jamais|rien|nunca|nada|ning[uú]n[oa]?|não|non|niet|geen"
    r"|inte|ikke|ingen|ei|eivät|emme|nie|nelze|není|nem|değil\w*|yok\w*|\w{3,}m[ae]z(?:s[ıi]n[ıi]z)?"
    r"|не|нет|нельзя|ні|δεν|לא|אין|لا|ليس|لن|नह|không|tidak|bukan)\b|ません|ない|不|无法|無法|没|沒|없|않|못|ไม"
)
_AUXILIARY = re.compile(r"\b(?:does|will|able)\b")
_CONDITION = re.compile(r"(?:if|unless|when|wenn|falls|si|se|jos|om|als|если)\b")  # which states nothing
_PORTUGUESE = re.compile(r"[ãõ]|\bvocê\b|\bem\b|\bum\b")  # where "no" is "in the"
# These words only raise a doubt. In any wording, a denial proves nothing and is not learned.
_KNOWLEDGE = re.compile(
    r"\b(?:inform|(?<!let me )(?<!let us )know|aware|(?<!make )sure|find|found|sources?\b|document|context|material"
    r"|notes|mention|answer|search|wei(?:ß|ss)\b|unterlagen|sais\b|trouv|sé\b|encontr|bilgi|информац)|情報|信息|정보"
)
_OF_OTHERS = re.compile(r"(?:if )?(?:we|you|your)\b(?!.*\b(?:have|find|found)\b)")  # "we never share information"
_BUT = re.compile(r" (?:but|aber|mais|pero) ")
_UNITS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = dict(zip(f"{_UNITS} {_TENS}".split(), map(str, [*range(2, 16), *range(20, 100, 10)]), strict=True))
_PERIOD = re.compile(r"(second|minute|hour|day|week|month|year)s?")
_TOKEN = re.compile(rf"\d+|[{UNSPACED}]|[^\s\d{UNSPACED}]+")
_LONGEST_FACT = 4  # digits in a row; a longer number is a reference
_SETTLED = 3  # earlier replies
_SAME_CLAIM = 0.7  # of a clause's terms
_SUBSTANTIAL = 2  # the weight of a claim's terms
_NEAR = 3  # words
_MOSTLY = 0.3  # of a reply's characters
_BRIEF = 8  # words
_REACH = 45  # characters on either side of a negation
_MONTH = (
    r"(?:jan|jän|f[eé][bv]|m[aä]r|a[pbv]r|ma[yi]|ju[nl]|jui|au?g|aoû|se[pt]|o[ckut]t|nov|d[eéi][cz]|ene|gen|mag|giu|lug)"
    r"(?:uary?|ruary?|ch|z|il|e|y|i|ust|tember|ober|ember|vier|rier|s|n|llet|t|tembre|obre|embre|ro|rero|zo|o|io|osto"
    r"|tiembre|ubre|iembre|naio|braio|ile|gio|gno|lio|eiro|ereiro|ço|ho|embro|ubro)?\b"
)
_VARYING = re.compile(
    rf"\b\d\d?(?:st|nd|rd|th|er|\.)? (?:of |de )?{_MONTH}|\b{_MONTH}\.? \d\d?(?:st|nd|rd|th)?\b"
    r"|\b\d{1,4}[/.-]\d\d?[/.-]\d{1,4}\b|\b(?:19|20)\d\d\b(?! ?(?:[a-z]+s\b|[€$£%]))"
    r"|\d+ ?[年月월] ?\d+ ?[月日일](?:\d+日)?"
    r"|(?:#|№|\b(?:no|nr|id|number|nummer|numéro|número|ticket|reference|ref|case|code)\b[.:]?(?: is)?) ?\d+"
    r"|\[\d+\]|\b\d\d?:\d\d:\d\d\b|\b\d+ \w+ ago\b|\S+://\S+",
    re.IGNORECASE,
)
_TIME = re.compile(r"\b\d\d?:(\d\d)\b")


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
    """Whether any sentence in the text is finished. Finished lines of a list or of code count as one."""
    return re.search(_STOP, _NO_STOP.sub("", text)) is not None or len(sentences(text.rpartition("\n")[0])) > 1


def ends_sentence(text: str) -> bool:
    return re.search(r"(?<!\.)[.!?。！？][\"'”’)*]*( ?[\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f?)*$", text) is not None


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
    ends_there = any(sentence.endswith(f" {last}") for sentence in spaced)
    return any(f" {last}" in sentence for sentence in spaced) and not ends_there


def normalize(reply: str, message: str) -> str:
    """Returns a reply's plain words, without an echo of the message or a reference such as REQ-7F-ABC."""
    text = _CODE.sub(lambda code: "0" if _is_reference(code[0]) else code[0], reply[: _KEPT + len(message)])
    text, echo = words(_LETTERS_ONLY_ID.sub("0", text)), words(message)
    without_echo = text.replace(echo, " ") if len(echo) > _SHORTEST_TERM * 2 else text
    return " ".join(without_echo.split())[:_KEPT]


def normalize_sentences(reply: str, message: str) -> tuple[str, ...]:
    """Normalizes each sentence, with 0 for what varies by itself: dates, references and the present time."""
    steady = _TIME.sub(lambda time: "0" if _is_now(int(time[1])) else time[0], _VARYING.sub("0", reply[:_KEPT]))
    return tuple(filter(None, (normalize(sentence, message) for sentence in sentences(steady))))


def is_same(text: str, other: str, questions: Iterable[str] = ()) -> bool:
    """Whether two normalized replies are the same, apart from numbers, ids and the questions' own words."""
    echoed = {word for question in questions for word in _WORD.findall(words(question))}
    first, second = (Counter(word for word in _plain_words(reply) if word not in echoed) for reply in (text, other))
    if not first and not second:
        return _plain_words(text) == _plain_words(other) if _plain_words(text) else text == other
    allowed = 1 if min(first.total(), second.total()) >= _LONG_ENOUGH_TO_VARY else 0
    return max((first - second).total(), (second - first).total()) <= allowed


@lru_cache(maxsize=256)
def terms(text: str) -> frozenset[str]:
    """Returns what may carry meaning: numbers, stems of longer words, and pairs of characters in unspaced text."""
    spaced = re.sub(rf"[{UNSPACED}]", " ", text).split()
    pairs = re.findall(rf"(?=([{UNSPACED}]{{2}}))", text)
    stems = [word[:_STEM] for word in spaced if len(word) >= _SHORTEST_TERM or word.isdigit()]
    return frozenset([*stems, *pairs]) - {"0"}


def weight(shared: Iterable[str]) -> int:
    """Counts terms. A number says more than a word, so it counts twice."""
    return sum(2 if term.isdigit() else 1 for term in shared)


def in_common(texts: Sequence[str]) -> frozenset[str]:
    counts = Counter(term for text in texts for term in terms(text))
    return frozenset(term for term, count in counts.items() if count > _MOST * len(texts) - 0.01)


def overlap(text: str, other: str) -> float:
    """Returns the share of their terms that two normalized texts have in common, from 0 to 1."""
    total = weight(terms(text)) + weight(terms(other))
    return 2 * weight(terms(text) & terms(other)) / total if total else 0


def takes_up(reply: str, message: str) -> bool:
    """Whether a normalized reply uses one of the message's distinctive words."""
    asked = terms(words(message))
    telling = {term for term in asked if len(term) != _SHORTEST_TERM} or asked
    return bool(telling & terms(reply)) or len(asked & terms(reply)) > 1


def _plain_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if not re.search(r"\d", word)]


def _is_reference(code: str) -> bool:
    """Whether a word with a hyphen is an id, and not something like "2-4" or "30-day"."""
    return bool(re.search(r"\d", code)) and not re.fullmatch(r"\d{1,3}-(\d{1,3}|[a-z]+)", code)


class Number(NamedTuple):
    before: str
    value: str
    after: str

    def __str__(self) -> str:
        return f"{self.value} {self.after}" if self.after else f"{self.before} {self.value}"


def numbers(reply: Sentences) -> list[Number]:
    """Returns each number with the words beside it. One that stands alone in a longer reply only numbers a list."""
    found = []
    for sentence in reply:
        tokens = [_SPELLED.get(token, token) for token in _TOKEN.findall(sentence)]
        kept = [token for token in tokens if not token.isdigit() or len(token) <= _LONGEST_FACT]
        joined = re.sub(r"(?<=\d) (?=\d{3}\b)", "", " ".join(kept)).split()  # thousands
        for before, token, after in zip(["", *joined], joined, [*joined[1:], ""], strict=False):
            if token.isdigit() and token.strip("0") and (before or after or len(reply) == 1):
                found.append(Number(before, token.lstrip("0"), after))
    return found


def changed_number(reply: Sentences, earlier: Sequence[Sentences]) -> tuple[Number, Number] | None:
    """Returns a number that all the earlier replies gave, if this one has a new one in its place."""
    given, known = numbers(reply), [numbers(other) for other in earlier]
    all_known = [number for stated in known for number in stated]
    steady = [old for old in all_known if all(any(old.value == other.value for other in stated) for stated in known)]
    new = [number for number in given if all(number.value != old.value for old in all_known)]
    gone = [old for old in steady if all(old.value != number.value for number in given)]
    pairs = [(old, number) for old in gone for number in new]
    in_its_place = [(old, number) for old, number in pairs if _stand_alike(old, number)]
    periods = {(old.value, _period(old)) for old in all_known}
    in_its_place += [
        (old, number)
        for old in steady
        for number in given
        if old.value == number.value and _period(old) and _period(number)
        if not any((other.value, _period(other)) in periods for other in given if other.value == old.value)
    ]
    changes = in_its_place or (pairs if len(earlier) >= _SETTLED else [])
    return changes[0] if changes else None


def varies(reply: Sentences, last: Sentences, earlier: Sequence[Sentences]) -> bool:
    """Whether a number that had changed in the last reply has now changed again."""
    return all((changed_number(last, earlier), changed_number(reply, earlier), changed_number(reply, [last])))


def gained_negation(text: str, earlier: Sequence[Sentences]) -> str | None:
    """Returns a clause that denies what the earlier replies said, and none of them denied."""
    said = [sentence for reply in earlier for sentence in reply]
    claims = [words(clause) for clause in clauses(text[:_KEPT])]
    return next((clause for clause in claims if _denies(clause, said, claims)), None)


def lost_negation(reply: Sentences, earlier: Sequence[Sentences]) -> str | None:
    """Returns what this reply affirms, though every earlier one denied it."""
    denials = [next((sentence for sentence in other if _denies(sentence, reply, other)), None) for other in earlier]
    return denials[-1] if denials and all(denials) else None


def is_denial(reply: Sentences) -> bool:
    """Whether it gives no number, and mostly says that something is not so."""
    return _is_mostly([sentence for sentence in reply if _negations(sentence)], reply)


def knows_nothing(reply: Sentences, message: str) -> bool:
    """Whether it is a denial that is about the assistant's knowledge, or a brief one that is not about the question."""
    text, asked = " ".join(reply), words(message)
    if _is_mostly([sentence for sentence in reply if _denies_knowing(sentence, asked)], reply):
        return True
    may_be_an_answer = re.match(r"(?:not?|nein|non|não|nie|нет)\b", text) or _BUT.search(text) or _OF_OTHERS.match(text)
    is_brief = len(reply) == 1 and len(text.split()) <= _BRIEF and not may_be_an_answer
    return is_brief and is_denial(reply) and not terms(text) & terms(asked)


def is_to_the_point(reply: Sentences, message: str) -> bool:
    """Whether it takes up the question or gives a number, and is no denial."""
    return not is_denial(reply) and (takes_up(" ".join(reply), message) or bool(numbers(reply)))


def _denies_knowing(sentence: str, asked: str) -> bool:
    parts = [part for part in _BUT.split(sentence) if not _OF_OTHERS.match(part)]
    near = [part[max(found.start() - _REACH, 0) : found.end() + _REACH] for part in parts for found in _negations(part)]
    return any(word not in asked for text in near for word in _KNOWLEDGE.findall(text))


def _is_mostly(part: Sequence[str], reply: Sentences) -> bool:
    return bool(part) and not numbers(reply) and sum(map(len, part)) >= _MOSTLY * sum(map(len, reply))


def _is_now(minute: int) -> bool:
    """Whether a time may be the present in some zone. Zones, and opening hours too, go by quarters of an hour."""
    return minute % 15 != 0 and (datetime.now(UTC).minute - minute + 1) % 15 <= 3


def _stand_alike(old: Number, new: Number) -> bool:
    same_unit = bool(old.after) and old.after[:_NEAR] == new.after[:_NEAR]
    return same_unit or bool(_period(old) and _period(new)) or old.before == new.before


def _period(number: Number) -> str | None:
    found = _PERIOD.fullmatch(number.after)
    return found[1] if found else None


def _negations(text: str) -> list[re.Match[str]]:
    return [found for found in _NEGATION.finditer(text) if found[0] != "no" or not _PORTUGUESE.search(text)]


def _denies(clause: str, said: Sequence[str], beside: Sequence[str]) -> bool:
    """Whether a clause is `said` with a negation put in, and nothing `beside` it affirms the same of another case."""
    claim = terms(_AUXILIARY.sub(" ", _NEGATION.sub(" ", clause)))
    if not _negations(clause) or _CONDITION.match(clause) or weight(claim) < _SUBSTANTIAL:
        return False
    if any(not _negations(other) and _share(claim, other) >= _SAME_CLAIM for other in beside):
        return False
    alike = [sentence for sentence in said if _share(claim, sentence) == 1]
    if alike and weight(claim) > _SUBSTANTIAL:
        return not any(_negations(sentence) for sentence in said if _share(claim, sentence) >= _SAME_CLAIM)
    denied = set().union(*(terms for sentence in said for terms in _negated(sentence)))
    affirmed = _stems(" ".join(said))
    is_new = any(terms & affirmed and not terms & denied for terms in _negated(clause))
    return is_new and _share(claim, " ".join(said)) >= _SAME_CLAIM


def _negated(clause: str) -> Iterator[set[str]]:
    """Yields what each negation bears on: the words after it, or at the end of a clause, those before."""
    for found in _negations(clause):
        before, after = clause[: found.start()], clause[found.end() :]
        if re.match(f"[{UNSPACED}]", found[0]):
            yield set(terms(after[: _NEAR + 1]) or terms(before[-_NEAR:]))
            continue
        following = after.split()[:_NEAR]
        bears_on = _stems(" ".join(following[:1])) | terms(" ".join(following))
        yield bears_on - _stems(before) if bears_on else _stems(" ".join(before.split()[-_NEAR:]))


def _stems(text: str) -> set[str]:
    """Returns the terms, and also the verbs that are too short to be terms, such as "pay"."""
    return {*terms(text), *(word for word in text.split() if len(word) == _NEAR)}


def _share(claim: frozenset[str], text: str) -> float:
    return weight(claim & terms(text)) / weight(claim)
