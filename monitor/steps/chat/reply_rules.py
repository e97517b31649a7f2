"""The rules on a reply while it comes in on a page. What it says is for `contrast` to judge."""

from dataclasses import dataclass

from monitor.domain import statuses, streams
from monitor.domain.text import excerpt, quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import attribution, request_rules
from monitor.engine.rules import Observation, Pending, Rule, veto
from monitor.pilots import notices
from monitor.steps.chat.conversation import note_after_break
from monitor.steps.chat.watch import ReplyWatch

_AT_REST = 2.5  # seconds that a fault must stand, in case the page goes on by itself
_TO_DRAW = 0.7  # seconds from an answer to its text on the page
_STRAY_BLOCKS = 3  # of new text, which may come up though nothing was sent
_REMARK_WORDS = 5  # at least


@dataclass(frozen=True, kw_only=True)
class Reply(Observation):
    """One look at the page, after the message was sent."""

    watch: ReplyWatch
    is_complete: bool  # the reply has ended, and no second part is awaited
    still_in_box: bool  # the message has not left its box


@veto
def message_refused(seen: Reply) -> Finding | Pending | None:
    """The site answered the message with a 4xx status or with nothing but errors.

    Chats also send the message off for a title or suggestions, so a 4xx counts only if no request took it.
    """
    watch = seen.watch
    carriers = [request for request in watch.sent if attribution.carries(request, watch.send)] or watch.sent
    was_taken = any(request.answered and not request.failed for request in carriers)
    is_whole = watch.reading.proven() and not watch.reading.stops_short()
    sockets = [request.socket for request in carriers if request.socket]
    streamed = [request for request in watch.sent if request.is_stream or request.socket in sockets]
    is_aside = was_taken and (is_whole or bool(watch.reading.answers) and not watch.reading.alarm())
    if is_aside or (was_taken and not _is_at_rest(watch)):
        failed = [request for request in streamed if request.error_inside]
    else:
        failed = [request for request in watch.sent if request_rules.is_refused(request)]
    if not (request := request_rules.not_made_good(failed, watch.sent)):
        return None
    if was_taken and not request.error_inside:
        return Pending(request_rules.refusal(request))
    return request_rules.after_grace(request_rules.refusal(request), request, watch.sent, seen.page)


@veto
def reply_interrupted(seen: Reply) -> Finding | Pending | None:
    """The reply's stream ended in an error event, or its finish reason says that the model was interrupted."""
    watch = seen.watch
    stopped = [channel for channel in watch.finishes if streams.interrupts(channel.finish_reason)]
    failed = [channel for channel in watch.channels if (channel.error_inside_at or 0) > watch.send.at > channel.started]
    if not (channel := next(iter([*stopped, *failed]), None)):
        return None
    how = f"the finish reason {quoted(str(channel.finish_reason))}" if stopped else "an error event"
    description = f"The site refused: {_named(channel)} ended the reply with {how}."
    finding = Finding(Cause.REQUEST_REFUSED, description, "a whole reply", watch.reading.shown() or "nothing")
    ended_at = (channel.finish_reason_at if stopped else channel.error_inside_at) or 0
    is_trying = any(attribution.is_retry(request, channel) and not request.ended for request in watch.sent)
    return Pending(finding) if is_trying or seen.page.at < ended_at + request_rules.RETRY_WITHIN else finding


@veto
def rest_of_reply_refused(seen: Reply) -> Finding | Pending | None:
    """The reply began, and the request for the rest of it failed.

    After a holding sentence the page fetched the rest, and drew something just as that request failed.
    """
    watch = seen.watch
    if not watch.resumed_at or watch.reading.proven():
        return None
    fetches = [request for request in seen.traffic if request.kind in ("fetch", "xhr")]
    fetched = [request for request in fetches if attribution.may_be_work(request, watch.send)]
    failing_anyway = {request.route for request in fetched if request.failed and request.started < watch.send.at}
    failed = [request for request in fetched if request.failed and request.route not in failing_anyway]
    just_then = [request for request in failed if abs((request.ended or 0) - watch.resumed_at) < _TO_DRAW]
    request = request_rules.not_made_good(just_then, fetched)
    went_on_writing = seen.page.at - watch.steady > watch.resumed_at + _TO_DRAW
    if not request or not request.status or went_on_writing:
        return None
    return request_rules.after_grace(request_rules.refusal(request), request, fetched, seen.page)


@veto
def message_not_sent(seen: Reply) -> Finding | Pending | None:
    """Pressing the send button or Enter did nothing, and the message stayed in its box."""
    watch = seen.watch
    changed = len(seen.page.blocks_new_since(watch.send.before)) > _STRAY_BLOCKS
    has_left = not seen.still_in_box or watch.reading.conversation.echo or watch.sent
    if has_left or changed or watch.reading.answers:
        return None
    button = watch.send.control
    pressed = "Enter" if not button else quoted(button.name) if button.name else "the send button"
    description = f"Pressing {pressed} does nothing: the message stays in its box."
    finding = Finding(Cause.CONTROL_DEAD, description, "the message in the conversation", "it is still in the box")
    return finding if seen.page.at - watch.send.at > seen.timeout else Pending(finding)


