"""What a reply states, and whether that contradicts earlier ones: by a number, or by a negation."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from monitor.domain.text import UNSPACED, words
from monitor.steps.chat import language
from monitor.steps.chat.language import clauses, sentences

Reply = Sequence[str]  # as `outline` gives it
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
_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: str(number) for number, word in enumerate(_UNITS.split(), 1) if number > 1} | {
    word: str(number * 10) for number, word in enumerate(_TENS.split(), 2)
}
_PERIOD = re.compile(r"(second|minute|hour|day|week|month|year)s?")
_TOKEN = re.compile(rf"\d+|[{UNSPACED}]|[^\s\d{UNSPACED}]+")
_LONGEST_FACT = 4  # digits in a row; a longer number is a reference
_SETTLED = 3  # earlier replies
_SAME_CLAIM = 0.7  # of a clause's terms
_SUBSTANTIAL = 2  # the weight of a claim's terms
_NEAR = 3  # words
_KEPT = 1000  # characters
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


class Number(NamedTuple):
    before: str
    value: str
    after: str

    def __str__(self) -> str:
        return f"{self.value} {self.after}" if self.after else f"{self.before} {self.value}"


class Change(NamedTuple):
    old: str
    new: str


def outline(reply: str, message: str) -> tuple[str, ...]:
    """Returns the gist of each sentence, with 0 for what varies by itself: dates, references and the present time."""
    steady = _TIME.sub(lambda time: "0" if _is_now(int(time[1])) else time[0], _VARYING.sub("0", reply[:_KEPT]))
    return tuple(filter(None, (language.gist(sentence, message) for sentence in sentences(steady))))


def numbers(reply: Reply) -> list[Number]:
    """Each comes with the words beside it. One that stands alone in a longer reply only numbers a list."""
    found = []
    for sentence in reply:
        tokens = [_SPELLED.get(token, token) for token in _TOKEN.findall(sentence)]
        kept = [token for token in tokens if not token.isdigit() or len(token) <= _LONGEST_FACT]
        joined = re.sub(r"(?<=\d) (?=\d{3}\b)", "", " ".join(kept)).split()  # thousands
        for before, token, after in zip(["", *joined], joined, [*joined[1:], ""], strict=False):
            if token.isdigit() and token.strip("0") and (before or after or len(reply) == 1):
                found.append(Number(before, token.lstrip("0"), after))
    return found


def changed_number(reply: Reply, earlier: Sequence[Reply]) -> Change | None:
    """Returns a number that all the earlier replies gave, if this one has a new one in its place."""
    own, known = numbers(reply), [numbers(one) for one in earlier]
    all_known = [number for one in known for number in one]
    steady = [old for old in all_known if all(any(old.value == other.value for other in one) for one in known)]
    new = [number for number in own if all(number.value != old.value for old in all_known)]
    gone = [old for old in steady if all(old.value != number.value for number in own)]
    pairs = [(old, number) for old in gone for number in new]
    in_its_place = [(old, number) for old, number in pairs if _stand_alike(old, number)]
    periods = {(old.value, _period(old)) for old in all_known}
    in_its_place += [
        (old, number)
        for old in steady
        for number in own
        if old.value == number.value and _period(old) and _period(number)
        if not any((other.value, _period(other)) in periods for other in own if other.value == old.value)
    ]
    changes = in_its_place or (pairs if len(earlier) >= _SETTLED else [])
    return Change(*map(str, changes[0])) if changes else None


def varies(reply: Reply, last: Reply, earlier: Sequence[Reply]) -> bool:
    """Whether a number that had changed in the last reply has now changed again."""
    return all((changed_number(last, earlier), changed_number(reply, earlier), changed_number(reply, [last])))


def gained_negation(text: str, earlier: Sequence[Reply]) -> str | None:
    """Returns a clause that denies what the earlier replies said, and none of them denied."""
    said = [sentence for reply in earlier for sentence in reply]
    own = [words(clause) for clause in clauses(text[:_KEPT])]
    return next((clause for clause in own if _denies(clause, said, own)), None)


def lost_negation(reply: Reply, earlier: Sequence[Reply]) -> str | None:
    """Returns what this reply affirms, though every earlier one denied it."""
    denials = [next((sentence for sentence in one if _denies(sentence, reply, one)), None) for one in earlier]
    return denials[-1] if denials and all(denials) else None


def is_denial(reply: Reply) -> bool:
    """Whether it gives no number, and mostly says that something is not so."""
    return _is_mostly([sentence for sentence in reply if _negations(sentence)], reply)


def knows_nothing(reply: Reply, message: str) -> bool:
    """Whether it is a denial that is about the assistant's knowledge, or a brief one that is not about the question."""
    text, asked = " ".join(reply), words(message)
    if _is_mostly([sentence for sentence in reply if _denies_knowing(sentence, asked)], reply):
        return True
    may_be_an_answer = re.match(r"(?:not?|nein|non|não|nie|нет)\b", text) or _BUT.search(text) or _OF_OTHERS.match(text)
    is_brief = len(reply) == 1 and len(text.split()) <= _BRIEF and not may_be_an_answer
    return is_brief and is_denial(reply) and not language.terms(text) & language.terms(asked)


