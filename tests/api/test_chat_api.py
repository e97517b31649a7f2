import json
import re

import pytest

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import chat

STEP = "chat: {api: /v1/chat/completions, model: small, rounds: 1, reply_timeout: 2s}"
DONE = "data: [DONE]\n\n"


def delta(content=None, finish=None, **more):
    return (
        f"data: {json.dumps({'choices': [{'delta': {'content': content, **more}, 'finish_reason': finish}]})}\r\n\r\n"
    )


def answer_to(question):
    numbers = re.findall(r"\d{3}", question)
    return f"It is {sum(map(int, numbers))}." if numbers else "Refunds take 30 days from delivery."


def serve(site, events=lambda answer: [delta(answer[:4]), delta(answer[4:]), delta(finish="stop"), DONE], ends=True):
    def route(request):
        sent = json.loads(request.body)
        answer = answer_to(sent["messages"][-1]["content"])
        if not sent["stream"]:
            return request.answer_json(200, {"choices": [{"message": {"content": answer}, "finish_reason": "stop"}]})
        request.start_stream()
        for event in events(answer):
            request.chunk(event)
        return request.chunk("") if ends else site.closing.wait(5)

    site.routes["/v1/chat/completions"] = route


def sent(site):
    return [json.loads(body) for body in site.posted("/v1/chat/completions")]


@pytest.mark.parametrize("stream", [True, False])
def test_it_holds_a_conversation_with_timings(bench, site, stream):
    serve(site)
    bench.profile["secrets"] = {"key": "sk-0123456789abcdef"}
    result = bench.run(
        f"chat: {{api: /v1/chat/completions, model: small, rounds: 2, stream: {stream}, headers: {{Authorization: 'Bearer {{{{ key }}}}'}}}}"
    )
    [step] = result.steps
    assert (outcome(result), step.proof, step.name) == ("healthy", "proved", "chat: /v1/chat/completions small")
    assert all(0 <= one.first_text_ms <= one.complete_ms for one in step.rounds)
    assert [one["role"] for one in sent(site)[1]["messages"]] == ["user", "assistant", "user"]
    assert (sent(site)[0]["model"], site.hits[0].headers["Authorization"]) == ("small", "Bearer sk-0123456789abcdef")
    assert step.screenshot is None and b"0123456789abcdef" not in bench.stored()


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (lambda answer: [": ping\n\n", delta(reasoning_content="Hm"), delta(answer), DONE], "healthy"),
        (lambda answer: [delta(answer, "stop"), 'data: {"choices": [], "usage": {}}\n\n'], "healthy"),
        (lambda answer: [delta(answer)], "bad_reply"),
        (lambda answer: [delta(answer), 'data: {"error": {"message": "overloaded"}}\n\n', DONE], "request_refused"),
        (lambda answer: [delta(answer), "event: error\n\n", DONE], "request_refused"),
        (lambda answer: [delta(answer, "stop"), '{"error": "late"}\n'], "request_refused"),
        (lambda answer: [delta(answer, "error"), DONE], "request_refused"),
        (lambda answer: [delta(answer, "insufficient_system_resource"), DONE], "request_refused"),
        (lambda answer: [delta(answer, "stop"), 'data: {"x_acme": {"error": "over capacity"}}\n\n'], "request_refused"),
        (lambda answer: [delta(answer.rstrip("."), "eos"), DONE], "healthy"),
        (lambda answer: [delta(answer.rstrip("."), "length"), DONE], "bad_reply"),
        (lambda answer: [delta(f"{answer} First take", "length"), DONE], "doubtful_reply"),
        (lambda answer: [delta(answer + " and so" * 30, "stop"), DONE], "bad_reply"),
        (lambda answer: [delta(f'{answer} <tool_call>{{"name": "add"}}</tool_call>', "stop"), DONE], "bad_reply"),
        (lambda answer: [delta(reasoning_content=answer), delta(finish="stop"), DONE], "no_reply"),
        (lambda answer: [delta(f"<think>{answer}</think>", "stop"), DONE], "no_reply"),
        (lambda answer: [DONE], "no_reply"),
        (lambda answer: ["<html>Welcome</html>"], "no_reply"),
        (lambda answer: [delta("It is 1.", "stop"), DONE], "expectation_failed"),
        (lambda answer: [delta("Thanks for writing to us!", "stop"), DONE], "bad_reply"),
    ],
)
def test_what_comes_back_decides(bench, site, events, cause):
    serve(site, events)
    assert outcome(bench.run(STEP)) == cause