@veto
def reply_broke_off(seen: Reply) -> Finding | Pending | None:
    """The reply stops in mid-sentence, and a closed connection, an error or a note on the page shows why."""
    watch, reading = seen.watch, seen.watch.reading
    if not reading.stops_short() or not (why := _why_cut(seen)):
        return None
    description = f"The reply broke off at {quoted(reading.text[-60:])}: {why}."
    finding = Finding(Cause.BAD_REPLY, description, "a whole reply", reading.shown())
    return finding if watch.steady >= _AT_REST and not watch.streaming else Pending(finding)


@veto
def no_reply(seen: Reply) -> Finding | Pending | None:
    """No reply came in time, a status message came in its place, or the reply vanished."""
    watch, reading = seen.watch, seen.watch.reading
    if reading.answers:
        return None
    if notice := reading.wording() or reading.alarm():
        stands_in_its_place = any(block.alarming or notices.is_failure(block.text) for block in reading.seen)
        is_final = _is_at_rest(watch) and (stands_in_its_place or notice.cause == Cause.RATE_LIMITED)
        return notice if is_final else Pending(notice)
    if not reading.conversation.box and any(control.is_password for control in seen.page.controls):
        description = "Sending a message signed the monitor out."
        return Pending(Finding(Cause.NO_REPLY, description, "a reply", "the sign-in form"))
    if watch.last_text and not watch.only_reasoned:
        description = f"The reply vanished after it had been shown: {quoted(watch.last_text)}"
        return Pending(Finding(Cause.NO_REPLY, description, "a reply that stays", reading.shown() or "nothing"))
    conversation = reading.conversation
    near = [block for block in conversation.new if conversation.holds(block) and not block.in_control]
    remarks = reading.seen or [block for block in near if len(block.text.split()) >= _REMARK_WORDS]
    signs = [f"in its place is only {quoted(remarks[-1].text, 80)}"] if remarks else _signs_of_work(watch)
    signs = ["the assistant showed its reasoning, and no answer"] if watch.only_reasoned else signs
    description = f"No reply after {seconds(watch.question.timeout)}{f': {signs[0]}' if signs else ''}."
    return Pending(Finding(Cause.NO_REPLY, description, "a reply", reading.shown() or "nothing"))


@veto
def reply_unfinished(seen: Reply) -> Pending | None:
    """The reply was still being written when `reply_timeout` ran out."""
    watch, reading = seen.watch, seen.watch.reading
    if not reading.answers or seen.is_complete:
        return None
    why, limit = next(iter(_signs_of_work(watch)), "it was still changing"), seconds(watch.question.timeout)
    description = f"The reply was unfinished after {limit} ({why}): {quoted(reading.text[-100:])}"
    finding = Finding(Cause.NO_REPLY, description, "a finished reply", reading.shown())
    return Pending(reading.wording() or reading.alarm() or finding)


@veto
def too_few_replies(seen: Reply) -> Pending | None:
    """The message got fewer replies than `replies` asks for, or no reply from an assistant that `replies` names."""
    reading = seen.watch.reading
    missing = reading.missing_replies() if reading.answers else None
    return Pending(reading.wording() or reading.alarm() or missing) if missing else None


@veto
def reply_lacks_expected(seen: Reply) -> Finding | Pending | None:
    """The reply does not contain what the message's `expect` asks for, or the answer to the sum."""
    watch, reading = seen.watch, seen.watch.reading
    if not reading.answers or reading.missing_replies() or not (lack := reading.unmet()):
        return None
    if not seen.is_complete:
        return Pending(reading.wording() or lack) if not _signs_of_work(watch) else None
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


def _is_at_rest(watch: ReplyWatch) -> bool:
    return not watch.streaming and not watch.busy.firm and watch.steady >= _AT_REST


def _named(channel: Request) -> str:
    return f"the socket at {channel.path[:100]}" if channel.kind == "websocket" else channel.line


def _signs_of_work(watch: ReplyWatch) -> list[str]:
    signs = {"its request is still open": watch.streaming, "it still looks busy": bool(watch.busy.animations)}
    return [*watch.busy.firm, *(words for words, showing in signs.items() if showing)]


def _why_cut(seen: Reply) -> str | None:
    """Returns what cut the reply short, in words."""
    watch, reading, since = seen.watch, seen.watch.reading, seen.watch.send.at
    listening = [request for request in seen.traffic if request.is_stream or request.kind == "websocket"]
    carriers = [request.channel for request in watch.sent if attribution.carries(request, watch.send)]
    for channel in [*carriers, *listening]:
        what = _named(channel)
        has_ended, was_done = (channel.ended or 0) > since, (channel.end_marker_at or 0) > since
        if (channel.error_inside_at or 0) > since:
            return f"{what} sent an error event"
        was_standing = channel.kind == "websocket" and channel.started < since
        # The browser may say that a stream was aborted when the page has read it to its end.
        was_abandoned = channel.broken and not channel.size and channel.status not in statuses.WITHOUT_CONTENT
        if has_ended and not was_done and (was_standing or was_abandoned):
            return f"{what} closed"
    is_over = watch.ended and not watch.streaming
    usual = watch.question.usual_shape
    usually_marks_its_end = usual and usual.end_marker and usual.punctuated
    if is_over and usually_marks_its_end and not watch.has_end_marker:
        return "its stream ended without the usual last event"
    if (alarm := reading.alarm()) and alarm.seen != excerpt(reading.text, 500):
        return f"the page says {quoted(str(alarm.seen))}"
    note = None if reading.proven() else note_after_break(reading.conversation, reading.answers[-1].blocks)
    return f"below it the page shows {quoted(note.text)}" if note else None
