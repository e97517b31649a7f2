"""Sending one message to an OpenAI-compatible endpoint, and the rules on whether a whole reply came."""

import json
import re
from dataclasses import dataclass, replace

import httpx2 as httpx

from monitor.domain import awake, streams
from monitor.domain.page import Page
from monitor.domain.placeholders import inert
from monitor.domain.result import Round
from monitor.domain.scrub import Scrubber
from monitor.domain.streams import Completion, read_completion
from monitor.domain.text import excerpt, quoted, seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.expectation import is_positive, unmet
from monitor.engine.rules import Rule, veto
from monitor.engine.step_run import StepRun
from monitor.net.client import chunks_of
from monitor.net.responses import shown
from monitor.pilots import notices
from monitor.steps.chat import ChatApi
from monitor.steps.chat.degeneration import KEPT_MESSAGE, KEPT_REPLY, Exchange
from monitor.steps.chat.language import Ending, lacks_an_end
from monitor.steps.chat.reading import Question
from monitor.steps.request import HttpRequest, rules, sending
from monitor.steps.request.sending import answered, read_body

_KEPT_MODEL = 200  # characters


@dataclass(frozen=True, kw_only=True)
class ApiReply:
    line: str  # the request's method and path
    question: Question
    completion: Completion
    scrub: Scrubber

    @property
    def text(self) -> str:
        return self.scrub(self.completion.reply)

    @property
    def unmet(self) -> str | None:
        expect = self.question.expect
        return unmet(expect, Page(), self.question.reveal, self.completion.reply) if expect else None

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
    """The chat's API answered with something other than a chat completion."""
    if seen.completion.is_completion:
        return None
    body = shown(seen.completion.body, seen.scrub) or "nothing"
    return Finding(Cause.NO_REPLY, f"{seen.line} answered with no chat completion, but {body}", "a reply", body)


@veto
def stream_has_no_end(seen: ApiReply) -> Finding | None:
    """The stream from the chat's API stopped with no last event."""
    if seen.completion.has_ended:
        return None
    description = f"The reply broke off at {quoted(seen.text[-60:])}: its stream stopped with no last event."
    return Finding(Cause.BAD_REPLY, description, "a whole reply", excerpt(seen.text, 500))


@veto
def empty_reply(seen: ApiReply) -> Finding | None:
    """The chat's API gave an empty reply, or reasoning and no answer."""
    if seen.completion.reply:
        return None
    what = "its reasoning, and no answer" if seen.completion.content.strip() else "an empty reply"
    return Finding(Cause.NO_REPLY, f"The model gave {what}.", "a reply", "nothing")


@veto
def reply_lacks_expected(seen: ApiReply) -> Finding | None:
    """The reply does not hold what the message's `expect` asks for, or the answer to the sum."""
    if not seen.question.must_meet_expect or not (wanted := seen.unmet):
        return None
    description = f"The reply lacks what was expected ({wanted}): {quoted(seen.text)}"
    return seen.wording or Finding(Cause.EXPECTATION_FAILED, description, wanted, excerpt(seen.text, 500))


RULES: tuple[Rule[ApiReply], ...] = (
    error_event,
    not_a_completion,
    stream_has_no_end,
    empty_reply,
    reply_lacks_expected,
)


def ask_api(api: ChatApi, say: str, question: Question, step_run: StepRun, rounds: list[Round]) -> Exchange:
    """Sends one message, and adds its round to `rounds`. Raises StepFailed."""
    request, scrub, limit = _request(api, say, step_run), step_run.attempt.vault.scrub, question.timeout
    rounds.append(round_ := Round(message=excerpt(question.message, KEPT_MESSAGE)))
    completion, sent_at = Completion(), awake.now()
    try:
        with sending.sent(request, step_run, limit) as response:
            if response.status_code >= httpx.codes.MULTIPLE_CHOICES:
                body = read_body(request, response)
                step_run.judge([rules.wrong_status], answered(request, step_run, response, body))
            read_completion(chunks_of(response), completion)
    except StepFailed as failed:
        if completion.error:  # it says more than the break or the silence after it
            step_run.judge([error_event], _observation(completion, question, step_run))
        if failed.finding.cause != Cause.TIMEOUT:
            raise
        unfinished = f"The reply was unfinished after {seconds(limit)}: {quoted(scrub(completion.reply)[-100:])}"
        description = unfinished if completion.reply else f"No reply after {seconds(limit)}."
        raise StepFailed(replace(failed.finding, cause=Cause.NO_REPLY, description=description)) from None
    finally:
        round_.reply = excerpt(scrub(completion.reply), KEPT_REPLY)
        round_.first_text_ms = _ms(completion.first_text_at - sent_at) if completion.first_text_at else None
    round_.complete_ms = _ms(awake.now() - sent_at) if completion.has_ended and not completion.error else None
    seen = _observation(completion, question, step_run)
    step_run.judge(RULES, seen)
    return Exchange(
        message=question.message,
        total=question.total,
        reply=seen.text,
        number=len(step_run.rounds),
        met_expect=seen.meets_expect,
        wording=seen.wording,
        formatted=scrub(completion.written),
        ending=seen.ending,
        model=excerpt(scrub(completion.model), _KEPT_MODEL) if completion.model else None,
    )


def _observation(completion: Completion, question: Question, step_run: StepRun) -> ApiReply:
    line, scrub = step_run.attempt.client.latest.line, step_run.attempt.vault.scrub
    return ApiReply(line=line, question=question, completion=completion, scrub=scrub)


def _request(api: ChatApi, say: str, step_run: StepRun) -> HttpRequest:
    """Builds the request, with the conversation so far, as a page would keep it."""
    messages = []
    for earlier in (*step_run.rounds, *step_run.cross_checks):
        # A reply that holds a placeholder must not have the secret filled in.
        messages += [
            {"role": "user", "content": earlier.message},
            {"role": "assistant", "content": inert(earlier.reply)},
        ]
    body = {"messages": [*messages, {"role": "user", "content": say}], "stream": api.stream}
    text = json.dumps(({"model": api.model} if api.model else {}) | body, ensure_ascii=False)
    return HttpRequest(name=step_run.step.name, url=api.url, method="POST", headers=api.headers, json=text)


def _ms(elapsed: float) -> int:
    return round(elapsed * 1000)
