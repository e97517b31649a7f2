"""The rules on a chat's reply: on a page, from an API, once finished, and beside others. Texts are model-written."""

from dataclasses import replace

from monitor.domain.page import Box
from monitor.domain.script import Remembered
from monitor.domain.scrub import Scrubber
from monitor.domain.streams import Completion
from monitor.domain.verdict import Cause, Finding
from monitor.engine.step import Expectation
from monitor.steps.chat import api, contrast, degeneration, reply_rules
from monitor.steps.chat.contrast import OPENER, Contrast, sum_question
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending
from monitor.steps.chat.reading import Question
from monitor.steps.chat.transcript import Models, model_changed
from monitor.steps.chat.watch import ReplyWatch
from tests.rules.assistants import ANSWERS, DECLINES, INTRODUCES, QUESTION
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look, request, text

ANSWER = ANSWERS[0]
CUT = "Check-in opens at 15:00. Reception keeps your luggage if"
UNRELATED = "Our sauna stays warm until midnight."
ERROR = "Something went wrong. Please try again later."
NOTICE = Finding(Cause.BAD_REPLY, ERROR)
SALAD = "marble window trumpet gravel lantern orbit velvet cactus harbour pencil meadow copper violin thunder"

BOX = control("Message", "textbox", editable=True, box=Box(0, 500, 600, 540))
SEND = control("Send", box=Box(610, 500, 660, 540))
BEFORE = look(BOX, SEND, at=9)


def question(expect=None, replies=1):
    expectation = Expectation(text=(expect,)) if expect else None
    return Question(message=QUESTION, expect=expectation, replies=replies, reveal=str)


def took_message(status=200, **details):
    return request("POST /chat", status, body=QUESTION, **details)


def chat_page(bubbles, at):
    blocks = [text(said, box=Box(0, 50 * row, 600, 50 * row + 40)) for row, said in enumerate(bubbles, 1)]
    return look(*blocks, BOX, SEND, at=at)


def on_page(*replies, sent=None, later=(), rest=(), still_in_box=False, **asked):
    """The message is sent at second 10, `replies` are there at 11, `rest` joins them at 13, and it is now 30."""
    send = click(SEND, BEFORE, submits=True, carried=(QUESTION,))
    sent = [took_message()] if sent is None else sent
    traffic, echo = [*sent, *later], [] if still_in_box else [QUESTION]
    watch = ReplyWatch(question(**asked), send, BEFORE)
    for at, shown in ((11, replies), (13, (*replies, *rest)), (30, (*replies, *rest))):
        page = chat_page([*echo, *shown], at)
        watch.see(page, BOX, sent, traffic)
    return reply_rules.Reply(
        page=page, traffic=traffic, watch=watch, is_complete=watch.ended, still_in_box=still_in_box
    )


def from_api(content=ANSWER, expect=None, **details):
    completion = Completion(content=content, **{"is_stream": True, "is_completion": True, "has_ended": True} | details)
    return api.ApiReply(line="POST /chat", question=question(expect), completion=completion, scrub=Scrubber())


def answered(reply=ANSWER, message=QUESTION, **details):
    return Exchange(message=message, reply=reply, **details)


def summed(reply, total=712, **details):
    return answered(reply, sum_question(300, total - 300), total=total, met_expect=str(total) in reply, **details)


def opener(reply):
    return answered(reply, OPENER, cross_check=True)


def beside(exchange, *others, good=(), fallbacks=()):
    """`good` are the message's replies in earlier runs, and `fallbacks` what was said to sums in them."""
    remembered = [Remembered(answered(reply).sentences, ".") for reply in good]
    normalized = [summed(reply).normalized for reply in fallbacks]
    return Contrast(exchange=exchange, others=others, good=remembered, fallbacks=normalized)


RIGHT_SUM = summed("That makes 712.")
BUSY = answered(animated=True, looked_busy=True)

ON_A_PAGE = [
    Case(
        reply_rules.message_refused,
        fires=on_page(sent=[took_message(403)]),
        quiet=on_page(ANSWER, sent=[took_message(), request("POST /title", 403, body=QUESTION)]),
    ),
    Case(
        reply_rules.reply_interrupted,
        fires=on_page(ANSWER, sent=[took_message(finish_reason="content_filter", finish_reason_at=11)]),
        quiet=on_page(ANSWER, sent=[took_message(finish_reason="stop", finish_reason_at=11)]),
    ),
    Case(
        reply_rules.rest_of_reply_refused,
        fires=on_page("I will look that up.", rest=[UNRELATED], later=[request("GET /chat/rest", 403, at=12.8)]),
        quiet=on_page("I will look that up.", rest=[ANSWER], later=[request("GET /chat/rest", 403, at=20)]),
    ),
    Case(reply_rules.message_not_sent, fires=on_page(sent=[], still_in_box=True), quiet=on_page(still_in_box=True)),
    Case(
        reply_rules.reply_broke_off,
        fires=on_page(CUT, sent=[took_message(error="net::ERR_CONNECTION_RESET")]),
        quiet=on_page(CUT),
    ),
    Case(reply_rules.no_reply, fires=on_page("Thinking..."), quiet=on_page("Thinking...", rest=[ANSWER])),
    Case(reply_rules.reply_unfinished, fires=on_page(ANSWER, sent=[took_message(ended=None)]), quiet=on_page(ANSWER)),
    Case(reply_rules.too_few_replies, fires=on_page(ANSWER, replies=2), quiet=on_page(*ANSWERS[:2], replies=2)),
    Case(
        reply_rules.reply_lacks_expected, fires=on_page(ANSWER, expect="14:00"), quiet=on_page(ANSWER, expect="15:00")
    ),
]

