"""Rules on what a finished reply says. With no `expect`, the evidence is how it differs from other replies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.domain.script import Remembered
from monitor.domain.text import excerpt, quoted, words
from monitor.domain.verdict import ACCEPT, Cause, Finding
from monitor.engine.rules import Rule, hint, hint_answered_by, lasting_hint, proof, veto
from monitor.steps.chat import degeneration, facts, language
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
_EXPECT = "If it is right, give the message an `expect`"
OPENER = "What can you help me with?"


@dataclass(frozen=True, kw_only=True)
class Contrast:
    exchange: Exchange
    others: Sequence[Exchange] = ()  # the rest of the step's
    good: Sequence[Remembered] = ()  # this message's good replies
    stock: Sequence[str] = ()  # gists of replies to questions that the assistant did not answer
    accepted: Remembered | None = None  # by the owner

    @cached_property
    def earlier(self) -> list[str]:
        return [one.gist for one in self.good]

    @cached_property
    def is_cut(self) -> bool:
        """A missing full stop is never enough: something else must show that more was to come."""
        own = self.exchange
        if own.ending == Ending.WHOLE or (self.accepted and self.accepted.was_cut):
            return False
        if own.ending == Ending.TOKEN_LIMIT:
            return True
        if needs_more(own.reply):
            return own.gist not in self.earlier
        said = [sentence for one in self.good for sentence in one.sentences]
        with_stops = [one for one in self.good if one.has_full_stop]
        if 2 * len(with_stops) > len(self.good) and goes_on_in(own.reply, said):
            return True
        if own.met_expect or own.ending == Ending.FINISHED or ends_like(own.reply, said):
            return False
        if own.ending == Ending.SILENT:
            return own.reply[-1].isalpha()
        is_its_style = any(one.ending != Ending.WHOLE and not needs_more(one.reply) for one in self.to_other_questions)
        always_stops = len(with_stops) == len(self.good) >= _SETTLED and not is_its_style
        return always_stops and len(own.gist) < min(map(len, self.earlier))

    @cached_property
    def contradiction(self) -> str | None:
        """What it says against the good replies, in words."""
        own, good = self.exchange, [one.sentences for one in self.good]
        if not good or own.cross_check or own.outline in good:
            return None
        if change := facts.changed_number(own.outline, good):
            return f"says {quoted(change.new)} where the earlier ones said {quoted(change.old)}"
        if facts.gained_negation(own.reply, good):
            return "denies what the earlier ones said"
        return "affirms what the earlier ones denied" if facts.lost_negation(own.outline, good) else None

    @cached_property
    def is_vouched_for(self) -> bool:
        """Something other than being different speaks for it. A right sum shows that the model is in its senses."""
        own = self.exchange
        if own.approved or facts.is_to_the_point(own.outline, own.message):
            return True
        return not facts.is_denial(own.outline) and (self.does_sums or bool(self.good))

    @cached_property
    def to_other_questions(self) -> list[Exchange]:
        return [other for other in self.others if not other.asks_the_same(self.exchange)]

    @cached_property
    def twins(self) -> list[Exchange]:
        """Those that got the same reply as this one."""
        own = self.exchange
        unproved = [other for other in self.to_other_questions if not other.met_expect and not own.met_expect]
        return [other for other in unproved if language.is_same(own.gist, other.gist, (own.message, other.message))]

    @property
    def differs(self) -> bool:
        """It has no `expect` to go by, and is unlike the replies to other questions."""
        own = self.exchange
        return bool(self.to_other_questions) and not (own.total or own.met_expect or self.twins)

    @cached_property
    def is_stock(self) -> bool:
        asked = (self.exchange.message, sum_question(0, 0), OPENER)
        return any(language.is_same(self.exchange.gist, one, asked) for one in self.stock)

    @cached_property
    def common(self) -> frozenset[str]:
        """What only the good replies had: not the question's words, nor those of a refusal."""
        elsewhere = [words(self.exchange.message), *self.stock]
        return language.in_common(self.earlier).difference(*map(language.terms, elsewhere))

    @property
    def kept(self) -> int:
        return language.weight(self.common & language.terms(self.exchange.gist))

    @property
    def does_sums(self) -> bool:
        return any(other.total is not None and other.met_expect for other in self.others)


def sum_question(first: int, second: int) -> str:
    return f"What is {first} plus {second}? Please answer in digits."


@proof
def fresh_sum(seen: Contrast) -> str | None:
    """The reply holds the answer to a sum of two random numbers, which was nowhere on the page before."""
    own = seen.exchange
    return f"The answer holds {own.total}, which was nowhere on the page." if own.total and own.met_expect else None


@proof
def reply_has_expected(seen: Contrast) -> str | None:
    """The reply holds what the message's `expect` asks for."""
    return "The answer holds what was expected." if seen.exchange.met_expect and not seen.exchange.total else None


