"""Rules on what a finished reply says. With no `expect`, the evidence is how it differs from other replies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.checks import likeness
from monitor.domain.text import excerpt, quoted, words
from monitor.domain.verdict import Cause, Finding
from monitor.rules.ruling import Rule, hint, hint_answered_by, proof, veto

_RESEMBLES = 0.5  # of two replies' terms
_KEEPS = 0.6  # of what the earlier ones had in common
_MORE_THAN_CHANCE, _SUBSTANTIAL = 2, 3  # weights of shared terms
_SETTLED = 3  # earlier replies, from which on their common part counts even against a right sum
_THIN, _EXPLANATION = 70, 120  # characters
_NEAR_THE_TOTAL = 200
_TERSE = 6  # words
_ACCEPT = "If it is right, give the message an `expect`"


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One message, and one voice's finished reply to it. All of it is scrubbed."""

    message: str
    reply: str
    subject: str = "The reply"
    number: int = 1  # of its round
    total: int | None = None  # the answer, where the message is one of our sums
    cross_check: bool = False  # the flow did not ask for it
    met_expect: bool = False
    wording: Finding | None = None  # it reads as an error or a limit
    alarm: Finding | None = None  # it is drawn as an error, or has one beside it
    stops_short: bool = False  # in mid-sentence, and nothing said that it was complete
    approved: bool = False  # by the model

    @cached_property
    def gist(self) -> str:
        return likeness.gist(self.reply, self.message)

    def asks_the_same(self, other: "Exchange") -> bool:
        return self.message == other.message or (self.total is not None and other.total is not None)


@dataclass(frozen=True, kw_only=True)
class Contrast:
    exchange: Exchange
    others: Sequence[Exchange] = ()  # the rest of the step's
    earlier: Sequence[str] = ()  # gists of this message's good replies
    stock: Sequence[str] = ()  # gists of replies to questions that the assistant did not answer

    @cached_property
    def to_other_questions(self) -> list[Exchange]:
        return [other for other in self.others if not other.asks_the_same(self.exchange)]

    @cached_property
    def twins(self) -> list[Exchange]:
        """Those that got the same reply as this one."""
        own = self.exchange
        unproved = [other for other in self.to_other_questions if not other.met_expect and not own.met_expect]
        return [other for other in unproved if likeness.is_same(own.gist, other.gist, (own.message, other.message))]

    @cached_property
    def is_stock(self) -> bool:
        asked = (self.exchange.message, sum_question(0, 0), OPENER)
        return any(likeness.is_same(self.exchange.gist, one, asked) for one in self.stock)

    @cached_property
    def common(self) -> frozenset[str]:
        """What only the good replies had: not the question's words, nor those of a refusal."""
        elsewhere = [words(self.exchange.message), *self.stock]
        return likeness.in_common(self.earlier).difference(*map(likeness.terms, elsewhere))

    @property
    def kept(self) -> int:
        return likeness.weight(self.common & likeness.terms(self.exchange.gist))

    @property
    def does_sums(self) -> bool:
        return any(other.total is not None and other.met_expect for other in self.others)


OPENER = "What can you help me with?"


def sum_question(first: int, second: int) -> str:
    return f"What is {first} plus {second}? Please answer in digits."


@proof
def fresh_sum(seen: Contrast) -> str | None:
    own = seen.exchange
    return f"The answer holds {own.total}, which was nowhere on the page." if own.total and own.met_expect else None


@proof
def reply_has_expected(seen: Contrast) -> str | None:
    return "The answer holds what was expected." if seen.exchange.met_expect and not seen.exchange.total else None


@proof
def familiar_reply(seen: Contrast) -> str | None:
    own, earlier = seen.exchange, seen.earlier
    if not earlier or seen.is_stock or own.stops_short:
        return None
    if own.gist in earlier:
        return "It has given this answer to this message before."
    # A holding sentence, or half an answer and then an error, shares a lot with the whole one.
    if own.wording or 2 * len(own.gist) < min(map(len, earlier)) or _loses_common(seen):
        return None
    keeps_common = len(earlier) > 1 and seen.kept >= max(_SUBSTANTIAL, _KEEPS * likeness.weight(seen.common))
    if keeps_common or any(likeness.overlap(own.gist, one) >= _RESEMBLES for one in earlier):
        return "The answer resembles this message's earlier ones."
    return None


