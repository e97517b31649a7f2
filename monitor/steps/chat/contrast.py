"""Rules on what a finished reply says. With no `expect`, the evidence is how it differs from other replies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.domain.script import Remembered
from monitor.domain.text import excerpt, quoted, words
from monitor.domain.verdict import ACCEPT, Cause, Finding
from monitor.engine.rules import Rule, hint, hint_answered_by, lasting_hint, proof, veto
from monitor.steps.chat import degeneration, language
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending, ends_like, goes_on_in, needs_more

_RESEMBLES = 0.5  # of two replies' terms
_KEEPS = 0.6  # of what the earlier ones had in common
_MORE_THAN_CHANCE, _SUBSTANTIAL = 2, 3  # weights of shared terms
_SETTLED = 3  # earlier replies, from which on their common part counts even against a right sum
_THIN, _EXPLANATION = 70, 120  # characters
_NEAR_THE_TOTAL = 200
_TERSE = 6  # words
OFFER_TO_ACCEPT = f"If it is right, run {ACCEPT}"
_ADVISE_EXPECT = "If it is right, give the message an `expect`"
OPENER = "What can you help me with?"


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """One exchange, beside the others of its step and what earlier runs have taught."""

    exchange: Exchange
    others: Sequence[Exchange] = ()  # the rest of the step's exchanges
    good: Sequence[Remembered] = ()  # this message's good replies
    fallbacks: Sequence[str] = ()  # what the assistant has said to questions that it did not answer, normalized
    accepted: Remembered | None = None  # the reply that the owner last accepted

    @cached_property
    def earlier(self) -> list[str]:
        return [reply.normalized for reply in self.good]

    @cached_property
    def is_cut(self) -> bool:
        """Whether the reply was cut off. A missing full stop is not enough: something must show that more was due."""
        exchange = self.exchange
        if exchange.ending == Ending.WHOLE or (self.accepted and self.accepted.was_cut):
            return False
        if exchange.ending == Ending.TOKEN_LIMIT:
            return True
        if needs_more(exchange.reply):
            return exchange.normalized not in self.earlier
        said = [sentence for reply in self.good for sentence in reply.sentences]
        with_stops = [reply for reply in self.good if reply.has_full_stop]
        if 2 * len(with_stops) > len(self.good) and goes_on_in(exchange.reply, said):
            return True
        if exchange.met_expect or exchange.ending == Ending.FINISHED or ends_like(exchange.reply, said):
            return False
        if exchange.ending == Ending.SILENT:
            return exchange.reply[-1].isalpha()
        unstopped = [other.reply for other in self.to_other_questions if other.ending != Ending.WHOLE]
        is_its_style = not all(map(needs_more, unstopped))
        always_stops = len(with_stops) == len(self.good) >= _SETTLED and not is_its_style
        return always_stops and len(exchange.normalized) < min(map(len, self.earlier))

    @cached_property
    def contradiction(self) -> str | None:
        """What the reply says against the good replies, in words."""
        exchange, good = self.exchange, [reply.sentences for reply in self.good]
        if not good or exchange.cross_check or exchange.sentences in good:
            return None
        if change := language.changed_number(exchange.sentences, good):
            old, new = map(str, change)
            return f"says {quoted(new)} where the earlier ones said {quoted(old)}"
        if language.gained_negation(exchange.reply, good):
            return "denies what the earlier ones said"
        return "affirms what the earlier ones denied" if language.lost_negation(exchange.sentences, good) else None

    @cached_property
    def is_vouched_for(self) -> bool:
        """Whether more than being different speaks for the reply. A right sum shows that the model works."""
        exchange = self.exchange
        if exchange.approved or language.is_to_the_point(exchange.sentences, exchange.message):
            return True
        return not language.is_denial(exchange.sentences) and (self.does_sums or bool(self.good))

    @cached_property
    def to_other_questions(self) -> list[Exchange]:
        return [other for other in self.others if not other.asks_the_same(self.exchange)]

    @cached_property
    def duplicates(self) -> list[Exchange]:
        """The exchanges in which another question got this same reply."""
        exchange = self.exchange
        unproved = [other for other in self.to_other_questions if not other.met_expect and not exchange.met_expect]
        return [other for other in unproved if _is_same_reply(exchange, other)]

    @property
    def differs(self) -> bool:
        """Whether the reply has no `expect` to go by, and is unlike the replies to other questions."""
        exchange = self.exchange
        return bool(self.to_other_questions) and not (exchange.total or exchange.met_expect or self.duplicates)

    @cached_property
    def is_fallback(self) -> bool:
        asked = (self.exchange.message, sum_question(0, 0), OPENER)
        return any(language.is_same(self.exchange.normalized, text, asked) for text in self.fallbacks)

    @cached_property
    def common(self) -> frozenset[str]:
        """The terms that the good replies share, apart from the question's and those of a refusal."""
        elsewhere = [words(self.exchange.message), *self.fallbacks]
        return language.in_common(self.earlier).difference(*map(language.terms, elsewhere))

    @property
    def common_kept(self) -> int:
        return language.weight(self.common & self.exchange.terms)

    @property
    def does_sums(self) -> bool:
        return any(other.total is not None and other.met_expect for other in self.others)


