"""A chat step's exchanges as a whole: their rulings, which cross-check is due, and what is worth remembering."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.checks import likeness
from monitor.domain.reply_memory import ReplyMemory
from monitor.rules import contrast
from monitor.rules.contrast import OPENER, Contrast, Exchange
from monitor.rules.ruling import Decision, Ruling, weigh

MAX_CROSS_CHECKS = 2
_KEPT = 8  # replies for each message, and stock replies
_SUMS_TO_REGAIN = 3  # runs with right sums, after which an assistant that once declined is held to them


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
        doubted = [ruling for ruling in rulings if ruling.decision == Decision.DOUBTED]
        if doubted and not made:
            return "opener" if self._only_sums else "sum"
        if OPENER not in made and any(ruling.fired(contrast.same_reply_at_first_sight) for ruling in doubted):
            return "opener"
        return "sum" if any(ruling.fired(contrast.says_nothing) for ruling in doubted) else None

    def is_known(self, exchange: Exchange) -> bool:
        """Whether this has been a whole reply before."""
        seen = self._contrast(exchange)
        return seen.is_stock if exchange.total else bool(contrast.familiar_reply.test(seen))

    def remembered(self, *, with_messages: bool = True) -> ReplyMemory:
        """A reply that is in doubt is never learned."""
        sums = [one for one in self.exchanges if one.total]
        unanswered = [one.gist for one in sums if not one.met_expect]
        stock = tuple(dict.fromkeys(reversed([*self.memory.stock, *unanswered])))[:_KEPT][::-1]
        good = dict(self.memory.good)
        for exchange, ruling in self.rulings if with_messages else ():
            if ruling.passes and not (exchange.met_expect or exchange.total or self._only_holds_the_line(exchange)):
                key = self._key(exchange)
                good[key] = _with(good.get(key, ()), exchange, ruling)
        own_sums = [one for one in sums if not one.cross_check]
        declined = any(not one.met_expect for one in own_sums)
        to_regain = _SUMS_TO_REGAIN if declined else max(self.memory.declined_sums - 1, 0)
        return ReplyMemory(good=good, stock=stock, declined_sums=to_regain)

    @property
    def _only_sums(self) -> bool:
        return all(one.total for one in self.exchanges if not one.cross_check)

    def _contrast(self, exchange: Exchange) -> Contrast:
        others = [one for one in self.exchanges if one is not exchange]
        earlier = self.memory.good.get(self._key(exchange), ())
        return Contrast(exchange=exchange, others=others, earlier=earlier, stock=self.memory.stock)

    def _key(self, exchange: Exchange) -> str:
        message = exchange.message
        for value in self.of_this_run:
            message = message.replace(value, "")
        return hashlib.sha256(message.encode(errors="replace")).hexdigest()[:10]

    def _only_holds_the_line(self, exchange: Exchange) -> bool:
        """Another reply began the same way and went on, so this one's second part was still to come."""
        others = [one for one in self.exchanges if not one.asks_the_same(exchange)]
        return not exchange.gist or any(one.gist.startswith(f"{exchange.gist} ") for one in others)


def _with(earlier: tuple[str, ...], exchange: Exchange, ruling: Ruling) -> tuple[str, ...]:
    if exchange.approved and not likeness.in_common(earlier) & likeness.terms(exchange.gist):
        return (exchange.gist,)
    if len(earlier) >= _KEPT and ruling.fired(contrast.familiar_reply):
        return earlier  # so that the script comes to rest
    return (*earlier, exchange.gist)[-_KEPT:]