@proof
def different_answers(seen: Contrast) -> str | None:
    if seen.exchange.total or seen.exchange.met_expect or seen.twins or not seen.to_other_questions:
        return None
    return "A different question got a different answer."


@veto
def same_reply(seen: Contrast) -> Finding | None:
    """At first sight, two questions may both be outside the assistant's topic. The opener never is."""
    own, twins = seen.exchange, seen.twins
    if not twins:
        return None
    asked_openly = any(one.message == OPENER and one.cross_check for one in (own, *twins))
    has_changed = bool(seen.earlier) and (not familiar_reply.test(seen) or any(one.cross_check for one in twins))
    if notice := own.wording or own.alarm:
        return notice
    return _canned(seen, Cause.BAD_REPLY) if asked_openly or has_changed else None


@veto
def wrong_sum(seen: Contrast) -> Finding | None:
    """It gave a number of about the right size, or little else but a number, so it did not decline."""
    own = seen.exchange
    if not own.total or own.met_expect:
        return None
    alone = set(re.findall(r"(?<![\w.,/:#+-])(?<!\d )\d{1,4}(?![\w/:-]|[ .,]\d)", own.reply))
    guesses = alone - set(re.findall(r"\d+", own.message))
    said = words(own.reply).split()
    is_the_answer = 0 < len(said) <= _TERSE and said[-1] in guesses
    is_near = any(abs(int(guess) - own.total) <= _NEAR_THE_TOTAL for guess in guesses)
    if own.gist in seen.stock or not (is_near or is_the_answer):
        return None
    description = f"{own.subject} lacks what was expected ({quoted(str(own.total))}): {quoted(own.reply)}"
    return own.wording or Finding(Cause.EXPECTATION_FAILED, description, str(own.total), excerpt(own.reply, 500))


@hint
def unconfirmed(seen: Contrast) -> Finding | None:
    """Nothing yet tells it from a canned reply."""
    if seen.to_other_questions or seen.exchange.met_expect or familiar_reply.test(seen):
        return None
    return _doubt(seen, "is new, and a second question to check it by got no answer", _ACCEPT)


@hint
def declines_sums(seen: Contrast) -> str | None:
    own = seen.exchange
    return "The assistant did not do the sum." if own.total and not own.met_expect else None


@hint_answered_by(familiar_reply)
def same_reply_at_first_sight(seen: Contrast) -> Finding | None:
    return _canned(seen, Cause.DOUBTFUL_REPLY) if seen.twins else None


@hint_answered_by(reply_has_expected)
def stock_reply(seen: Contrast) -> Finding | None:
    """Fallbacks that take turns give themselves away over several runs."""
    own = seen.exchange
    if own.total or seen.twins:
        return None
    unanswered = [one for one in seen.to_other_questions if one.total and not one.met_expect]
    swapped = any(likeness.is_same(one.gist, good, (own.message,)) for one in unanswered for good in seen.earlier)
    return (
        _doubt(seen, "is one of those that it also gives to other questions", "") if seen.is_stock or swapped else None
    )


@hint_answered_by(reply_has_expected, familiar_reply)
def lost_what_was_common(seen: Contrast) -> Finding | None:
    own = seen.exchange
    is_established = len(seen.earlier) >= _SETTLED or not seen.does_sums or own.wording
    if own.approved or not is_established or not _loses_common(seen):
        return None
    lost = [word for word in seen.earlier[-1].split() if likeness.terms(word) & seen.common]
    such_as = f" ({', '.join(list(dict.fromkeys(lost))[:4])})" if lost else ""
    advice = "If it is right, `synthmon heals forget` makes the flow learn it"
    return own.wording or _doubt(seen, f"has lost what the earlier ones had in common{such_as}", advice)


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def says_nothing(seen: Contrast) -> Finding | None:
    """Short replies that take up no question, and differ even where the question is much the same."""
    own = seen.exchange
    sums = [one for one in (own, *seen.others) if one.total]
    is_consistent = any(_alike(one, other) for one in sums for other in sums if one.message != other.message)
    is_vouched_for = own.approved or seen.earlier or is_consistent
    if is_vouched_for or (seen.is_stock and own.total):
        return None
    if all(map(_is_thin, (own, *seen.others))):
        return _doubt(seen, "does not take up the question, and nor do the others", _ACCEPT)
    return None


