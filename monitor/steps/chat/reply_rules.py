"""Rules on one message and its reply, while that comes in. What it says is for `contrast` to judge."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.domain import statuses, streams
from monitor.domain.script import ReplyShape
from monitor.domain.text import excerpt, quoted, seconds
from monitor.domain.traffic import Interaction, Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import attribution, request_rules
from monitor.engine.rules import Observation, Pending, Rule, veto
from monitor.pilots import notices
from monitor.steps.chat.conversation import note_after_break
from monitor.steps.chat.reading import Reading
from monitor.steps.chat.watch import Busy

_AT_REST = 2.5  # seconds that a fault must stand, in case the page goes on by itself
_TO_DRAW = 0.7  # seconds from an answer to its text on the page
_STRAY_BLOCKS = 3  # of new text, which may come up though nothing was sent
_REMARK_WORDS = 5  # at least


@dataclass(frozen=True, kw_only=True)
class Reply(Observation):
    send: Interaction
    reading: Reading
    sent: Sequence[Request] = ()  # what sending caused
    channels: Sequence[Request] = ()  # where the reply came from
    finishes: Sequence[Request] = ()  # those of them whose finish reason counts
    last_text: str = ""  # of the reply, even if that has gone since
    known: ReplyShape | None = None
    busy: Busy = Busy()
    streaming: bool = False  # the request that took the message is still open
    steady: float = 0  # seconds since the reply last changed
    resumed_at: float | None = None  # when more of it last came after a pause
    ended: bool = False  # the page has stopped writing it
    may_go_on: bool = False  # but a second part may follow
    has_end_marker: bool = False
    only_reasoned: bool = False
    still_in_box: bool = False
    reply_timeout: float = 60

    @property
    def at_rest(self) -> bool:
        return not self.streaming and not self.busy.firm and self.steady >= _AT_REST


@veto
def message_refused(seen: Reply) -> Finding | Pending | None:
    """The site answered the message with a 4xx status or with nothing but errors.

    Chats also send the message off for a title or suggestions, so a 4xx counts only if no request took it.
    """
    carriers = [one for one in seen.sent if attribution.carries(one, seen.send)] or seen.sent
    was_taken = any(one.answered and not one.failed for one in carriers)
    is_whole = seen.reading.proven() and not seen.reading.stops_short()
    in_the_answer = [
        one for one in seen.sent if one.error_inside and (one.is_stream or one.socket in _sockets(carriers))
    ]
    aside = was_taken and (is_whole or bool(seen.reading.answers) and not seen.reading.alarm())
    failed = in_the_answer if aside or (was_taken and not seen.at_rest) else filter(request_rules.is_refused, seen.sent)
    if not (request := request_rules.not_made_good(failed, seen.sent)):
        return None
    if was_taken and not request.error_inside:
        return Pending(request_rules.refusal(request))
    return request_rules.after_grace(request_rules.refusal(request), request, seen.sent, seen.page)


@veto
def reply_interrupted(seen: Reply) -> Finding | Pending | None:
    """The reply's stream ended in an error event, or its finish reason says that the model was interrupted."""
    stopped = [one for one in seen.finishes if streams.interrupts(one.finish_reason)]
    failed = [one for one in seen.channels if (one.error_inside_at or 0) > seen.send.at > one.started]
    if not (channel := next(iter([*stopped, *failed]), None)):
        return None
    how = f"the finish reason {quoted(str(channel.finish_reason))}" if stopped else "an error event"
    description = f"The site refused: {_named(channel)} ended the reply with {how}."
    finding = Finding(Cause.REQUEST_REFUSED, description, "a whole reply", seen.reading.shown() or "nothing")
    ended_at = (channel.finish_reason_at if stopped else channel.error_inside_at) or 0
    is_trying = any(attribution.is_retry(one, channel) and not one.ended for one in seen.sent)
    return Pending(finding) if is_trying or seen.page.at < ended_at + request_rules.RETRY_WITHIN else finding


@veto
def rest_of_reply_refused(seen: Reply) -> Finding | Pending | None:
    """The reply began, and the request for the rest of it failed.

    After a holding sentence the page fetched the rest, and drew something just as that request failed.
    """
    if not seen.resumed_at or seen.reading.proven():
        return None
    fetched = [one for one in seen.traffic if one.kind in ("fetch", "xhr") and attribution.may_be_work(one, seen.send)]
    failing_anyway = {one.route for one in fetched if one.failed and one.started < seen.send.at}
    just_then = [one for one in fetched if one.failed and abs((one.ended or 0) - seen.resumed_at) < _TO_DRAW]
    request = request_rules.not_made_good((one for one in just_then if one.route not in failing_anyway), fetched)
    went_on_writing = seen.page.at - seen.steady > seen.resumed_at + _TO_DRAW
    if not request or not request.status or went_on_writing:
        return None
    return request_rules.after_grace(request_rules.refusal(request), request, fetched, seen.page)


@veto
def message_not_sent(seen: Reply) -> Finding | Pending | None:
    """Pressing the send button or Enter did nothing, and the message stayed in its box."""
    changed = len(seen.page.blocks_new_since(seen.send.before)) > _STRAY_BLOCKS
    has_left = not seen.still_in_box or seen.reading.conversation.echo or seen.sent
    if has_left or changed or seen.reading.answers:
        return None
    button = seen.send.control
    pressed = "Enter" if not button else quoted(button.name) if button.name else "the send button"
    description = f"Pressing {pressed} does nothing: the message stays in its box."
    finding = Finding(Cause.CONTROL_DEAD, description, "the message in the conversation", "it is still in the box")
    return finding if seen.page.at - seen.send.at > seen.timeout else Pending(finding)


