"""Following one reply from the moment of sending, and deciding when it is finished and whether it is good."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.checks import busy, notices, triage
from monitor.checks.conversation import (
    Answer,
    Conversation,
    ends_sentence,
    heads_suggestions,
    into_answers,
    is_filler,
    is_label,
    note_after_break,
    read,
    shape_of,
)
from monitor.checks.expect import Reveal, is_positive, unmet
from monitor.domain.page import Block, Control, Page
from monitor.domain.script import ReplyShape
from monitor.domain.steps import Expectation
from monitor.domain.text import excerpt, has_text, quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding

_ABOUT_THE_REPLY = re.compile(
    r"respon|repl|answer|messag|model|generat|stream|connect|server|wrong|^\W*error\W*$", re.I
)
_NOTICE_STEADY = 2.5  # seconds that a failure notice must stand, in case the page tries again by itself
_LINGER = 2.5
_ESSAY = 200  # characters; notices and footers are shorter


@dataclass(frozen=True, kw_only=True)
class Question:
    message: str  # scrubbed, as a page would show it
    expect: Expectation | None
    replies: int | tuple[str, ...]
    reveal: Reveal

    @property
    def count(self) -> int:
        return self.replies if isinstance(self.replies, int) else len(self.replies)


class ReplyWatch:
    def __init__(self, question: Question, idle: Page, typed: Page, sent_at: float, known: ReplyShape | None) -> None:
        self._question, self._idle, self._typed, self._known = question, idle, typed, known
        self._changed_at = self._now = self._busy_at = sent_at
        self._conversation = Conversation(typed, None, None, ())
        self._busy = busy.Busy()
        self._own: Sequence[Request] = ()
        self._streaming = self._background = self._grew = self._busy_while_writing = False
        self._seen: list[Block] = []  # everything in the reply's place but labels
        self._answers: list[Answer] = []
        self.first_text_at: float | None = None

    @property
    def text(self) -> str:
        return "\n".join(answer.text for answer in self._answers)

    @property
    def echoed(self) -> bool:
        return self._conversation.echo is not None

    @property
    def completed_at(self) -> float:
        return self._changed_at if self._busy or self._streaming else max(self._changed_at, self._busy_at)

    def see(self, page: Page, box: Control | None, own: Sequence[Request], others: Sequence[Request]) -> None:
        """`own` are the requests that sending caused, and `others` the rest of those that began since."""
        conversation = read(page, self._typed, self._question.message, box)
        near = [block for block in conversation.new if conversation.holds(block, side_by_side=self._question.count > 1)]
        seen = [block for block in near if not is_label(block, conversation, self._typed)]
        before, after = (" ".join(block.text for block in blocks) for blocks in (self._seen, seen))
        if after != before:
            self._grew |= len(seen) == len(self._seen) and _continues(before, after)
            self._changed_at = page.at
        self._conversation, self._seen, self._own, self._now = conversation, seen, own, page.at
        self._answers = [answer for answer in self._group(seen) if self._is_answer(answer)]
        self._busy = busy.signs(conversation, seen, self._idle, self._typed)
        self._streaming = any(request.ended is None for request in own)
        self._background = any(one.ended is None and one.kind in ("fetch", "xhr", "eventsource") for one in others)
        if self._busy or self._streaming:
            self._busy_at = page.at
            self._busy_while_writing |= bool(self._busy and self._answers)
        if self._answers and self.first_text_at is None:
            self.first_text_at = page.at

    def finished(self) -> bool:
        """A new, complete and good reply is there."""
        if self._shortfall() or self._notice():
            return False
        steady = self._now - self._changed_at
        sentence = ends_sentence(self.text)
        known = self._known.lingering if self._known else ()
        animated = any(shape not in known for shape in self._busy.animations)
        if self._busy.firm or (animated and self._streaming):
            return False
        if animated:
            return self._proven() and steady >= _LINGER
        if self._streaming:  # some servers leave the stream open after the last word
            return (self._busy_while_writing and not self._busy and steady >= _LINGER) or (
                self._proven() and steady >= 5
            )
        closed = self._busy_while_writing or any((one.ended or 0) > self._changed_at - 0.3 for one in self._own)
        if self._proven():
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
        notice = self._notice() if at_rest else None
        return notice if notice and any(map(_reads_as_notice, self._seen)) else None

    def failure(self, waited: float) -> Finding:
        """Why there is no good reply, now that time is up."""
        if notice := self._notice():
            return notice
        after = f"after {seconds(waited)}"
        signs = [*self._busy.firm, *["its request is still open"] * self._streaming]
        signs += ["it still looks busy"] * bool(self._busy.animations)
        shortfall = self._shortfall()
        if self._answers and (signs or not shortfall):
            why = f"The reply was unfinished {after} ({signs[0] if signs else 'it was still changing'})"
            return Finding(Cause.NO_REPLY, f"{why}: {quoted(self.text[-100:])}", "a finished reply", self._shown())
        if shortfall and self._answers:
            return shortfall
        signs = [f"{one.line} answered {one.status}" for one in self._own if (one.status or 0) >= 400] + signs
        near = [block for block in self._conversation.new if self._conversation.holds(block) and not block.in_control]
        if remarks := self._seen or [block for block in near if len(block.text.split()) > 4]:
            signs.insert(0, f"in its place is only {quoted(remarks[-1].text, 80)}")
        detail = f": {signs[0]}" if signs else ""
        return Finding(Cause.NO_REPLY, f"No reply {after}{detail}.", "a reply", self._shown() or "nothing")

    def shape(self) -> ReplyShape | None:
        """Of the reply that has just been verified."""
        page, echo = self._conversation.page, self._conversation.echo
        main = max((block for answer in self._answers for block in answer.blocks), key=lambda block: len(block.text))
        if not echo:
            return None
        lingering = tuple(sorted(set(self._busy.animations) - {"cursor"}))
        return ReplyShape(reply=shape_of(main, page), look=main.look, message=shape_of(echo, page), lingering=lingering)

    def _group(self, blocks: Sequence[Block]) -> list[Answer]:
        echo = self._conversation.echo
        # Toasts and "typing" indicators announce themselves; a reply does so only where our message does.
        if echo and not echo.announced and not self._grew:
            blocks = [block for block in blocks if not block.announced or self._meets(block.raw)]
        return into_answers(blocks, self._conversation.page)

    def _is_answer(self, answer: Answer) -> bool:
        if self._meets(answer.raw):
            return True
        page = self._conversation.page
        says_something = any(not is_filler(block) and not heads_suggestions(block, page) for block in answer.blocks)
        return says_something and self._looks_as_learned(answer)

    def _looks_as_learned(self, answer: Answer) -> bool:
        """When our own message is drawn as it always was, there has been no redesign, and so must the reply be."""
        known, page, echo = self._known, self._conversation.page, self._conversation.echo
        if not known or not echo or shape_of(echo, page) != known.message or self._grew or len(answer.text) > _ESSAY:
            return True
        for block in answer.blocks:
            shape = shape_of(block, page)
            marked = set(re.split(r"[.> ]+", shape)) > set(re.split(r"[.> ]+", known.reply))
            same_tags = re.sub(r"\.\S+", "", shape) == re.sub(r"\.\S+", "", known.reply)
            if shape == known.reply or (same_tags and block.look == known.look and not marked):
                return True
        return False

    def _meets(self, text: str) -> bool:
        expect = self._question.expect
        if not expect or not is_positive(expect):
            return False
        return not unmet(expect, self._conversation.page, self._question.reveal, text)

    def _proven(self) -> bool:
        """The `expect` is met, which outweighs how the reply reads."""
        if self._question.count == 1:
            return self._meets("\n".join(answer.raw for answer in self._answers))
        return sum(self._meets(answer.raw) for answer in self._answers) >= self._question.count

    def _shortfall(self) -> Finding | None:
        """What the answers so far lack."""
        question, page = self._question, self._conversation.page
        if not isinstance(question.replies, int):
            for name in question.replies:
                if not any(has_text(self._surroundings(answer), name) for answer in self._answers):
                    return Finding(Cause.NO_REPLY, f"{name} did not answer.", f"a reply from {name}", self._shown())
        if len(self._answers) < question.count:
            counted = f"Only {len(self._answers)} of {question.count} replies came."
            return Finding(Cause.NO_REPLY, counted, f"{question.count} replies", self._shown())
        if not question.expect or self._proven():
            return None
        whole = Answer(0, [block for answer in self._answers for block in answer.blocks])
        for answer in self._answers if question.count > 1 else [whole]:
            if wanted := unmet(question.expect, page, question.reveal, answer.raw):
                description = f"{self._subject(answer)} lacks what was expected ({wanted}): {quoted(answer.text)}"
                return Finding(Cause.EXPECTATION_FAILED, description, wanted, excerpt(answer.text, 500))
        return None

    def _notice(self) -> Finding | None:
        if self._proven():
            return None
        echo = self._conversation.echo

        def is_alarm(block: Block) -> bool:
            return block.alarming and not (echo and echo.alarming)

        for answer in into_answers(self._seen, self._conversation.page):
            if self._meets(answer.raw):
                continue
            if notices.is_rate_limit(answer.text):
                return triage.rate_limited(answer.text)
            if notices.is_failure(answer.text) or any(map(is_alarm, answer.blocks)):
                text = answer.text if len(answer.text) <= 120 else answer.blocks[0].text
                description = f"{self._subject(answer)} is an error notice: {quoted(text)}"
                return Finding(Cause.BAD_REPLY, description, "a reply", excerpt(answer.text, 500))
        for block in self._conversation.new:
            near = self._conversation.holds(block)
            stands_out = near or block.announced or block.layer or is_alarm(block)
            if block in self._seen or not stands_out or notices.is_disclaimer(block.text):
                continue
            # A toast about something else may come up beside a whole reply.
            if near or not ends_sentence(self.text) or _ABOUT_THE_REPLY.search(block.text):
                if triage.is_limit_notice(block) and not ends_sentence(self.text):
                    return triage.rate_limited(block.text)
                if notices.is_failure(block.text) or (
                    is_alarm(block) and not block.in_control and (near or block.announced)
                ):
                    what = "The reply ended in an error" if self._answers else "No reply came, only an error"
                    cause = Cause.BAD_REPLY if self._answers else Cause.NO_REPLY
                    return Finding(cause, f"{what}: {quoted(block.text)}", "a reply", block.text)
        last = self._answers[-1].blocks if self._answers and self._question.count == 1 else None
        if last and (note := note_after_break(self._conversation, last)):
            description = f"The reply broke off at {quoted(self.text[-60:])}, followed by {quoted(note.text)}."
            return Finding(Cause.BAD_REPLY, description, "a whole reply", note.text)
        return None

    def _surroundings(self, answer: Answer) -> str:
        """The labels in the largest part of the page that holds this answer and no other."""
        page, first = self._conversation.page, answer.blocks[0]
        rivals = [block for block in self._seen if block not in answer.blocks and not is_filler(block)]
        rivals += [one for one in (self._conversation.box,) if one]  # type: ignore[misc]
        depth = max((first.kinship(rival) for rival in rivals), default=0)
        names = self._question.replies if not isinstance(self._question.replies, int) else ()
        for node in reversed(first.path[min(depth, len(first.path) - 1) :]):
            labels = [
                block.text for block in page.blocks_in(node) if len(block.text) <= 60 and block not in answer.blocks
            ]
            labels += [block.text for block in answer.blocks if is_filler(block)]
            if any(has_text(label, name) for label in labels for name in names):
                return "\n".join(labels)
        return ""

    def _subject(self, answer: Answer) -> str:
        names = self._question.replies if not isinstance(self._question.replies, int) else ()
        name = next((name for name in names if has_text(self._surroundings(answer), name)), None)
        return f"{name}'s reply" if name else "The reply" if self._question.count == 1 else "One of the replies"

    def _shown(self) -> str:
        return excerpt(" / ".join(block.text for block in self._seen), 500)


def _continues(before: str, after: str) -> bool:
    """Whether text is being written out, as models do and notices do not."""
    stem = before.rstrip("▌▍▋█●⬤| ")
    return len(stem) >= 2 and after.startswith(stem) and len(after.split()) > len(stem.split())


def _reads_as_notice(block: Block) -> bool:
    return block.alarming or notices.is_failure(block.text) or notices.is_rate_limit(block.text)
