"""Rules on one reply from a chat's API. What it says is for `contrast` to judge, as it is on a page."""

import re
from dataclasses import dataclass

from monitor.checks import triage
from monitor.checks.expect import is_positive, unmet
from monitor.checks.reading import Question
from monitor.checks.responses import shown
from monitor.checks.sentences import Ending, lacks_an_end
from monitor.domain import streams
from monitor.domain.page import Page
from monitor.domain.scrub import Scrubber
from monitor.domain.streams import Completion
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding
from monitor.pilots import notices
from monitor.rules.ruling import Rule, veto


@dataclass(frozen=True, kw_only=True)
class ApiReply:
    line: str  # of its request
    question: Question
    completion: Completion
    scrub: Scrubber

    @property
    def text(self) -> str:
        return self.scrub(self.completion.reply)

    @property
    def lack(self) -> str | None:
        expect = self.question.expect
        return unmet(expect, Page(), self.question.reveal, self.completion.reply) if expect else None

    @property
    def meets_expect(self) -> bool:
        return self.question.expect is not None and is_positive(self.question.expect) and not self.lack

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
        """It reads as an error or a limit."""
        if self.meets_expect:
            return None
        if notices.is_rate_limit(self.text):
            return triage.rate_limited(self.text)
        description = f"The reply is an error notice: {quoted(self.text)}"
        notice = Finding(Cause.BAD_REPLY, description, "a reply", excerpt(self.text, 500))
        return notice if notices.is_failure(self.text) else None


@veto
def error_event(seen: ApiReply) -> Finding | None:
    completion = seen.completion
    if not completion.error and not streams.interrupts(completion.finish_reason):
        return None
    said = shown(completion.error or f"finish_reason: {completion.finish_reason}", seen.scrub)
    what = (
        f"the stream of {seen.line} ended in an error event" if completion.is_stream else f"{seen.line} gave an error"
    )
    return Finding(Cause.REQUEST_REFUSED, f"The site refused: {what}: {said}", "a reply", said)


@veto
def not_a_completion(seen: ApiReply) -> Finding | None:
    if seen.completion.is_completion:
        return None
    body = shown(seen.completion.body, seen.scrub) or "nothing"
    return Finding(Cause.NO_REPLY, f"{seen.line} answered with no chat completion, but {body}", "a reply", body)


@veto
def stream_has_no_end(seen: ApiReply) -> Finding | None:
    if seen.completion.has_ended:
        return None
    description = f"The reply broke off at {quoted(seen.text[-60:])}: its stream stopped with no last event."
    return Finding(Cause.BAD_REPLY, description, "a whole reply", excerpt(seen.text, 500))


@veto
def empty_reply(seen: ApiReply) -> Finding | None:
    if seen.completion.reply:
        return None
    what = "its reasoning, and no answer" if seen.completion.content.strip() else "an empty reply"
    return Finding(Cause.NO_REPLY, f"The model gave {what}.", "a reply", "nothing")


@veto
def reply_lacks_expected(seen: ApiReply) -> Finding | None:
    if not seen.question.must_meet_expect or not (wanted := seen.lack):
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
