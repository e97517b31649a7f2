"""What one look at the page says of a reply: whose answers are there, what they lack, and whether one is an error."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from monitor.domain.page import Block
from monitor.domain.script import ReplyShape
from monitor.domain.text import excerpt, has_text, quoted, words
from monitor.domain.verdict import Cause, Finding
from monitor.engine import triage
from monitor.engine.expectation import is_positive, unmet
from monitor.engine.rules import Reveal
from monitor.engine.step import Expectation
from monitor.pilots import notices
from monitor.steps.chat.conversation import CURSORS, Answer, Conversation, heads_suggestions, is_filler
from monitor.steps.chat.language import ends_sentence, lacks_an_end

_ABOUT_THE_REPLY = re.compile(
    r"respon|repl|answer|messag|model|generat|stream|connect|server|wrong|^\W*error\W*$", re.I
)
_NO_SENTENCES = ("li", "pre", "code", "td", "th", "a")
_NO_PROSE = {"pre", "code", "td", "th", "math"}
_ESSAY = 200  # characters; notices and footers are shorter
_QUOTED_WHOLE = 120  # characters; of a longer error notice, the first block is quoted
_LONGEST_BYLINE = 60  # characters
_SHORTEST_PREVIEW = 12  # characters


@dataclass(frozen=True, kw_only=True)
class Question:
    """A message, and all that is known about its reply before it is sent."""

    message: str  # scrubbed, as a page would show it
    expect: Expectation | None
    replies: int | tuple[str, ...]
    reveal: Reveal
    timeout: float = 60  # seconds that the reply may take
    total: int | None = None  # the answer, where the message is one of our sums
    may_decline: bool = False  # the `expect` is a proof if it is met, and no veto if not
    is_last: bool = False  # of the flow's own messages
    usual_shape: ReplyShape | None = None  # how a page drew the last verified reply
    lingering: tuple[str, ...] = ()  # animations that stay beside a finished reply, and so mean nothing
    attachment: tuple[str, ...] = ()  # texts that stand for the file that goes with it, and so are no reply
    is_known_reply: Callable[[str], bool] = lambda _: False  # whether a text has been its whole reply before

    @property
    def count(self) -> int:
        return self.replies if isinstance(self.replies, int) else len(self.replies)

    @property
    def names(self) -> tuple[str, ...]:
        return () if isinstance(self.replies, int) else self.replies

    @property
    def must_meet_expect(self) -> bool:
        return self.expect is not None and not self.may_decline


class Reading:
    """The reply, as one look at the page shows it."""

    def __init__(self, question: Question, conversation: Conversation, seen: list[Block], *, grew: bool) -> None:
        """`seen` is everything in the reply's place but labels, and `grew` says that it was seen being written out."""
        self._question, self._grew = question, grew
        self.conversation, self.seen = conversation, seen
        seen = [block for block in seen if not self._shows_attachment(block)]
        self.answers = [answer for answer in self._group(seen) if self._is_answer(answer)]

    @property
    def text(self) -> str:
        return "\n".join(answer.text for answer in self.answers)

    def meets(self, text: str) -> bool:
        expect = self._question.expect
        if not expect or not is_positive(expect):
            return False
        return not unmet(expect, self.conversation.page, self._question.reveal, text)

    def proven(self) -> bool:
        """Whether the `expect` is met, which outweighs how the reply reads."""
        if self._question.count == 1:
            return self.meets("\n".join(answer.raw for answer in self.answers))
        return sum(self.meets(answer.raw) for answer in self.answers) >= self._question.count

    def replies(self) -> list[Answer]:
        """Returns an answer for each reply that was asked for. A single reply may come in several bubbles."""
        whole = Answer([block for answer in self.answers for block in answer.blocks])
        return self.answers if self._question.count > 1 else [whole]

    def missing_replies(self) -> Finding | None:
        question = self._question
        for name in question.names:
            if not any(has_text(self._surroundings(answer), name) for answer in self.answers):
                return Finding(Cause.NO_REPLY, f"{name} did not answer.", f"a reply from {name}", self.shown())
        if len(self.answers) < question.count:
            counted = f"Only {len(self.answers)} of {question.count} replies came."
            return Finding(Cause.NO_REPLY, counted, f"{question.count} replies", self.shown())
        return None

    def unmet(self) -> Finding | None:
        question = self._question
        if not question.expect or question.may_decline or self.proven():
            return None
        for answer in self.replies():
            if wanted := unmet(question.expect, self.conversation.page, question.reveal, answer.raw):
                description = f"{self.subject(answer)} lacks what was expected ({wanted}): {quoted(answer.text)}"
                return Finding(Cause.EXPECTATION_FAILED, description, wanted, excerpt(answer.text, 500))
        return None

    def lacks_an_end(self, reply: Answer) -> bool:
        """Whether the reply's last words are prose with no full stop."""
        last = reply.blocks[-1]
        if last.heading or any(self.conversation.tag_of(node) in _NO_SENTENCES for node in last.path[-2:]):
            return False
        return lacks_an_end(last.text.rstrip(CURSORS + " "))

    def stops_short(self) -> bool:
        """Whether the last answer lacks an end. One that stops at a number, as a sum may, does not count."""
        return bool(self.answers) and self.lacks_an_end(self.answers[-1]) and not self.text[-1:].isdigit()

    def prose(self, reply: Answer) -> str:
        """Returns the reply's text without code and tables, which may repeat themselves and need no punctuation."""
        conversation = self.conversation
        layout = conversation.echo.path if conversation.echo else ()  # a page may be laid out as a table
        tags = [{conversation.tag_of(node) for node in block.path[-4:] if node not in layout} for block in reply.blocks]
        kept = [block.text for block, around in zip(reply.blocks, tags, strict=True) if not around & _NO_PROSE]
        return "\n".join(kept).rstrip(CURSORS + " ")

    def wording(self, reply: Answer | None = None) -> Finding | None:
        """Returns a finding if the text reads as an error or a limit. `reply` narrows this to one reply."""
        answers = self.conversation.answers_in(reply.blocks if reply else self.seen)
        for answer in (answer for answer in answers if not self.meets(answer.raw)):
            if notices.is_rate_limit(answer.text):
                return triage.rate_limited(answer.text)
            if notices.is_failure(answer.text):
                return self._error_notice(answer)
        return None

    def alarm(self, reply: Answer | None = None) -> Finding | None:
        """Returns a finding if the text ends in something drawn as an error, or a notice has come up beside it."""
        conversation, echo = self.conversation, self.conversation.echo
        is_red_theme = echo is not None and echo.alarming
        for answer in conversation.answers_in(reply.blocks if reply else self.seen):
            if not is_red_theme and (answer.blocks[0].alarming or answer.blocks[-1].alarming):
                return self._error_notice(answer)
        in_its_place = {id(block) for answer in self.answers for block in answer.blocks}
        for block in conversation.new:
            if id(block) in in_its_place or not self._concerns_the_reply(block):
                continue
            if triage.is_limit_notice(block) and not ends_sentence(self.text):
                return triage.rate_limited(block.text)
            is_red = block.alarming and not is_red_theme and not block.in_control
            if notices.is_failure(block.text) or (is_red and (conversation.holds(block) or block.announced)):
                what = "The reply ended in an error" if self.answers else "No reply came, only an error"
                cause = Cause.BAD_REPLY if self.answers else Cause.NO_REPLY
                return Finding(cause, f"{what}: {quoted(block.text)}", "a reply", block.text)
        return None

    def subject(self, answer: Answer) -> str:
        name = next((name for name in self._question.names if has_text(self._surroundings(answer), name)), None)
        return f"{name}'s reply" if name else "The reply" if self._question.count == 1 else "One of the replies"

    def shown(self) -> str:
        return excerpt(" / ".join(block.text for block in self.seen), 500)

    def _group(self, blocks: Sequence[Block]) -> list[Answer]:
        echo = self.conversation.echo
        # Toasts and "typing" indicators announce themselves; a reply does so only where our message does.
        if echo and not echo.announced and not self._grew:
            blocks = [block for block in blocks if not block.announced or self.meets(block.raw)]
        return self.conversation.answers_in(blocks)

    def _shows_attachment(self, block: Block) -> bool:
        """Whether a block is the file's name, size or preview, which a page may draw below our message."""
        shown = words(block.text)
        is_cut = len(shown) >= _SHORTEST_PREVIEW
        return any(
            shown == text or (is_cut and text.startswith(shown)) for text in map(words, self._question.attachment)
        )

    def _is_answer(self, answer: Answer) -> bool:
        if self.meets(answer.raw):
            return True
        page = self.conversation.page
        says_something = any(not is_filler(block) and not heads_suggestions(block, page) for block in answer.blocks)
        return says_something and self._looks_as_learned(answer)

    def _looks_as_learned(self, answer: Answer) -> bool:
        """When our own message is drawn as it always was, there has been no redesign, and so must the reply be."""
        usual, echo = self._question.usual_shape, self.conversation.echo
        if not usual or not echo or self.conversation.shape_of(echo) != usual.message:
            return True
        is_no_notice = self._grew or len(answer.text) > _ESSAY
        if is_no_notice:
            return True
        for block in answer.blocks:
            shape = self.conversation.shape_of(block)
            marked = set(re.split(r"[.> ]+", shape)) > set(re.split(r"[.> ]+", usual.reply))
            same_tags = re.sub(r"\.\S+", "", shape) == re.sub(r"\.\S+", "", usual.reply)
            if shape == usual.reply or (same_tags and block.look == usual.look and not marked):
                return True
        return False

    def _concerns_the_reply(self, block: Block) -> bool:
        """A toast about something else may come up beside a whole reply, and reasoning may be about errors."""
        if notices.is_disclaimer(block.text) or (block.fold and not block.alarming and self.answers):
            return False
        if self.conversation.holds(block):
            return True
        stands_out = block.announced or bool(block.layer) or block.alarming
        return stands_out and (not ends_sentence(self.text) or bool(_ABOUT_THE_REPLY.search(block.text)))

    def _error_notice(self, answer: Answer) -> Finding:
        text = answer.text if len(answer.text) <= _QUOTED_WHOLE else answer.blocks[0].text
        description = f"{self.subject(answer)} is an error notice: {quoted(text)}"
        return Finding(Cause.BAD_REPLY, description, "a reply", excerpt(answer.text, 500))

    def _surroundings(self, answer: Answer) -> str:
        """Returns the labels in the largest part of the page that holds this answer and no other."""
        page, first = self.conversation.page, answer.blocks[0]
        others = [block for block in self.seen if block not in answer.blocks and not is_filler(block)]
        rivals = [item for item in (*others, self.conversation.box) if item]
        depth = max((first.shared_depth(rival) for rival in rivals), default=0)
        for node in reversed(first.path[min(depth, len(first.path) - 1) :]):
            around = [block.text for block in page.blocks_in(node) if block not in answer.blocks]
            labels = [text for text in around if len(text) <= _LONGEST_BYLINE]
            labels += [block.text for block in answer.blocks if is_filler(block)]
            if any(has_text(label, name) for label in labels for name in self._question.names):
                return "\n".join(labels)
        return ""