def sum_question(first: int, second: int) -> str:
    return f"What is {first} plus {second}? Please answer in digits."


@proof
def fresh_sum(seen: Contrast) -> str | None:
    """The reply contains the sum of two random numbers, and that sum was nowhere on the page before."""
    total = seen.exchange.total
    return f"The answer holds {total}, which was nowhere on the page." if total and seen.exchange.met_expect else None


@proof
def reply_has_expected(seen: Contrast) -> str | None:
    """The reply contains what the message's `expect` asks for."""
    return "The answer holds what was expected." if seen.exchange.met_expect and not seen.exchange.total else None


@proof
def familiar_reply(seen: Contrast) -> str | None:
    """The reply is the same as, or resembles, the good replies that this message got in earlier runs."""
    exchange, earlier = seen.exchange, seen.earlier
    if not earlier or seen.is_fallback or seen.is_cut or seen.contradiction or exchange.looked_busy:
        return None
    if exchange.normalized in earlier or any(reply.sentences == exchange.sentences for reply in seen.good):
        return "It has given this answer to this message before."
    # A holding sentence, or half an answer and then an error, shares a lot with the whole one.
    if exchange.wording or 2 * len(exchange.normalized) < min(map(len, earlier)) or _loses_common(seen):
        return None
    keeps_common = len(earlier) > 1 and seen.common_kept >= max(_SUBSTANTIAL, _KEEPS * language.weight(seen.common))
    if keeps_common or any(language.overlap(exchange.normalized, text) >= _RESEMBLES for text in earlier):
        return "The answer resembles this message's earlier ones."
    return None


@proof
def different_answers(seen: Contrast) -> str | None:
    """A different question got a different answer, so the reply is not a canned one."""
    return "A different question got a different answer." if seen.differs and seen.is_vouched_for else None


@veto
def same_reply(seen: Contrast) -> Finding | None:
    """The assistant gives the same reply to different questions.

    At first sight, two questions may both be outside the assistant's topic. The opener never is.
    """
    exchange, duplicates = seen.exchange, seen.duplicates
    if not duplicates:
        return None
    asked_openly = any(asked.message == OPENER and asked.cross_check for asked in (exchange, *duplicates))
    matches_cross_check = any(other.cross_check for other in duplicates)
    has_changed = bool(seen.earlier) and (not familiar_reply.test(seen) or matches_cross_check)
    if notice := exchange.wording or exchange.alarm:
        return notice
    return _canned(seen, Cause.BAD_REPLY) if asked_openly or has_changed else None


