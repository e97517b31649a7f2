"""Signs that a reply is still on its way. No one sign is enough, and each counts only near the conversation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from monitor.domain.page import Block, BusyIndicator, Control, Item, Page
from monitor.domain.script import ReplyShape
from monitor.domain.traffic import Request
from monitor.pilots.meaning import meant
from monitor.steps.chat.conversation import CURSORS, Conversation, ends_sentence, is_label, read, without_reasoning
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


def busy_signs(conversation: Conversation, reply: Sequence[Block], idle: Page, typed: Page) -> Busy:
    """`idle` is the page before we typed, and `typed` the page as we sent."""
    page, box = conversation.page, conversation.box
    known = {control.ref for control in page.controls_new_since(idle)}
    new = [control for control in page.controls_new_since(typed) if control.ref in known and control.role != "link"]
    fresh = [sign for sign in _new_signs(page, typed) if _is_near(sign, conversation, reply)]
    latest = [sign for sign in page.signs if not _is_in_earlier_message(sign, conversation)]
    was_writable = not any(one.read_only for one in idle.controls if box and one.name == box.name)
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
    return bool(echo and box and sign.kinship(echo) > echo.kinship(box) and not conversation.holds(sign))


def _is_beside(item: Item, box: Control | None) -> bool:
    if box is None:
        return False
    return item.box.gap(box.box) <= _BESIDE_THE_BOX and len(box.path) - item.kinship(box) <= _MAX_DEPTH


class ReplyWatch:
    def __init__(
        self,
        question: Question,
        idle: Page,
        typed: Page,
        sent_at: float,
        known: ReplyShape | None,
        is_known: Callable[[str], bool] = lambda _: False,
        *,
        lingering: Sequence[str] = (),
        patience: float = 30,
        is_last: bool = False,
    ) -> None:
        """`is_known` says whether a text has been this message's whole reply before.

        `lingering` are the animations that mean nothing, and `patience` is how long any other holds a steady reply.
        """
        self._lingering, self._patience, self._is_last = lingering, patience, is_last
        self.question, self.known, self.sent_at = question, known, sent_at
        self._idle, self._typed, self._is_known = idle, typed, is_known
        self._changed_at = self._now = self._busy_at = sent_at
        self.reading = Reading(question, Conversation(typed, None, None, ()), [], known, grew=False)
        self.busy = Busy()
        self.streaming = self.grew = self.only_reasoned = False
        self.carriers: Sequence[Request] = ()
        self._background = self._listening = self._busy_while_writing = self._end_marker = False
        self.channels: Sequence[Request] = ()  # where the reply came from
        self._follow_ups: Sequence[Request] = ()
        self.last_text = ""  # which the page may have taken away since
        self.first_text_at: float | None = None
        self.resumed_at: float | None = None  # when more last came after a pause

    @property
    def steady(self) -> float:
        """Seconds since the reply last changed."""
        return self._now - self._changed_at

    @property
    def completed_at(self) -> float:
        return self._changed_at if self.busy or self.streaming else max(self._changed_at, self._busy_at)

    @property
    def has_end_marker(self) -> bool:
        return self._end_marker

    @property
    def looks_busy(self) -> bool:
        return any(shape not in self._lingering for shape in self.busy.animations)

    @property
    def is_closed(self) -> bool:
        """Whether a request or an event has said that the reply is over."""
        return self._end_marker or any(one.ended and not one.socket for one in self.carriers) and not self.streaming

    @property
    def finishes(self) -> list[Request]:
        """The channels that gave a finish reason. For one reply only the last counts, since a page may try again."""
        finished = [one for one in self.channels if (one.finish_reason_at or 0) > self.sent_at]
        return sorted(finished, key=lambda one: one.finish_reason_at or 0)[-self.question.count :]

    def see(self, page: Page, box: Control | None, carriers: Sequence[Request], traffic: Sequence[Request]) -> None:
        """`carriers` are the requests that took the message, and `traffic` is every request."""
        conversation = read(page, self._typed, self.question.message, box)
        near = [one for one in conversation.new if conversation.holds(one, side_by_side=self.question.count > 1)]
        written = [block for block in near if not is_label(block, conversation, self._typed)]
        seen = without_reasoning(written, conversation)
        before, after = (" ".join(block.text for block in blocks) for blocks in (self.reading.seen, seen))
        if after != before:
            # A holding sentence may be no answer at all. What follows it then came by some other request.
            all_answered = all(one.ended and not one.socket and page.at - one.ended >= _A_PAUSE for one in carriers)
            had_begun = self.reading.answers or (before and carriers and all_answered)
            if had_begun and page.at - self._changed_at >= _A_PAUSE:
                self.resumed_at = page.at
            self.grew |= len(seen) == len(self.reading.seen) and _continues(before, after)
            self._changed_at = page.at
        self.reading = Reading(self.question, conversation, seen, self.known, grew=self.grew)
        self.last_text = self.reading.text or self.last_text
        self.only_reasoned = bool(written) and not seen
        self.busy, self._now = busy_signs(conversation, seen, self._idle, self._typed), page.at
        self._hear(carriers, traffic)
        if self.busy or self.streaming:
            self._busy_at = page.at
            self._busy_while_writing |= bool(self.busy and self.reading.answers)
        if self.reading.answers and self.first_text_at is None:
            self.first_text_at = page.at

    def ended(self) -> bool:
        """There is a reply, and the page has stopped writing it."""
        reading, steady = self.reading, self.steady
        sentence, proven = ends_sentence(reading.text), reading.proven()
        if not reading.answers or self.busy.firm:
            return False
        if self.looks_busy:
            return self._has_outlasted_animation()
        if self.streaming:  # some servers leave the stream open after the last word
            return (self._went_idle and steady >= _LINGER) or (proven and steady >= _STILL_PROVEN_STREAMING)
        closed = self._busy_while_writing or any(
            (one.ended or 0) > self._changed_at - _CLOSE_SLACK for one in self.carriers
        )
        # The less a page says about being done, the longer its text has to stand still.
        if proven and closed:
            return steady >= _STILL_PROVEN_CLOSED
        if proven:
            return steady >= (_STILL_PROVEN_SENTENCE if sentence else _STILL_PROVEN_FRAGMENT)
        unsure = self._background or self.busy.vague or not reading.conversation.echo
        if self._went_idle:
            return min(steady, self._now - self._busy_at) >= (
                _STILL_IDLE_SENTENCE if sentence else _STILL_IDLE_FRAGMENT
            )
        if sentence:
            return steady >= (_STILL_CLOSED_SENTENCE if closed and not unsure else _STILL_SENTENCE)
        return steady >= (_STILL_UNSURE_FRAGMENT if unsure else _STILL_FRAGMENT)

    def may_go_on(self) -> bool:
        """An assistant may say "one moment", and send the answer, or an error, some seconds later."""
        reading = self.reading
        if self._may_be_replaced():
            return True
        if reading.proven() or self._is_known(reading.text):
            return False
        if len(reading.text) > _HOLDING_SENTENCE or self._went_idle or self._end_marker:
            return self.question.must_meet_expect and self.steady < _LINGER
        return self.steady < _MORE_MAY_COME[self._listening]

    def shape(self) -> ReplyShape | None:
        """Of the reply that has just been verified."""
        lingering = tuple(sorted(set(self.busy.animations) - {"cursor"}))
        ending = {"punctuated": ends_sentence(self.reading.text), "end_marker": self._end_marker}
        shape = self.reading.shape(lingering)
        return shape and shape.model_copy(update=ending)

    @property
    def _went_idle(self) -> bool:
        return self._busy_while_writing and not self.busy

    def _has_outlasted_animation(self) -> bool:
        """A status dot may never go. Unless the reply is proven, a cross-check then has to show that it is one."""
        reading = self.reading
        if (self.streaming and not self._end_marker) or reading.unmet():
            return False
        is_over = self._end_marker or (self.is_closed and self.grew and not self._background and not self._listening)
        if reading.proven() or is_over:
            return self.steady >= _LINGER
        return (self.is_closed or not reading.stops_short()) and self.steady >= self._patience

    def _may_be_replaced(self) -> bool:
        """Pages swap a streamed reply for its saved copy, which may be empty."""
        due = [one for one in self._follow_ups if one.started < self._changed_at + _STAYS]
        is_due = any(one.ended is None or self._now < one.ended + _CLOSE_SLACK for one in due)
        is_unread = any(one.reading for one in self.carriers)
        return self.steady < (_SAVED_WITHIN if is_due else _STAYS if self._is_last or is_unread else 0)

    def _hear(self, carriers: Sequence[Request], traffic: Sequence[Request]) -> None:
        taken = set(map(id, carriers))
        others = [one for one in traffic if one.kind in _CHANNELS and id(one) not in taken]
        since = [one for one in others if one.started >= self.sent_at and one.kind != "websocket"]
        polls = {one.route for one in others if self._idle.at < one.started < self.sent_at}
        self._follow_ups = [one for one in since if not one.is_stream and one.route not in polls]
        self.carriers, self.channels = carriers, self._channels(carriers, others)
        self.streaming = any(request.ended is None and not request.failed for request in carriers)
        self._background = any(one.ended is None for one in since)
        self._listening = len(since) > 1 or any(one.ended is None and not one.size for one in others)
        self._end_marker = any((one.channel.end_marker_at or 0) >= self._changed_at - _MARKER_SLACK for one in carriers)

    def _channels(self, carriers: Sequence[Request], others: Sequence[Request]) -> list[Request]:
        """The answer may come on a stream that was already open. One with far less text only made a title or so."""
        own = list({id(one.channel): one.channel for one in carriers}.values())
        if not any((one.text_at or 0) > self.sent_at for one in own):
            own += [one for one in others if (one.text_at or 0) > self.sent_at and one not in own]
        shown = len(self.reading.text) // self.question.count
        return [one for one in own if not 0 < one.text_length < min(shown, _HOLDING_SENTENCE) / 2]


def _continues(before: str, after: str) -> bool:
    """Whether text is being written out, as models do and notices do not."""
    stem = before.rstrip(CURSORS + " ")
    return len(stem) >= _SHORTEST_STEM and after.startswith(stem) and len(after.split()) > len(stem.split())
