"""How a reply's arrival is measured and judged, on written-down times."""

import pytest

from monitor.domain.arrival import Arrival, Growth
from monitor.domain.script import ReplyMemory, Streamed, Streaming
from monitor.steps.chat.pace import Pace, no_longer_streams
from monitor.steps.chat.watch import ReplyWatch
from tests.rules.assistants import QUESTION
from tests.rules.cases.chat import BEFORE, BOX, SEND, chat_page, question, took_message
from tests.rules.recorded import click
from tests.support.endpoints import ABOUT_REFUNDS, in_words

USUAL = Streamed(words=40, began_ms=700, words_per_second=20)
KNOWN = Streaming(good=(USUAL,))


def arrival(words=40, start=0.5, each=0.05, *, in_one_piece=False, unseen=0):
    growth = [Growth(start + each * number, 5 * (number + 1)) for number in range(words)]
    return Arrival.of("word " * words, growth, in_one_piece=in_one_piece, unseen=unseen)


def test_words_a_second_leaves_out_the_wait_for_the_first():
    assert arrival(start=9).words_per_second == 20
    assert (
        Arrival.of("你好" * 40, [Growth(n / 20, 2 * n) for n in range(1, 41)], in_one_piece=False, unseen=0).words == 40
    )


@pytest.mark.parametrize("unmeasured", [arrival(each=0), arrival(words=2), arrival(unseen=3), arrival(words=0)])
def test_words_a_second_is_absent_where_it_cannot_be_measured(unmeasured):
    assert unmeasured.words_per_second is None and Pace(unmeasured, Streaming()).streamed is None


@pytest.mark.parametrize(
    ("now", "is_degraded"),
    [
        pytest.param(arrival(), False, id="as before"),
        pytest.param(arrival(start=2.5, each=0.001), True, id="buffered"),
        pytest.param(arrival(each=0, in_one_piece=True), True, id="in one piece"),
        pytest.param(arrival(each=0.001), False, id="a faster model"),
        pytest.param(arrival(words=200, start=9, each=0.01), False, id="a faster model that thinks first"),
        pytest.param(arrival(start=5), False, id="late and streamed"),
        pytest.param(arrival(words=15, start=2.5, each=0, in_one_piece=True), False, id="much shorter"),
        pytest.param(arrival(start=2.5, each=0, unseen=2), False, id="a busy monitor"),
    ],
)
def test_only_a_reply_that_is_held_back_or_sent_whole_no_longer_streams(now, is_degraded):
    assert bool(no_longer_streams.test(Pace(now, KNOWN))) == is_degraded
    assert not no_longer_streams.test(Pace(now, Streaming()))


def test_a_busy_monitor_does_not_end_it_either():
    stopped = KNOWN.model_copy(update={"has_stopped": True})
    assert no_longer_streams.test(Pace(arrival(start=2.5, each=0, unseen=2), stopped))


@pytest.mark.parametrize("brief", [arrival(words=6, each=0.3), arrival(each=0.01)], ids=["short", "fast"])
def test_a_short_or_fast_reply_teaches_nothing(brief):
    assert brief.words_per_second and not Pace(brief, Streaming()).streamed


def test_what_is_learned_comes_to_rest_and_one_odd_run_does_not_move_it():
    settled = Streaming(good=(USUAL,) * 5)
    assert settled.adding(USUAL.model_copy(update={"began_ms": 800})) == settled
    assert settled.adding(USUAL.model_copy(update={"began_ms": 9000})).usual == USUAL


def test_once_accepted_it_is_learned_again_only_from_many_streams_in_a_row():
    memory, phrases = ReplyMemory(streaming={"1": KNOWN.model_copy(update={"has_stopped": True})}).accepted()
    streaming = memory.streaming["1"]
    for _ in range(30):
        streaming = streaming.adding(USUAL).adding(USUAL).not_streamed()
    assert (phrases, streaming.usual) == (["a reply that comes all at once"], None)
    for _ in range(11):
        streaming = streaming.adding(USUAL)
    assert streaming.usual == USUAL


def watched(*looks):
    """The message is sent at second 10, and each look is a time and the reply by then."""
    watch, sent = (
        ReplyWatch(question(), click(SEND, BEFORE, submits=True, carried=(QUESTION,)), BEFORE),
        [took_message()],
    )
    for at, reply in looks:
        watch.see(chat_page([QUESTION, *filter(None, [reply])], at), BOX, sent, sent)
    return watch


def test_a_status_line_that_the_reply_replaces_is_not_its_first_text():
    status, words = "Looking through the hotel handbook for you.", in_words(ABOUT_REFUNDS)
    growing = [(14 + count / 10, "".join(words[:count]).strip()) for count in range(2, len(words) + 1)]
    watch = watched(*((10 + n / 4, status) for n in range(1, 16)), *growing)
    assert watch.first_text_at == 14.2 and watch.arrival.words_per_second == pytest.approx(10, rel=0.15)


def test_a_page_that_was_not_looked_at_for_a_while_cannot_tell():
    waiting = [(10 + n / 4, "") for n in range(1, 12)]
    assert no_longer_streams.test(Pace(watched(*waiting, (13, ABOUT_REFUNDS)).arrival, KNOWN))
    assert not no_longer_streams.test(Pace(watched(waiting[0], (13, ABOUT_REFUNDS)).arrival, KNOWN))
