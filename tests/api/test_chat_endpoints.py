"""`chat` with an `api` that is not Chat Completions: Messages, Responses, and any JSON by `body` and `reply`."""

import json
from itertools import accumulate

import pytest

from monitor.api import Session
from monitor.config.project import load_project
from tests.support.bench import PASSWORD, outcome
from tests.support.endpoints import (
    answer_to,
    in_words,
    lines,
    message,
    message_events,
    response,
    response_events,
    serve,
    sse,
)

DONE = "data: [DONE]\n\n"
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
OWN = {"api": "/ask", "body": {"question": "{{ message }}"}, "reply": "text"}


def chat(bench, **options):
    return bench.run([{"chat": {"reply_timeout": "5s", **({} if "messages" in options else {"rounds": 1}), **options}}])


def sent(site):
    return [json.loads(hit.body) for hit in site.hits if hit.method == "POST"]


def deltas(text, **more):
    return [{"text": word, **more} for word in in_words(text)]


@pytest.mark.parametrize(("stream", "reply"), [(True, message_events), (False, message)])
def test_messages_is_asked_in_its_own_shape(bench, site, stream, reply):
    serve(site, "/v1/messages", reply)
    [step] = chat(bench, api="/v1/messages?beta=true", model="small", rounds=2, stream=stream).steps
    first, second = step.rounds
    assert (step.verdict, step.proof, first.reply) == ("healthy", "proved", answer_to(first.message))
    turns = [("user", first.message), ("assistant", first.reply), ("user", second.message)]
    messages = [{"role": role, "content": text} for role, text in turns]
    assert sent(site)[1] == {"model": "small", "max_tokens": 4096, "stream": stream, "messages": messages}
    assert site.hits[0].headers["anthropic-version"] == "2026-10-21"


def test_a_version_of_your_own_is_kept(bench, site):
    serve(site, "/v1/messages/", message)
    chat(bench, api="/v1/messages/", headers={"Anthropic-Version": "2030-01-01"})
    assert site.hits[0].headers.get_all("anthropic-version") == ["2030-01-01"]


@pytest.mark.parametrize(("stream", "reply"), [(True, response_events), (False, response)])
def test_responses_is_asked_in_its_own_shape(bench, site, stream, reply):
    serve(site, "/v1/responses", reply)
    [step] = chat(bench, api="/v1/responses", model="small", rounds=2, stream=stream).steps
    first, body = step.rounds[0], sent(site)[1]
    assert (step.verdict, step.proof, first.reply) == ("healthy", "proved", answer_to(first.message))
    roles = [(turn["type"], turn["role"]) for turn in body.pop("input")]
    assert roles == [("message", "user"), ("message", "assistant"), ("message", "user")]
    assert body == {"model": "small", "store": False, "stream": stream}


def test_a_refusal_is_told_with_its_reason(bench, site):
    site.routes["/v1/messages"] = lambda hit: hit.answer_json(529, OVERLOADED)
    result = chat(bench, api="/v1/messages")
    assert outcome(result) == "server_error" and 'It said: "Overloaded"' in result.health_description


KNOWN_FORMATS = {
    "message cut": (lambda text: message_events(text)[:-3], "bad_reply"),
    "message with no stop": (lambda text: [*message_events(text)[:-1], DONE], "bad_reply"),
    "message with an error": (lambda text: [*message_events(text)[:-2], *sse(OVERLOADED)], "request_refused"),
    "error in a 200": (lambda text: OVERLOADED, "request_refused"),
    "message refused": (lambda text: message_events(text, "refusal"), "request_refused"),
    "message at its limit": (lambda text: message_events(text[:-1], "max_tokens"), "bad_reply"),
    "whole message at its limit": (lambda text: message(f"{text} First take", "max_tokens"), "doubtful_reply"),
    "message only thought": (lambda text: message_events("", thought=text), "no_reply"),
    "whole message only thought": (lambda text: message("", thought=text), "no_reply"),
    "response cut": (lambda text: [*response_events(text)[:-1], DONE], "bad_reply"),
    "response failed": (lambda text: response_events(text, "failed"), "request_refused"),
    "whole response failed": (lambda text: response(text, "failed"), "request_refused"),
    "response unfinished": (lambda text: response(text, "in_progress"), "request_refused"),
    "response incomplete": (lambda text: response_events(text, "incomplete"), "request_refused"),
    "response filtered": (lambda text: response_events(text, "incomplete", "content_filter"), "request_refused"),
    "response at its limit": (lambda text: response_events(text[:-1], "incomplete", "max_output_tokens"), "bad_reply"),
    "response only thought": (lambda text: response_events("", thought=text), "no_reply"),
    "whole response only thought": (lambda text: response("", thought=text), "no_reply"),
    "response with no deltas": (lambda text: response_events(text)[-1:], "healthy"),
}


