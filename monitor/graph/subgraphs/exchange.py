"""The subgraph for one chat message: send it, and follow its reply to the end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.checks import attribution
from monitor.checks.conversation import Answer
from monitor.checks.reading import Question
from monitor.checks.reply import ReplyWatch
from monitor.checks.sentences import Ending, has_whole_sentence
from monitor.domain import streams
from monitor.domain.result import Round
from monitor.domain.script import ReplyShape
from monitor.domain.text import excerpt
from monitor.domain.traffic import Request
from monitor.graph.messages import KEPT_MESSAGE, KEPT_REPLY
from monitor.graph.plans.chat import SendMessage
from monitor.graph.subgraphs.loop import go_on, loop_round, rule_on
from monitor.graph.subgraphs.state import PilotContext, PilotState, Subgraph
from monitor.rules import reply
from monitor.rules.reply import Reply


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
    return {"next": END} if rule_on(step_run, reply.RULES, seen).passes else go_on(state, context)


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
