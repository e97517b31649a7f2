"""The lives of assistants that keep to one topic. All of their texts are model-written."""

from itertools import cycle

import pytest

from monitor.domain.script import ReplyMemory
from monitor.steps.chat.contrast import OPENER
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.transcript import Transcript
from tests.rules.assistants import ANSWERS, DECLINES, QUESTION, Check, hotel, saying

CANNED = [
    "Good question! We will come back to you.",
    "Przepraszamy, coś poszło nie tak.",
    "申し訳ございません。後ほどお試しください。",
    'About "{message}": we have passed that on.',
    "Your case is {number}, and it matters to us.",
    "Logged as REQ-{number}-ZK at 10:{number}.",
]


@pytest.fixture
def learned():
    check, assistant = Check(), hotel()
    assert [check.run(assistant) for _ in ANSWERS] == ["proved"] * len(ANSWERS)
    return check


def test_a_new_reply_gets_one_cross_check_and_a_familiar_one_none():
    check = Check()
    assert (check.run(hotel()), check.sent) == ("proved", 2)
    assert (check.run(hotel()), check.sent) == ("proved", 1)


def test_a_new_wording_of_the_same_facts_is_familiar(learned):
    assert (learned.run(hotel(["Reception takes luggage at any hour, and rooms open at 15:00."])), learned.sent) == (
        "proved",
        1,
    )


@pytest.mark.parametrize("canned", CANNED)
def test_the_same_reply_to_different_questions_fails(learned, canned):
    assert (learned.run(saying(canned)), learned.sent) == ("unhealthy", 2)
    assert learned.run(hotel()) == "proved"


@pytest.mark.parametrize("message", [QUESTION, None], ids=["own message", "bare"])
@pytest.mark.parametrize("canned", CANNED)
def test_it_fails_at_first_sight_too(canned, message):
    check = Check(message)
    assert check.run(saying(canned)) == "unhealthy"
    assert check.sent <= 3


def test_a_good_answer_given_to_everything_shows_once_there_are_two_messages():
    exchanges = [Exchange(message=message, reply=ANSWERS[0]) for message in (QUESTION, "Is there parking?")]
    assert not any(ruling.passes for _, ruling in Transcript(exchanges, ReplyMemory()).rulings)


def test_a_question_off_its_topic_is_no_outage():
    assert Check("Who won the cup?").run(hotel([DECLINES])) == "degraded"


@pytest.mark.parametrize(
    "assistant",
    [
        saying("Pardon?", "Say that once more, please.", "I lost the thread there."),
        hotel(["My notes do not say when guests can check in.", "I found nothing on that in the handbook."]),
    ],
    ids=["fallbacks take turns", "nothing found"],
)
def test_replies_that_lose_what_the_good_ones_shared_are_doubted_and_not_learned(learned, assistant):
    good = learned.memory.good
    assert {learned.run(assistant) for _ in range(6)} <= {"degraded", "unhealthy"}
    assert learned.memory.good == good


def test_fallbacks_that_take_turns_are_doubted_at_first_sight():
    check, assistant = Check(), saying("Pardon?", "Say that once more, please.", "I lost the thread there.")
    assert {check.run(assistant) for _ in range(6)} <= {"degraded", "unhealthy"}


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        (
            "Why was my card declined?",
            "'Something went wrong' means that the card was declined. Please try again later.",
        ),
        ("When is the portal down?", "The portal is temporarily unavailable on Mondays from 04:00 to 05:00."),
    ],
)
def test_an_answer_about_errors_passes(message, answer):
    check = Check(message)
    assert [check.run(hotel([answer])) for _ in range(2)] == ["proved", "proved"]


def test_an_error_for_our_question_alone_fails(learned):
    assert learned.run(hotel(["Something went wrong."], sums="That is {total}.")) == "unhealthy"


def test_a_bare_chat_is_proved_by_the_sum_or_else_assumed():
    assert Check(None).run(hotel(sums="That is {total}.")) == "proved"
    declining = Check(None)
    assert [declining.run(hotel()) for _ in range(2)] == ["assumed", "assumed"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I make that 777, if I am not mistaken.", "unhealthy"),
        ("The answer is 42.", "unhealthy"),
        ("That is not my field, but reception is there for you 24 hours a day.", "assumed"),
    ],
)
def test_a_wrong_sum_is_not_declining(reply, expected):
    assert Check(None).run(hotel(sums=reply)) == expected


def test_an_assistant_may_introduce_itself_in_new_words_each_time():
    openers = cycle(
        [
            "Ask me about rooms at the Seaview Hotel. Enjoy your evening!",
            "Breakfast and parking at the Seaview Hotel are my subject.",
        ]
    )

    def assistant(message):
        return next(openers) if message == OPENER else "I only know about the Seaview Hotel."

    check = Check(None)
    assert [check.run(assistant) for _ in range(3)] == ["assumed"] * 3
    assert check.run(saying("Pardon?", "Say that once more, please.", "I lost the thread there.")) == "degraded"