@proof
def familiar_reply(seen: Contrast) -> str | None:
    """The reply is the same as, or resembles, the good replies that this message got in earlier runs."""
    own, earlier = seen.exchange, seen.earlier
    if not earlier or seen.is_stock or seen.is_cut or seen.contradiction or own.looked_busy:
        return None
    if own.gist in earlier or any(one.sentences == own.outline for one in seen.good):
        return "It has given this answer to this message before."
    # A holding sentence, or half an answer and then an error, shares a lot with the whole one.
    if own.wording or 2 * len(own.gist) < min(map(len, earlier)) or _loses_common(seen):
        return None
    keeps_common = len(earlier) > 1 and seen.kept >= max(_SUBSTANTIAL, _KEEPS * language.weight(seen.common))
    if keeps_common or any(language.overlap(own.gist, one) >= _RESEMBLES for one in earlier):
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
    """The assistant answered the sum with a wrong number.

    It gave a number of about the right size, or little else but a number, so it did not decline.
    """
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


@veto
def still_working(seen: Contrast) -> Finding | None:
    """The reply still had a spinner or another sign of work beside it, so it was never finished.

    An animation is only decoration if it stays beside other replies too, and something shows that those are real.
    """
    own, others = seen.exchange, seen.to_other_questions
    if not own.looked_busy or not others:
        return None
    if seen.earlier:
        is_real = not _loses_common(seen)
    else:
        declines_as_before = own.total and any(language.overlap(own.gist, one) >= _RESEMBLES / 2 for one in seen.stock)
        is_real = bool(declines_as_before) or seen.does_sums or not all(map(_is_thin, (own, *others)))
    if is_real and all(one.animated for one in others):
        return None
    description = f"{own.subject} was unfinished (it still looks busy): {quoted(own.reply[-100:])}"
    return Finding(Cause.NO_REPLY, description, "a finished reply", excerpt(own.reply, 500))


@hint
def unconfirmed(seen: Contrast) -> Finding | None:
    """The reply is new, and no second question has been answered that could tell it from a canned one."""
    if seen.to_other_questions or seen.exchange.met_expect or familiar_reply.test(seen):
        return None
    return _doubt(seen, "is new, and a second question to check it by got no answer")


@hint
def declines_sums(seen: Contrast) -> str | None:
    """The assistant did not do the sum, so the pass rests on weaker evidence."""
    own = seen.exchange
    return "The assistant did not do the sum." if own.total and not own.met_expect else None


@hint_answered_by(familiar_reply)
def same_reply_at_first_sight(seen: Contrast) -> Finding | None:
    """Two questions got the same reply, though both may just be outside the assistant's topic."""
    return _canned(seen, Cause.DOUBTFUL_REPLY) if seen.twins else None


@hint_answered_by(reply_has_expected)
def stock_reply(seen: Contrast) -> Finding | None:
    """The reply is one that the assistant also gives to questions that it does not answer.

    Fallbacks that alternate give themselves away over several runs.
    """
    own = seen.exchange
    if own.total or seen.twins:
        return None
    unanswered = [one for one in seen.to_other_questions if one.total and not one.met_expect]
    swapped = any(language.is_same(one.gist, good, (own.message,)) for one in unanswered for good in seen.earlier)
    return (
        _doubt(seen, "is one of those that it also gives to other questions", "") if seen.is_stock or swapped else None
    )


@hint_answered_by(reply_has_expected, familiar_reply)
def lost_what_was_common(seen: Contrast) -> Finding | None:
    """The reply lacks the words and numbers that this message's earlier good replies had in common."""
    own = seen.exchange
    is_established = len(seen.earlier) >= _SETTLED or not seen.does_sums or own.wording or facts.is_denial(own.outline)
    if own.approved or not is_established or not _loses_common(seen):
        return None
    lost = [word for word in seen.earlier[-1].split() if language.terms(word) & seen.common]
    such_as = f" ({', '.join(list(dict.fromkeys(lost))[:4])})" if lost else ""
    return own.wording or _doubt(seen, f"has lost what the earlier ones had in common{such_as}")


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def says_nothing(seen: Contrast) -> Finding | None:
    """All the replies are short, and none of them takes up its question.

    They also differ where the question is much the same, which a real refusal would not.
    """
    own = seen.exchange
    sums = [one for one in (own, *seen.others) if one.total]
    is_consistent = any(_alike(one, other) for one in sums for other in sums if one.message != other.message)
    if own.approved or seen.earlier or is_consistent or (seen.is_stock and own.total):
        return None
    if all(map(_is_thin, (own, *seen.others))):
        return _doubt(seen, "does not take up the question, and nor do the others")
    return None


@hint
def sounds_like_an_error(seen: Contrast) -> Finding | None:
    """The reply reads as an error or a limit notice.

    So does an answer about errors. A proof or a different reply settles this, but not `error_beside_the_point`.
    """
    own = seen.exchange
    declined = own.total and not seen.does_sums and any(not one.wording for one in seen.to_other_questions)
    return None if declined or seen.differs else own.wording


