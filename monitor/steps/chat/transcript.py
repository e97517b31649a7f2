"""A chat step's exchanges as a whole: their rulings, which cross-check is due, and what is worth remembering."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.domain.script import Remembered, ReplyMemory
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Decision, Ruling, lasting_hint, weigh
from monitor.steps.chat import contrast, degeneration, language
from monitor.steps.chat.contrast import OPENER, Contrast
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending

_MAX_CROSS_CHECKS = 2
_KEPT = 8  # replies for each message, and fallback replies
_SUMS_TO_REGAIN = 3  # runs with right sums, after which an assistant that once declined must do them again
_SETTLED = 3  # good replies
_AGREES = 0.3  # of two replies' terms


@dataclass(frozen=True)
class Models:
    """The models that an API has named in its answers. The name that was asked for is no guide."""

    named: Sequence[str]
    known: Sequence[str]  # from good runs

    @property
    def new(self) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(self.named) if self.known and name not in self.known)


@lasting_hint
def model_changed(seen: Models) -> Finding | None:
    """The chat's API named another model than it did in good runs."""
    if not seen.new:
        return None
    new, old = quoted(seen.new[0]), quoted(seen.known[-1])
    description = f"The API answered with the model {new}, where it used to name {old}. {contrast.OFFER_TO_ACCEPT}."
    return Finding(Cause.DOUBTFUL_REPLY, description, f"the model {old}", f"the model {new}")


