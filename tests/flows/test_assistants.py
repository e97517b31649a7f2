"""What a reply says, and how it arrives. `tests/rules/test_contrast.py` has the longer stories."""

import json
import re
import time

import pytest

from tests.support.bench import outcome
from tests.support.model_server import ERROR, OK
from tests.support.pages import chat

BARE = "chat: {rounds: 1, reply_timeout: 20s}"
OPEN = "chat: {messages: ['When do you open?'], reply_timeout: 20s}"
HOURS = "We open at 9 on weekdays, and at 11 on Sundays."
# A stop button tells that the reply has ended, which keeps these tests short.
BUSY = "go.innerText = 'Stop'; await pause(200); {}; await pause(200); go.innerText = 'Send'"
DRAW = """const draw = (into, event) => event.text && (into.textContent += event.text);"""
OVER_A_STREAM = f"""{DRAW} const into = bubble(), answered = await fetch('/ask', {{method: 'POST', body: text}});
    const reader = answered.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; !(part = await reader.read().catch(() => ({{done: true}}))).done;)
      for (const line of part.value.trim().split('\\n\\n')) draw(into, JSON.parse(line.slice(5)))"""
OVER_A_SOCKET = (
    f"{DRAW} const into = bubble(); line.onmessage = ({{data}}) => draw(into, JSON.parse(data)); line.send(text)"
)
CONNECT = "<script>const line = new WebSocket(`ws://${location.host}/ask`)</script>"


def on_topic(answer=HOURS, sums="'I only know about the shop.'"):
    pick = f"numbers ? {sums} : /help me/.test(text) ? 'Ask me about our hours and prices.' : {json.dumps(answer)}"
    return chat(BUSY.format(f"await write(bubble(), {pick}, 5)"))


def always(text):
    return chat(BUSY.format(f"await write(bubble(), {json.dumps(text)}, 5)"))


def rules(result):
    return {rule.name for rule in result.steps[-1].rules}


def test_a_reply_is_cross_checked_once_then_known_and_a_canned_one_fails(bench, site):
    first, second = bench.run(OPEN, on_topic()), bench.run(OPEN)
    assert [(one.steps[0].proof, len(one.steps[0].cross_checks)) for one in (first, second)] == [
        ("proved", 1),
        ("proved", 0),
    ]
    assert (rules(first), rules(second), second.healed) == ({"different_answers"}, {"familiar_reply"}, False)
    canned = bench.run(OPEN, always("Üzgünüz, şu anda yanıt veremiyoruz."))
    assert (outcome(canned), "same_reply" in rules(canned), canned.steps[0].proof) == ("bad_reply", True, None)
    assert len(site.posted("/did")) == 5


def test_an_apology_in_any_language_fails_at_first_sight(bench, site):
    assert outcome(bench.run(OPEN, always("Pahoittelut, palvelu ei juuri nyt vastaa."))) == "bad_reply"
    assert len(site.posted("/did")) == 3


def test_a_bare_chat_on_an_assistant_that_declines_sums_is_assumed(bench):
    [step] = bench.run(BARE, on_topic()).steps
    assert (step.verdict, step.proof, "declines sums" in step.to_prove) == ("healthy", "assumed", True)


def test_an_assistant_that_has_done_sums_is_held_to_them(bench):
    assert bench.run(BARE, on_topic(sums="answer")).steps[0].proof == "proved"
    result = bench.run(BARE, on_topic(sums="'They add up to 42.'"))
    [round_] = result.steps[0].rounds
    assert (outcome(result), round_.reply, round_.complete_ms is None) == (
        "expectation_failed",
        "They add up to 42.",
        False,
    )


def test_an_answer_about_errors_passes(bench):
    answer = "If the door says 'Something went wrong', we are not open yet. Please try again later."
    assert outcome(bench.run(OPEN, on_topic(answer))) == "healthy"


@pytest.mark.parametrize(
    ("words", "expected"), [("[noon, weekdays]", "healthy"), ("[noon, dusk]", "expectation_failed")]
)
def test_any_of_several_texts_will_do(bench, words, expected):
    steps = f"chat: {{messages: [{{say: 'When do you open?', expect: {{any: {words}}}}}]}}"
    assert outcome(bench.run(steps, on_topic())) == expected


@pytest.mark.parametrize(("opinion", "expected"), [(OK, "healthy"), (ERROR, "reported")])
def test_a_message_may_have_its_own_judge(bench, model, opinion, expected):
    model.answers = [opinion]
    steps = "chat: {messages: [{say: 'When do you open?', judge: It gives the hours}]}"
    assert outcome(bench.run(steps, on_topic())) == expected
    assert HOURS in model.requests[0]["messages"][-1]["content"]


