"""Following a reply on a page until it has ended.

No one sign that it is still on its way is enough, and each sign counts only near the conversation.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.domain import awake, streams
from monitor.domain.arrival import Arrival, Growth, count_words
from monitor.domain.page import Block, BusyIndicator, Control, Item, Page
from monitor.domain.script import ReplyShape
from monitor.domain.text import words
from monitor.domain.traffic import Interaction, Request
from monitor.engine import attribution
from monitor.pilots.meaning import meant
from monitor.steps.chat.conversation import CURSORS, Answer, Conversation, conversation_on, is_label, without_reasoning
from monitor.steps.chat.language import Ending, ends_sentence, has_whole_sentence
from monitor.steps.chat.reading import Question, Reading

_BESIDE_THE_BOX = 120  # pixels
_MAX_DEPTH = 6  # levels from the box up to the part that it shares with something beside it
_LINGER = 2.5  # seconds
_STAYS, _SAVED_WITHIN = 1.3, 5  # seconds that a last reply must stay, and that the requests after it are awaited
_A_PAUSE = 0.5
_HOLDING_SENTENCE = 200  # characters; a longer text does not just ask us to wait
_MORE_MAY_COME = {False: 5, True: 10}  # seconds after such a text, by whether the page is still listening
_CHANNELS = ("fetch", "xhr", "eventsource", "websocket")
_SHORTEST_STEM = 2  # characters
_OPENING = 20  # characters
_MANY_EVENTS = 100
_CLOSE_SLACK, _MARKER_SLACK = 0.3, 1  # seconds by which the text may lag behind its request's end, or its end marker
# Seconds that a reply has to stand still. A fragment is a text that does not end as a sentence does.
_STILL_PROVEN_CLOSED, _STILL_PROVEN_SENTENCE, _STILL_PROVEN_FRAGMENT = 0.15, 0.4, 1
_STILL_PROVEN_STREAMING = 5
_STILL_IDLE_SENTENCE, _STILL_IDLE_FRAGMENT = 0.5, 1.5
_STILL_CLOSED_SENTENCE, _STILL_SENTENCE = 0.7, 3.5
_STILL_FRAGMENT, _STILL_UNSURE_FRAGMENT = 4, 10


@dataclass(frozen=True)
class Busy:
    firm: tuple[str, ...] = ()  # in words; a person could not go on chatting
    animations: tuple[str, ...] = ()  # the shapes of spinners and of parts marked busy; healthy pages leave some on
    vague: bool = False  # a button beside the box has changed into something unknown
    moving: bool = False  # any animation is near the reply, even one that was there before we sent

    def __bool__(self) -> bool:
        return bool(self.firm or self.animations)


class _Look(NamedTuple):
    """A look that found the reply changed."""

    at: float
    opening: str  # its first words
    length: int
    unseen: float  # the longest time between two looks, up to this one


class ReplyWatch:
    """What the page and its requests have shown of one reply, from the moment that the message was sent."""

    def __init__(self, question: Question, send: Interaction, idle: Page) -> None:
        """`idle` is the page before anything was typed."""
        self.question, self.send, self._idle = question, send, idle
        self._changed_at = self._now = self._busy_at = send.at
        self.reading = Reading(question, Conversation(send.before, None, None, ()), [], grew=False)
        self.busy = Busy()
        self.sent: Sequence[Request] = ()  # all that sending caused
        self.carriers: Sequence[Request] = ()  # of those, the ones that took the message
        self.channels: Sequence[Request] = ()  # where the reply came from
        self._follow_ups: Sequence[Request] = ()
        self.streaming = False  # a request that took the message is still open
        self.ended = False  # there is a reply, and the page has stopped writing it
        self.only_reasoned = self.has_end_marker = False
        self._grew = self._background = self._listening = self._busy_while_writing = False
        self.last_text = ""  # which the page may have taken away since
        self._looks: list[_Look] = []
        self._longest_answer = ""
        self._longest_gap, self._gaps_before = 0.0, awake.gaps()
        self._events = 0  # since sending, on the channel that has had the most
        self.resumed_at: float | None = None  # when more last came after a pause

    def see(self, page: Page, box: Control | None, sent: Sequence[Request], traffic: Sequence[Request]) -> None:
        """Takes in one look at the page. `sent` is what sending has caused, and `traffic` is every request."""
        carriers = [request for request in sent if attribution.carries(request, self.send)]
        carriers = carriers or [request for request in sent if request.writes or request.top or request.socket]
        self.sent, self.carriers = sent, carriers
        conversation = conversation_on(page, self.send.before, self.question.message, box)
        near = [block for block in conversation.new if conversation.holds(block, side_by_side=self.question.count > 1)]
        written = [block for block in near if not is_label(block, conversation, self.send.before)]
        seen = without_reasoning(written, conversation)
        before, after = (" ".join(block.text for block in blocks) for blocks in (self.reading.seen, seen))
        if after != before:
            # A holding sentence may be no answer at all. What follows it then came by some other request.
            ends = [None if request.socket else request.ended for request in carriers]
            all_answered = all(end and page.at - end >= _A_PAUSE for end in ends)
            had_begun = self.reading.answers or (before and carriers and all_answered)
            if had_begun and page.at - self._changed_at >= _A_PAUSE:
                self.resumed_at = page.at
            self._grew |= len(seen) == len(self.reading.seen) and _continues(before, after)
            self._changed_at = page.at
        self.reading = Reading(self.question, conversation, seen, grew=self._grew)
        self.last_text = self.reading.text or self.last_text
        self._see_growth(page)
        self.only_reasoned = bool(written) and not seen
        self.busy, self._now = _busy_signs(conversation, seen, self._idle, self.send.before), page.at
        self._see_requests(traffic)
        if self.busy or self.streaming:
            self._busy_at = page.at
            self._busy_while_writing |= bool(self.busy and self.reading.answers)
        self.ended = self._has_ended()

    @property
    def steady(self) -> float:
        """Seconds since the reply last changed."""
        return self._now - self._changed_at

    @property
    def left_to_stay(self) -> float:
        """Seconds for which a last reply that has ended must still stay on the page."""
        return max(_STAYS - self.steady, 0) if self.ended and self.question.is_last else 0

    @property
    def first_text_at(self) -> float | None:
        return next((look.at for look in self._looks_at_reply()), None)

    @property
    def arrival(self) -> Arrival:
        """How the reply was drawn. Of several side by side, the longest counts."""
        looks, text = self._looks_at_reply(), self._longest_answer
        # A fast model's reply may be whole at the first look too, but it comes in about as many events as it has words.
        in_one_piece = len(looks) == 1 and self._events < min(count_words(text) / 2, _MANY_EVENTS)
        growth = [Growth(look.at - self.send.at, look.length) for look in looks]
        return Arrival.of(text, growth, in_one_piece=in_one_piece, unseen=looks[0].unseen if looks else 0)

    @property
    def completed_at(self) -> float:
        return self._changed_at if self.busy or self.streaming else max(self._changed_at, self._busy_at)

    @property
    def looks_busy(self) -> bool:
        return any(shape not in self.question.lingering for shape in self.busy.animations)

    @property
    def finishes(self) -> list[Request]:
        """The channels that gave a finish reason. For one reply only the last counts, since a page may try again."""
        finished = [channel for channel in self.channels if (channel.finish_reason_at or 0) > self.send.at]
        return sorted(finished, key=lambda channel: channel.finish_reason_at or 0)[-self.question.count :]

    def may_go_on(self) -> bool:
        """Whether to wait for more. An assistant may say "one moment", and send the answer or an error later."""
        reading = self.reading
        if self._may_be_replaced():
            return True
        if reading.proven() or self.question.is_known_reply(reading.text):
            return False
        if len(reading.text) > _HOLDING_SENTENCE or self._went_idle or self.has_end_marker:
            return self.question.must_meet_expect and self.steady < _LINGER
        return self.steady < _MORE_MAY_COME[self._listening]

    def ending(self, reply: Answer) -> Ending:
        lacks_an_end, reasons = self.reading.lacks_an_end(reply), [channel.finish_reason for channel in self.finishes]
        if any(map(streams.is_token_limit, reasons)) and (len(reasons) == 1 or lacks_an_end):
            return Ending.TOKEN_LIMIT
        if not lacks_an_end:
            return Ending.WHOLE
        if reasons:
            return Ending.FINISHED
        is_streamed = any(request.is_stream or request.socket for request in self.sent)
        usual = self.question.usual_shape
        punctuates = has_whole_sentence(reply.text) or (usual and usual.punctuated)
        if not (self._grew and is_streamed and punctuates) or self.has_end_marker:
            return Ending.NO_FULL_STOP
        return Ending.UNMARKED if self._is_closed else Ending.SILENT

    def shape(self) -> ReplyShape | None:
        """Returns how the finished reply was drawn, for the script to keep."""
        reading, conversation = self.reading, self.reading.conversation
        if not conversation.echo:
            return None
        main = max((block for answer in reading.answers for block in answer.blocks), key=lambda block: len(block.text))
        return ReplyShape(
            reply=conversation.shape_of(main),
            look=main.look,
            message=conversation.shape_of(conversation.echo),
            lingering=tuple(sorted(set(self.busy.animations) - {"cursor"})),
            punctuated=ends_sentence(reading.text),
            end_marker=self.has_end_marker,
        )

    @property
    def _is_closed(self) -> bool:
        """Whether a request or an event has said that the reply is over."""
        has_request_ended = any(request.ended and not request.socket for request in self.carriers)
        return self.has_end_marker or (has_request_ended and not self.streaming)

    @property
    def _went_idle(self) -> bool:
        return self._busy_while_writing and not self.busy

    def _has_ended(self) -> bool:
        reading, steady = self.reading, self.steady
        sentence, proven = ends_sentence(reading.text), reading.proven()
        if not reading.answers or self.busy.firm:
            return False
        if self.looks_busy:
            return self._has_outlasted_animation()
        if self.streaming:  # some servers leave the stream open after the last word
            return (self._went_idle and steady >= _LINGER) or (proven and steady >= _STILL_PROVEN_STREAMING)
        has_just_closed = any((request.ended or 0) > self._changed_at - _CLOSE_SLACK for request in self.carriers)
        closed = self._busy_while_writing or has_just_closed
        # The less a page says about being done, the longer its text has to stand still.
        if proven and closed:
            return steady >= _STILL_PROVEN_CLOSED
        if proven:
            return steady >= (_STILL_PROVEN_SENTENCE if sentence else _STILL_PROVEN_FRAGMENT)
        unsure = self._background or self.busy.vague or not reading.conversation.echo
        if self._went_idle:
            idle_for = min(steady, self._now - self._busy_at)
            return idle_for >= (_STILL_IDLE_SENTENCE if sentence else _STILL_IDLE_FRAGMENT)
        if sentence:
            return steady >= (_STILL_CLOSED_SENTENCE if closed and not unsure else _STILL_SENTENCE)
        return steady >= (_STILL_UNSURE_FRAGMENT if unsure else _STILL_FRAGMENT)

    def _has_outlasted_animation(self) -> bool:
        """Whether to stop waiting for an animation, such as a status dot, that may never go.

        Unless the reply is proven, a cross-check then has to show that it is one.
        """
        reading = self.reading
        if (self.streaming and not self.has_end_marker) or reading.unmet():
            return False
        expects_more = self._background or self._listening
        is_over = self.has_end_marker or (self._is_closed and self._grew and not expects_more)
        if reading.proven() or is_over:
            return self.steady >= _LINGER
        return (self._is_closed or not reading.stops_short()) and self.steady >= self.question.timeout / 2

    def _may_be_replaced(self) -> bool:
        """Whether the page may yet swap the streamed reply for its saved copy, which may be empty."""
        due = [request for request in self._follow_ups if request.started < self._changed_at + _STAYS]
        is_due = any(request.ended is None or self._now < request.ended + _CLOSE_SLACK for request in due)
        is_unread = any(request.reading for request in self.carriers)
        return self.steady < (_SAVED_WITHIN if is_due else _STAYS if self.question.is_last or is_unread else 0)

    def _see_growth(self, page: Page) -> None:
        self._longest_gap = max(self._longest_gap, page.at - self._now)
        text = max((reply.text for reply in self.reading.replies()), key=len, default="")
        if text and text != self._longest_answer:
            self._longest_answer, unseen = text, self._longest_gap + awake.gaps() - self._gaps_before
            self._looks.append(_Look(page.at, words(text[:_OPENING]), len(text), unseen))

    def _looks_at_reply(self) -> list[_Look]:
        """Returns the looks since the reply began. A status line that it has replaced was no part of it."""
        shown = words(self.last_text)
        began = next((number for number, look in enumerate(self._looks) if look.opening in shown), 0)
        return self._looks[began:]

    def _see_requests(self, traffic: Sequence[Request]) -> None:
        carriers, taken = self.carriers, set(map(id, self.carriers))
        others = [request for request in traffic if request.kind in _CHANNELS and id(request) not in taken]
        since = [request for request in others if request.started >= self.send.at and request.kind != "websocket"]
        polls = {request.route for request in others if self._idle.at < request.started < self.send.at}
        self._follow_ups = [request for request in since if not request.is_stream and request.route not in polls]
        self.channels = self._channels(others)
        times = [request.channel.event_times or () for request in (*carriers, *others)]
        self._events = max((sum(at > self.send.at for at in list(events)) for events in times), default=0)
        self.streaming = any(request.ended is None and not request.failed for request in carriers)
        self._background = any(request.ended is None for request in since)
        self._listening = len(since) > 1 or any(request.ended is None and not request.size for request in others)
        markers = [request.channel.end_marker_at or 0 for request in carriers]
        self.has_end_marker = any(at >= self._changed_at - _MARKER_SLACK for at in markers)

    def _channels(self, others: Sequence[Request]) -> list[Request]:
        """Returns where the reply came from, which may be a stream that was already open.

        A channel with far less text than the page shows only made a title or the like.
        """
        channels = list({id(request.channel): request.channel for request in self.carriers}.values())
        if not any((channel.text_at or 0) > self.send.at for channel in channels):
            channels += [other for other in others if (other.text_at or 0) > self.send.at and other not in channels]
        shown = len(self.reading.text) // self.question.count
        return [channel for channel in channels if not 0 < channel.text_length < min(shown, _HOLDING_SENTENCE) / 2]


def _busy_signs(conversation: Conversation, reply: Sequence[Block], idle: Page, typed: Page) -> Busy:
    """Finds the signs of work near the reply. `idle` is the page before we typed, and `typed` the page as we sent."""
    page, box = conversation.page, conversation.box
    known = {control.ref for control in page.controls_new_since(idle)}
    new = [control for control in page.controls_new_since(typed) if control.ref in known and control.role != "link"]
    fresh = [sign for sign in _new_signs(page, typed) if _is_near(sign, conversation, reply)]
    latest = [sign for sign in page.signs if not _is_in_earlier_message(sign, conversation)]
    was_writable = not any(control.read_only for control in idle.controls if box and control.name == box.name)
    firm = {
        "a stop button is showing": any(_stops(control, box) for control in new),
        "the message box is disabled": box is not None and (box.disabled or (box.read_only and was_writable)),
    }
    cursor = ["cursor"] if reply and reply[-1].text[-1] in CURSORS[:-1] else []
    return Busy(
        firm=tuple(words for words, showing in firm.items() if showing),
        animations=(*(sign.shape for sign in fresh), *cursor),
        moving=bool(cursor) or any(_is_near(sign, conversation, reply) for sign in latest),
        vague=any(not control.name and _is_beside(control, box) and not conversation.holds(control) for control in new),
    )


def _stops(control: Control, box: Control | None) -> bool:
    about = meant(control)
    return not control.disabled and ("stop" in about or ("cancel" in about and _is_beside(control, box)))


def _new_signs(page: Page, before: Page) -> list[BusyIndicator]:
    old_nodes, old_shapes = {sign.node for sign in before.signs}, Counter(sign.shape for sign in before.signs)
    more = Counter(sign.shape for sign in page.signs) - old_shapes
    return [sign for sign in page.signs if sign.node not in old_nodes and sign.shape in more]


def _is_near(sign: BusyIndicator, conversation: Conversation, reply: Sequence[Block]) -> bool:
    if reply and sign.node in reply[-1].path:
        return True
    if conversation.holds(sign, side_by_side=True):
        return not reply or sign.order > reply[0].order  # one in front of the text decorates an avatar
    return _is_beside(sign, conversation.box)


def _is_in_earlier_message(sign: BusyIndicator, conversation: Conversation) -> bool:
    echo, box = conversation.echo, conversation.box
    return bool(echo and box and sign.shared_depth(echo) > echo.shared_depth(box) and not conversation.holds(sign))


def _is_beside(item: Item, box: Control | None) -> bool:
    if box is None:
        return False
    return item.box.gap(box.box) <= _BESIDE_THE_BOX and len(box.path) - item.shared_depth(box) <= _MAX_DEPTH


def _continues(before: str, after: str) -> bool:
    """Whether text is being written out, as models do and notices do not."""
    stem = before.rstrip(CURSORS + " ")
    return len(stem) >= _SHORTEST_STEM and after.startswith(stem) and len(after.split()) > len(stem.split())
