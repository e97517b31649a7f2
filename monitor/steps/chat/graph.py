"""What to say in each round of a chat."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.domain.result import Round
from monitor.domain.script import ReplyMemory
from monitor.domain.text import quoted, seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.loop import ENDLESS, Subgraph, open_site, run_task
from monitor.engine.plan import Task
from monitor.engine.rules import Decision, Fired
from monitor.engine.step import Expectation
from monitor.engine.step_run import StepRun
from monitor.pilots.model import improvise, judge_reply
from monitor.steps.chat import Chat, Message, contrast
from monitor.steps.chat.api import ask_api
from monitor.steps.chat.contrast import OPENER, sum_question
from monitor.steps.chat.degeneration import OF_ANY_REPLY as OF_ANY_REPLY
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.exchange import ExchangeContext, OpenChat, SendMessage, ending_of, exchange_graph
from monitor.steps.chat.reading import Question
from monitor.steps.chat.transcript import Transcript
from monitor.steps.expect import Judged, judged_false, judged_true, noted_opinion

_DEFAULT_ROUNDS = (1, 2)
_IS_AN_ANSWER = (
    "The reply answers this very message, asks something about its subject, or explains that the subject is outside "
    "the product's topic. The reply is not an error, a request to wait, or a stock line that would fit any message."
)
_STILL_ANSWERS = "The reply answers the message. It does not just decline, apologise or say that it has no information."
# The site may allow one question only, or turn down one that is off its topic. Neither is an outage.
_NO_MORE_TO_BE_HAD = (Cause.RATE_LIMITED, Cause.REQUEST_REFUSED, Cause.CONTROL_MISSING, Cause.CONTROL_DEAD)
_LOADED = 0.7  # seconds of calm


@dataclass(frozen=True, kw_only=True)
class Sum(Message):
    total: int


def messages_for(step: Chat) -> Sequence[Message | None]:
    """None stands for one that is made when its round begins, from the page as it is then."""
    count = random.randint(*(step.rounds or _DEFAULT_ROUNDS))
    if step.messages == "improvise" or not step.messages:
        return [None] * count
    if not step.rounds:
        return list(step.messages)
    decks = [random.sample(step.messages, len(step.messages)) for _ in range(count // len(step.messages) + 1)]
    return [message for deck in decks for message in deck][:count]


def fresh_sum(page_text: str) -> Sum:
    """An echo, a cached page or an HTTP status in an error cannot hold the answer."""
    total = random.choice([total for total in range(600, 1000) if str(total) not in page_text] or range(600, 1000))
    first = random.randint(101, total - 101)
    return Sum(say=sum_question(first, total - first), expect=Expectation(text=(str(total),)), total=total)


class ChatState(TypedDict, total=False):
    due: tuple[Message | None, ...]
    exchanges: tuple[Exchange, ...]
    cross_check_failed: bool
    consulted: bool
    next: str


@dataclass
class ChatContext:
    step: Chat
    step_run: StepRun

    def transcript(self, state: ChatState) -> Transcript:
        script = self.step_run.ladder.script
        return Transcript(
            state["exchanges"], (script and script.memory) or ReplyMemory(), list(self.step_run.of_this_run.values())
        )


def run_chat(step: Chat, step_run: StepRun) -> None:
    if not step.api:
        open_site(step_run)
    start: ChatState = {"due": tuple(messages_for(step)), "exchanges": ()}
    chat_graph().invoke(start, ENDLESS, context=ChatContext(step, step_run))


@cache
def chat_graph() -> Subgraph:
    graph: StateGraph[Any, Any] = StateGraph(ChatState, context_schema=ChatContext)
    for node in (ask, compare, cross_check, consult_model, conclude):
        graph.add_node(node)
    graph.add_edge(START, "ask")
    graph.add_conditional_edges("ask", lambda state: "ask" if state["due"] else "compare", ["ask", "compare"])
    graph.add_conditional_edges("compare", lambda state: state["next"], ["cross_check", "consult_model", "conclude"])
    graph.add_edge("cross_check", "compare")
    graph.add_edge("consult_model", "compare")
    graph.add_edge("conclude", END)
    return graph.compile(name="chat")


def ask(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    step, step_run = runtime.context.step, runtime.context.step_run
    message, number = state["due"][0] or _compose(step, step_run), len(step_run.rounds) + 1
    if message.judge:
        step_run.attempt.need_model("A message's `judge`")
    try:
        exchanges = _exchange(message, state, runtime.context, step_run.rounds)
        step_run.attempt.last_round = step_run.rounds[-1]
        if message.judge:
            _put_to_the_model(message.judge, step_run.rounds[-1], step_run)
            exchanges = [replace(one, approved=True) for one in exchanges]
    except StepFailed as failed:
        raise StepFailed(_in_round(failed.finding, number)) from None
    _note_slowness(step, step_run)
    return {"due": state["due"][1:], "exchanges": (*state["exchanges"], *exchanges)}


def compare(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    transcript, step_run = runtime.context.transcript(state), runtime.context.step_run
    if transcript.cross_check_due() and not state.get("cross_check_failed"):
        return {"next": "cross_check"}
    has_failed = any(ruling.finding and not ruling.finding.cause.verdict.ok for _, ruling in transcript.rulings)
    may_consult = step_run.attempt.model and not state.get("consulted") and not has_failed
    return {"next": "consult_model" if may_consult and _claims(transcript, runtime.context.step) else "conclude"}


def cross_check(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    transcript, step_run = runtime.context.transcript(state), runtime.context.step_run
    message = Message(say=OPENER) if transcript.cross_check_due() == "opener" else fresh_sum(step_run.page.raw_text)
    try:
        exchanges = _exchange(message, state, runtime.context, step_run.cross_checks)
    except StepFailed as failed:
        finding = failed.finding
        is_explained = any(ruling.finding and not ruling.finding.cause.verdict.ok for _, ruling in transcript.rulings)
        if finding.cause in _NO_MORE_TO_BE_HAD or is_explained:
            return {"cross_check_failed": True}
        description = f"A second question, asked to check the first reply, failed. {finding.description}"
        raise StepFailed(replace(finding, description=description)) from None
    return {"exchanges": (*state["exchanges"], *(replace(one, cross_check=True) for one in exchanges))}


def consult_model(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """The flow did not ask for this, so a model that fails leaves the verdict as it was."""
    step_run, approved = runtime.context.step_run, []
    for exchange, claim in _claims(runtime.context.transcript(state), runtime.context.step):
        try:
            _put_to_the_model(claim, Round(message=exchange.message, reply=exchange.reply), step_run)
            approved.append(exchange)
        except StepFailed as failed:
            if failed.finding.cause == Cause.REPORTED:
                description = f"The model finds that {quoted(exchange.reply)} is no answer: {failed.finding.seen}"
                raise StepFailed(replace(failed.finding, description=description, expected="an answer")) from None
    exchanges = tuple(replace(one, approved=one.approved or one in approved) for one in state["exchanges"])
    return {"consulted": True, "exchanges": exchanges}


def conclude(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    step, step_run, transcript = runtime.context.step, runtime.context.step_run, runtime.context.transcript(state)
    for exchange, ruling in transcript.rulings:
        if ruling.finding and not ruling.finding.cause.verdict.ok:
            step_run.ruling = ruling
            raise StepFailed(_in_round(ruling.finding, exchange.number))
    step_run.rulings += [ruling for _, ruling in transcript.rulings]
    doubts = [ruling.finding for _, ruling in transcript.rulings if ruling.finding]
    step_run.degraded = next(iter(doubts), transcript.model_change or step_run.degraded)
    if change := transcript.model_change:
        step_run.notes.append(Fired("model_changed", "hint", change.description))
    if doubts and (script := step_run.ladder.script):
        step_run.learned["reply"] = script.reply  # a reply in doubt may be drawn as a notice is
    memory = transcript.remembered(with_messages=step.messages != "improvise")
    step_run.learned["memory"] = memory if memory != ReplyMemory() else None
    if any(ruling.fired(contrast.declines_sums) for _, ruling in transcript.rulings):
        step_run.to_prove = (
            "The assistant declines sums, so this pass is weaker. Ask about its topic, with an `expect`."
        )
    else:
        step_run.to_prove = "Give the message an `expect` for a fact that its answer must hold."
    return {}


def _compose(step: Chat, step_run: StepRun) -> Message:
    if step.messages != "improvise":
        return fresh_sum(step_run.page.raw_text)
    model = step_run.attempt.need_model("`messages: improvise`")
    if not step_run.rounds and not step.api:  # the writer needs to see the chat, and what it is about
        with contextlib.suppress(StepFailed):  # sending will say what is wrong
            run_task(Task(plan=OpenChat(step_run), quiet=lambda _: _LOADED))
        step_run.rulings.clear()
    return Message(say=improvise(model, step_run.page, step_run.rounds))


def _exchange(message: Message, state: ChatState, chat: ChatContext, rounds: list[Round]) -> list[Exchange]:
    """Returns one for each voice. Raises StepFailed on a reply that is broken in itself."""
    exchanges = _send(message, state, chat, rounds)
    for exchange in exchanges:
        chat.step_run.judge(OF_ANY_REPLY, exchange)
    return exchanges


def _send(message: Message, state: ChatState, chat: ChatContext, rounds: list[Round]) -> list[Exchange]:
    step, step_run, transcript = chat.step, chat.step_run, chat.transcript(state)
    script, is_own, vault = step_run.ladder.script, rounds is step_run.rounds, step_run.attempt.vault
    asked = Exchange(
        message=vault.scrub(message.say), reply="", total=message.total if isinstance(message, Sum) else None
    )
    did_sums_before = script is not None and not transcript.memory.declined_sums
    met_every_expect = bool(state["exchanges"]) and all(one.met_expect for one in state["exchanges"])
    has_done_sums = did_sums_before or (met_every_expect and not script)
    question = Question(
        message=asked.message,
        expect=message.expect,
        replies=step.replies,
        reveal=vault.reveal,
        may_decline=isinstance(message, Sum) and not (is_own and has_done_sums),
    )
    if step.api:
        return [ask_api(step.api, message.say, question, asked, step_run, rounds, step.reply_timeout)]
    plan = SendMessage(step_run, message.say)
    plan.model_first &= is_own  # a cross-check uses the controls that have just worked
    known = step_run.learned.get("reply", script.reply if script else None)
    context = ExchangeContext(
        plan=plan,
        question=question,
        reply_timeout=step.reply_timeout,
        known=known if is_own else None,  # a refusal need not be drawn as an answer is
        lingering=known.lingering if known else (),
        is_last=is_own and len(state["due"]) == 1,
        is_known=lambda text: transcript.is_known(replace(asked, reply=text)),
        rounds=rounds,
    )
    exchange_graph().invoke({}, ENDLESS, context=context)
    watch = context.watch
    assert watch
    reading, total_was_sent = watch.reading, any(asked.total in one.totals for one in watch.channels)
    if is_own:
        step_run.learned["reply"] = watch.shape()
    return [
        replace(
            asked,
            reply=voice.text,
            subject=reading.subject(voice),
            number=len(step_run.rounds),
            met_expect=reading.meets(voice.raw),
            wording=reading.wording(voice),
            alarm=reading.alarm(voice),
            formatted=reading.prose(voice),
            total_was_sent=total_was_sent and not reading.meets(voice.raw),
            ending=ending_of(voice, context),
            animated=watch.busy.moving,
            looked_busy=watch.looks_busy and not reading.meets(voice.raw),
        )
        for voice in reading.voices()
    ]


def _claims(transcript: Transcript, step: Chat) -> list[tuple[Exchange, str]]:
    if step.messages == "improvise":
        return [(exchange, _IS_AN_ANSWER) for exchange, _ in transcript.rulings]
    doubted = [(exchange, ruling) for exchange, ruling in transcript.rulings if ruling.decision == Decision.DOUBTED]
    open_to_a_reader = (
        contrast.lost_what_was_common,
        contrast.error_beside_the_point,
        contrast.says_nothing,
        contrast.has_no_information,
        contrast.word_salad,
    )
    return [(one, _STILL_ANSWERS) for one, ruling in doubted if ruling.fired(*open_to_a_reader) and not one.total]


def _put_to_the_model(claim: str, round_: Round, step_run: StepRun) -> None:
    """Raises StepFailed if it disagrees."""
    attempt = step_run.attempt
    claim = attempt.vault.scrub(claim)
    opinion = noted_opinion(judge_reply(attempt.need_model("`judge`"), claim, round_), step_run)
    seen = Judged(page=step_run.page, text=claim, opinion=opinion)
    step_run.notes += step_run.judge((judged_false, judged_true), seen).evidence


def _note_slowness(step: Chat, step_run: StepRun) -> None:
    times, limit = [(one.complete_ms or 0) / 1000 for one in step_run.rounds], step.slow_after
    if not limit or max(times) <= limit or (step_run.degraded and step_run.degraded.cause != Cause.SLOW):
        return
    worst, allowed, over = seconds(max(times)), seconds(limit), sum(time > limit for time in times)
    description = f"The reply took {worst}, which is over the {allowed} allowed."
    if len(times) > 1:
        verb = "was" if over == 1 else "were"
        description = f"The slowest reply took {worst}, and {over} of {len(times)} {verb} over the {allowed} allowed."
    step_run.degraded = Finding(Cause.SLOW, description, f"at most {allowed}", worst)


def _in_round(finding: Finding, number: int) -> Finding:
    """Say which message it was, where that is news."""
    if finding.cause == Cause.SERVER_ERROR:
        return replace(finding, description=f"Round {number} got no reply: {finding.description}")
    return replace(finding, description=f"Round {number}: {finding.description}") if number > 1 else finding