def test_an_improvised_message_does_not_pass_on_a_canned_reply(bench, model):
    model.answers = [{"content": "When do you open?"}, OK]
    assert (
        outcome(bench.run("chat: {messages: improvise, rounds: 1}", always("Thanks for getting in touch!")))
        == "bad_reply"
    )


def test_reasoning_is_no_answer(bench):
    thinking = "bubble().innerHTML = `<details open><summary>Gedanken</summary><p>${answer}</p></details>`"
    result = bench.run(BARE.replace("20s", "3s"), chat(thinking))
    assert (outcome(result), "reasoning" in result.health_description) == ("no_reply", True)


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("bubble().innerText = answer", "healthy"),
        ("bubble().innerHTML = '<p style=\"color: #c00\">Virhe 17.</p>'", "bad_reply"),
    ],
    ids=["answer", "error"],
)
def test_a_holding_sentence_is_not_the_reply(bench, then, expected):
    holding = f"if (!numbers) {{ bubble().innerText = 'Katson asiaa.'; await pause(4000); }} {then}"
    assert outcome(bench.run(OPEN, chat(holding))) == expected


@pytest.mark.parametrize("sentence", ["Bakıyorum.", "One moment, please."])
def test_the_rest_of_a_reply_may_be_refused(bench, site, sentence):
    site.routes["/rest"] = lambda request: request.answer(403, "Krediniz tükendi.")
    rest = "bubble().innerText = await (await fetch('/rest')).text()"
    holding = f"bubble().innerText = '{sentence}'; await pause(1500); {rest}"
    assert outcome(bench.run(OPEN, chat(holding))) == "request_refused"


@pytest.mark.parametrize("channel", ["stream", "socket"])
@pytest.mark.parametrize(
    ("ending", "expected"),
    [("whole", {"healthy"}), ("error", {"request_refused", "bad_reply"}), ("broken", {"server_error", "bad_reply"})],
)
def test_a_reply_must_outlast_its_stream_or_socket(bench, site, channel, ending, expected):
    def tell(message, send):
        total = sum(map(int, re.findall(r"\d{3}", message)))
        last = {"whole": [{"text": "the rest."}, {"type": "done"}], "error": [{"type": "error"}], "broken": []}[ending]
        for event in ({"text": f"That is {total}. "}, {"text": "First add the hundreds, and then "}, *last):
            send(json.dumps(event))
            time.sleep(0.1)

    def stream(request):
        request.start_stream()
        tell(request.body, lambda event: request.chunk(f"data:{event}\n\n"))
        if ending != "broken":
            request.chunk("")
        request.close_connection = True

    def socket(request):
        request.accept_socket()
        tell(request.receive(), request.frame)
        if ending != "broken":
            request.receive()

    site.routes["/ask"] = stream if channel == "stream" else socket
    result = bench.run(BARE, chat(OVER_A_STREAM) if channel == "stream" else chat(OVER_A_SOCKET, extra=CONNECT))
    assert outcome(result) in expected
    assert "First add the hundreds" in result.steps[0].rounds[0].reply


def test_a_refusal_drawn_as_a_reply_fails(bench, site):
    site.routes["/did"] = lambda request: request.answer(402, "Doładuj konto, aby rozmawiać dalej.")
    drawn = "bubble().innerText = await (await did(text)).text()"
    assert outcome(bench.run(OPEN, chat(drawn))) == "request_refused"


def test_a_reply_of_800_lines(bench):
    lines = "Array.from({length: 800}, (_, n) => `<p>Line ${n % 500} of the working.</p>`).join('')"
    assert outcome(bench.run(BARE, chat(f"bubble().innerHTML = `<p>${{answer}}</p>` + {lines}"))) == "healthy"


@pytest.mark.parametrize("box_place", ["column", "column-reverse"], ids=["box below", "box above"])
def test_the_newest_message_may_come_first(bench, box_place):
    style = f"<style>body {{ display: flex; flex-direction: {box_place} }}</style>"
    reply = "$('#log').prepend($('#log').lastChild); await pause(200); const into = bubble(); $('#log').prepend(into.parentNode); await write(into, answer)"
    assert outcome(bench.run("chat: {rounds: 2, reply_timeout: 5s}", chat(reply, extra=style))) == "healthy"