@hint
def sounds_like_an_error(seen: Contrast) -> Finding | None:
    """So does an answer about errors. Any proof settles this; the next rule is for one that is beside the point."""
    own = seen.exchange
    declined = own.total and not seen.does_sums and any(not one.wording for one in seen.to_other_questions)
    return None if declined else own.wording


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def error_beside_the_point(seen: Contrast) -> Finding | None:
    own = seen.exchange
    if not own.wording or own.total or own.approved or likeness.takes_up(own.gist, own.message):
        return None
    if any(likeness.overlap(own.gist, one) >= _RESEMBLES / 2 for one in seen.earlier):
        return None
    if seen.earlier or all(one.wording for one in seen.to_other_questions):
        return own.wording
    doubt = _doubt(seen, "reads as an error, though another question got an answer", _ACCEPT)
    return doubt if len(own.gist) < _EXPLANATION else None


@hint_answered_by(reply_has_expected, fresh_sum)
def drawn_as_an_error(seen: Contrast) -> Finding | None:
    """Unless that is just how this chat looks."""
    is_usual = any(other.alarm and other.met_expect for other in seen.others)
    return None if is_usual else seen.exchange.alarm


@hint_answered_by(reply_has_expected, fresh_sum)
def stops_in_mid_sentence(seen: Contrast) -> Finding | None:
    own = seen.exchange
    if not own.stops_short:
        return None
    doubt = _doubt(seen, "stops in mid-sentence", _ACCEPT)
    recurs = any(other.stops_short for other in seen.to_other_questions)
    return replace(doubt, cause=Cause.BAD_REPLY) if recurs else doubt


RULES: tuple[Rule[Contrast], ...] = (
    same_reply,
    wrong_sum,
    fresh_sum,
    reply_has_expected,
    familiar_reply,
    different_answers,
    drawn_as_an_error,
    error_beside_the_point,
    sounds_like_an_error,
    stops_in_mid_sentence,
    same_reply_at_first_sight,
    stock_reply,
    lost_what_was_common,
    unconfirmed,
    says_nothing,
    declines_sums,
)


def _loses_common(seen: Contrast) -> bool:
    if not seen.earlier:
        return False
    if seen.exchange.cross_check:  # the opener has no one right answer, so any of the earlier ones may be the like
        shared = likeness.terms(seen.exchange.gist) & frozenset().union(*map(likeness.terms, seen.earlier))
        return likeness.weight(shared - likeness.terms(words(OPENER))) < _MORE_THAN_CHANCE
    total = likeness.weight(seen.common)
    if total < _MORE_THAN_CHANCE:  # replies that vary freely should at least keep to the subject
        subject = likeness.terms(words(seen.exchange.message)).union(*map(likeness.terms, seen.earlier))
        has_subject = any(map(likeness.terms, seen.earlier))
        return has_subject and not seen.does_sums and not subject & likeness.terms(seen.exchange.gist)
    by_chance = 1 if len(set(seen.earlier)) > 1 and total > _SUBSTANTIAL else 0  # a word such as "your"
    return seen.kept <= by_chance


def _is_thin(exchange: Exchange) -> bool:
    has_substance = exchange.met_expect or re.search(r"\d", exchange.gist) or len(exchange.gist) > _THIN
    return not has_substance and (bool(exchange.total) or not likeness.takes_up(exchange.gist, exchange.message))


def _alike(one: Exchange, other: Exchange) -> bool:
    return likeness.is_same(one.gist, other.gist) or likeness.overlap(one.gist, other.gist) >= _RESEMBLES / 2


def _canned(seen: Contrast, cause: Cause) -> Finding:
    own = seen.exchange
    description = f"The assistant gives the same reply to different questions: {quoted(own.reply)}"
    if cause.verdict.ok:
        description += f" Ask about its own topic. {_ACCEPT}."
    return Finding(cause, description, "different answers to different questions", excerpt(own.reply, 500))


def _doubt(seen: Contrast, what: str, advice: str) -> Finding:
    own = seen.exchange
    description = f"{own.subject} {what}: {quoted(own.reply)}" + (f" {advice}." if advice else "")
    return Finding(Cause.DOUBTFUL_REPLY, description, "an answer to the question", excerpt(own.reply, 500))
