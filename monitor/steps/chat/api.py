"""Sending one message to a chat's API, and the rules on whether a whole reply came."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import httpx2 as httpx

from monitor.domain import awake, streams
from monitor.domain.arrival import Arrival, Growth
from monitor.domain.awake import OwnLoad
from monitor.domain.page import Page
from monitor.domain.placeholders import inert, literal
from monitor.domain.result import Round
from monitor.domain.scrub import Scrubber
from monitor.domain.streams import Completion
from monitor.domain.text import SearchTooSlow, excerpt, quoted, seconds, whole, words
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.expectation import each_unmet, is_positive, unmet
from monitor.engine.rules import Rule, veto
from monitor.engine.step_run import StepRun
from monitor.net.completions import read_completion
from monitor.net.responses import LONGEST_REASON, shown
from monitor.pilots import notices
from monitor.steps.chat import ChatApi
from monitor.steps.chat.degeneration import KEPT_MESSAGE, KEPT_REPLY, Exchange
from monitor.steps.chat.language import Ending, has_whole_sentence, lacks_an_end, needs_more
from monitor.steps.chat.payload import request_for
from monitor.steps.chat.reading import Question
from monitor.steps.request import HttpRequest, rules, sending
from monitor.steps.request.sending import answered, read_body

_KEPT_MODEL = 200  # characters
_JSON_LINES = re.compile(r"ndjson|jsonl", re.IGNORECASE)
_GREETING = 2  # words, which an assistant may well say back


@dataclass(frozen=True, kw_only=True)
class ApiReply:
    line: str  # the request's method and path
    question: Question
    completion: Completion
    scrub: Scrubber
    sent: tuple[str, ...] = ()  # the step's messages as the API got them, with this one last
    query: str | None = None  # the flow's `reply`
    had_last_event: bool = False  # its earlier streams did

    @property
    def text(self) -> str:
        return self.scrub(self.completion.reply)

    @cached_property
    def unmet(self) -> str | None:
        """What the reply lacks. What it has only by repeating one of our messages does not count."""
        expect, reveal, reply = self.question.expect, self.question.reveal, self.completion.reply
        if not expect:
            return None
        telling = [message for message in self.sent if not unmet(expect, Page(), reveal, message)]
        own_words = reply
        for message in telling if is_positive(expect) else ():
            own_words = _without(message, own_words)
        return unmet(expect, Page(), reveal, reply) or unmet(expect, Page(), reveal, own_words)

    @property
    def is_whole(self) -> bool:
        """Whether it has ended. A stream that never has a last event is taken at its text."""
        completion = self.completion
        if completion.has_ended or not self.text or not completion.may_just_stop or self.had_last_event:
            return completion.has_ended
        stops_short = self.ending != Ending.WHOLE and not self.text[-1].isdigit()
        return not (stops_short and (needs_more(self.text) or has_whole_sentence(self.text)))

    @property
    def meets_expect(self) -> bool:
        return self.question.expect is not None and is_positive(self.question.expect) and not self.unmet

    @property
    def ending(self) -> Ending:
        if streams.is_token_limit(self.completion.finish_reason):
            return Ending.TOKEN_LIMIT
        last_line = self.text.rpartition("\n")[2]
        is_prose = not re.match(r"\s*([-*+#|>]|\d+[.)]) |    |\t", last_line)
        if not is_prose or not lacks_an_end(last_line):
            return Ending.WHOLE
        return Ending.FINISHED if self.completion.finish_reason else Ending.NO_FULL_STOP

    @property
    def wording(self) -> Finding | None:
        """The finding for a reply that reads as an error or a limit."""
        if self.meets_expect:
            return None
        if notices.is_rate_limit(self.text):
            return triage.rate_limited(self.text)
        description = f"The reply is an error notice: {quoted(self.text)}"
        notice = Finding(Cause.BAD_REPLY, description, "a reply", excerpt(self.text, 500))
        return notice if notices.is_failure(self.text) else None


@veto
def error_event(seen: ApiReply) -> Finding | None:
    """The chat's API sent an error, or a finish reason that says that the model was interrupted."""
    completion = seen.completion
    if not completion.error and not streams.interrupts(completion.finish_reason):
        return None
    said = shown(completion.error or f"finish_reason: {completion.finish_reason}", seen.scrub)
    in_stream = f"the stream of {seen.line} ended in an error event"
    what = in_stream if completion.is_stream else f"{seen.line} gave an error"
    return Finding(Cause.REQUEST_REFUSED, f"The site refused: {what}: {said}", "a reply", said)