@veto
def wrong_sum(seen: Contrast) -> Finding | None:
    """The assistant answered the sum with a wrong number.

    It gave a number of about the right size, or little else but a number, so it did not decline.
    """
    exchange = seen.exchange
    if not exchange.total or exchange.met_expect:
        return None
    alone = set(re.findall(r"(?<![\w.,/:#+-])(?<!\d )\d{1,4}(?![\w/:-]|[ .,]\d)", exchange.reply))
    guesses = alone - set(re.findall(r"\d+", exchange.message))
    said = words(exchange.reply).split()
    is_the_answer = 0 < len(said) <= _TERSE and said[-1] in guesses
    is_near = any(abs(int(guess) - exchange.total) <= _NEAR_THE_TOTAL for guess in guesses)
    if exchange.normalized in seen.fallbacks or not (is_near or is_the_answer):
        return None
    total = str(exchange.total)
    lack = exchange.finding(Cause.EXPECTATION_FAILED, f"lacks what was expected ({quoted(total)})", total)
    return exchange.wording or lack


@veto
def still_working(seen: Contrast) -> Finding | None:
    """The reply still had a spinner or another sign of work beside it, so it was never finished.

    An animation is only decoration if it stays beside other replies too, and something shows that those are real.
    """
    exchange, others = seen.exchange, seen.to_other_questions
    if not exchange.looked_busy or not others:
        return None
    if seen.earlier:
        is_real = not _loses_common(seen)
    else:
        declines_as_before = exchange.total and _is_related(exchange, seen.fallbacks)
        is_real = bool(declines_as_before) or seen.does_sums or not all(map(_is_thin, (exchange, *others)))
    if is_real and all(other.animated for other in others):
        return None
    description = f"{exchange.subject} was unfinished (it still looks busy): {quoted(exchange.reply[-100:])}"
    return Finding(Cause.NO_REPLY, description, "a finished reply", excerpt(exchange.reply, 500))


@hint
def unconfirmed(seen: Contrast) -> Finding | None:
    """The reply is new, and no second question got an answer that could show that the reply is not canned."""
    if seen.to_other_questions or seen.exchange.met_expect or familiar_reply.test(seen):
        return None
    return _doubt(seen, "is new, and a second question to check it by got no answer")


@hint
def declines_sums(seen: Contrast) -> str | None:
    """The assistant did not do the sum, so the pass rests on weaker evidence."""
    return "The assistant did not do the sum." if seen.exchange.missed_sum else None


@hint_answered_by(familiar_reply)
def same_reply_at_first_sight(seen: Contrast) -> Finding | None:
    """Two questions got the same reply, though both may just be outside the assistant's topic."""
    return _canned(seen, Cause.DOUBTFUL_REPLY) if seen.duplicates else None


@hint_answered_by(reply_has_expected)
def stock_reply(seen: Contrast) -> Finding | None:
    """The reply is one that the assistant also gives to questions that it does not answer.

    Fallbacks that alternate give themselves away over several runs.
    """
    exchange = seen.exchange
    if exchange.total or seen.duplicates:
        return None
    to_sums = [other.normalized for other in seen.to_other_questions if other.missed_sum]
    swapped = any(language.is_same(reply, good, (exchange.message,)) for reply in to_sums for good in seen.earlier)
    doubt = _doubt(seen, "is one of those that it also gives to other questions", "")
    return doubt if seen.is_fallback or swapped else None


