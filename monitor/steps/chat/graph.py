"""The `chat` subgraph: send each message, compare the replies, settle any doubt, try each feature, and conclude."""

import contextlib
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from monitor.domain.placeholders import fresh_code
from monitor.domain.result import Round
from monitor.domain.script import ReplyMemory
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding, StepFailed, Verdict
from monitor.engine.loop import ENDLESS, Subgraph, open_site, run_task
from monitor.engine.plan import Task
from monitor.engine.rules import Decision, Ruling, weigh
from monitor.engine.step import Expectation
from monitor.engine.step_run import StepRun
from monitor.pilots.model import improvise, judge_reply
from monitor.steps.chat import Chat, Message, codes, contrast, degeneration
from monitor.steps.chat.api import ask_api
from monitor.steps.chat.attach import attach
from monitor.steps.chat.contrast import OPENER, sum_question
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.exchange import OpenChat, ask_page
from monitor.steps.chat.history import find_again
from monitor.steps.chat.links import check_links
from monitor.steps.chat.pace import judge_pace
from monitor.steps.chat.reading import Question
from monitor.steps.chat.transcript import Transcript, model_changed
from monitor.steps.expect import Judged, judged_false, judged_true, noted_opinion

_DEFAULT_ROUNDS = (1, 2)
_IS_AN_ANSWER = (
    "The reply answers this very message, asks something about its subject, or explains that the subject is outside "
    "the product's topic. The reply is not an error, a request to wait, or a stock line that would fit any message."
)
_STILL_ANSWERS = "The reply answers the message. It does not just decline, apologise or say that it has no information."
_TO_PROVE = "Give the message an `expect` for a fact that its answer must hold."
_TO_PROVE_WITHOUT_SUMS = "The assistant declines sums, so this pass is weaker. Ask about its topic, with an `expect`."
_TO_PROVE_THE_FILE = "Give a message an `expect` for a fact that only the file holds."
_TO_PROVE_LINKS = "Ask something whose answer links to a page of the site, and `expect` the link's words."
# The site may allow one question only, or turn down one that is off its topic. Neither is an outage.
_NO_SECOND_QUESTION = (Cause.RATE_LIMITED, Cause.REQUEST_REFUSED, Cause.CONTROL_MISSING, Cause.CONTROL_DEAD)
_LOADED = 0.7  # seconds of calm


@dataclass(frozen=True, kw_only=True)
class Sum(Message):
    """A message of our own, whose answer we know."""

    total: int


class ChatState(TypedDict, total=False):
    due: tuple[Message | None, ...]  # still to be sent
    exchanges: tuple[Exchange, ...]
    cross_check_failed: bool
    consulted: bool
    attachment: tuple[str, ...]  # the texts that stand for the file that goes with the next message
    probes: tuple[Exchange, ...]  # those that tried a feature, which are not compared with others
    code: str  # that the assistant has been told
    told: tuple[Exchange, ...]  # the exchanges from then on
    unproved: str  # what would prove a feature that nothing spoke for or against
    next: str


@dataclass
class ChatContext:
    step: Chat
    step_run: StepRun

    def transcript(self, state: ChatState) -> Transcript:
        script = self.step_run.ladder.script
        memory = (script and script.memory) or ReplyMemory()
        return Transcript(state["exchanges"], memory, list(self.step_run.of_this_run.values()))


def run_chat(step: Chat, step_run: StepRun) -> None:
    if not step.api:
        open_site(step_run)
    start: ChatState = {"due": tuple(_messages(step)), "exchanges": (), "probes": ()}
    chat_graph().invoke(start, ENDLESS, context=ChatContext(step, step_run))


@cache
def chat_graph() -> Subgraph:
    graph: StateGraph[Any, Any] = StateGraph(ChatState, context_schema=ChatContext)
    for node in (attach_own_file, ask, compare, cross_check, consult_model):
        graph.add_node(node)
    graph.add_sequence([try_attach, tell_code, try_memory, try_history, try_links, conclude])
    graph.add_edge(START, "attach_own_file")
    graph.add_edge("attach_own_file", "ask")
    graph.add_conditional_edges("ask", lambda state: "ask" if state["due"] else "compare", ["ask", "compare"])
    onward = ["cross_check", "consult_model", "try_attach", "conclude"]
    graph.add_conditional_edges("compare", lambda state: state["next"], onward)
    graph.add_edge("cross_check", "compare")
    graph.add_edge("consult_model", "compare")
    graph.add_edge("conclude", END)
    return graph.compile(name="chat")


