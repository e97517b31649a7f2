"""One chat message, sent to an OpenAI-compatible endpoint instead of the page."""

import json
from dataclasses import replace

import httpx2 as httpx

from monitor.checks.reading import Question
from monitor.domain import awake
from monitor.domain.placeholders import inert
from monitor.domain.result import Round
from monitor.domain.steps import ChatApi, HttpRequest
from monitor.domain.streams import Completion
from monitor.domain.text import excerpt, quoted, seconds
from monitor.domain.verdict import Cause, StepFailed
from monitor.graph import sending
from monitor.graph.context import StepRun
from monitor.graph.http_steps import answered, read_body
from monitor.graph.messages import KEPT_MESSAGE, KEPT_REPLY
from monitor.net.client import chunks_of
from monitor.net.completions import read_completion
from monitor.rules import api_reply, responses
from monitor.rules.api_reply import ApiReply
from monitor.rules.exchange import Exchange

_KEPT_MODEL = 200  # characters


def ask_api(
    api: ChatApi, say: str, question: Question, asked: Exchange, step_run: StepRun, rounds: list[Round], limit: float
) -> Exchange:
    """Its round is added to `rounds`. Raises StepFailed."""
    request, scrub = _request(api, say, step_run), step_run.attempt.vault.scrub
    rounds.append(round_ := Round(message=excerpt(question.message, KEPT_MESSAGE)))
    completion, sent_at = Completion(), awake.now()
    try:
        with sending.sent(request, step_run, limit) as response:
            if response.status_code >= httpx.codes.MULTIPLE_CHOICES:
                body = read_body(request, response)
                step_run.judge([responses.wrong_status], answered(request, step_run, response, body))
            read_completion(chunks_of(response), completion)
    except StepFailed as failed:
        if completion.error:  # it says more than the break or the silence after it
            step_run.judge([api_reply.error_event], _seen(completion, question, step_run))
        if failed.finding.cause != Cause.TIMEOUT:
            raise
        unfinished = f"The reply was unfinished after {seconds(limit)}: {quoted(scrub(completion.reply)[-100:])}"
        description = unfinished if completion.reply else f"No reply after {seconds(limit)}."
        raise StepFailed(replace(failed.finding, cause=Cause.NO_REPLY, description=description)) from None
    finally:
        round_.reply = excerpt(scrub(completion.reply), KEPT_REPLY)
        round_.first_text_ms = _ms(completion.first_text_at - sent_at) if completion.first_text_at else None
    round_.complete_ms = _ms(awake.now() - sent_at) if completion.has_ended and not completion.error else None
    seen = _seen(completion, question, step_run)
    step_run.judge(api_reply.RULES, seen)
    return replace(
        asked,
        reply=seen.text,
        number=len(step_run.rounds),
        met_expect=seen.meets_expect,
        wording=seen.wording,
        formatted=scrub(completion.written),
        ending=seen.ending,
        model=excerpt(scrub(completion.model), _KEPT_MODEL) if completion.model else None,
    )


def _seen(completion: Completion, question: Question, step_run: StepRun) -> ApiReply:
    attempt = step_run.attempt
    return ApiReply(
        line=attempt.client.latest.line, question=question, completion=completion, scrub=attempt.vault.scrub
    )


def _request(api: ChatApi, say: str, step_run: StepRun) -> HttpRequest:
    """With the conversation so far, as a page would keep it."""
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