@veto
def not_a_completion(seen: ApiReply) -> Finding | None:
    """The chat's API answered in no format that the step knows, or with no text where `reply` looks."""
    if seen.completion.is_completion:
        return None
    body = shown(seen.completion.body, seen.scrub) or "nothing"
    lack = f"no text at `{seen.scrub(seen.query)}`" if seen.query else "no chat completion"
    description = f"{seen.line} answered with {lack}, but {'events such as ' * seen.completion.is_stream}{body}"
    if not seen.query and streams.parsed(seen.completion.body):
        description += ". If that holds the reply, give its JMESPath as `reply`."
    return Finding(Cause.NO_REPLY, description, "a reply", body)


@veto
def stream_has_no_end(seen: ApiReply) -> Finding | None:
    """The stream from the chat's API stopped with no last event."""
    if seen.is_whole:
        return None
    description = f"The reply broke off at {quoted(seen.text[-60:])}: its stream stopped with no last event."
    if seen.completion.may_just_stop and seen.had_last_event:
        description += " Earlier ones had one. If the API has changed, run `synthmon heals forget` for this flow."
    return Finding(Cause.BAD_REPLY, description, "a whole reply", excerpt(seen.text, 500))


@veto
def empty_reply(seen: ApiReply) -> Finding | None:
    """The chat's API gave an empty reply, or reasoning and no answer."""
    if seen.completion.reply:
        return None
    what = "its reasoning, and no answer" if seen.completion.content.strip() else "an empty reply"
    return Finding(Cause.NO_REPLY, f"The model gave {what}.", "a reply", "nothing")


@veto
def reply_is_an_echo(seen: ApiReply) -> Finding | None:
    """The chat's API only sent the message back."""
    message, reply = "".join(seen.sent[-1:]).strip(), seen.completion.reply
    is_echo = words(reply) == words(message) if len(words(message).split()) > _GREETING else reply == message
    if not is_echo or not reply:
        return None
    description = f"{seen.line} only sent the message back: {quoted(seen.text)}"
    return Finding(Cause.BAD_REPLY, description, "a reply", excerpt(seen.text, 500))


@veto
def reply_lacks_expected(seen: ApiReply) -> Finding | None:
    """The reply does not contain what the message's `expect` asks for, or the answer to the sum."""
    if not seen.question.must_meet_expect or not (wanted := seen.unmet):
        return None
    description = f"The reply lacks what was expected ({wanted}): {quoted(seen.text)}"
    return seen.wording or Finding(Cause.EXPECTATION_FAILED, description, wanted, excerpt(seen.text, 500))


RULES: tuple[Rule[ApiReply], ...] = (
    error_event,
    not_a_completion,
    stream_has_no_end,
    empty_reply,
    reply_is_an_echo,
    reply_lacks_expected,
)


def ask_api(api: ChatApi, say: str, question: Question, step_run: StepRun, rounds: list[Round]) -> Exchange:
    """Sends one message, and adds its round to `rounds`. Raises StepFailed."""
    request, scrub = request_for(api, say, step_run), step_run.attempt.vault.scrub
    rounds.append(round_ := Round(message=excerpt(question.message, KEPT_MESSAGE)))
    completion, load, sent_at = Completion(), OwnLoad.now(), awake.now()
    try:
        _receive(request, api, completion, question.timeout, step_run)
    except StepFailed as failed:
        seen = _observation(completion, api, say, question, step_run)
        step_run.judge([error_event], seen)  # it says more than the break or the silence after it
        raise _unless_timed_out(failed, seen) from None
    finally:
        round_.reply = excerpt(scrub(completion.reply), KEPT_REPLY)
        round_.first_text_ms = _ms(completion.growth[0][0] - sent_at) if completion.growth else None
    took, arrival = awake.now() - sent_at, _arrival(completion, sent_at, load.since())
    seen = _observation(completion, api, say, question, step_run)
    round_.complete_ms = _ms(took) if seen.is_whole and not completion.error else None
    round_.words_per_second = arrival.words_per_second
    if question.expect and question.must_meet_expect:
        lacking = each_unmet(question.expect, Page(), question.reveal, completion.reply)
        step_run.unmet = [(wanted, excerpt(seen.text, 200) or "nothing") for wanted in lacking]
    step_run.judge(RULES, seen)
    if api.reply and completion.is_stream and completion.has_ended:
        step_run.learned["last_event"] = True
    step_run.conversation.append((say, inert(seen.text)))  # a reply must not call up a secret by its placeholder
    return Exchange(
        message=question.message,
        total=question.total,
        reply=seen.text,
        number=len(step_run.rounds),
        met_expect=seen.meets_expect,
        wording=seen.wording,
        formatted=scrub(completion.written),
        ending=seen.ending,
        links=tuple((scrub(address), "") for address in completion.cited),
        model=excerpt(scrub(completion.model), _KEPT_MODEL) if completion.model else None,
        arrival=arrival,
    )


