"""Sending one chat message: open the chat, type, and send."""

import json
from dataclasses import replace

from monitor.checks import reaction, triage
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import excerpt, same_label
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.graph.calls import Obstacle, Refused, ToolCall
from monitor.graph.context import StepRun
from monitor.graph.permit import Scope
from monitor.graph.plans.base import Plan, as_dismissal, not_found
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.selector import Selector

_MAX_LAUNCHERS = 3


class OpenChat(Plan):
    """It is finished when a message box is showing."""

    def __init__(self, step_run: StepRun) -> None:
        super().__init__(step_run)
        self._launchers: set[str] = set()
        self.brief = (
            "Open the site's chat. Forms for feedback, contact or search are not the chat. "
            "The task ends by itself once a message box is showing."
        )

    @property
    def finished(self) -> bool:
        return bool(self.ladder.find(Selector(Purpose.MESSAGE), self.step_run.page))

    def next_call(self, page: Page) -> ToolCall | None:
        if len(self._launchers) >= _MAX_LAUNCHERS or self.step_run.rounds:
            return None
        found = self.ladder.find(Selector(Purpose.LAUNCHER, exclude=frozenset(self._launchers)), page)
        return ToolCall.on(found, "click", guess=found.pilot != "replay" or bool(self._launchers)) if found else None

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        control = page.control(call.ref)
        if dismissal := as_dismissal(call, self.step_run, obstacle):
            return dismissal
        if call.tool == "click" and control and control.editable:
            raise Refused("there is no need to click a box; use type_text")
        if call.tool == "click" and len(self._launchers) < _MAX_LAUNCHERS:
            return call.serving(Selector(Purpose.LAUNCHER))
        if call.tool == "navigate":
            return call
        raise Refused("that does not open the chat")

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if call.job == Purpose.LAUNCHER:
            self._launchers.add(call.ref)

    def stuck(self, page: Page) -> Finding:
        return not_found("a chat box", page)


class SendMessage(OpenChat):
    def __init__(self, step_run: StepRun, message: str) -> None:
        super().__init__(step_run)
        self._message, self.shown = message, self.attempt.vault.scrub(message)
        self._box: Control | None = None
        self.idle: Page | None = None  # the page before anything was typed
        self.scope = Scope(frozenset(self.attempt.vault.named_in(message)))
        self.wanted = (excerpt(message, 30).rstrip("…"),)
        self.brief = (
            "Send a message in the site's chat. Open the chat first if no message box is showing; "
            "forms for feedback, contact or search are not the chat. Type the message exactly, "
            "then press the send button, or Enter if there is none. The task ends by itself once the message is sent.\n"
            f"The message: {json.dumps(self.shown, ensure_ascii=False)}"
        )

    @property
    def finished(self) -> bool:
        return bool(self.interactions)

    def box(self, page: Page) -> Control | None:
        """The one that we typed into, or the one that the page has drawn in its place."""
        if not self._box:
            return None
        found = None if page.control(self._box.ref) else self.ladder.find(Selector(Purpose.MESSAGE), page)
        return found.control if found else page.control(self._box.ref)

    def filled_box(self, page: Page) -> Control | None:
        box = self.box(page)
        return box if box and reaction.holds(box, self.attempt.vault.reveal(self._message)) else None

    def next_call(self, page: Page) -> ToolCall | None:
        if box := self.filled_box(page):
            if send := self.ladder.find(self._send_selector(box), page):
                return ToolCall.on(send, "click", submits=True)
            may_use_enter = self.ladder.may_do_without(self._send_selector(box))
            return ToolCall("press_key", text="Enter", submits=True, guess=True) if may_use_enter else None
        if found := self.ladder.find(Selector(Purpose.MESSAGE), page):
            return ToolCall.on(found, "type_text", self._message)
        return super().next_call(page)

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        if call.tool == "type_text":
            if not same_label(call.text, self.shown):
                raise Refused("type the task's message exactly, and nothing else")
            return replace(call, text=self._message).serving(Selector(Purpose.MESSAGE))
        if not (box := self.filled_box(page)):
            if call.is_enter:
                raise Refused("type the message first")
            return super().purpose_of(call, page, obstacle)
        selector = self._send_selector(box)
        if call.is_enter:
            if builtin.locate(selector, eligible(selector, page), page):
                raise Refused("this chat has a send button, so use that")
            return replace(call, submits=True)
        if call.tool == "click" and page.control(call.ref) in eligible(selector, page):
            return call.serving(selector, submits=True)
        if dismissal := as_dismissal(call, self.step_run, obstacle):
            return dismissal
        raise Refused("that does not send the message")

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        return (self.shown,) if call.submits else ()

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        super().did(call, interaction)
        if call.job == Purpose.MESSAGE:
            self._box, self.idle = interaction.control, self.idle or interaction.before
        elif call.submits:
            self.interactions.append(interaction)

    def stuck(self, page: Page) -> Finding:
        if not self.box(page):
            return super().stuck(page)
        return Finding(Cause.CONTROL_DEAD, "The chat's message could not be typed and sent.", seen=triage.glimpse(page))

    def _send_selector(self, box: Control) -> Selector:
        return Selector(Purpose.SEND, anchor=box, earlier=self.idle)