@hint_answered_by(reply_has_expected, familiar_reply)
def lost_what_was_common(seen: Contrast) -> Finding | None:
    """The reply lacks the words and numbers that this message's earlier good replies had in common."""
    exchange = seen.exchange
    is_negative = exchange.wording or language.is_denial(exchange.sentences)
    is_established = len(seen.earlier) >= _SETTLED or not seen.does_sums or is_negative
    if exchange.approved or not is_established or not _loses_common(seen):
        return None
    lost = [word for word in seen.earlier[-1].split() if language.terms(word) & seen.common]
    such_as = f" ({', '.join(list(dict.fromkeys(lost))[:4])})" if lost else ""
    return exchange.wording or _doubt(seen, f"has lost what the earlier ones had in common{such_as}")


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def says_nothing(seen: Contrast) -> Finding | None:
    """All the replies are short, and none of them addresses its question.

    They also differ where the question is much the same, which a real refusal would not.
    """
    exchange = seen.exchange
    sums = [asked for asked in (exchange, *seen.others) if asked.total]
    is_consistent = any(_alike(first, second) for first in sums for second in sums if first.message != second.message)
    if exchange.approved or seen.earlier or is_consistent or (seen.is_fallback and exchange.total):
        return None
    if all(map(_is_thin, (exchange, *seen.others))):
        return _doubt(seen, "does not address the question, and nor do the other replies")
    return None


@hint
def sounds_like_an_error(seen: Contrast) -> Finding | None:
    """The reply reads like an error message or a message about a usage limit."""
    exchange = seen.exchange
    declined = exchange.total and not seen.does_sums and any(not other.wording for other in seen.to_other_questions)
    return None if declined or seen.differs else exchange.wording


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def error_beside_the_point(seen: Contrast) -> Finding | None:
    """The reply reads as an error, and has nothing to do with the question or with its earlier answers."""
    exchange = seen.exchange
    if not exchange.wording or exchange.total or exchange.approved or exchange.takes_up_message:
        return None
    if _is_related(exchange, seen.earlier):
        return None
    if seen.earlier or all(other.wording for other in seen.to_other_questions):
        return exchange.wording
    doubt = _doubt(seen, "reads as an error, though another question got an answer")
    return doubt if len(exchange.normalized) < _EXPLANATION else None


@hint_answered_by(reply_has_expected, fresh_sum)
def drawn_as_an_error(seen: Contrast) -> Finding | None:
    """The reply is styled as an error, for example in red, or an error message appeared beside it."""
    is_usual = any(other.alarm and other.met_expect for other in seen.others)
    return None if is_usual else seen.exchange.alarm


@lasting_hint
def stops_in_mid_sentence(seen: Contrast) -> Finding | None:
    """The reply stops in mid-sentence, and there are signs beyond a missing full stop that it was cut off."""
    exchange, unmarked = seen.exchange, (Ending.UNMARKED, Ending.SILENT)
    if not seen.is_cut:
        return None
    where = f"stops in mid-sentence{' at the token limit' if exchange.ending == Ending.TOKEN_LIMIT else ''}"
    recurs = exchange.ending in unmarked and any(other.ending in unmarked for other in seen.to_other_questions)
    is_surely_cut = exchange.ending == Ending.UNMARKED or needs_more(exchange.reply) or seen.good
    if recurs and not exchange.met_expect and is_surely_cut:
        return replace(_doubt(seen, where, ""), cause=Cause.BAD_REPLY)
    return _doubt(seen, where)


@lasting_hint
def word_salad(seen: Contrast) -> Finding | None:
    """The reply reads as a run of unrelated words."""
    exchange = seen.exchange
    if exchange.approved or (seen.accepted and degeneration.rambles(seen.accepted.normalized)):
        return None
    is_from_flow = not exchange.total and not exchange.cross_check  # ours are in English, whatever the assistant speaks
    is_no_english = is_from_flow and not exchange.met_expect and degeneration.is_no_english(exchange)
    return (
        _doubt(seen, "reads as a run of unrelated words")
        if is_no_english or degeneration.is_word_salad(exchange.prose)
        else None
    )


@hint_answered_by(reply_has_expected, fresh_sum)
def part_not_drawn(seen: Contrast) -> Finding | None:
    """The page shows an error in place of part of the reply, or omits the sum's answer that the server sent."""
    exchange = seen.exchange
    if exchange.total_was_sent:
        return _doubt(seen, f"was sent with {exchange.total} in it, which the page does not show", "")
    part, said_before = degeneration.failed_part(exchange.prose), (*seen.earlier, words(exchange.message))
    if not part or not part.startswith("[") or any(words(part) in text for text in said_before):
        return None
    return _doubt(seen, f"has {quoted(part)} in place of a part")


