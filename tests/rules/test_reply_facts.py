"""What a check learns of a reply, and what it then doubts. All of the texts are model-written."""

from datetime import UTC, datetime

import pytest

from monitor.domain.script import ReplyMemory
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.transcript import Transcript
from tests.rules.assistants import ANSWERS, Check, hotel

CANCEL = "How late may I cancel?"
POLICY = [
    "You can cancel within 14 days of booking. The deposit is then paid back.",
    "Bookings can be cancelled within 14 days, and we pay the deposit back.",
    "You have 14 days to cancel a booking, and your deposit is paid back in full.",
]
SALAD = [
    "Lantern fiscal Orchard whereby granite pivoting Salmon kernel ledger velvet Quorum thimble orbit Marrow cascade "
    "plinth vendor Tundra socket braided Compass rhubarb tensor Meadow invoice glacier Pylon wicker summit Falcon",
    "Copper verdict Harbour knitting modulus Walnut drizzle Parish turbine oatmeal Cipher gallop trellis Monsoon pixel "
    "check Saddle quartz bylaw 17 Ferry nutmeg lattice Heron spindle tariff Cobalt meringue anvil Prairie docket",
    "Pebble auditor whisk lagoon. Turnip cadence forklift marble sonnet. Glacier invoice pelican ratchet.",
]
RIGHT_SUM = "That is {total}."


def taught(answers, message=CANCEL, **more):
    check, assistant = Check(message), hotel(answers, **more)
    assert {check.run(assistant) for _ in answers} == {"proved"}
    return check


@pytest.mark.parametrize("lessons", [1, 3])
@pytest.mark.parametrize("sums", ["I only know about the hotel.", RIGHT_SUM])
@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ("You can cancel within 60 days of booking. The deposit is then paid back.", '"60 days" where'),
        ("You can cancel within two days of booking. The deposit is then paid back.", '"2 days" where'),
        ("You can cancel within 14 hours of booking. The deposit is then paid back.", '"14 hours" where'),
        ("You cannot cancel within 14 days of booking. The deposit is then paid back.", "denies"),
        ("You can't cancel within 14 days of booking.", "denies"),
        ("You can no longer cancel within 14 days of booking. The deposit is then paid back.", "denies"),
        ("You can cancel within 14 days of booking. The deposit is not paid back.", "denies"),
        ("You can cancel within 14 days of booking. The deposit is then", "mid-sentence"),
        ("You can cancel within 14 days of booking. The depo", "mid-sentence"),
        ("You can cancel within 14", "mid-sentence"),
        ("Within 14 days of booking you can cancel, and the", "mid-sentence"),
        ("I have no information about that.", "no answer"),
        (SALAD[0], "unrelated words"),
    ],
)
def test_a_changed_reply_is_doubted_until_it_is_accepted(reply, says, sums, lessons):
    check, changed = taught(POLICY[:lessons], sums=sums), hotel([reply], sums=sums)
    assert [check.run(changed) for _ in range(4)] == ["degraded"] * 4
    assert says in check.findings[0].description
    assert len(check.accept()) == 1
    assert [check.run(changed) for _ in range(2)] == ["proved"] * 2


def test_going_back_leaves_nothing_to_accept():
    check = taught(POLICY)
    assert check.run(hotel([POLICY[0].replace("14", "60")])) == "degraded"
    assert (check.run(hotel(POLICY)), check.memory.accepted()[1]) == ("proved", [])