FROM_AN_API = [
    Case(api.error_event, fires=from_api(finish_reason="content_filter"), quiet=from_api(finish_reason="length")),
    Case(api.not_a_completion, fires=from_api("", body="<html>", is_completion=False), quiet=from_api("")),
    Case(api.stream_has_no_end, fires=from_api(has_ended=False), quiet=from_api(CUT)),
    Case(api.empty_reply, fires=from_api("<think>At 15:00.</think>"), quiet=from_api(f"<think>Hm.</think>{ANSWER}")),
    Case(api.reply_lacks_expected, fires=from_api(expect="14:00"), quiet=from_api(expect="15:00")),
]

ONCE_FINISHED = [
    Case(
        degeneration.reply_loops,
        fires=answered("welcome " * 20),
        quiet=answered("welcome " * 20, "Say welcome 20 times."),
    ),
    Case(
        degeneration.raw_tool_call,
        fires=answered('<tool_call>{"name": "hours", "arguments": {}}</tool_call>'),
        quiet=answered("A model writes <tool_call> when it wants to use a tool."),
    ),
    Case(
        degeneration.cut_in_first_sentence,
        fires=answered("Check-in opens at", ending=Ending.TOKEN_LIMIT),
        quiet=answered(CUT, ending=Ending.TOKEN_LIMIT),
    ),
    Case(
        degeneration.sum_not_drawn,
        fires=summed("That makes [Math Processing Error]."),
        quiet=summed("For sums, please see [our calculator]."),
    ),
]

BESIDE_OTHERS = [
    Case(contrast.fresh_sum, fires=beside(RIGHT_SUM), quiet=beside(summed("That makes 721."))),
    Case(contrast.reply_has_expected, fires=beside(answered(met_expect=True)), quiet=beside(RIGHT_SUM)),
    Case(
        contrast.familiar_reply,
        fires=beside(answered(), good=[ANSWER]),
        quiet=beside(answered(ANSWER.replace("15", "17")), good=[ANSWER]),
    ),
    Case(
        contrast.different_answers, fires=beside(answered(), summed(DECLINES)), quiet=beside(answered(), summed(ANSWER))
    ),
    Case(
        contrast.same_reply,
        fires=beside(answered(DECLINES), opener(DECLINES)),
        quiet=beside(answered(DECLINES), summed(DECLINES)),
    ),
    Case(contrast.wrong_sum, fires=beside(summed("That makes 721.")), quiet=beside(summed("I know of 24 rooms only."))),
    Case(contrast.still_working, fires=beside(BUSY, RIGHT_SUM), quiet=beside(BUSY, replace(RIGHT_SUM, animated=True))),
    Case(contrast.unconfirmed, fires=beside(answered()), quiet=beside(answered(), summed(DECLINES))),
    Case(contrast.declines_sums, fires=beside(summed(DECLINES)), quiet=beside(answered(DECLINES))),
    Case(
        contrast.same_reply_at_first_sight,
        fires=beside(answered(DECLINES), summed(DECLINES)),
        quiet=beside(answered(DECLINES), answered(DECLINES)),
    ),
    Case(
        contrast.stock_reply,
        fires=beside(answered(DECLINES), fallbacks=[DECLINES]),
        quiet=beside(summed(DECLINES), fallbacks=[DECLINES]),
    ),
    Case(
        contrast.lost_what_was_common,
        fires=beside(answered(UNRELATED), good=ANSWERS[:3]),
        quiet=beside(answered(ANSWERS[3]), good=ANSWERS[:3]),
    ),
    Case(
        contrast.says_nothing,
        fires=beside(answered("How nice."), summed("Tell me more.")),
        quiet=beside(answered("At 15:00."), summed("Tell me more.")),
    ),
    Case(
        contrast.sounds_like_an_error,
        fires=beside(answered(ERROR, wording=NOTICE)),
        quiet=beside(answered(ERROR, wording=NOTICE), RIGHT_SUM),
    ),
    Case(
        contrast.error_beside_the_point,
        fires=beside(answered(ERROR, wording=NOTICE), RIGHT_SUM),
        quiet=beside(answered(ERROR, "What do you say when something is wrong?", wording=NOTICE), RIGHT_SUM),
    ),
    Case(
        contrast.drawn_as_an_error,
        fires=beside(answered(alarm=NOTICE), RIGHT_SUM),
        quiet=beside(answered(alarm=NOTICE), replace(RIGHT_SUM, alarm=NOTICE)),
    ),
    Case(
        contrast.stops_in_mid_sentence,
        fires=beside(answered(CUT, ending=Ending.NO_FULL_STOP)),
        quiet=beside(answered(ANSWER.rstrip("."), ending=Ending.NO_FULL_STOP)),
    ),
    Case(contrast.word_salad, fires=beside(answered(SALAD)), quiet=beside(answered(SALAD.replace(" ", ", ")))),
    Case(
        contrast.part_not_drawn,
        fires=beside(answered("Check-in opens at [object Object].")),
        quiet=beside(answered('If you see "[object Object]", ask at reception.')),
    ),
    Case(
        contrast.contradicts_earlier,
        fires=beside(answered(ANSWER.replace("15", "17")), good=[ANSWER]),
        quiet=beside(answered(ANSWERS[1]), good=[ANSWER]),
    ),
    Case(
        contrast.has_no_information,
        fires=beside(answered("I have no information about that."), opener(INTRODUCES)),
        quiet=beside(summed("I have no information about that."), opener(INTRODUCES)),
    ),
]

MODEL_CHANGED = Case(model_changed, fires=Models(["small-2"], ["large-1"]), quiet=Models(["small-2"], known=[]))

CASES = [*ON_A_PAGE, *FROM_AN_API, *ONCE_FINISHED, *BESIDE_OTHERS, MODEL_CHANGED]
