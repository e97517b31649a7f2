"""Following one reply from the moment of sending, and deciding when it is finished."""

from collections.abc import Sequence

from monitor.checks import busy, notices
from monitor.checks.conversation import (
    CURSORS,
    Conversation,
    ends_sentence,
    is_label,
    read,
)
from monitor.checks.reading import Question, Reading
from monitor.domain.page import Block, Control, Page
from monitor.domain.script import ReplyShape
from monitor.domain.text import quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding

_NOTICE_STEADY = 2.5  # seconds that a failure notice must stand, in case the page tries again by itself
_LINGER = 2.5


class ReplyWatch:
    def __init__(self, question: Question, idle: Page, typed: Page, sent_at: float, known: ReplyShape | None) -> None:
        self._question, self._idle, self._typed, self._known = question, idle, typed, known
        self._changed_at = self._now = self._busy_at = sent_at
        self._reading = Reading(question, Conversation(typed, None, None, ()), [], known, grew=False)
        self._busy = busy.Busy()
        self._own: Sequence[Request] = ()
        self._streaming = self._background = self._grew = self._busy_while_writing = False
        self.first_text_at: float | None = None

    @property
    def text(self) -> str:
        return self._reading.text

    @property
    def echoed(self) -> bool:
        return self._reading.conversation.echo is not None

    @property
    def completed_at(self) -> float:
        return self._changed_at if self._busy or self._streaming else max(self._changed_at, self._busy_at)

    def see(self, page: Page, box: Control | None, own: Sequence[Request], others: Sequence[Request]) -> None:
        """`own` are the requests that sending caused, and `others` the rest of those that began since."""
        conversation = read(page, self._typed, self._question.message, box)
        near = [block for block in conversation.new if conversation.holds(block, side_by_side=self._question.count > 1)]
        seen = [block for block in near if not is_label(block, conversation, self._typed)]
        before, after = (" ".join(block.text for block in blocks) for blocks in (self._reading.seen, seen))
        if after != before:
            self._grew |= len(seen) == len(self._reading.seen) and _continues(before, after)
            self._changed_at = page.at
        self._reading = Reading(self._question, conversation, seen, self._known, grew=self._grew)
        self._own, self._now = own, page.at
        self._busy = busy.signs(conversation, seen, self._idle, self._typed)
        self._streaming = any(request.ended is None for request in own)
        self._background = any(one.ended is None and one.kind in ("fetch", "xhr", "eventsource") for one in others)
        if self._busy or self._streaming:
            self._busy_at = page.at
            self._busy_while_writing |= bool(self._busy and self._reading.answers)
        if self._reading.answers and self.first_text_at is None:
            self.first_text_at = page.at

    def finished(self) -> bool:
        """A new, complete and good reply is there."""
        if self._reading.shortfall() or self._reading.notice():
            return False
        steady = self._now - self._changed_at
        sentence = ends_sentence(self.text)
        known = self._known.lingering if self._known else ()
        animated = any(shape not in known for shape in self._busy.animations)
        if self._busy.firm or (animated and self._streaming):
            return False
        if animated:
            return self._reading.proven() and steady >= _LINGER
        if self._streaming:  # some servers leave the stream open after the last word
            return (self._busy_while_writing and not self._busy and steady >= _LINGER) or (
                self._reading.proven() and steady >= 5
            )
        closed = self._busy_while_writing or any((one.ended or 0) > self._changed_at - 0.3 for one in self._own)
        # The less a page says about being done, the longer its text has to stand still.
        if self._reading.proven():
            return steady >= (0.15 if closed else 0.4 if sentence else 1)
        unsure = self._background or self._busy.vague or not self.echoed
        if self._busy_while_writing and not self._busy:
            return min(steady, self._now - self._busy_at) >= (0.5 if sentence else 1.5)
        if sentence:
            return steady >= (0.7 if closed and not unsure else 3.5)
        return steady >= (10 if unsure else 4)

    def failed_early(self) -> Finding | None:
        """A notice stands where the reply should be, and nothing more is coming."""
        at_rest = not self._streaming and not self._busy.firm and self._now - self._changed_at >= _NOTICE_STEADY
        notice = self._reading.notice() if at_rest else None
        return notice if notice and any(map(_reads_as_notice, self._reading.seen)) else None

    def failure(self, waited: float) -> Finding:
        """Why there is no good reply, now that time is up."""
        if notice := self._reading.notice():
            return notice
        after = f"after {seconds(waited)}"
        signs = [*self._busy.firm, *["its request is still open"] * self._streaming]
        signs += ["it still looks busy"] * bool(self._busy.animations)
        shortfall = self._reading.shortfall()
        if self._reading.answers and (signs or not shortfall):
            why = f"The reply was unfinished {after} ({signs[0] if signs else 'it was still changing'})"
            return Finding(
                Cause.NO_REPLY, f"{why}: {quoted(self.text[-100:])}", "a finished reply", self._reading.shown()
            )
        if shortfall and self._reading.answers:
            return shortfall
        signs = [f"{one.line} answered {one.status}" for one in self._own if (one.status or 0) >= 400] + signs
        near = [
            block
            for block in self._reading.conversation.new
            if self._reading.conversation.holds(block) and not block.in_control
        ]
        if remarks := self._reading.seen or [block for block in near if len(block.text.split()) > 4]:
            signs.insert(0, f"in its place is only {quoted(remarks[-1].text, 80)}")
        detail = f": {signs[0]}" if signs else ""
        return Finding(Cause.NO_REPLY, f"No reply {after}{detail}.", "a reply", self._reading.shown() or "nothing")

    def shape(self) -> ReplyShape | None:
        """Of the reply that has just been verified."""
        return self._reading.shape(lingering=tuple(sorted(set(self._busy.animations) - {"cursor"})))


def _continues(before: str, after: str) -> bool:
    """Whether text is being written out, as models do and notices do not."""
    stem = before.rstrip(CURSORS + " ")
    return len(stem) >= 2 and after.startswith(stem) and len(after.split()) > len(stem.split())


def _reads_as_notice(block: Block) -> bool:
    return block.alarming or notices.is_failure(block.text) or notices.is_rate_limit(block.text)
