"""The `exchange` subgraph, for one message on a page: open the chat, type, send, and follow the reply to its end."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.domain import streams
from monitor.domain.page import Control, Page
from monitor.domain.result import Round
from monitor.domain.script import Purpose, ReplyShape
from monitor.domain.text import excerpt, same_label
from monitor.domain.traffic import Interaction, Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import attribution, reaction, triage
from monitor.engine.choosing import PilotContext, PilotState
from monitor.engine.loop import Subgraph, go_on, loop_round, rule_on
from monitor.engine.plan import Obstacle, Plan, Refused, Scope, ToolCall, as_dismissal, not_found
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.selector import Selector
from monitor.steps.chat import reply_rules
from monitor.steps.chat.conversation import Answer
from monitor.steps.chat.degeneration import KEPT_MESSAGE, KEPT_REPLY
from monitor.steps.chat.language import Ending, has_whole_sentence
from monitor.steps.chat.reading import Question
from monitor.steps.chat.reply_rules import Reply
from monitor.steps.chat.watch import ReplyWatch

_MAX_LAUNCHERS = 3


class OpenChat(Plan):
    """It is finished when a message box is showing."""

    reads_all_prose = True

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


@dataclass(kw_only=True)
class ExchangeContext(PilotContext[SendMessage]):
    question: Question
    reply_timeout: float
    known: ReplyShape | None
    lingering: tuple[str, ...]  # animations that stay beside a finished reply
    is_last: bool  # of the flow's own messages
    is_known: Callable[[str], bool]
    rounds: list[Round]  # its own is added once the message has been sent
    watch: ReplyWatch | None = None


@cache
def exchange_graph() -> Subgraph:
    return loop_round(follow_reply, [END]).compile(name="exchange")


def follow_reply(state: PilotState, runtime: Runtime[ExchangeContext]) -> PilotState:
    context, plan, step_run = runtime.context, runtime.context.plan, runtime.context.step_run
    if not plan.finished:
        rule_on(step_run, (), step_run.observation())
        return go_on(state, context)
    send, page = plan.interactions[-1], step_run.page
    watch = context.watch = context.watch or _start_watching(context)
    sent = step_run.requests_since(send)
    watch.see(page, plan.box(page), _carriers(sent, context), step_run.attempt.tab.requests)
    may_go_on = watch.may_go_on() and page.at < step_run.clock.deadline
    _record(context.rounds[-1], watch, is_complete=watch.ended() and not may_go_on)
    seen = Reply(
        **vars(step_run.observation()),
        send=send,
        reading=watch.reading,
        sent=sent,
        channels=watch.channels,
        finishes=watch.finishes,
        last_text=watch.last_text,
        known=context.known,
        busy=watch.busy,
        streaming=watch.streaming,
        steady=watch.steady,
        resumed_at=watch.resumed_at,
        ended=watch.ended(),
        may_go_on=may_go_on,
        has_end_marker=watch.has_end_marker,
        only_reasoned=watch.only_reasoned,
        still_in_box=plan.filled_box(page) is not None,
        reply_timeout=context.reply_timeout,
    )
    return {"next": END} if rule_on(step_run, reply_rules.RULES, seen).passes else go_on(state, context)


def ending_of(voice: Answer, context: ExchangeContext) -> Ending:
    watch, step_run = context.watch, context.step_run
    assert watch
    lacks_an_end, reasons = watch.reading.lacks_an_end(voice), [one.finish_reason for one in watch.finishes]
    if any(map(streams.is_token_limit, reasons)) and (len(reasons) == 1 or lacks_an_end):
        return Ending.TOKEN_LIMIT
    if not lacks_an_end:
        return Ending.WHOLE
    if reasons:
        return Ending.FINISHED
    is_streamed = any(one.is_stream or one.socket for one in step_run.requests_since(context.plan.interactions[-1]))
    punctuates = has_whole_sentence(voice.text) or (context.known and context.known.punctuated)
    if not (watch.grew and is_streamed and punctuates) or watch.has_end_marker:
        return Ending.NO_FULL_STOP
    return Ending.UNMARKED if watch.is_closed else Ending.SILENT


def _start_watching(context: ExchangeContext) -> ReplyWatch:
    send = context.plan.interactions[-1]
    context.step_run.clock.deadline = send.at + context.reply_timeout
    context.rounds.append(Round(message=excerpt(context.question.message, KEPT_MESSAGE)))
    idle = context.plan.idle or send.before
    return ReplyWatch(
        context.question,
        idle,
        send.before,
        send.at,
        context.known,
        context.is_known,
        lingering=context.lingering,
        patience=context.reply_timeout / 2,
        is_last=context.is_last,
    )


def _carriers(sent: list[Request], context: ExchangeContext) -> list[Request]:
    carriers = [request for request in sent if attribution.carries(request, context.plan.interactions[-1])]
    return carriers or [request for request in sent if request.writes or request.top or request.socket]


def _record(round_: Round, watch: ReplyWatch, *, is_complete: bool) -> None:
    """A page may take a broken reply away again, so the last text that it showed is kept."""
    round_.reply = excerpt(watch.last_text, KEPT_REPLY)
    if watch.first_text_at:
        round_.first_text_ms = round((watch.first_text_at - watch.sent_at) * 1000)
    was_cut = any(one.failed for one in watch.carriers[-1:])
    round_.complete_ms = round((watch.completed_at - watch.sent_at) * 1000) if is_complete and not was_cut else None
