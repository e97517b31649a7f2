"""`chat`: each round sends one message and waits for its reply."""

import json
from collections.abc import Iterator
from dataclasses import replace

from monitor.checks import attribution, triage
from monitor.checks.reading import Question
from monitor.checks.reply import ReplyWatch
from monitor.domain.page import Control, Page
from monitor.domain.result import Round
from monitor.domain.script import Job
from monitor.domain.steps import Chat, Message
from monitor.domain.text import excerpt, quoted, same_label, seconds
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal, holds, is_enter
from monitor.graph.goals.messages import messages_for
from monitor.graph.moves import Move, Refused
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Found, Want

_MAX_LAUNCHERS = 3


def goals(step: Chat, work: Work) -> Iterator[Goal]:
    for message in messages_for(step, work):
        yield ChatRound(step, message, work)


def in_round(finding: Finding, number: int) -> Finding:
    """Say which message it was, where that is news."""
    if finding.cause == Cause.SERVER_ERROR:
        return replace(finding, description=f"Round {number} got no reply: {finding.description}")
    return replace(finding, description=f"Round {number}: {finding.description}") if number > 1 else finding


class ChatRound(Goal):
    def __init__(self, step: Chat, message: Message, work: Work) -> None:
        super().__init__(work)
        vault = self.attempt.vault
        self._step, self._message = step, message
        self._shown = vault.scrub(message.say)
        self._box: Control | None = None
        self._idle: Page | None = None
        self._launchers: set[str] = set()
        self._sent: Deed | None = None
        self._watch: ReplyWatch | None = None
        self._round = Round(message=excerpt(self._shown, 500))
        self.secrets = frozenset(vault.named_in(message.say))
        self.wanted = (excerpt(message.say, 30).rstrip("…"),)
        self.task = (
            "Send a message in the site's chat. Open the chat first if no message box is showing; "
            "forms for feedback, contact or search are not the chat. Type the message exactly, "
            "then press the send button, or Enter if there is none. The task ends by itself once the message is sent.\n"
            f"The message: {json.dumps(self._shown, ensure_ascii=False)}"
        )

    def passed(self, page: Page) -> bool:
        if not self._sent or not self._watch:
            return False
        sent, watch = self._sent, self._watch
        own = self.work.requests_since(sent)
        carriers = [request for request in own if attribution.carries(request, sent)]
        others = [one for one in self.attempt.tab.requests if one.started >= sent.at and one not in carriers]
        watch.see(page, self._current_box(page), carriers or own, others)
        self._round.reply = excerpt(watch.text, 2000)
        if watch.first_text_at:
            self._round.first_text_ms = round((watch.first_text_at - sent.at) * 1000)
        if watch.finished():
            self._record(watch, watch.completed_at - sent.at)
            return True
        if finding := watch.failed_early() or (self._dead(page) if page.at - sent.at > self.work.timeout else None):
            raise StepFailed(finding)
        return False

    def awaiting(self, page: Page) -> bool:
        return self._sent is not None

    def plan(self, page: Page) -> Move | None:
        box = self._current_box(page)
        if box and self._is_typed_in(box):
            if send := self.ladder.find(self._send_want(box), page):
                return Move("click", send, submits=True)
            may_use_enter = self.ladder.may_do_without(self._send_want(box))
            return Move("press_key", text="Enter", submits=True, guess=True) if may_use_enter else None
        if found := self.ladder.find(Want(Job.MESSAGE), page):
            return Move("type_text", found, self._message.say)
        if len(self._launchers) < _MAX_LAUNCHERS and len(self.work.rounds) == 0:
            found = self.ladder.find(Want(Job.LAUNCHER, exclude=frozenset(self._launchers)), page)
        return Move("click", found, guess=found.pilot != "replay" or bool(self._launchers)) if found else None

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        box = self._current_box(page)
        typed = box if box and self._is_typed_in(box) else None
        if tool == "type_text":
            if not same_label(text, self._shown):
                raise Refused("type the task's message exactly, and nothing else")
            return Move(tool, self.by_model(Want(Job.MESSAGE), control, page), self._message.say)
        if is_enter(tool, text):
            if not typed:
                raise Refused("type the message first")
            if builtin.locate(want := self._send_want(typed), eligible(want, page), page):
                raise Refused("this chat has a send button, so use that")
            return Move(tool, text=text, submits=True, by="model")
        if tool == "click" and typed and control in eligible(self._send_want(typed), page):
            return Move(tool, self.by_model(self._send_want(typed), control, page), submits=True)
        if aside := self.admit_aside(tool, control, text, page):
            return aside
        if tool == "click" and control and control.editable:
            raise Refused("there is no need to click a box; use type_text")
        if tool == "click" and not typed and len(self._launchers) < _MAX_LAUNCHERS:
            return Move(tool, self.by_model(Want(Job.LAUNCHER), control, page))
        if tool == "navigate" and not typed:
            return self.admit_address(text, page)
        raise Refused("that neither opens the chat nor sends the message")

    def carried(self, move: Move) -> tuple[str, ...]:
        return (self._shown,) if move.submits else ()

    def did(self, move: Move, deed: Deed) -> None:
        if move.job == Job.MESSAGE:
            self._box, self._idle = move.control, self._idle or deed.before
        elif move.job == Job.LAUNCHER and move.control:
            self._launchers.add(move.control.ref)
        elif move.submits:
            step, script = self._step, self.ladder.script
            question = Question(
                message=self._shown, expect=self._message.expect, replies=step.replies, reveal=self.attempt.vault.reveal
            )
            known = self.work.reply or (script.reply if script else None)
            self._sent, self.deadline = deed, deed.at + step.reply_timeout
            self._watch = ReplyWatch(question, self._idle or deed.before, deed.before, deed.at, known)
            self.work.rounds.append(self._round)

    def failure(self, page: Page) -> Finding:
        if not self._watch:
            if self._current_box(page):
                return Finding(
                    Cause.CONTROL_DEAD, "The chat's message could not be typed and sent.", seen=triage.glimpse(page)
                )
            return self.not_found("a chat box", page)
        if not self._current_box(page) and any(control.is_password for control in page.controls):
            return Finding(Cause.NO_REPLY, "Sending a message signed the monitor out.", "a reply", "the sign-in form")
        return self._dead(page) or self._watch.failure(self._step.reply_timeout)

    def _dead(self, page: Page) -> Finding | None:
        assert self._sent
        assert self._watch
        box = self._current_box(page)
        untouched = box and self._is_typed_in(box) and not self._watch.echoed
        if not untouched or self.work.requests_since(self._sent) or page.blocks_new_since(self._sent.before)[3:]:
            return None
        button = self._sent.control
        pressed = "Enter" if not button else quoted(button.name) if button.name else "the send button"
        description = f"Pressing {pressed} does nothing: the message stays in its box."
        return Finding(Cause.CONTROL_DEAD, description, "the message in the conversation", "it is still in the box")

    def _record(self, watch: ReplyWatch, took: float) -> None:
        self._round.complete_ms = round(took * 1000)
        self.attempt.last_round, self.work.reply = self._round, watch.shape()
        limit = self._step.slow_after
        if limit and took > limit and not self.work.degraded:
            description = f"The reply took {seconds(took)}, which is over the {seconds(limit)} allowed."
            self.work.degraded = Finding(Cause.SLOW, description, f"at most {seconds(limit)}", seconds(took))

    def _is_typed_in(self, box: Control) -> bool:
        return holds(box, self.attempt.vault.reveal(self._message.say))

    def _send_want(self, box: Control) -> Want:
        return Want(Job.SEND, anchor=box, earlier=self._idle)

    def _current_box(self, page: Page) -> Control | None:
        """The box that we typed into, or the one that the page has drawn in its place."""
        if not self._box:
            return None
        found: Found | None = None if page.control(self._box.ref) else self.ladder.find(Want(Job.MESSAGE), page)
        return found.control if found else page.control(self._box.ref)
