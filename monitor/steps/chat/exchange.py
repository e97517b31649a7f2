"""The `exchange` subgraph, for one message on a page: open the chat, type, send, and follow the reply to its end."""

import json
from dataclasses import replace
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.domain.page import Control, Page
from monitor.domain.result import Round
from monitor.domain.script import Purpose
from monitor.domain.text import excerpt, same_label
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine import reaction, triage
from monitor.engine.choosing import PilotContext, PilotState
from monitor.engine.loop import ENDLESS, Subgraph, go_on, loop_round, rule_on
from monitor.engine.plan import Obstacle, Plan, Refused, Scope, ToolCall, as_dismissal, not_found
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.selector import Selector
from monitor.steps.chat import reply_rules
from monitor.steps.chat.degeneration import KEPT_MESSAGE, KEPT_REPLY, Exchange
from monitor.steps.chat.links import links_beside
from monitor.steps.chat.reading import Question
from monitor.steps.chat.reply_rules import Reply
from monitor.steps.chat.watch import ReplyWatch

_MAX_LAUNCHERS = 3


def ask_page(say: str, question: Question, step_run: StepRun, rounds: list[Round]) -> list[Exchange]:
    """Returns an exchange for each reply that was asked for, and adds the round to `rounds`. Raises StepFailed."""
    plan, is_cross_check = SendMessage(step_run, say, question, rounds), rounds is step_run.cross_checks
    plan.model_first &= not is_cross_check  # a cross-check uses the controls that have just worked
    exchange_graph().invoke({}, ENDLESS, context=PilotContext(plan))
    watch = plan.watch
    assert watch
    reading, total_was_sent = watch.reading, any(question.total in channel.totals for channel in watch.channels)
    if not is_cross_check:
        step_run.learned["reply"] = watch.shape()
    return [
        Exchange(
            message=question.message,
            total=question.total,
            reply=reply.text,
            subject=reading.subject(reply),
            number=len(step_run.rounds),
            met_expect=reading.meets(reply.raw),
            wording=reading.wording(reply),
            alarm=reading.alarm(reply),
            formatted=reading.prose(reply),
            total_was_sent=total_was_sent and not reading.meets(reply.raw),
            ending=watch.ending(reply),
            links=links_beside(reading.conversation, watch.send.before, side_by_side=question.count > 1),
            animated=watch.busy.moving,
            arrival=watch.arrival,
            looked_busy=watch.looks_busy and not reading.meets(reply.raw),
        )
        for reply in reading.replies()
    ]


@cache
def exchange_graph() -> Subgraph:
    return loop_round(follow_reply, [END]).compile(name="exchange")


def follow_reply(state: PilotState, runtime: Runtime[PilotContext["SendMessage"]]) -> PilotState:
    """Judges each look at the page, until the reply is complete and no rule holds it back."""
    context, plan, step_run = runtime.context, runtime.context.plan, runtime.context.step_run
    if not plan.finished:
        rule_on(step_run, (), step_run.observation())
        return go_on(state, context)
    send, page = plan.interactions[-1], step_run.page
    if not plan.watch:
        step_run.clock.deadline = send.at + plan.asked.timeout
        plan.rounds.append(Round(message=excerpt(plan.asked.message, KEPT_MESSAGE)))
        plan.watch = ReplyWatch(plan.asked, send, plan.idle or send.before)
    watch = plan.watch
    watch.see(page, plan.box(page), step_run.requests_since(send), step_run.attempt.tab.requests)
    is_complete = watch.ended and not (watch.may_go_on() and page.at < step_run.clock.deadline)
    _record(plan.rounds[-1], watch, is_complete=is_complete)
    still_in_box = plan.filled_box(page) is not None
    seen = Reply(**vars(step_run.observation()), watch=watch, is_complete=is_complete, still_in_box=still_in_box)
    return {"next": END} if rule_on(step_run, reply_rules.RULES, seen).passes else go_on(state, context)


def _record(round_: Round, watch: ReplyWatch, *, is_complete: bool) -> None:
    """Updates the result's round. A page may take a broken reply away again, so the last text shown is kept."""
    round_.reply = excerpt(watch.last_text, KEPT_REPLY)
    if watch.first_text_at:
        round_.first_text_ms = round((watch.first_text_at - watch.send.at) * 1000)
    round_.words_per_second = watch.arrival.words_per_second
    was_cut = any(request.failed for request in watch.carriers[-1:])
    round_.complete_ms = round((watch.completed_at - watch.send.at) * 1000) if is_complete and not was_cut else None


class OpenChat(Plan):
    """The plan that opens the chat, which is finished when a message box is showing."""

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
    def __init__(self, step_run: StepRun, message: str, question: Question, rounds: list[Round]) -> None:
        super().__init__(step_run)
        self._message, self.asked, self.rounds = message, question, rounds
        self.watch: ReplyWatch | None = None  # once the message has been sent
        self._box: Control | None = None
        self.idle: Page | None = None  # the page before anything was typed
        self.scope = Scope(frozenset(self.attempt.vault.named_in(message)))
        self.wanted = (excerpt(message, 30).rstrip("…"),)
        self.brief = (
            "Send a message in the site's chat. Open the chat first if no message box is showing; "
            "forms for feedback, contact or search are not the chat. Type the message exactly, "
            "then press the send button, or Enter if there is none. The task ends by itself once the message is sent.\n"
            f"The message: {json.dumps(question.message, ensure_ascii=False)}"
        )

    @property
    def finished(self) -> bool:
        return bool(self.interactions)

    @property
    def idle_for(self) -> float:
        return self.watch.left_to_stay if self.watch else 0

    def box(self, page: Page) -> Control | None:
        """Returns the box that we typed into, or the one that the page has drawn in its place."""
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
            if not same_label(call.text, self.asked.message):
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
        return (self.asked.message,) if call.submits else ()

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