def _receive(request: HttpRequest, api: ChatApi, completion: Completion, limit: float, step_run: StepRun) -> None:
    client = step_run.attempt.client
    with sending.sent(request, step_run, limit) as response:
        if response.status_code >= httpx.codes.MULTIPLE_CHOICES:
            _judge_refusal(answered(request, step_run, response, read_body(request, client, response)), step_run)
        # One line of JSON looks like a whole answer, though it may be all that came of a stream.
        completion.is_stream = bool(api.reply and _JSON_LINES.search(response.headers.get("Content-Type", "")))
        try:
            read_completion(client.body_of(response), completion, api.reply and literal(api.reply))
        except SearchTooSlow as error:
            raise StepFailed(Finding(Cause.BAD_STEP, f"The monitor could not use `reply`: {error}.")) from None


def _judge_refusal(seen: rules.Answered, step_run: StepRun) -> None:
    """Raises StepFailed with the API's own reason, such as a model that it does not have."""
    try:
        step_run.judge([rules.wrong_status], seen)
    except StepFailed as failed:
        if not isinstance(reason := seen.response.value_at("error.message || error"), str):
            raise StepFailed(rules.with_reason(failed.finding, seen)) from None
        description = f'{failed.finding.description} It said: "{shown(reason, seen.redact, LONGEST_REASON)}"'
        raise StepFailed(replace(failed.finding, description=description)) from None


def _unless_timed_out(failed: StepFailed, seen: ApiReply) -> StepFailed:
    if failed.finding.cause != Cause.TIMEOUT:
        return failed
    limit = seconds(seen.question.timeout)
    unfinished = f"The reply was unfinished after {limit}: {quoted(seen.text[-100:])}"
    description = unfinished if seen.text else f"No reply after {limit}."
    return StepFailed(replace(failed.finding, cause=Cause.NO_REPLY, description=description))


def _observation(completion: Completion, api: ChatApi, say: str, question: Question, step_run: StepRun) -> ApiReply:
    requests, vault, script = step_run.http_requests, step_run.attempt.vault, step_run.ladder.script
    messages = (*(message for message, _ in step_run.conversation), say)
    return ApiReply(
        line=step_run.attempt.client.latest.line if requests else "",
        question=question,
        completion=completion,
        scrub=vault.scrub,
        sent=tuple(map(vault.reveal, messages)),
        query=api.reply,
        had_last_event=step_run.learned.get("last_event", bool(script and script.last_event)),
    )


def _arrival(completion: Completion, sent_at: float, load: OwnLoad) -> Arrival:
    growth = [Growth(at - sent_at, length) for at, length in completion.growth]
    in_one_piece = len({seen.length for seen in growth}) == 1
    # Pieces queue up while the monitor is busy, but they stay pieces.
    unseen = 0 if in_one_piece else load.queued + load.other_threads + load.paused
    return Arrival.of(completion.reply, growth, in_one_piece=in_one_piece, unseen=unseen)


def _without(message: str, reply: str) -> str:
    """Takes a message out of a reply that repeats it, in any letter case and punctuation. One word may be an answer."""
    parts = re.findall(r"\w+", message)
    return re.sub(whole(r"(?:\\[nt]|\W)+".join(parts)), " ", reply, flags=re.IGNORECASE) if len(parts) > 1 else reply


def _ms(elapsed: float) -> int:
    return round(elapsed * 1000)
