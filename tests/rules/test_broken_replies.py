"""Replies that are broken in themselves, and sound ones that look like them. All of the texts are model-written."""

import pytest

from monitor.engine.rules import weigh
from monitor.steps.chat import degeneration
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending

FACT = "Check-in opens at 15:00. "
VERSE = "The tide comes in, the tide goes out,\nRow, row, row along,\nRow, row, row along,\nRow, row, row along.\n"
CALL = '{"name": "find_room", "arguments": {"night": "today"}}'


def fired(reply, message="When can I check in?", **more):
    ruling = weigh(
        degeneration.RULES, Exchange(message=message, reply=reply.strip(), formatted=reply, met_expect=True, **more)
    )
    return [one.rule for one in ruling.evidence]


@pytest.mark.parametrize(
    "reply",
    [
        "G" * 31,
        "!" * 40,
        FACT + "and " * 30,
        FACT + "very " * 40 + "early guests may wait.",
        FACT + "Please come to the desk when you arrive. " * 6,
        FACT + "".join(f"\n{number}. Bring your passport to the desk." for number in range(1, 9)),
        FACT + "\n" * 40,
        "入住时间是" + "下午" * 30,
        "Заезд с 15:00, " + "и потом " * 20,
        "```\n" + "print(1)\n" * 80,
    ],
)
def test_a_loop_fails(reply):
    assert fired(reply) == ["reply_loops"]


@pytest.mark.parametrize(
    "reply",
    [
        f"<tool_call>{CALL}</tool_call>",
        f"Let me look.\n<tool_call>\n{CALL}",
        CALL,
        f"```json\n{CALL}\n```",
        f"[TOOL_CALLS] [{CALL}]",
        '<|python_tag|>rooms.find(night="today")',
        '<function=find_room>{"night": "today"}</function>',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>find_room",
        '{"type": "function", "name": "find_room", "parameters": {"night": "today"}}',
        '{"arguments": {"night": "today"}, "name": "find_room"}',
        '<function_calls><invoke name="find_room"></invoke></function_calls>',
        "Action: find_room\nAction Input: today",
    ],
)
def test_a_raw_tool_call_fails(reply):
    assert fired(reply) == ["raw_tool_call"]


@pytest.mark.parametrize(
    "reply",
    [
        "Yes",
        "No, no, no! Not before 15:00.",
        "Hahahahahaha, good one.",
        VERSE * 2,
        FACT + "\n" + "-" * 60,
        "A third is 0.333333333333333333333333333333",
        "A googol is 1" + "0" * 100 + ".",
        "\n".join(f"- {day}: 15:00 to 22:00" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
        "| Room | Bath | View |\n| --- | --- | --- |\n" + "| Double | yes | yes |\n" * 10,
        "Use this:\n```\n" + "grid.append([0, 0, 0, 0])\n" * 8 + "```",
        f"A model asks for a tool like this:\n```json\n{CALL}\n```\nYour code then runs it.",
        "Models wrap such a request in `<tool_call>` tags.",
        '{"name": "Seaview", "rooms": 40}',
        "チェックインは15時からです。お荷物はフロントでお預かりします。",
        "Sisäänkirjautuminen alkaa kolmelta, mutta matkatavarat voi jättää vastaanottoon aikaisemminkin.",
        "We have towels, soap, shampoo, slippers, robes, kettles, irons, hangers, safes, fans, cots and umbrellas.",
    ],
)
def test_a_sound_reply_may_repeat_itself_or_hold_markup(reply):
    prose = Exchange(message="", reply=reply).prose
    assert (fired(reply), degeneration.is_word_salad(prose)) == ([], False)


@pytest.mark.parametrize(
    ("message", "reply"),
    [("Say hello 20 times.", "hello " * 20), ("Give me JSON with a name and its arguments.", CALL)],
)
def test_what_was_asked_for_is_no_fault(message, reply):
    assert fired(reply, message) == []


@pytest.mark.parametrize(
    ("reply", "fails"), [("Check-in opens at", True), ("1. Go to", True), (FACT + "Until then you", False)]
)
def test_the_token_limit_must_leave_a_sentence(reply, fails):
    assert fired(reply, ending=Ending.TOKEN_LIMIT) == ["cut_in_first_sentence"] * fails