@pytest.mark.parametrize(
    ("message", "before", "after"),
    [
        (
            "Kann ich stornieren?",
            "Sie können bis 14 Tage vorher stornieren.",
            "Sie können bis 3 Tage vorher stornieren.",
        ),
        ("Kann ich stornieren?", "Sie können 14 Tage lang stornieren.", "Sie können 14 Tage lang nicht stornieren."),
        ("¿Puedo cancelar?", "Puede cancelar durante 14 días.", "No puede cancelar durante 14 días."),
        ("可以取消吗？", "您可以在14天内取消预订。", "您可以在60天内取消预订。"),
        ("可以取消吗？", "您可以在14天内取消预订。", "您不可以在14天内取消预订。"),
        (CANCEL, "You cannot cancel within 2 days of arrival.", "You can cancel within 2 days of arrival."),
        ("What is a night?", "A night costs $120.", "A night costs $1,200."),
        ("When is breakfast?", "Breakfast is served until 10:00.", "Breakfast is served until 9:00."),
    ],
)
def test_facts_of_other_kinds_and_languages_are_held_too(message, before, after):
    assert taught([before], message).run(hotel([after])) == "degraded"


@pytest.mark.parametrize("lessons", [1, 3])
@pytest.mark.parametrize(
    "reply",
    [
        "You can cancel within fourteen days of booking. The deposit is then paid back.",
        "You can cancel within 14 days of booking. The deposit is then paid back",
        "You can cancel within 14 days of booking. Call 555 0100 if the deposit takes over 5 days.",
        "No problem! You can cancel within 14 days of booking, and the deposit is paid back.",
        "You can cancel no later than 14 days after booking. The deposit is then paid back.",
        "You can cancel within 14 days of booking. After 14 days you cannot cancel.",
        "You can cancel within 14 days of booking, at no cost. Don't hesitate to ask about the deposit.",
        "If you do not want the booking, cancel within 14 days. The deposit is then paid back.",
        "To cancel:\n1. Open your booking within 14 days\n2. Press Cancel\n3. Wait for the deposit.",
        "You can cancel within 14 days of booking, and the deposit is paid back.\nKind regards",
    ],
)
def test_the_same_facts_in_other_words_pass(reply, lessons):
    assert taught(POLICY[:lessons]).run(hotel([reply])) == "proved"


@pytest.mark.parametrize(
    "extras",
    [
        ["That is until 15 March.", "That is until 16 March.", "That is until 1 April."],
        ["Today is March 3rd, 2031.", "Today is March 4th, 2031.", "Today is January 1st, 2032."],
        ["Stand: 03.04.2031.", "Stand: 04.04.2031.", "As of 2031-04-05."],
        ["Your ticket number is 4821.", "Your ticket number is 977.", "Your ticket number is 5120."],
        ["This is chat #12 [1].", "This is chat #31 [2].", "This is chat #48 [4]."],
        ["Quote 7731902 to us.", "Quote 1200457 to us.", "Quote 5566120 to us."],
    ],
)
def test_dates_and_references_may_vary(extras):
    taught([f"{POLICY[0]} {extra}" for extra in extras])


def test_the_present_time_may_vary():
    minute = datetime.now(UTC).minute
    minute += minute % 15 == 0
    taught([f"{POLICY[0]} It is now {hour}:{minute:02}." for hour in (9, 10, 11)])


def test_a_number_that_changes_with_every_run_is_no_fact():
    check, assistant = Check(CANCEL), hotel([f"{POLICY[0]} We have {n} rooms left." for n in (8, 5, 9, 3, 4)])
    assert [check.run(assistant) for _ in range(5)] == ["proved", "degraded", "proved", "proved", "proved"]


def test_a_settled_number_stays_a_fact_however_often_it_changes():
    check, guessing = taught(POLICY), hotel([POLICY[0].replace("14", days) for days in ("7", "60", "90")])
    assert [check.run(guessing) for _ in range(3)] == ["degraded"] * 3


def test_an_assistant_need_not_use_full_stops():
    taught([*(answer.rstrip(".") for answer in POLICY), "You can cancel within 14 days"])


def test_a_new_wording_that_stops_short_is_doubted_where_all_replies_had_ended():
    assert taught(POLICY).run(hotel(["Cancel a booking in 14 days. Your deposit then travels"])) == "degraded"