@hint_answered_by(reply_has_expected)
def contradicts_earlier(seen: Contrast) -> Finding | None:
    """The reply changes a number that the earlier good replies agreed on, or says the opposite of them."""
    return _doubt(seen, seen.contradiction) if seen.contradiction else None


@hint_answered_by(reply_has_expected)
def has_no_information(seen: Contrast) -> Finding | None:
    """The reply only says that the assistant has no answer.

    To a sum, that is a way of declining. To the flow's own question or to the opener, it is no answer.
    """
    exchange = seen.exchange
    is_accepted = seen.accepted and language.knows_nothing(seen.accepted.sentences, exchange.message)
    is_no_answer = not exchange.total and language.knows_nothing(exchange.sentences, exchange.message)
    if not is_no_answer or exchange.approved or is_accepted:
        return None
    return _doubt(seen, "only says that it has no answer")


RULES: tuple[Rule[Contrast], ...] = (
    same_reply,
    wrong_sum,
    still_working,
    fresh_sum,
    reply_has_expected,
    familiar_reply,
    different_answers,
    drawn_as_an_error,
    error_beside_the_point,
    sounds_like_an_error,
    word_salad,
    stops_in_mid_sentence,
    part_not_drawn,
    same_reply_at_first_sight,
    stock_reply,
    contradicts_earlier,
    has_no_information,
    lost_what_was_common,
    unconfirmed,
    says_nothing,
    declines_sums,
)


def _loses_common(seen: Contrast) -> bool:
    if not seen.earlier:
        return False
    if seen.exchange.cross_check:  # the opener has no one right answer, so it may resemble any of the earlier ones
        shared = seen.exchange.terms & frozenset().union(*map(language.terms, seen.earlier))
        return language.weight(shared - language.terms(words(OPENER))) < _MORE_THAN_CHANCE
    total = language.weight(seen.common)
    if total < _MORE_THAN_CHANCE:  # replies that vary freely should at least keep to the subject
        subject = language.terms(words(seen.exchange.message)).union(*map(language.terms, seen.earlier))
        has_subject = any(map(language.terms, seen.earlier))
        return has_subject and not seen.does_sums and not subject & seen.exchange.terms
    by_chance = 1 if len(set(seen.earlier)) > 1 and total > _SUBSTANTIAL else 0  # a word such as "your"
    return seen.common_kept <= by_chance


def _is_thin(exchange: Exchange) -> bool:
    has_substance = exchange.met_expect or re.search(r"\d", exchange.normalized) or len(exchange.normalized) > _THIN
    return not has_substance and (bool(exchange.total) or not exchange.takes_up_message)


def _is_same_reply(first: Exchange, second: Exchange) -> bool:
    return language.is_same(first.normalized, second.normalized, (first.message, second.message))


def _alike(first: Exchange, second: Exchange) -> bool:
    return language.is_same(first.normalized, second.normalized) or _is_related(first, [second.normalized])


def _is_related(exchange: Exchange, texts: Sequence[str]) -> bool:
    return any(language.overlap(exchange.normalized, text) >= _RESEMBLES / 2 for text in texts)


def _canned(seen: Contrast, cause: Cause) -> Finding:
    exchange = seen.exchange
    description = f"The assistant gives the same reply to different questions: {quoted(exchange.reply)}"
    if cause.verdict.ok:
        description += f" Ask about its own topic. {_ADVISE_EXPECT}."
    return Finding(cause, description, "different answers to different questions", excerpt(exchange.reply, 500))


def _doubt(seen: Contrast, what: str, advice: str = OFFER_TO_ACCEPT) -> Finding:
    return seen.exchange.finding(Cause.DOUBTFUL_REPLY, what, "an answer to the question", advice)