@dataclass(frozen=True)
class Transcript:
    exchanges: Sequence[Exchange]
    memory: ReplyMemory
    run_values: Sequence[str] = ()  # the run's id and what it has captured, which a message may hold

    @cached_property
    def rulings(self) -> list[tuple[Exchange, Ruling]]:
        """A ruling for each of the flow's own messages. If those were only declined sums, the opener is judged too."""
        openers = [exchange for exchange in self.exchanges if exchange.cross_check and not exchange.total]
        judged = [*self._from_flow, *openers] if self._only_sums else self._from_flow
        return [(exchange, weigh(contrast.RULES, self._contrast(exchange))) for exchange in judged]

    @cached_property
    def failure(self) -> tuple[Exchange, Ruling, Finding] | None:
        """The first finding that fails the step, with where it came from. Any other only makes the step degraded."""
        for exchange, ruling in self.rulings:
            if ruling.finding and not ruling.finding.cause.verdict.ok:
                return exchange, ruling, ruling.finding
        return None

    def cross_check_due(self) -> Literal["sum", "opener"] | None:
        made = {exchange.message for exchange in self.exchanges if exchange.cross_check}
        if len(made) >= _MAX_CROSS_CHECKS or any(ruling.decision == Decision.FAILED for _, ruling in self.rulings):
            return None
        unproved = [ruling for exchange, ruling in self.rulings if not exchange.met_expect]
        doubted = [ruling for ruling in unproved if ruling.decision == Decision.DOUBTED]
        if doubted and not made:
            return "opener" if self._only_sums else "sum"
        if OPENER not in made and any(ruling.fired(contrast.same_reply_at_first_sight) for ruling in doubted):
            return "opener"
        return "sum" if any(ruling.fired(contrast.says_nothing) for ruling in doubted) else None

    def is_known(self, exchange: Exchange) -> bool:
        """Whether this text has been the message's whole reply before."""
        seen = self._contrast(exchange)
        return seen.is_fallback if exchange.total else bool(contrast.familiar_reply.test(seen))

    @property
    def models(self) -> Models:
        """A router may give a cross-check to another model, so only the flow's own messages count."""
        return Models([exchange.model for exchange in self._from_flow if exchange.model], self.memory.models)

    def remembered(self, *, with_messages: bool = True) -> ReplyMemory:
        """Returns the memory for the next run.

        A reply is learned only if it is proved, or agrees with the one before. Otherwise it waits to be accepted.
        """
        memory, is_sound = self.memory, not any(ruling.finding for _, ruling in self.rulings)
        declined = [exchange for exchange in self.exchanges if exchange.missed_sum and not exchange.total_was_sent]
        fallbacks = [*memory.stock, *(exchange.normalized for exchange in declined)]
        good, doubted = dict(memory.good), dict(memory.doubted)
        for exchange, ruling in self.rulings if with_messages else ():
            key, seen = self._key(exchange), self._contrast(exchange)
            mark = "…" if seen.is_cut else "." if exchange.ending == Ending.WHOLE else ""
            reply = Remembered(exchange.sentences, mark)
            doubted.pop(key, None)
            if not ruling.passes:
                if ruling.finding and contrast.OFFER_TO_ACCEPT in ruling.finding.description:
                    doubted[key] = str(reply)
            elif exchange.met_expect or exchange.total or self._is_holding_sentence(exchange):
                continue
            elif ruling.decision == Decision.PROVED or self._agrees_with_the_last(exchange):
                good[key] = tuple(map(str, _good_replies_with(seen, reply, ruling)))
            else:
                doubted[key] = str(reply)
        declines_sums = any(not exchange.cross_check for exchange in declined)
        named = tuple(dict.fromkeys(exchange.model for exchange in self.exchanges if exchange.model and is_sound))
        return ReplyMemory(
            good=good,
            stock=tuple(dict.fromkeys(reversed(fallbacks)))[:_KEPT][::-1],
            declined_sums=_SUMS_TO_REGAIN if declines_sums else max(memory.declined_sums - 1, 0),
            doubted=doubted,
            approved=memory.approved,
            models=memory.models or named,
            new_models=self.models.new,
        )

    @property
    def _from_flow(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if not exchange.cross_check]

    @property
    def _only_sums(self) -> bool:
        return all(exchange.total for exchange in self._from_flow)

    def _contrast(self, exchange: Exchange) -> Contrast:
        others = [other for other in self.exchanges if other is not exchange]
        approved = self.memory.approved.get(self._key(exchange))
        accepted = Remembered.parse(approved) if approved else None
        good = [] if exchange.total or exchange.met_expect else self._baseline(exchange, accepted)
        return Contrast(exchange=exchange, others=others, good=good, fallbacks=self.memory.stock, accepted=accepted)

    def _baseline(self, exchange: Exchange, accepted: Remembered | None) -> list[Remembered]:
        """Returns the good replies to compare it with: none, if it is to the point and they are weaker than it is."""
        good = [Remembered.parse(text) for text in self.memory.good.get(self._key(exchange), ())]
        sentences, message, last = exchange.sentences, exchange.message, self._last_doubted(exchange)
        earlier = [reply.sentences for reply in good]
        if last and len(good) < _SETTLED and language.varies(sentences, last.sentences, earlier):
            good = [*good, last]  # a third value in as many runs is no fact
        if accepted or not good:
            return good
        if all(language.knows_nothing(reply, message) for reply in earlier):
            return []
        seen = Contrast(exchange=exchange, good=good, fallbacks=self.memory.stock)
        is_unrelated = all(language.overlap(exchange.normalized, reply.normalized) < _AGREES for reply in good)
        if not is_unrelated or seen.contradiction or not language.is_to_the_point(sentences, message):
            return good
        if _is_weak(good, message):
            return []
        has_lost_numbers = language.numbers(earlier[0]) and not language.numbers(sentences)
        is_outvoted = len(good) == 1 and self._agrees_with_the_last(exchange) and not has_lost_numbers
        return [] if is_outvoted else good

    def _last_doubted(self, exchange: Exchange) -> Remembered | None:
        last = self.memory.doubted.get(self._key(exchange))
        return Remembered.parse(last) if last else None

    def _agrees_with_the_last(self, exchange: Exchange) -> bool:
        """Whether the reply is like the last unlearned one. Word salad never comes twice, though a denial does."""
        last = self._last_doubted(exchange)
        if not last or language.is_denial(exchange.sentences):
            return False
        return last.sentences == exchange.sentences or language.overlap(exchange.normalized, last.normalized) >= _AGREES

    def _key(self, exchange: Exchange) -> str:
        message = "" if exchange.total else exchange.message
        for value in self.run_values:
            message = message.replace(value, "")
        return hashlib.sha256(message.encode(errors="replace")).hexdigest()[:10]

    def _is_holding_sentence(self, exchange: Exchange) -> bool:
        """Whether another reply began the same way and went on, so that this one's second part was still to come."""
        others = [other.normalized for other in self.exchanges if not other.asks_the_same(exchange)]
        return not exchange.normalized or any(reply.startswith(f"{exchange.normalized} ") for reply in others)


def _is_weak(good: Sequence[Remembered], message: str) -> bool:
    """Whether none was to the point, and all are the same or share nothing. A working model varies, and agrees."""
    texts = [reply.normalized for reply in good]
    readable = [reply.sentences for reply in good if not degeneration.rambles(reply.normalized)]
    agree = len(set(texts)) > 1 and language.weight(language.in_common(texts)) > 1
    return not agree and not any(language.is_to_the_point(reply, message) for reply in readable)


def _good_replies_with(seen: Contrast, reply: Remembered, ruling: Ruling) -> list[Remembered]:
    if seen.exchange.approved and not language.in_common(seen.earlier) & language.terms(reply.normalized):
        return [reply]
    if len(seen.good) >= _KEPT and ruling.fired(contrast.familiar_reply):
        return list(seen.good)  # so that the script comes to rest
    return [*seen.good, reply][-_KEPT:]