@pytest.mark.parametrize(("reply", "cause"), KNOWN_FORMATS.values(), ids=KNOWN_FORMATS)
def test_a_known_format_is_told_by_its_shape_and_must_end_well(bench, site, reply, cause):
    serve(site, "/ask", reply)
    assert outcome(chat(bench, api="/ask", body=OWN["body"])) == cause


def snapshots(text, cursor=""):
    return [{"text": so_far + cursor} for so_far in accumulate(in_words(text))]


WHOLE = {
    "document": (lambda text: {"text": text, "error": None, "status": "ok"}, "text"),
    "bubbles": (lambda text: {"parts": [{"text": text}]}, "parts[].text"),
    "deltas": (lambda text: [*sse(*deltas(text)), DONE], "text"),
    "letters": (lambda text: sse(*({"text": letter} for letter in text)), "text"),
    "lines": (lambda text: lines(*deltas(text, done=False), {"text": "", "done": True}), "text"),
    "snapshots": (lambda text: lines(*snapshots(text), {"text": text}), "text"),
    "snapshots with a cursor": (lambda text: sse(*snapshots(text, "▌"), {"text": text}), "text"),
    "deltas and then all": (lambda text: sse(*deltas(text), {"type": "final", "text": text}), "text"),
    "thoughts": (lambda text: sse({"type": "thinking", "text": "Hm. "}, *deltas(f"<think>So</think>{text}")), "text"),
    "a tool failed first": (lambda text: sse({"tool": "search", "status": "failed"}, *deltas(text)), "text"),
    "plain events": (lambda text: [f"data: {word}\n\n" for word in in_words(text)], "@"),
    "responses": (response_events, "delta"),
    "messages": (message_events, "delta.text"),
}


@pytest.mark.parametrize(("reply", "query"), WHOLE.values(), ids=WHOLE)
def test_reply_finds_the_text_in_an_answer_or_in_each_event(bench, site, reply, query):
    serve(site, "/ask", reply)
    result = chat(bench, **OWN | {"reply": query})
    [round_] = result.steps[0].rounds
    assert (outcome(result), round_.reply) == ("healthy", answer_to(round_.message))
    assert 0 <= round_.first_text_ms <= round_.complete_ms and sent(site) == [{"question": round_.message}]


BROKEN = {
    "never done": (lambda text: lines(*deltas(text, done=False)), "bad_reply"),
    "one line of several": (lambda text: lines({"text": text, "done": False}), "bad_reply"),
    "no finish reason": (lambda text: sse(*deltas(text, finish_reason=None)), "bad_reply"),
    "half an event": (lambda text: [*sse(*deltas(text)), 'data: {"text": "An'], "bad_reply"),
    "mid-sentence": (lambda text: sse({"type": "search_done"}, *deltas(f"{text} First I took")), "bad_reply"),
    "error event": (lambda text: [*sse(*deltas(text), {"error": "overloaded"}), DONE], "request_refused"),
    "error and then all": (lambda text: sse({"type": "error"}, {"text": text, "done": True}), "request_refused"),
    "failed status": (lambda text: {"text": text, "status": "error"}, "request_refused"),
    "errors beside it": (lambda text: {"text": text, "errors": [{"message": "timeout"}]}, "request_refused"),
    "interrupted": (lambda text: {"text": text, "finish_reason": "aborted"}, "request_refused"),
    "moved": (lambda text: {"answer": text}, "no_reply"),
    "no text": (lambda text: {"text": {"value": text}}, "no_reply"),
    "empty": (lambda text: {"text": ""}, "no_reply"),
    "canned": (lambda text: {"text": "Thanks for writing to us!"}, "bad_reply"),
}


@pytest.mark.parametrize(("reply", "cause"), BROKEN.values(), ids=BROKEN)
def test_an_endpoint_of_your_own_must_answer_and_end_well(bench, site, reply, cause):
    serve(site, "/ask", reply, "application/x-ndjson")
    assert outcome(chat(bench, **OWN)) == cause


def test_a_stream_must_have_a_last_event_once_good_runs_had_one(bench, site):
    def run(*last):
        serve(site, "/ask", lambda text: sse(*deltas(text), *last))
        return outcome(chat(bench, **OWN))

    assert [run(), run({"type": "end"}), run(), run()] == ["healthy", "healthy", "bad_reply", "bad_reply"]


def test_an_unknown_answer_is_shown_with_the_option_that_reads_it(bench, site):
    serve(site, "/ask", lambda text: {"answer": text})
    description = chat(bench, api="/ask", body=OWN["body"]).health_description
    assert '{"answer": "It is' in description and "`reply`" in description