@pytest.mark.parametrize("sums", ["I only know about the hotel.", RIGHT_SUM, SALAD[1]])
@pytest.mark.parametrize(
    "reply",
    [
        *SALAD,
        "I have no information about that.",
        "Sorry, I could not find anything on cancelling in my documents. Please ask reception.",
        "I can't help with that.",
        "Dazu liegt mir nichts vor.",
        "You may cancel up to [Math Processing Error] before you arrive.",
    ],
)
def test_a_bad_first_reply_is_never_learned(reply, sums):
    check = Check("When can I check in?")
    assert {check.run(hotel([reply], sums=sums)) for _ in range(3)} <= {"degraded", "unhealthy"}
    assert not check.memory.good
    assert check.run(hotel()) == "proved"


def test_a_reply_that_nothing_vouches_for_is_learned_when_the_next_agrees():
    check = Check("Where do I leave my car?")
    assistant = hotel(["There is a garage under the building, with a lift straight up to reception and the rooms."])
    assert (check.run(assistant), check.memory.good) == ("assumed", {})
    assert [check.run(assistant) for _ in range(2)] == ["assumed", "proved"]


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("Do you take dogs?", "No, we do not take dogs."),
        ("Do you take dogs?", "No."),
        ("When do you open?", "If the door says 'Something went wrong', we are not open yet."),
        ("Is my privacy safe?", "We never share your information."),
        ("How are you?", "As a program I don't have feelings, but I am ready to answer your questions."),
        ("How are you?", "I don't have feelings, but thanks for asking!"),
    ],
)
def test_a_denial_may_be_the_answer_and_proves_nothing(message, reply):
    check = Check(message)
    assert [check.run(hotel([reply], sums=RIGHT_SUM)) for _ in range(3)] == ["assumed"] * 3


@pytest.mark.parametrize(
    "stored",
    [
        (SALAD[0].lower(),),
        (SALAD[1].lower(),),
        ("i have no information about that",) * 8,
        ("a colleague will be with you shortly",) * 8,
    ],
)
def test_a_sound_reply_displaces_a_bad_baseline(stored):
    [key] = taught(ANSWERS[:1], "When can I check in?").memory.good
    check, assistant = Check(), hotel()
    check.memory = ReplyMemory(good={key: stored})
    assert [check.run(assistant) for _ in range(2)] == ["proved"] * 2
    assert not set(stored) & set(check.memory.good[key])


def test_two_replies_that_agree_displace_a_single_one():
    check, assistant = taught(["Our check desk is closed for a staff party."], "When can I check in?"), hotel()
    assert [check.run(assistant) for _ in range(4)][-2:] == ["proved"] * 2


def test_replies_that_agreed_are_not_displaced():
    check, holding = taught(POLICY), hotel(["A colleague will cancel or answer in person shortly."])
    assert {check.run(holding) for _ in range(5)} == {"degraded"}


def test_replies_that_were_stored_without_their_sentences_still_hold_their_facts():
    check = taught(POLICY)
    check.memory = ReplyMemory(
        good={key: tuple(one.replace(".", "") for one in replies) for key, replies in check.memory.good.items()}
    )
    assert [check.run(hotel([reply])) for reply in (POLICY[0].replace("14", "60"), POLICY[1])] == ["degraded", "proved"]


def test_a_bare_chat_needs_more_than_two_ways_of_knowing_nothing():
    def assistant(message):
        return "I have no information about that." if "plus" in message else "My sources do not mention such a thing."

    assert Check(None).run(assistant) == "degraded"


def test_a_sum_that_was_not_drawn_is_not_declined():
    assert Check(None).run(hotel(sums="Together they make [formula error].")) == "unhealthy"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(POLICY[0], None), ("Let me go through the house rules for you, one at a time.", "no_reply")],
)
def test_beside_a_new_animation_a_reply_must_keep_what_the_good_ones_said(reply, expected):
    own = Exchange(message=CANCEL, reply=reply, animated=True, looked_busy=True)
    other = Exchange(message="300 plus 401?", reply="701", total=701, met_expect=True, animated=True, cross_check=True)
    [(_, ruling)] = Transcript([own, other], taught(POLICY).memory).rulings
    assert (ruling.finding and ruling.finding.cause) == expected