def is_to_the_point(reply: Reply, message: str) -> bool:
    """Whether it takes up the question or gives a number, and is no denial."""
    return not is_denial(reply) and (language.takes_up(" ".join(reply), message) or bool(numbers(reply)))


def _denies_knowing(sentence: str, asked: str) -> bool:
    parts = [part for part in _BUT.split(sentence) if not _OF_OTHERS.match(part)]
    near = [part[max(one.start() - _REACH, 0) : one.end() + _REACH] for part in parts for one in _negations(part)]
    return any(word not in asked for text in near for word in _KNOWLEDGE.findall(text))


def _is_mostly(part: Sequence[str], reply: Reply) -> bool:
    return bool(part) and not numbers(reply) and sum(map(len, part)) >= _MOSTLY * sum(map(len, reply))


def _is_now(minute: int) -> bool:
    """Time zones differ by quarters of an hour. Opening hours fall on those too, so they are never the present."""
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
    """Its words are those of `said`, with a negation put in. `beside` it, the same may be affirmed of another case."""
    claim = language.terms(_AUXILIARY.sub(" ", _NEGATION.sub(" ", clause)))
    if not _negations(clause) or _CONDITION.match(clause) or language.weight(claim) < _SUBSTANTIAL:
        return False
    if any(not _negations(other) and _share(claim, other) >= _SAME_CLAIM for other in beside):
        return False
    alike = [sentence for sentence in said if _share(claim, sentence) == 1]
    if alike and language.weight(claim) > _SUBSTANTIAL:
        return not any(_negations(sentence) for sentence in said if _share(claim, sentence) >= _SAME_CLAIM)
    denied = set().union(*(terms for sentence in said for terms in _negated(sentence)))
    affirmed = _stems(" ".join(said))
    is_new = any(terms & affirmed and not terms & denied for terms in _negated(clause))
    return is_new and _share(claim, " ".join(said)) >= _SAME_CLAIM


def _negated(clause: str) -> Iterator[set[str]]:
    """What each negation bears on: the words after it, or at the end of a clause, those before."""
    for found in _negations(clause):
        before, after = clause[: found.start()], clause[found.end() :]
        if re.match(f"[{UNSPACED}]", found[0]):
            yield set(language.terms(after[: _NEAR + 1]) or language.terms(before[-_NEAR:]))
            continue
        following = after.split()[:_NEAR]
        bears_on = _stems(" ".join(following[:1])) | language.terms(" ".join(following))
        yield bears_on - _stems(before) if bears_on else _stems(" ".join(before.split()[-_NEAR:]))


def _stems(text: str) -> set[str]:
    """With the verbs that are too short to be terms, such as "pay"."""
    return {*language.terms(text), *(word for word in text.split() if len(word) == _NEAR)}


def _share(claim: frozenset[str], text: str) -> float:
    return language.weight(claim & language.terms(text)) / language.weight(claim)