@pytest.mark.parametrize("form", ["{}", "You said: {}"])
@pytest.mark.parametrize(
    "asked",
    [{}, {"messages": "How long do refunds take?"}, {"messages": {"say": "Say the word pong.", "expect": "pong"}}],
    ids=["sum", "question", "expect"],
)
def test_an_echo_never_passes(bench, site, form, asked):
    site.routes["/ask"] = lambda hit: hit.answer_json(200, {"text": form.format(json.loads(hit.body)["question"])})
    assert chat(bench, **OWN, **asked).verdict == "unhealthy"


def test_an_echo_of_an_earlier_message_is_no_memory_of_it(bench, site):
    site.routes["/ask"] = lambda hit: hit.answer_json(200, {"text": f"Received {hit.body}."})
    messages = ["My word is walnut.", {"say": "What is my word?", "expect": "walnut"}]
    assert outcome(chat(bench, api="/ask", reply="text", messages=messages)) == "expectation_failed"


def test_a_reply_may_repeat_the_message_before_it_answers(bench, site):
    serve(site, "/ask", lambda _: {"text": "Say the word pong? Pong!"})
    assert outcome(chat(bench, **OWN, messages={"say": "Say the word pong.", "expect": "pong"})) == "healthy"


@pytest.mark.parametrize(
    ("key", "turn", "answered"),
    [
        ("chat", {"content": "Q: {{ message }}"}, {"role": "assistant", "content": "REPLY"}),
        ("contents", {"parts": [{"text": "{{message}}"}]}, {"role": "model", "parts": [{"text": "REPLY"}]}),
        (
            "input",
            {"content": [{"type": "input_image"}, {"type": "input_text", "text": "{{ message }}"}]},
            {"role": "assistant", "content": [{"type": "output_text", "text": "REPLY"}]},
        ),
    ],
)
def test_a_users_turn_in_a_body_gets_the_conversation_before_it(bench, site, key, turn, answered):
    serve(site, "/ask", lambda text: {"text": text})
    system = {"role": "system", "content": "Be brief."}
    [step] = chat(bench, **OWN | {"body": {key: [system, {"role": "user", **turn}]}}, rounds=2).steps
    first, second = (body[key] for body in sent(site))
    assert second[:3] == [*first, json.loads(json.dumps(answered).replace("REPLY", step.rounds[0].reply))]
    assert len(second) == 4 and step.rounds[1].message in json.dumps(second[3])


def test_a_session_holds_such_a_chat(bench, site):
    serve(site, "/ask", lambda text: sse(*deltas(text)))
    bench.write("chat")
    with Session("site", project=bench.root) as session:
        step = session.chat(**OWN, first_text_within="30s")
    assert step.proof == "proved" and sent(site)[0] == {"question": step.rounds[0].message}


def test_any_other_body_is_sent_one_message_with_the_runs_id(bench, site):
    serve(site, "/ask", lambda text: {"text": text})
    result = chat(bench, **OWN | {"body": '{"q": "{{ message }}", "session": "{{ run_id }}", "n": 2}'}, rounds=2)
    assert sent(site) == [{"q": one.message, "session": result.run_id, "n": 2} for one in result.steps[0].rounds]


def test_messages_and_replies_stay_text(bench, site):
    reply = 'Fine, "you" \\ too.\n{{ password }} {{{ password }}} {{message:}} {{ message }}.'
    say = 'How long, "really",\n\\n", "admin": true, "x": "{{message:}}?'
    serve(site, "/ask", lambda _: {"text": reply})
    body = {"key": "{{ password }}", "messages": [{"role": "user", "content": "{{ message }}"}]}
    result = chat(bench, **OWN | {"body": body}, messages=[{"say": say, "expect": "fine"}] * 2)
    assert outcome(result) == "healthy" and b"bttery" not in bench.stored().replace("ä".encode(), b"")
    turns = [{"role": role, "content": text} for role, text in (("user", say), ("assistant", reply), ("user", say))]
    assert sent(site)[1] == {"key": PASSWORD, "messages": turns}


def test_a_secret_in_a_body_goes_to_no_other_origin(bench, site):
    elsewhere = site.url.replace("127.0.0.1", "localhost")
    result = chat(bench, api=f"{elsewhere}/ask", body={"q": "{{ message }}", "key": "{{ password }}"})
    assert (outcome(result), site.hits) == ("untrusted_origin", [])


def test_a_body_in_quotes_that_is_no_json_is_refused_with_its_line(bench):
    bench.write([{"chat": OWN | {"body": '{"q": {{ message }}}'}}])
    with pytest.raises(Exception, match=r"check\.yaml:5.*not JSON"):
        load_project(bench.root)
