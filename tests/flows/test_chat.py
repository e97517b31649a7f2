import time

import pytest

from monitor.domain.text import seconds
from tests.support.bench import outcome
from tests.support.pages import chat, page

PROBE = "chat: {rounds: 1, reply_timeout: 5s}"
OPEN = "chat: {messages: ['How are you?'], reply_timeout: 5s}"
PATIENT = OPEN.replace("5s", "15s")
ARROW = "<svg width=16 height=16><path d='M0 0 16 8 0 16z'/></svg>"
DOTS = "add('<div class=dots></div>', $('#log'))"
FETCH = """const reader = (await fetch('/ask', {method: 'POST', body: text})).body.getReader(), into = bubble();
    for (let part; !(part = await reader.read()).done;) into.textContent += new TextDecoder().decode(part.value)"""

WORKING = {
    "a plain chat": chat(),
    "an editable div": chat(box="<div id=box contenteditable style='border: 1px solid; min-height: 30px'></div>"),
    "an unnamed send button": chat(
        send=f"<button class=attach onclick=did('attach')>{ARROW}</button><button id=go disabled onclick=submit()>{ARROW}</button>",
        box="<textarea id=box placeholder=Message oninput='go.disabled = false'></textarea>",
    ),
    "no send button": chat(
        send="", box="<input id=box placeholder='Ask me' onkeydown=\"event.key == 'Enter' && submit()\">"
    ),
    "a pause in mid-sentence": chat(
        "const into = bubble(); await write(into, 'Well,'); await pause(1500); await write(into, answer)"
    ),
    "a dot that always pulses": chat(f"const into = bubble(); into.before({DOTS}); await write(into, answer)"),
    "a toast about something else": chat(
        "await write(bubble(), answer); add('<div class=toast role=alert>Could not load your notifications</div>')"
    ),
    "a title made from our message": chat(
        "add('<div></div>', $('nav')).innerText = text; await write(bubble(), answer)", extra="<nav></nav>"
    ),
    "a redrawn conversation": chat("await write(bubble(), answer); $('#log').innerHTML += ''"),
    "a reply that quotes us": chat("await write(bubble(), `You asked: ${text} ${answer}`)"),
    "a launcher": chat(
        extra="<button class=toast onclick=\"$('#box').hidden = false\">Chat with us</button><script>box.hidden = true</script>"
    ),
}
BROKEN = {
    "silence": ("", "no_reply"),
    "a bubble with only a name and a time": ("bubble('Helper 3000 at 10:15')", "no_reply"),
    "a name in bold": ("bubble().innerHTML = '<b>gpt-large</b>'", "no_reply"),
    "thinking for ever": ("bubble().innerText = 'Thinking…'", "no_reply"),
    "a cursor that never stops": (f"await write(bubble(), 'I am doing'); {DOTS}", "no_reply"),
    "a box that stays disabled": ("$('#box').disabled = true; await write(bubble(), answer)", "no_reply"),
    "a stop button that stays": ("$('#go').innerText = 'Stop'; await write(bubble(), answer)", "no_reply"),
    "only a footer": ("add('<p>The assistant can make mistakes.</p>', $('#log'))", "no_reply"),
    "only a toast": ("add('<div class=toast>Saved to your history.</div>')", "no_reply"),
    "only suggestions": ("add('<button>Tell me a joke.</button>', $('#log'))", "no_reply"),
    "only a heading over suggestions": (
        "add('<div><div>Related</div><button>Tell me a joke.</button></div>', $('#log'))",
        "no_reply",
    ),
    "half a reply and small print": (
        "await write(bubble(), 'I am doing'); add('<div class=who>the far end went away early</div>', $('#log'))",
        "bad_reply",
    ),
    "an echo": ("bubble().innerText = text", "no_reply"),
    "an apology": ("await write(bubble(), 'Sorry, something went wrong.')", "bad_reply"),
    "red text": ("bubble().innerHTML = '<span style=\"color: #c00\">The upstream is sad.</span>'", "bad_reply"),
    "half a reply and a toast": (
        "await write(bubble(), 'I am'); add('<div class=toast role=alert>Connection lost</div>')",
        "bad_reply",
    ),
    "a rate-limit notice": ("bubble().innerText = 'You have reached your daily limit.'", "rate_limited"),
}


@pytest.mark.parametrize("name", WORKING)
@pytest.mark.slow
def test_passes_with(bench, site, name):
    result = bench.run(PATIENT, WORKING[name])
    assert (outcome(result), site.posted("/did")[0]) == ("healthy", "How are you?")
    assert result.steps[0].rounds[0].reply.endswith("All is well here, thank you.")


@pytest.mark.parametrize("name", BROKEN)
def test_fails_on(bench, name):
    reply, cause = BROKEN[name]
    assert outcome(bench.run(OPEN, chat(reply))) == cause


def test_each_round_asks_a_fresh_sum_and_is_timed(bench, site):
    result = bench.run("chat: {rounds: 3}", chat())
    assert (outcome(result), len(set(site.posted("/did")))) == ("healthy", 3)
    assert all(0 <= one.first_text_ms <= one.complete_ms for one in result.steps[0].rounds)


def test_a_hint_that_changes_between_rounds_is_no_heal(bench):
    hinting = chat("$('#box').placeholder = Math.random(); await write(bubble(), answer)")
    results = [bench.run("chat: {rounds: 2}", hinting) for _ in range(2)]
    assert (outcome(results[1]), results[1].steps[0].pilot, results[1].healed) == ("healthy", "replay", False)


def test_a_terse_reply_passes(bench):
    assert outcome(bench.run(PATIENT, chat("bubble().innerText = numbers ? answer : 'Fine'"))) == "healthy"