def attach_own_file(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Attaches the flow's own file, if it has one, to the first message."""
    step = runtime.context.step
    if not isinstance(step.attach, str):
        return {}
    with _failing_as(f"The chat's attachments are broken: {step.attach} could not be attached."):
        attachment = attach(runtime.context.step_run, step.attach, step.reply_timeout)
    is_checked = isinstance(step.messages, tuple) and any(message.expect or message.judge for message in step.messages)
    return {"attachment": attachment, "unproved": "" if is_checked else _TO_PROVE_THE_FILE}


def ask(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Sends the flow's next message, and fails the step unless a whole reply comes."""
    step, step_run = runtime.context.step, runtime.context.step_run
    message, number = state["due"][0] or _compose(step, step_run), len(step_run.rounds) + 1
    if message.judge:
        step_run.attempt.need_model("A message's `judge`")
    try:
        exchanges = _exchange(message, state, runtime.context, step_run.rounds)
        step_run.attempt.last_round = step_run.rounds[-1]
        if message.judge:
            _ask_model(message.judge, step_run.rounds[-1], step_run)
            exchanges = [replace(exchange, approved=True) for exchange in exchanges]
    except StepFailed as failed:
        finding = _in_round(failed.finding, number)
        opening = f"With {step.attach} attached: " if isinstance(step.attach, str) else ""
        raise StepFailed(replace(finding, description=opening + finding.description)) from None
    return {"due": state["due"][1:], "exchanges": (*state["exchanges"], *exchanges), "attachment": ()}


def compare(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Weighs the replies so far, and chooses where more evidence is to come from, if any is needed."""
    transcript, step_run = runtime.context.transcript(state), runtime.context.step_run
    if transcript.cross_check_due() and not state.get("cross_check_failed"):
        return {"next": "cross_check"}
    if transcript.failure:
        return {"next": "conclude"}
    may_consult = step_run.attempt.model and not state.get("consulted")
    return {"next": "consult_model" if may_consult and _claims(transcript, runtime.context.step) else "try_attach"}


def cross_check(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Asks a second question, whose reply shows whether the first one was canned."""
    transcript, step_run = runtime.context.transcript(state), runtime.context.step_run
    message = Message(say=OPENER) if transcript.cross_check_due() == "opener" else _fresh_sum(step_run.page.raw_text)
    try:
        exchanges = _exchange(message, state, runtime.context, step_run.cross_checks)
    except StepFailed as failed:
        finding = failed.finding
        if finding.cause in _NO_SECOND_QUESTION or transcript.failure:
            return {"cross_check_failed": True}
        description = f"A second question, asked to check the first reply, failed. {finding.description}"
        raise StepFailed(replace(finding, description=description)) from None
    return {"exchanges": (*state["exchanges"], *exchanges)}


def consult_model(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Lets the model settle doubts. The flow did not ask for this, so a model that fails changes no verdict."""
    step_run, approved = runtime.context.step_run, list[Exchange]()
    for exchange, claim in _claims(runtime.context.transcript(state), runtime.context.step):
        try:
            _ask_model(claim, Round(message=exchange.message, reply=exchange.reply), step_run)
            approved.append(exchange)
        except StepFailed as failed:
            if failed.finding.cause == Cause.REPORTED:
                description = f"The model finds that {quoted(exchange.reply)} is no answer: {failed.finding.seen}"
                raise StepFailed(replace(failed.finding, description=description, expected="an answer")) from None
    exchanges = [replace(asked, approved=True) if asked in approved else asked for asked in state["exchanges"]]
    return {"consulted": True, "exchanges": tuple(exchanges)}


def try_attach(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Attaches a file that holds a fresh code, and asks for the code."""
    step, step_run, code = runtime.context.step, runtime.context.step_run, fresh_code()
    if step.attach is not True:
        return {}
    text = codes.FILE_TEXT.format(code=code)
    with tempfile.TemporaryDirectory() as folder:  # a page may not read the file until the message is sent
        file = Path(folder, f"note-{fresh_code()}.txt")  # a site may keep each file, and refuse a second of one name
        file.write_text(f"{text}\n", encoding="utf-8")
        with _failing_as("The chat's attachments are broken: a small text file could not be attached."):
            attachment = (*attach(step_run, str(file), step.reply_timeout), text)
        with _failing_as("The chat's attachments are broken: a message with a file got no good reply."):
            exchanges = _probe(codes.READ_FILE, code, state | {"attachment": attachment}, runtime.context)
    for exchange in exchanges:
        step_run.conclude(codes.FILE_RULES, codes.AskedBack(code, text, exchange))
    return {"probes": (*state["probes"], *exchanges)}


def tell_code(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Puts a fresh code in the conversation, for `memory` to ask for and `history` to find. Any reply will do."""
    step, code = runtime.context.step, fresh_code()
    if not step.memory and not step.history:
        return {}
    with _failing_as(f"The chat's {'memory' if step.memory else 'history'} could not be checked."):
        exchanges = _probe(codes.TELL.format(code=code), code, state, runtime.context)
        for exchange in exchanges:
            if exchange.wording and (exchange.alarm or exchange.wording.cause == Cause.RATE_LIMITED):
                raise StepFailed(exchange.wording)
    return {"code": code, "told": tuple(exchanges), "probes": (*state["probes"], *exchanges)}


def try_memory(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Asks for the code back."""
    if not runtime.context.step.memory:
        return {}
    with _failing_as("The chat's memory is broken: a question about the message before it got no good reply."):
        exchanges = _probe(codes.RECALL, state["code"], state, runtime.context)
    for exchange in exchanges:
        seen = codes.AskedBack(state["code"], state["told"][0].message, exchange)
        runtime.context.step_run.conclude(codes.MEMORY_RULES, seen)
    return {"told": (*state["told"], *exchanges), "probes": (*state["probes"], *exchanges)}


def try_history(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Reloads, and finds the conversation that has the code."""
    if runtime.context.step.history:
        with _failing_as("The chat's history is broken."):
            find_again(runtime.context.step_run, state["code"], state["told"])
    return {}


def try_links(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Follows the links of every reply."""
    step, exchanges = runtime.context.step, (*state["exchanges"], *state["probes"])
    if not step.links or check_links(runtime.context.step_run, exchanges, is_markup=step.api is not None):
        return {}
    return {"unproved": state.get("unproved") or _TO_PROVE_LINKS}


def conclude(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Gives the step its verdict, and notes what the script is to remember."""
    step, step_run, transcript = runtime.context.step, runtime.context.step_run, runtime.context.transcript(state)
    if transcript.failure:
        exchange, step_run.ruling, finding = transcript.failure
        raise StepFailed(_in_round(finding, exchange.number))
    step_run.rulings += [ruling for _, ruling in transcript.rulings]
    doubts = [ruling.finding for _, ruling in transcript.rulings if ruling.finding]
    on_the_model = weigh([model_changed], transcript.models)
    step_run.degraded = next(iter(doubts), on_the_model.finding or step_run.degraded)
    step_run.notes += on_the_model.evidence
    if doubts and (script := step_run.ladder.script):
        step_run.learned["reply"] = script.reply  # a reply in doubt may be drawn as a notice is
    memory = transcript.remembered(with_messages=step.messages != "improvise")
    step_run.learned["memory"] = memory if memory != ReplyMemory() else None
    declines_sums = any(ruling.fired(contrast.declines_sums) for _, ruling in transcript.rulings)
    step_run.to_prove = _TO_PROVE_WITHOUT_SUMS if declines_sums else _TO_PROVE
    if unproved := state.get("unproved"):
        step_run.rulings.append(Ruling(Decision.ASSUMED))
        step_run.to_prove = unproved
    judge_pace(step, step_run, transcript.exchanges)
    return {}


@contextlib.contextmanager
def _failing_as(opening: str) -> Iterator[None]:
    """Starts a failure's description with the feature that it concerns. Only the site's own fault shows that broken."""
    try:
        yield
    except StepFailed as failed:
        if failed.finding.cause.verdict != Verdict.UNHEALTHY:
            raise
        raise StepFailed(replace(failed.finding, description=f"{opening} {failed.finding.description}")) from None


def _probe(say: str, code: str, state: ChatState, chat: ChatContext) -> list[Exchange]:
    """Sends a message that tries a feature. Its reply need not look like an answer, and teaches the script nothing."""
    step_run, message = chat.step_run, Message(say=say, expect=Expectation(text=(code,)))
    question = _question(message, state, chat, is_cross_check=False)
    question = replace(question, may_decline=True, usual_shape=None, is_last=chat.step.history)
    shape = step_run.learned.get("reply")
    exchanges = _send(say, question, chat, step_run.rounds)
    if not chat.step.api:
        step_run.learned["reply"] = shape
    return exchanges


def _messages(step: Chat) -> Sequence[Message | None]:
    """Returns the messages to send. None stands for one that is made when its round begins, from the page then."""
    count = random.randint(*(step.rounds or _DEFAULT_ROUNDS))
    if step.messages == "improvise" or not step.messages:
        return [None] * count
    if not step.rounds:
        return list(step.messages)
    decks = [random.sample(step.messages, len(step.messages)) for _ in range(count // len(step.messages) + 1)]
    return [message for deck in decks for message in deck][:count]


def _fresh_sum(page_text: str) -> Sum:
    """Makes a sum whose answer cannot be in an echo, a cached page or an error's HTTP status."""
    total = random.choice([total for total in range(600, 1000) if str(total) not in page_text] or range(600, 1000))
    first = random.randint(101, total - 101)
    return Sum(say=sum_question(first, total - first), expect=Expectation(text=(str(total),)), total=total)


def _compose(step: Chat, step_run: StepRun) -> Message:
    if step.messages != "improvise":
        return _fresh_sum(step_run.page.raw_text)
    model = step_run.attempt.need_model("`messages: improvise`")
    if not step_run.rounds and not step.api:  # the writer needs to see the chat, and what it is about
        with contextlib.suppress(StepFailed):  # sending will say what is wrong
            run_task(Task(plan=OpenChat(step_run), quiet=lambda _: _LOADED))
        step_run.rulings.clear()
    return Message(say=improvise(model, step_run.page, step_run.rounds))


def _exchange(message: Message, state: ChatState, chat: ChatContext, rounds: list[Round]) -> list[Exchange]:
    """Sends one message, and returns its finished replies. Raises StepFailed if one is missing or broken in itself."""
    is_cross_check = rounds is chat.step_run.cross_checks
    exchanges = _send(message.say, _question(message, state, chat, is_cross_check=is_cross_check), chat, rounds)
    return [replace(exchange, cross_check=is_cross_check) for exchange in exchanges]


def _send(say: str, question: Question, chat: ChatContext, rounds: list[Round]) -> list[Exchange]:
    step_run, api = chat.step_run, chat.step.api
    exchanges = [ask_api(api, say, question, step_run, rounds)] if api else ask_page(say, question, step_run, rounds)
    for exchange in exchanges:
        step_run.judge(degeneration.RULES, exchange)
    return exchanges


def _question(message: Message, state: ChatState, chat: ChatContext, *, is_cross_check: bool) -> Question:
    step_run, script, transcript = chat.step_run, chat.step_run.ladder.script, chat.transcript(state)
    shown, total = step_run.attempt.vault.scrub(message.say), message.total if isinstance(message, Sum) else None
    met_every_expect = bool(state["exchanges"]) and all(exchange.met_expect for exchange in state["exchanges"])
    has_done_sums = not transcript.memory.declined_sums if script else met_every_expect
    shape = step_run.learned.get("reply", script.reply if script else None)
    return Question(
        message=shown,
        expect=message.expect,
        replies=chat.step.replies,
        reveal=step_run.attempt.vault.reveal,
        timeout=chat.step.reply_timeout,
        total=total,
        may_decline=total is not None and (is_cross_check or not has_done_sums),
        is_last=not is_cross_check and (len(state["due"]) == 1 or chat.step.links),  # citations may come late
        attachment=state.get("attachment", ()),
        usual_shape=None if is_cross_check else shape,  # a refusal need not be drawn as an answer is
        lingering=shape.lingering if shape else (),
        is_known_reply=lambda text: transcript.is_known(Exchange(message=shown, reply=text, total=total)),
    )


def _claims(transcript: Transcript, step: Chat) -> list[tuple[Exchange, str]]:
    """Returns the exchanges that the model should read, each with the claim that it is to judge."""
    if step.messages == "improvise":
        return [(exchange, _IS_AN_ANSWER) for exchange, _ in transcript.rulings]
    doubted = [(exchange, ruling) for exchange, ruling in transcript.rulings if ruling.decision == Decision.DOUBTED]
    model_can_settle = (
        contrast.lost_what_was_common,
        contrast.error_beside_the_point,
        contrast.says_nothing,
        contrast.has_no_information,
        contrast.word_salad,
    )
    unsettled = [exchange for exchange, ruling in doubted if ruling.fired(*model_can_settle)]
    return [(exchange, _STILL_ANSWERS) for exchange in unsettled if not exchange.total]


def _ask_model(claim: str, round_: Round, step_run: StepRun) -> None:
    """Raises StepFailed if the model finds the claim false of the reply."""
    attempt = step_run.attempt
    claim = attempt.vault.scrub(claim)
    opinion = noted_opinion(judge_reply(attempt.need_model("`judge`"), claim, round_), step_run)
    seen = Judged(page=step_run.page, text=claim, opinion=opinion)
    step_run.notes += step_run.judge((judged_false, judged_true), seen).evidence


def _in_round(finding: Finding, number: int) -> Finding:
    """Adds the number of the round to a finding, where that helps."""
    if finding.cause == Cause.SERVER_ERROR:
        return replace(finding, description=f"Round {number} got no reply: {finding.description}")
    return replace(finding, description=f"Round {number}: {finding.description}") if number > 1 else finding
