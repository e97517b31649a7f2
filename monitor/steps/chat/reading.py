"""What one look at the page says of a reply: whose answers are there, what they lack, and whether one is an error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.domain.page import Block
from monitor.domain.script import ReplyShape
from monitor.domain.text import excerpt, has_text, quoted
from monitor.domain.verdict import Cause, Finding
from monitor.engine import triage
from monitor.engine.expectation import is_positive, unmet
from monitor.engine.rules import Reveal
from monitor.engine.step import Expectation
from monitor.pilots import notices
from monitor.steps.chat.conversation import (
    CURSORS,
    Answer,
    Conversation,
    ends_sentence,
    heads_suggestions,
    into_answers,
    is_filler,
    shape_of,
)
from monitor.steps.chat.language import lacks_an_end

_ABOUT_THE_REPLY = re.compile(
    r"respon|repl|answer|messag|model|generat|stream|connect|server|wrong|^\W*error\W*$", re.I
)
_NO_SENTENCES = ("li", "pre", "code", "td", "th", "a")
_NO_PROSE = {"pre", "code", "td", "th", "math"}
_ESSAY = 200  # characters; notices and footers are shorter
_QUOTED_WHOLE = 120  # characters; of a longer error notice, the first block is quoted
_LONGEST_BYLINE = 60  # characters


@dataclass(frozen=True, kw_only=True)
class Question:
    message: str  # scrubbed, as a page would show it
    expect: Expectation | None
    replies: int | tuple[str, ...]
    reveal: Reveal
    may_decline: bool = False  # the `expect` is a proof if it is met, and no veto if not

    @property
    def count(self) -> int:
        return self.replies if isinstance(self.replies, int) else len(self.replies)

    @property
    def must_meet_expect(self) -> bool:
        return self.expect is not None and not self.may_decline


class Reading:
    def __init__(
        self, question: Question, conversation: Conversation, seen: list[Block], known: ReplyShape | None, *, grew: bool
    ) -> None:
        """`seen` is everything in the reply's place but labels. `grew`: it was seen being written out."""
        self._question, self._known, self._grew = question, known, grew
        self.conversation, self.seen = conversation, seen
        self.answers = [answer for answer in self._group(seen) if self._is_answer(answer)]

    @property
    def text(self) -> str:
        return "\n".join(answer.text for answer in self.answers)

    def shape(self, lingering: tuple[str, ...]) -> ReplyShape | None:
        """Of the reply that has just been verified."""
        page, echo = self.conversation.page, self.conversation.echo
        main = max((block for answer in self.answers for block in answer.blocks), key=lambda block: len(block.text))
        if not echo:
            return None
        return ReplyShape(reply=shape_of(main, page), look=main.look, message=shape_of(echo, page), lingering=lingering)

    def _group(self, blocks: Sequence[Block]) -> list[Answer]:
        echo = self.conversation.echo
        # Toasts and "typing" indicators announce themselves; a reply does so only where our message does.
        if echo and not echo.announced and not self._grew:
            blocks = [block for block in blocks if not block.announced or self.meets(block.raw)]
        return into_answers(blocks, self.conversation.page)

    def _is_answer(self, answer: Answer) -> bool:
        if self.meets(answer.raw):
            return True
        page = self.conversation.page
        says_something = any(not is_filler(block) and not heads_suggestions(block, page) for block in answer.blocks)
        return says_something and self._looks_as_learned(answer)

    def _looks_as_learned(self, answer: Answer) -> bool:
        """When our own message is drawn as it always was, there has been no redesign, and so must the reply be."""
        known, page, echo = self._known, self.conversation.page, self.conversation.echo
        if not known or not echo or shape_of(echo, page) != known.message:
            return True
        is_no_notice = self._grew or len(answer.text) > _ESSAY
        if is_no_notice:
            return True
        for block in answer.blocks:
            shape = shape_of(block, page)
            marked = set(re.split(r"[.> ]+", shape)) > set(re.split(r"[.> ]+", known.reply))
            same_tags = re.sub(r"\.\S+", "", shape) == re.sub(r"\.\S+", "", known.reply)
            if shape == known.reply or (same_tags and block.look == known.look and not marked):
                return True
        return False

    def meets(self, text: str) -> bool:
        expect = self._question.expect
        if not expect or not is_positive(expect):
            return False
        return not unmet(expect, self.conversation.page, self._question.reveal, text)

    def proven(self) -> bool:
        """The `expect` is met, which outweighs how the reply reads."""
        if self._question.count == 1:
            return self.meets("\n".join(answer.raw for answer in self.answers))
        return sum(self.meets(answer.raw) for answer in self.answers) >= self._question.count

    def voices(self) -> list[Answer]:
        """One for each reply that was asked for. A single reply may come in several bubbles."""
        whole = Answer([block for answer in self.answers for block in answer.blocks])
        return self.answers if self._question.count > 1 else [whole]

    def missing_voices(self) -> Finding | None:
        question = self._question
        for name in () if isinstance(question.replies, int) else question.replies:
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
        for answer in self.voices():
            if wanted := unmet(question.expect, self.conversation.page, question.reveal, answer.raw):
                description = f"{self.subject(answer)} lacks what was expected ({wanted}): {quoted(answer.text)}"
                return Finding(Cause.EXPECTATION_FAILED, description, wanted, excerpt(answer.text, 500))
        return None

    def lacks_an_end(self, voice: Answer) -> bool:
        """Its last words are prose with no full stop."""
        last = voice.blocks[-1]
        if last.heading or any(self._tag(node) in _NO_SENTENCES for node in last.path[-2:]):
            return False
        return lacks_an_end(last.text.rstrip(CURSORS + " "))

    def stops_short(self) -> bool:
        """The same of the last answer, unless it stops at a number, as a sum may."""
        return bool(self.answers) and self.lacks_an_end(self.answers[-1]) and not self.text[-1:].isdigit()

    def prose(self, voice: Answer) -> str:
        """Returns its text without code and tables, which may repeat themselves and need no punctuation."""
        own = self.conversation.echo.path if self.conversation.echo else ()  # a page may be laid out as a table
        tags = [{self._tag(node) for node in block.path[-4:] if node not in own} for block in voice.blocks]
        kept = [block.text for block, around in zip(voice.blocks, tags, strict=True) if not around & _NO_PROSE]
        return "\n".join(kept).rstrip(CURSORS + " ")

    def wording(self, voice: Answer | None = None) -> Finding | None:
        """It reads as an error or a limit. `voice` narrows this to one reply."""
        for answer in self._unproved(voice):
            if notices.is_rate_limit(answer.text):
                return triage.rate_limited(answer.text)
            if notices.is_failure(answer.text):
                return self._error_notice(answer)
        return None

    def alarm(self, voice: Answer | None = None) -> Finding | None:
        """It ends in something that is drawn as an error, or a notice has come up beside it."""
        conversation, echo = self.conversation, self.conversation.echo
        is_red_theme = echo is not None and echo.alarming
        for answer in into_answers(voice.blocks if voice else self.seen, conversation.page):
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

    def _concerns_the_reply(self, block: Block) -> bool:
        """A toast about something else may come up beside a whole reply, and reasoning may be about errors."""
        if notices.is_disclaimer(block.text) or (block.fold and not block.alarming and self.answers):
            return False
        if self.conversation.holds(block):
            return True
        stands_out = block.announced or bool(block.layer) or block.alarming
        return stands_out and (not ends_sentence(self.text) or bool(_ABOUT_THE_REPLY.search(block.text)))

    def _unproved(self, voice: Answer | None) -> list[Answer]:
        answers = into_answers(voice.blocks if voice else self.seen, self.conversation.page)
        return [answer for answer in answers if not self.meets(answer.raw)]

    def _error_notice(self, answer: Answer) -> Finding:
        text = answer.text if len(answer.text) <= _QUOTED_WHOLE else answer.blocks[0].text
        description = f"{self.subject(answer)} is an error notice: {quoted(text)}"
        return Finding(Cause.BAD_REPLY, description, "a reply", excerpt(answer.text, 500))

    def _tag(self, node: int) -> str:
        nodes = self.conversation.page.nodes
        return nodes[node].tag if node in nodes else ""

    def _surroundings(self, answer: Answer) -> str:
        """The labels in the largest part of the page that holds this answer and no other."""
        page, first = self.conversation.page, answer.blocks[0]
        others = [block for block in self.seen if block not in answer.blocks and not is_filler(block)]
        rivals = [item for item in (*others, self.conversation.box) if item]
        depth = max((first.kinship(rival) for rival in rivals), default=0)
        names = self._question.replies if not isinstance(self._question.replies, int) else ()
        for node in reversed(first.path[min(depth, len(first.path) - 1) :]):
            labels = [
                block.text
                for block in page.blocks_in(node)
                if len(block.text) <= _LONGEST_BYLINE and block not in answer.blocks
            ]
            labels += [block.text for block in answer.blocks if is_filler(block)]
            if any(has_text(label, name) for label in labels for name in names):
                return "\n".join(labels)
        return ""

    def subject(self, answer: Answer) -> str:
        names = self._question.replies if not isinstance(self._question.replies, int) else ()
        name = next((name for name in names if has_text(self._surroundings(answer), name)), None)
        return f"{name}'s reply" if name else "The reply" if self._question.count == 1 else "One of the replies"

    def shown(self) -> str:
        return excerpt(" / ".join(block.text for block in self.seen), 500)