def test_a_wrong_sum_fails(bench):
    assert outcome(bench.run(PROBE, chat("await write(bubble(), 'They add up to 42.')"))) == "expectation_failed"


def test_an_earlier_answer_does_not_count(bench):
    history = "<script>addEventListener('load', () => { bubble('You').innerText = 'Capital?'; bubble().innerText = 'Paris.' })</script>"
    steps = "chat: {messages: [{say: 'Capital?', expect: Paris}], reply_timeout: 2s}"
    assert outcome(bench.run(steps, chat("$('#log').innerHTML += ''", extra=history))) == "no_reply"


def test_a_met_expect_outweighs_error_words_and_a_lingering_animation(bench):
    steps = "chat: {messages: [{say: 'What is 500?', expect: server}], reply_timeout: 10s}"
    assert outcome(bench.run(steps, chat(f"await write(bubble(), 'An internal server error.'); {DOTS}"))) == "healthy"


def test_line_breaks_and_emoji_arrive_as_one_message(bench, site):
    assert outcome(bench.run('chat: {messages: ["Hi 🙂\\nthere"]}', chat())) == "healthy"
    assert site.posted("/did")[0] == "Hi 🙂\nthere"


def test_slow_replies_are_degraded_and_the_worst_is_told(bench):
    page = chat("await pause([900, 2500][window.turn = (window.turn ?? -1) + 1]); await write(bubble(), answer)")
    result = bench.run("chat: {rounds: 2, slow_after: 500ms}", page)
    worst = seconds(max(one.complete_ms for one in result.steps[0].rounds) / 1000)
    assert (outcome(result), result.health) == ("slow", "OK")
    assert result.health_description.startswith(f"The slowest reply took {worst}, and 2 of 2 were over the")


@pytest.mark.parametrize(("ending", "expected"), [("whole", "healthy"), ("cut", "server_error"), ("hung", "no_reply")])
def test_a_stream_must_end_properly(bench, site, ending, expected):
    def stream(request):
        request.start_stream()
        request.chunk("Ask me about the weather." if "plus" in request.body else "You are doing well today.")
        time.sleep(0.2)
        if ending == "whole":
            request.chunk("")
        elif ending == "hung":
            site.closing.wait(20)
        request.close_connection = True

    site.routes["/ask"] = stream
    assert outcome(bench.run(OPEN, chat(FETCH))) == expected


def test_a_500_fails_whatever_the_page_shows(bench, site):
    site.routes["/ask"] = 500
    result = bench.run(PROBE, chat("await fetch('/ask', {method: 'POST', body: text}); await write(bubble(), answer)"))
    assert result.health_description == "Round 1 got no reply: POST /ask answered 500."


def test_refused_polls_and_failing_analytics_are_only_evidence(bench, site):
    site.routes |= {"/poll": 404, "/analytics": 500}
    polling = "<script>setInterval(() => fetch('/poll', {method: 'POST'}), 60)</script>"
    result = bench.run(
        PROBE, chat("fetch('/analytics', {method: 'POST', body: text}); await write(bubble(), answer)", extra=polling)
    )
    assert outcome(result) == "healthy"
    assert b'"status": 500' in bench.stored()


@pytest.mark.parametrize("send", ["<button>Send</button>", "<button disabled>Send</button>"], ids=["dead", "disabled"])
def test_a_broken_button_is_not_gone_round_with_enter(bench, site, send):
    box = "<textarea id=box placeholder=Message onkeydown=\"event.key == 'Enter' && submit()\"></textarea>"
    assert (outcome(bench.run(PROBE, chat(send=send, box=box))), site.posted("/did")) == ("control_dead", [])


def test_a_contact_form_is_not_a_chat(bench, site):
    form = "<form method=post action=/did><label>Email <input type=email></label><label>Message <textarea></textarea></label><button>Send</button></form>"
    assert (outcome(bench.run(PROBE, page(form))), site.posted("/did")) == ("control_missing", [])


def test_a_widget_in_a_frame_of_another_origin(bench, elsewhere):
    elsewhere.routes["/"] = chat()
    widget = f"<h1>Shop</h1><iframe src={elsewhere.url} style='position: fixed; right: 0; bottom: 0; width: 720px; height: 400px'></iframe>"
    assert outcome(bench.run(PROBE, page(widget))) == "healthy"


@pytest.mark.parametrize(
    ("second", "description"),
    [("answer", None), ("''", "Beta did not answer."), ("'Error: no capacity'", "Beta's reply is an error notice")],
)
def test_named_replies_say_which_one_is_dead(bench, second, description):
    panes = f"const row = add('<div style=\"display: flex\"></div>', $('#log')); write(bubble('Alpha', row), answer); write(bubble('Beta', row), {second})"
    result = bench.run("chat: {messages: [Hello there], replies: [Alpha, Beta], reply_timeout: 6s}", chat(panes))
    assert result.health_description.startswith(description or "chat passed")


def test_paragraphs_of_one_reply_are_not_several_replies(bench):
    essay = "bubble().innerHTML = '<p>One thing.</p><p>Another thing.</p>'"
    result = bench.run("chat: {messages: [Hello there], replies: 2, reply_timeout: 2s}", chat(essay))
    assert result.health_description == "Only 1 of 2 replies came."


def test_what_a_reply_looks_like_is_learned(bench):
    assert outcome(bench.run(OPEN, chat())) == "healthy"
    for notice in (
        "add('<div>Our helpers are resting.</div>', $('#log'))",
        "const b = bubble(); b.className += ' system'; b.innerText = 'Resting now.'",
    ):
        assert outcome(bench.run(OPEN, chat(notice))) == "no_reply"
    redesigned = chat("bubble().innerText = answer").replace("turn", "row").replace("#eef", "#dfd")
    assert outcome(bench.run(OPEN, redesigned)) == "healthy"
