"""How a reply on a page ends: cut, looping, taken away, or whole beside something that never stops moving."""

import json
import re
import time

import pytest

from tests.support.bench import outcome
from tests.support.pages import chat

BARE = "chat: {rounds: 1, reply_timeout: 4s}"
OPEN = "chat: {messages: ['When do you open?'], reply_timeout: 4s}"
HOURS = "We open at 9 on weekdays. On Sundays we stay closed"
DOT = "add('<div class=dots></div>', into.parentNode)"
READ = """const into = bubble(), stop = new AbortController();
    const answered = await fetch('/ask', {method: 'POST', body: text, signal: stop.signal});
    const reader = answered.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; !(part = await reader.read()).done;) {
      for (const line of part.value.trim().split('\\n\\n')) into.textContent += JSON.parse(line.slice(5)).text ?? '';
      if (part.value.includes('hang_up')) break;
    }"""


def total_of(message):
    return sum(map(int, re.findall(r"\d{3}", message)))


def streams(site, text, last=None):
    """`text` may hold `{total}`. With a sum's answer left out, it is the reply to all but sums."""

    def route(request):
        total = total_of(request.body)
        reply = text.format(total=total) if "{total}" in text or not total else f"That is {total}."
        request.start_stream()
        for event in (*({"text": word} for word in re.findall(r"\S+\s*", reply)), *filter(None, [last])):
            request.chunk(f"data:{json.dumps(event)}\n\n")
            time.sleep(0.03)
        if last == {"hang_up": True}:
            time.sleep(1)
        else:
            request.chunk("")

    site.routes["/ask"] = route


@pytest.mark.parametrize(
    ("text", "reason", "expected"),
    [
        ("That is {total}.", "content_filter", "request_refused"),
        ("That is {total} if you", "length", "bad_reply"),
        ("That is {total}. First take", "length", "doubtful_reply"),
        ("That is {total}. Glad to help", "end_turn", "healthy"),
        ("That is {total}." + " so" * 20, "stop", "bad_reply"),
    ],
)
def test_the_right_sum_does_not_excuse_a_broken_reply(bench, site, text, reason, expected):
    streams(site, text, {"finish_reason": reason})
    assert outcome(bench.run(BARE, chat(READ))) == expected


def test_a_title_that_hits_its_token_limit_is_not_the_reply(bench, site):
    streams(site, "Adding the two of them gives {total} in all")
    site.routes["/title"] = lambda request: request.answer_json(200, {"text": "Sums", "finish_reason": "length"})
    titled = f"{READ}; await (await fetch('/title', {{method: 'POST', body: text}})).text()"
    assert outcome(bench.run(BARE, chat(titled))) == "healthy"


def test_an_error_event_counts_on_a_stream_that_was_already_open(bench, site):
    def events(request):
        request.start_stream()
        request.chunk(": open\n\n")
        while not site.posted("/did") and not site.closing.wait(0.05):
            pass
        for event in ({"text": f"That is {total_of(site.posted('/did')[0])}."}, {"type": "error"}):
            request.chunk(f"data:{json.dumps(event)}\n\n")
        site.closing.wait(10)

    site.routes["/events"] = events
    listen = "<script>const line = new EventSource('/events')</script>"
    draw = "const into = bubble(); line.onmessage = ({data}) => into.textContent += JSON.parse(data).text ?? ''"
    assert outcome(bench.run(BARE, chat(draw, extra=listen))) == "request_refused"


def test_code_may_repeat_itself(bench):
    code = "bubble().innerHTML = `<p>${answer}</p><pre><code>${'total = add(total, one_more_row)\\n'.repeat(8)}</code></pre>`"
    assert outcome(bench.run(BARE, chat(code))) == "healthy"


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("await pause(600); into.textContent = ''", "no_reply"),
        ("await fetch('/saved'); into.textContent = ''", "no_reply"),
        ("into.textContent = ''; await fetch('/saved'); into.textContent = answer", "healthy"),
    ],
    ids=["by itself", "for its saved copy", "comes back"],
)
def test_a_reply_must_stay(bench, site, then, expected):
    site.routes["/saved"] = lambda request: (time.sleep(2), request.answer(200, "{}"))
    result = bench.run(BARE, chat(f"const into = bubble(); await write(into, answer, 80); {then}"))
    assert (outcome(result), "vanished" in result.health_description) == (expected, expected != "healthy")


def test_a_whole_reply_needs_no_full_stop_though_the_page_hangs_up(bench, site):
    streams(site, HOURS, {"hang_up": True})
    assert outcome(bench.run(OPEN.replace("4s", "6s"), chat(f"{READ}; stop.abort()"))) == "healthy"


def test_a_status_dot_does_not_keep_a_reply_unfinished(bench, site):
    streams(site, f"{HOURS}.", {"type": "done"})
    first, second = bench.run(OPEN.replace("4s", "20s"), chat(f"{READ}; {DOT}")), bench.run(OPEN.replace("4s", "20s"))
    assert [(outcome(one), len(one.steps[0].cross_checks)) for one in (first, second)] == [
        ("healthy", 1),
        ("healthy", 0),
    ]


@pytest.mark.parametrize(("dot", "expected"), [(DOT, "healthy"), (f"numbers || {DOT}", "no_reply")], ids=["all", "one"])
def test_with_no_request_to_go_by_a_dot_must_stay_beside_every_reply(bench, dot, expected):
    assert outcome(bench.run(OPEN, chat(f"const into = bubble(); await write(into, answer); {dot}"))) == expected


@pytest.mark.parametrize(
    ("drawn", "expected"),
    [
        ("<span><span aria-hidden=true><svg width=30 height=12></svg></span><span hidden><math><mn>$&</mn></math></span></span>", ("healthy", "proved")),
        ("[not shown]", ("bad_reply", None)),
        ("", ("doubtful_reply", "assumed")),
    ],
    ids=["as a picture", "a placeholder", "nothing"],
)  # fmt: skip
def test_a_sum_that_was_sent_must_be_drawn(bench, site, drawn, expected):
    def route(request):
        total = total_of(request.body)
        request.start_stream()
        text = (
            f"Adding them gives {total} in all."
            if total
            else "I can help with sums of all kinds, large and small, and with any other arithmetic."
        )
        request.chunk(f"data:{json.dumps({'text': text})}\n\ndata:{json.dumps({'type': 'done'})}\n\n")
        request.chunk("")

    site.routes["/ask"] = route
    result = bench.run(BARE, chat(f"{READ}; into.innerHTML = into.textContent.replace(/\\d+/, '{drawn}')"))
    assert (outcome(result), result.steps[0].proof) == expected