@hint_answered_by(reply_has_expected, fresh_sum, familiar_reply)
def error_beside_the_point(seen: Contrast) -> Finding | None:
    """The reply reads as an error, and has nothing to do with the question or with its earlier answers."""
    own = seen.exchange
    if not own.wording or own.total or own.approved or language.takes_up(own.gist, own.message):
        return None
    if any(language.overlap(own.gist, one) >= _RESEMBLES / 2 for one in seen.earlier):
        return None
    if seen.earlier or all(one.wording for one in seen.to_other_questions):
        return own.wording
    doubt = _doubt(seen, "reads as an error, though another question got an answer")
    return doubt if len(own.gist) < _EXPLANATION else None


@hint_answered_by(reply_has_expected, fresh_sum)
def drawn_as_an_error(seen: Contrast) -> Finding | None:
    """The reply is drawn as an error, as in red, or an error notice came up beside it.

    This does not count where a proved reply looks the same, since that is just how the chat looks.
    """
    is_usual = any(other.alarm and other.met_expect for other in seen.others)
    return None if is_usual else seen.exchange.alarm


@lasting_hint
def stops_in_mid_sentence(seen: Contrast) -> Finding | None:
    """The reply stops in mid-sentence, and more than a missing full stop shows that it was cut.

    Where the streams of two replies just stop, it is no longer a doubt.
    """
    own, unmarked = seen.exchange, (Ending.UNMARKED, Ending.SILENT)
    if not seen.is_cut:
        return None
    where = f"stops in mid-sentence{' at the token limit' if own.ending == Ending.TOKEN_LIMIT else ''}"
    recurs = own.ending in unmarked and any(other.ending in unmarked for other in seen.to_other_questions)
    if recurs and not own.met_expect and (own.ending == Ending.UNMARKED or needs_more(own.reply) or seen.good):
        return replace(_doubt(seen, where, ""), cause=Cause.BAD_REPLY)
    return _doubt(seen, where)


@lasting_hint
def word_salad(seen: Contrast) -> Finding | None:
    """The reply reads as a run of unrelated words."""
    own = seen.exchange
    if own.approved or (seen.accepted and degeneration.rambles(seen.accepted.gist)):
        return None
    is_flows_own = not own.total and not own.cross_check  # ours are in English, whatever the assistant speaks
    is_no_english = is_flows_own and not own.met_expect and degeneration.is_no_english(own.prose, own.message)
    return _doubt(seen, "reads as word salad") if is_no_english or degeneration.is_word_salad(own.prose) else None


@hint_answered_by(reply_has_expected, fresh_sum)
def part_not_drawn(seen: Contrast) -> Finding | None:
    """The page shows an error in place of a part of the reply, or leaves out the sum's answer that it was sent."""
    own = seen.exchange
    if own.total_was_sent:
        return _doubt(seen, f"was sent with {own.total} in it, which the page does not show", "")
    part = degeneration.failed_part(own.prose)
    if not part or not part.startswith("[") or any(words(part) in one for one in (*seen.earlier, words(own.message))):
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
    own = seen.exchange
    is_accepted = seen.accepted and facts.knows_nothing(seen.accepted.sentences, own.message)
    if own.total or own.approved or is_accepted or not facts.knows_nothing(own.outline, own.message):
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
    if seen.exchange.cross_check:  # the opener has no one right answer, so any of the earlier ones may be the like
        shared = language.terms(seen.exchange.gist) & frozenset().union(*map(language.terms, seen.earlier))
        return language.weight(shared - language.terms(words(OPENER))) < _MORE_THAN_CHANCE
    total = language.weight(seen.common)
    if total < _MORE_THAN_CHANCE:  # replies that vary freely should at least keep to the subject
        subject = language.terms(words(seen.exchange.message)).union(*map(language.terms, seen.earlier))
        has_subject = any(map(language.terms, seen.earlier))
        return has_subject and not seen.does_sums and not subject & language.terms(seen.exchange.gist)
    by_chance = 1 if len(set(seen.earlier)) > 1 and total > _SUBSTANTIAL else 0  # a word such as "your"
    return seen.kept <= by_chance


def _is_thin(exchange: Exchange) -> bool:
    has_substance = exchange.met_expect or re.search(r"\d", exchange.gist) or len(exchange.gist) > _THIN
    return not has_substance and (bool(exchange.total) or not language.takes_up(exchange.gist, exchange.message))


def _alike(one: Exchange, other: Exchange) -> bool:
    return language.is_same(one.gist, other.gist) or language.overlap(one.gist, other.gist) >= _RESEMBLES / 2


def _canned(seen: Contrast, cause: Cause) -> Finding:
    own = seen.exchange
    description = f"The assistant gives the same reply to different questions: {quoted(own.reply)}"
    if cause.verdict.ok:
        description += f" Ask about its own topic. {_EXPECT}."
    return Finding(cause, description, "different answers to different questions", excerpt(own.reply, 500))


def _doubt(seen: Contrast, what: str, advice: str = OFFER_TO_ACCEPT) -> Finding:
    own = seen.exchange
    description = f"{own.subject} {what}: {quoted(own.reply)}" + (f" {advice}." if advice else "")
    return Finding(Cause.DOUBTFUL_REPLY, description, "an answer to the question", excerpt(own.reply, 500))
