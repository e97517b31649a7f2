"""A chat step's exchanges as a whole: their rulings, which cross-check is due, and what is worth remembering."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.domain.script import Remembered, ReplyMemory
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Decision, Ruling, weigh
from monitor.steps.chat import contrast, degeneration, facts, language
from monitor.steps.chat.contrast import OPENER, Contrast
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending

MAX_CROSS_CHECKS = 2
_KEPT = 8  # replies for each message, and stock replies
_SUMS_TO_REGAIN = 3  # runs with right sums, after which an assistant that once declined is held to them
_SETTLED = 3  # good replies
_AGREES = 0.3  # of two replies' terms


@dataclass(frozen=True)
class Transcript:
    exchanges: Sequence[Exchange]
    memory: ReplyMemory
    of_this_run: Sequence[str] = ()  # its id and what it has captured, which a message may hold

    @cached_property
    def rulings(self) -> list[tuple[Exchange, Ruling]]:
        """For the flow's own messages. Where they were only declined sums, the opener stands in for a question."""
        judged = [one for one in self.exchanges if not one.cross_check or (self._only_sums and not one.total)]
        return [(one, weigh(contrast.RULES, self._contrast(one))) for one in judged]

    def cross_check_due(self) -> Literal["sum", "opener"] | None:
        rulings = [ruling for _, ruling in self.rulings]
        made = {one.message for one in self.exchanges if one.cross_check}
        if len(made) >= MAX_CROSS_CHECKS or any(ruling.decision == Decision.FAILED for ruling in rulings):
            return None
        doubted = [ruling for one, ruling in self.rulings if ruling.decision == Decision.DOUBTED and not one.met_expect]
        if doubted and not made:
            return "opener" if self._only_sums else "sum"
        if OPENER not in made and any(ruling.fired(contrast.same_reply_at_first_sight) for ruling in doubted):
            return "opener"
        return "sum" if any(ruling.fired(contrast.says_nothing) for ruling in doubted) else None

    def is_known(self, exchange: Exchange) -> bool:
        """Whether this has been a whole reply before."""
        seen = self._contrast(exchange)
        return seen.is_stock if exchange.total else bool(contrast.familiar_reply.test(seen))

    @property
    def model_change(self) -> Finding | None:
        """An API names another model than it did in good runs. The name that was asked for is no guide."""
        if not self._new_models:
            return None
        new, old = quoted(self._new_models[0]), quoted(self.memory.models[-1])
        description = f"The API answered with the model {new}, where it used to name {old}. {contrast.OFFER_TO_ACCEPT}."
        return Finding(Cause.DOUBTFUL_REPLY, description, f"the model {old}", f"the model {new}")

    def remembered(self, *, with_messages: bool = True) -> ReplyMemory:
        """A reply is learned only if it is proved, or agrees with the one before. Otherwise it waits to be accepted."""
        memory, sums = self.memory, [one for one in self.exchanges if one.total]
        is_sound = not any(ruling.finding for _, ruling in self.rulings)
        unanswered = [one.gist for one in sums if not one.met_expect and not one.total_was_sent]
        stock = tuple(dict.fromkeys(reversed([*memory.stock, *unanswered])))[:_KEPT][::-1]
        good, doubted = dict(memory.good), dict(memory.doubted)
        for exchange, ruling in self.rulings if with_messages else ():
            key, seen = self._key(exchange), self._contrast(exchange)
            mark = "…" if seen.is_cut else "." if exchange.ending == Ending.WHOLE else ""
            own = Remembered(exchange.outline, mark)
            doubted.pop(key, None)
            if not ruling.passes:
                if ruling.finding and contrast.OFFER_TO_ACCEPT in ruling.finding.description:
                    doubted[key] = str(own)
            elif exchange.met_expect or exchange.total or self._only_holds_the_line(exchange):
                continue
            elif ruling.decision == Decision.PROVED or self._agrees_with_the_last(exchange):
                good[key] = tuple(map(str, _with(seen, own, ruling)))
            else:
                doubted[key] = str(own)
        declined = any(not one.met_expect and not one.total_was_sent for one in sums if not one.cross_check)
        named = tuple(dict.fromkeys(one.model for one in self.exchanges if one.model and is_sound))
        return ReplyMemory(
            good=good,
            stock=stock,
            declined_sums=_SUMS_TO_REGAIN if declined else max(memory.declined_sums - 1, 0),
            doubted=doubted,
            approved=memory.approved,
            models=memory.models or named,
            new_models=self._new_models,
        )

    @property
    def _new_models(self) -> tuple[str, ...]:
        """A router may give a cross-check to another model, so only the flow's own messages count."""
        named = dict.fromkeys(one.model for one in self.exchanges if one.model and not one.cross_check)
        return tuple(name for name in named if self.memory.models and name not in self.memory.models)

    @property
    def _only_sums(self) -> bool:
        return all(one.total for one in self.exchanges if not one.cross_check)

    def _contrast(self, exchange: Exchange) -> Contrast:
        others = [one for one in self.exchanges if one is not exchange]
        approved = self.memory.approved.get(self._key(exchange))
        accepted = Remembered.parse(approved) if approved else None
        good = [] if exchange.total or exchange.met_expect else self._baseline(exchange, accepted)
        return Contrast(exchange=exchange, others=others, good=good, stock=self.memory.stock, accepted=accepted)

    def _baseline(self, exchange: Exchange, accepted: Remembered | None) -> list[Remembered]:
        """Returns the good replies to compare it with: none, if it is to the point and they are weaker than it is."""
        good = [Remembered.parse(one) for one in self.memory.good.get(self._key(exchange), ())]
        own, message, last = exchange.outline, exchange.message, self._last_doubted(exchange)
        outlines = [one.sentences for one in good]
        if last and len(good) < _SETTLED and facts.varies(own, last.sentences, outlines):
            good = [*good, last]  # a third value in as many runs is no fact
        if accepted or not good:
            return good
        if all(facts.knows_nothing(one, message) for one in outlines):
            return []
        seen = Contrast(exchange=exchange, good=good, stock=self.memory.stock)
        is_unrelated = all(language.overlap(exchange.gist, one.gist) < _AGREES for one in good)
        if not is_unrelated or seen.contradiction or not facts.is_to_the_point(own, message):
            return good
        if _is_weak(good, message):
            return []
        has_lost_numbers = facts.numbers(outlines[0]) and not facts.numbers(own)
        is_outvoted = len(good) == 1 and self._agrees_with_the_last(exchange) and not has_lost_numbers
        return [] if is_outvoted else good

    def _last_doubted(self, exchange: Exchange) -> Remembered | None:
        last = self.memory.doubted.get(self._key(exchange))
        return Remembered.parse(last) if last else None

    def _agrees_with_the_last(self, exchange: Exchange) -> bool:
        """Word salad never comes twice, though a denial does."""
        last = self._last_doubted(exchange)
        if not last or facts.is_denial(exchange.outline):
            return False
        return last.sentences == exchange.outline or language.overlap(exchange.gist, last.gist) >= _AGREES

    def _key(self, exchange: Exchange) -> str:
        message = "" if exchange.total else exchange.message
        for value in self.of_this_run:
            message = message.replace(value, "")
        return hashlib.sha256(message.encode(errors="replace")).hexdigest()[:10]

    def _only_holds_the_line(self, exchange: Exchange) -> bool:
        """Another reply began the same way and went on, so this one's second part was still to come."""
        others = [one for one in self.exchanges if not one.asks_the_same(exchange)]
        return not exchange.gist or any(one.gist.startswith(f"{exchange.gist} ") for one in others)


def _is_weak(good: Sequence[Remembered], message: str) -> bool:
    """None was to the point, and they are all the same or share nothing. A working model varies, and agrees."""
    gists = [one.gist for one in good]
    readable = [one.sentences for one in good if not degeneration.rambles(one.gist)]
    agree = len(set(gists)) > 1 and language.weight(language.in_common(gists)) > 1
    return not agree and not any(facts.is_to_the_point(one, message) for one in readable)


def _with(seen: Contrast, own: Remembered, ruling: Ruling) -> list[Remembered]:
    if seen.exchange.approved and not language.in_common(seen.earlier) & language.terms(own.gist):
        return [own]
    if len(seen.good) >= _KEPT and ruling.fired(contrast.familiar_reply):
        return list(seen.good)  # so that the script comes to rest
    return [*seen.good, own][-_KEPT:]
