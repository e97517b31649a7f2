"""`first_text_within`, words a second, and a reply that no longer streams: with an API, and on a page."""

import pytest

from monitor.store.scripts import accept_changes, all_folders
from tests.support.bench import outcome
from tests.support.endpoints import in_words, serve, sse
from tests.support.pages import chat

A_WORD = 0.08  # seconds
DONE = "data: [DONE]\n\n"
ASKED = {"say": "How long do refunds take?", "expect": "30 days"}
API = {"api": "/ask", "body": {"question": "{{ message }}"}, "reply": "text"}
PAGE = chat(
    """const into = bubble(), reader = (await fetch("/ask", {method: "POST", body: text})).body.getReader();
    for (let part; !(part = await reader.read()).done; ) {
      const events = [...new TextDecoder().decode(part.value).matchAll(/"text": "(.*)"/g)];
      into.textContent += events.map((event) => event[1]).join("");
    }"""
)


def events(text):
    return [*sse(*({"text": word} for word in in_words(text))), DONE]


def streamed(text):
    return [chunk for event in events(text) for chunk in (event, A_WORD)]


def buffered(text):
    return [A_WORD * len(events(text)), "".join(events(text))]


def whole(text):
    return [*sse({"text": text}), DONE]


def run(bench, chunks, **options):
    serve(bench.site, "/ask", chunks)
    return bench.run([{"chat": {"messages": ASKED, **options}}], PAGE)


@pytest.mark.parametrize("where", [API, {}], ids=["api", "page"])
def test_first_text_within_is_a_budget(bench, where):
    late = run(bench, lambda text: [1.2, *whole(text)], first_text_within="1s", **where)
    assert outcome(late) == "slow" and "to begin, which is over the 1 s allowed" in late.health_description
    assert outcome(run(bench, whole, first_text_within="30s", **where)) == "healthy"


def test_a_reply_that_stops_streaming_is_degraded_until_it_streams_again_or_is_accepted(bench):
    results = [run(bench, reply, **API) for reply in (whole, streamed, events, buffered, whole, streamed, whole)]
    assert list(map(outcome, results)) == ["healthy", "healthy", "healthy", "slow", "slow", "healthy", "slow"]
    speeds = [result.steps[0].rounds[0].words_per_second for result in results]
    assert [bool(speed) for speed in speeds] == [False, True, False, False, False, True, False]
    assert all(part in results[3].health_description for part in ("no longer streams", "`synthmon accept check/site`"))
    [folder] = all_folders(bench.home / "scripts")
    assert accept_changes(folder) == ["a reply that comes all at once"]
    assert outcome(run(bench, whole, **API)) == "healthy"


def test_on_a_page_a_buffered_reply_is_degraded_and_a_faster_model_is_not(bench):
    results = [run(bench, reply) for reply in (streamed, events, buffered)]
    assert list(map(outcome, results)) == ["healthy", "healthy", "slow"]
    assert results[0].steps[0].rounds[0].words_per_second and "no longer streams" in results[2].health_description


def test_a_degraded_run_does_not_teach_it(bench):
    assert [outcome(run(bench, reply, slow_after="2s", **API)) for reply in (streamed, whole)] == ["slow", "healthy"]


def test_a_run_that_is_only_assumed_does_not_teach_it(bench):
    def run_on(reply):
        denial = "No, we do not do that, and we are not going to do so at any time in the near future."
        return run(bench, lambda text: reply(denial if "30 days" in text else text), **API, messages="How long?")

    results = [run_on(streamed), run_on(whole)]
    assert [(outcome(result), result.steps[0].proof) for result in results] == [("healthy", "assumed")] * 2


def test_one_message_may_have_its_answer_ready_while_another_streams(bench):
    messages = [ASKED, {"say": "What is 300 plus 400?", "expect": "700"}]

    def reply(text):
        return streamed(text) if "30 days" in text else whole(f"{text} {' '.join(map(str, range(30)))}.")

    assert [outcome(run(bench, reply, **API, messages=messages)) for _ in range(2)] == ["healthy"] * 2


def test_stream_false_is_never_held_to_it(bench):
    def chunks(text):
        pieces = [{"choices": [{"delta": {"content": word}}]} for word in in_words(text)]
        return [*(chunk for event in sse(*pieces) for chunk in (event, A_WORD)), DONE]

    replies = (chunks, lambda text: {"choices": [{"message": {"content": text}}]})
    assert [outcome(run(bench, reply, api="/ask", stream=False)) for reply in replies] == ["healthy"] * 2
