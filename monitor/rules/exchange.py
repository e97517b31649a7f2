"""One message with its finished reply, and the faults that such a reply shows by itself, whatever was expected."""

from dataclasses import dataclass
from functools import cached_property

from monitor.checks import degeneration, facts, likeness
from monitor.checks.sentences import Ending, has_whole_sentence
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding
from monitor.rules.ruling import Rule, veto


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One message, and one voice's finished reply to it. All of it is scrubbed."""

    message: str
    reply: str
    formatted: str | None = None  # as an API sent it, or as a page drew it but for its code and tables
    subject: str = "The reply"
    number: int = 1  # of its round
    total: int | None = None  # the answer, where the message is one of our sums
    total_was_sent: bool = False  # to the page, whether or not that shows it
    cross_check: bool = False  # the flow did not ask for it
    met_expect: bool = False
    wording: Finding | None = None  # it reads as an error or a limit
    alarm: Finding | None = None  # it is drawn as an error, or has one beside it
    ending: Ending = Ending.WHOLE
    animated: bool = False  # something beside it was still moving at the end
    looked_busy: bool = False  # and that is not known to be usual
    model: str | None = None  # as an API names it
    approved: bool = False  # by the model

    @cached_property
    def prose(self) -> str:
        return degeneration.without_code(self.reply if self.formatted is None else self.formatted)

    @cached_property
    def gist(self) -> str:
        return likeness.gist(self.reply, self.message)

    @cached_property
    def outline(self) -> tuple[str, ...]:
        return facts.outline(self.reply, self.message)

    def asks_the_same(self, other: "Exchange") -> bool:
        return self.message == other.message or (self.total is not None and other.total is not None)


@veto
def reply_loops(seen: Exchange) -> Finding | None:
    if not (loop := degeneration.loop(seen.reply, seen.prose, seen.message)):
        return None
    return _broken(seen, f"is stuck in a loop, with {quoted(loop.piece, 40)} {loop.repeats} times over")


@veto
def raw_tool_call(seen: Exchange) -> Finding | None:
    is_call = degeneration.tool_call(seen.reply, seen.prose, seen.message)
    return _broken(seen, "is the raw markup of a tool call") if is_call else None


@veto
def cut_in_first_sentence(seen: Exchange) -> Finding | None:
    is_cut = seen.ending == Ending.TOKEN_LIMIT and not has_whole_sentence(seen.reply)
    return _broken(seen, "was cut off by the token limit in its first sentence") if is_cut else None


@veto
def sum_not_drawn(seen: Exchange) -> Finding | None:
    """An assistant that declines a sum does so in words."""
    if not seen.total or seen.met_expect or seen.wording or not (stand_in := degeneration.placeholder(seen.prose)):
        return None
    is_failure = seen.total_was_sent or degeneration.failed_part(seen.prose)
    return _broken(seen, f"has {quoted(stand_in)} in place of {seen.total}") if is_failure else None


RULES: tuple[Rule[Exchange], ...] = (reply_loops, raw_tool_call, cut_in_first_sentence, sum_not_drawn)


def _broken(seen: Exchange, what: str) -> Finding:
    description = f"{seen.subject} {what}: {quoted(seen.reply)}"
    return Finding(Cause.BAD_REPLY, description, "a whole, readable reply", excerpt(seen.reply, 500))