def test_a_stream_that_stays_open_fails_and_keeps_what_came(bench, site):
    serve(site, lambda answer: [delta("It is")], ends=False)
    result = bench.run(STEP)
    assert (outcome(result), result.steps[0].rounds[0].reply, result.steps[0].rounds[0].complete_ms) == (
        "no_reply",
        "It is",
        None,
    )


@pytest.mark.parametrize(("status", "cause"), [(500, "server_error"), (401, "request_refused"), (429, "rate_limited")])
def test_a_refusal_has_its_cause(bench, site, status, cause):
    site.routes["/v1/chat/completions"] = status
    assert outcome(bench.run(STEP)) == cause


def test_a_reply_with_no_expect_is_cross_checked_once_and_remembered(bench, site):
    serve(site)
    step = "chat: {api: /v1/chat/completions, messages: How long do refunds take}"
    assert [len(bench.run(step).steps[0].cross_checks) for _ in range(2)] == [1, 0]


def test_another_model_is_doubted_for_as_long_as_it_answers(bench, site):
    def run_on(model):
        named = {"model": model, "choices": [{"delta": {}, "finish_reason": "stop"}]}
        serve(site, lambda answer: [delta(answer), f"data: {json.dumps(named)}\n\n", DONE])
        return bench.run(STEP)

    results = [run_on(model) for model in ("small-0314", "small-0314", "tiny", "tiny", "small-0314")]
    assert [outcome(one) for one in results] == ["healthy", "healthy", "doubtful_reply", "doubtful_reply", "healthy"]
    assert all(part in results[2].health_description for part in ('"tiny"', '"small-0314"', "`synthmon accept "))


def test_a_learned_number_that_changes_is_doubted(bench, site):
    step = "chat: {api: /v1/chat/completions, messages: How long do refunds take}"
    serve(site)
    assert outcome(bench.run(step)) == "healthy"
    serve(site, lambda answer: [delta(answer.replace("30 days", "90 days"), "stop"), DONE])
    assert [outcome(bench.run(step)) for _ in range(2)] == ["doubtful_reply"] * 2


def test_a_reply_cannot_call_up_a_secret(bench, site):
    serve(site, lambda answer: [delta(f"{answer} {{{{ password }}}}", "stop"), DONE])
    assert outcome(bench.run(STEP.replace("rounds: 1", "rounds: 2"))) == "healthy"
    assert PASSWORD not in str([one["content"] for one in sent(site)[1]["messages"]])


@pytest.mark.parametrize(
    ("works", "says"),
    [(True, "answered in this run, so the fault is likely in the page"), (False, "likely in the model")],
)
def test_beside_a_failing_page_it_says_which_is_broken(bench, site, works, says):
    serve(site, *([] if works else [lambda answer: [DONE]]))
    result = bench.run(f"- chat: {{reply_timeout: 1s}}\n- {STEP}\n- expect: More", chat(reply=""))
    assert (result.failed_step, result.steps[2].verdict) == ("chat", "skipped") and says in result.health_description


def test_it_says_so_from_another_flow_too(bench, site):
    serve(site)
    site.routes["/"] = chat(reply="")
    bench.write("chat: {reply_timeout: 1s}")
    (bench.root / "flows/api.yaml").write_text(f"profile: site\nsteps:\n- {STEP}")
    project = load_project(bench.root)
    api, page = map(Runner(project, pool=bench.pool).run, project.checks())
    assert outcome(api) == "healthy" and "The model's API answered in api/site at" in page.health_description