@veto
def reply_broke_off(seen: Reply) -> Finding | Pending | None:
    """The reply stops in mid-sentence, and a closed connection, an error or a note on the page shows why."""
    reading = seen.reading
    if not reading.stops_short() or not (why := _break(seen)):
        return None
    description = f"The reply broke off at {quoted(reading.text[-60:])}: {why}."
    finding = Finding(Cause.BAD_REPLY, description, "a whole reply", reading.shown())
    return finding if seen.steady >= _AT_REST and not seen.streaming else Pending(finding)


@veto
def no_reply(seen: Reply) -> Finding | Pending | None:
    """No reply came in time, a notice came in its place, or the reply vanished."""
    reading = seen.reading
    if reading.answers:
        return None
    if notice := reading.wording() or reading.alarm():
        stands_in_its_place = any(block.alarming or notices.is_failure(block.text) for block in reading.seen)
        return (
            notice if seen.at_rest and (stands_in_its_place or notice.cause == Cause.RATE_LIMITED) else Pending(notice)
        )
    if not reading.conversation.box and any(control.is_password for control in seen.page.controls):
        return Pending(
            Finding(Cause.NO_REPLY, "Sending a message signed the monitor out.", "a reply", "the sign-in form")
        )
    if seen.last_text and not seen.only_reasoned:
        description = f"The reply vanished after it had been shown: {quoted(seen.last_text)}"
        return Pending(Finding(Cause.NO_REPLY, description, "a reply that stays", reading.shown() or "nothing"))
    conversation = reading.conversation
    near = [block for block in conversation.new if conversation.holds(block) and not block.in_control]
    remarks = reading.seen or [block for block in near if len(block.text.split()) >= _REMARK_WORDS]
    signs = [f"in its place is only {quoted(remarks[-1].text, 80)}"] if remarks else _signs_of_work(seen)
    signs = ["the assistant showed its reasoning, and no answer"] if seen.only_reasoned else signs
    description = f"No reply after {seconds(seen.reply_timeout)}{f': {signs[0]}' if signs else ''}."
    return Pending(Finding(Cause.NO_REPLY, description, "a reply", reading.shown() or "nothing"))


@veto
def reply_unfinished(seen: Reply) -> Pending | None:
    """The reply was still being written when `reply_timeout` ran out."""
    reading = seen.reading
    if not reading.answers or (seen.ended and not seen.may_go_on):
        return None
    why = next(iter(_signs_of_work(seen)), "it was still changing")
    description = f"The reply was unfinished after {seconds(seen.reply_timeout)} ({why}): {quoted(reading.text[-100:])}"
    finding = Finding(Cause.NO_REPLY, description, "a finished reply", reading.shown())
    return Pending(reading.wording() or reading.alarm() or finding)


@veto
def too_few_replies(seen: Reply) -> Pending | None:
    """The message got fewer replies than `replies` asks for, or none from one that it names."""
    missing = seen.reading.missing_voices() if seen.reading.answers else None
    return Pending(seen.reading.wording() or seen.reading.alarm() or missing) if missing else None


@veto
def reply_lacks_expected(seen: Reply) -> Finding | Pending | None:
    """The reply does not hold what the message's `expect` asks for, or the answer to the sum."""
    reading = seen.reading
    if not reading.answers or reading.missing_voices() or not (lack := reading.unmet()):
        return None
    if not seen.ended or seen.may_go_on:
        return Pending(reading.wording() or lack) if not _signs_of_work(seen) else None
    return reading.wording() or reading.alarm() or lack


RULES: tuple[Rule[Reply], ...] = (
    message_refused,
    reply_interrupted,
    rest_of_reply_refused,
    message_not_sent,
    reply_broke_off,
    no_reply,
    reply_lacks_expected,
    too_few_replies,
    reply_unfinished,
)


def _sockets(carriers: Sequence[Request]) -> list[Request]:
    return [one.socket for one in carriers if one.socket]


def _named(channel: Request) -> str:
    return f"the socket at {channel.path[:100]}" if channel.kind == "websocket" else channel.line


def _signs_of_work(seen: Reply) -> list[str]:
    signs = {"its request is still open": seen.streaming, "it still looks busy": bool(seen.busy.animations)}
    return [*seen.busy.firm, *(words for words, showing in signs.items() if showing)]


def _break(seen: Reply) -> str | None:
    """In words, what cut the reply short."""
    since, reading = seen.send.at, seen.reading
    listening = [one for one in seen.traffic if one.is_stream or one.kind == "websocket"]
    for channel in [*(one.channel for one in seen.sent if attribution.carries(one, seen.send)), *listening]:
        what = _named(channel)
        has_ended, was_done = (channel.ended or 0) > since, (channel.end_marker_at or 0) > since
        if (channel.error_inside_at or 0) > since:
            return f"{what} sent an error event"
        was_standing = channel.kind == "websocket" and channel.started < since
        # The browser may say that a stream was aborted when the page has read it to its end.
        was_abandoned = channel.broken and not channel.size and channel.status not in statuses.WITHOUT_CONTENT
        if has_ended and not was_done and (was_standing or was_abandoned):
            return f"{what} closed"
    is_over = seen.ended and not seen.streaming
    usually_marks_its_end = seen.known and seen.known.end_marker and seen.known.punctuated
    if is_over and usually_marks_its_end and not seen.has_end_marker:
        return "its stream ended without the usual last event"
    if (alarm := reading.alarm()) and alarm.seen != excerpt(reading.text, 500):
        return f"the page says {quoted(str(alarm.seen))}"
    note = None if reading.proven() else note_after_break(reading.conversation, reading.answers[-1].blocks)
    return f"below it stands {quoted(note.text)}" if note else None
