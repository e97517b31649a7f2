"""The real client against the scripted server, over both of OpenAI's APIs."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from langchain_openai import ChatOpenAI

from monitor.config.settings import ModelSettings
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.result import Round
from monitor.domain.scrub import Scrubber
from monitor.domain.verdict import StepFailed
from monitor.pilots import llm
from monitor.pilots.model import ModelPilot, ModelStuck, improvise, judge_reply
from tests.support.model_server import ScriptedModel, raw_call, together

LOOK, BROKEN, TEXT = raw_call("get_page", "{}"), raw_call("click", '{"ref'), {"content": "OK, all is well."}
YES, NO, UNSURE = (raw_call("report_completion", json.dumps({"health": one})) for one in ("OK", "ERROR", "MAYBE"))


@pytest.fixture
def server():
    with ScriptedModel(thinks=True) as scripted:
        yield scripted


def model_with(**settings):
    return llm.Model(ModelSettings(**settings), allowance=10**6, deadline=math.inf, scrub=Scrubber())


@pytest.fixture(params=[False, True], ids=["chat completions", "responses"])
def model(server, request):
    return model_with(base_url=f"{server.url}/v1", responses_api=request.param)


def take_turn(pilot):
    calls = pilot.choose().tool_calls
    for call in calls:
        pilot.reply(call["id"], "Done.")
    return calls


def verdict(model):
    return judge_reply(model, "It is polite", Round(message="Hi", reply="Hello"))[0]


def test_the_default_model_calls_tools_and_is_not_deprecated():
    profile = ChatOpenAI(model=ModelSettings.defaults().name, api_key="unused").profile
    assert profile["tool_calling"] and profile.get("status") != "deprecated"


def test_openai_is_asked_through_responses_and_told_to_keep_nothing(server, monkeypatch):
    monkeypatch.setattr(llm, "_DEFAULT_URL", f"{server.url}/v1")
    assert verdict(model_with(api_key="key")) and verdict(model_with(base_url=f"{server.url}/v1"))
    assert [hit.path for hit in server.hits] == ["/v1/responses", "/v1/chat/completions"]
    assert [request.get("store") for request in server.requests] == [False, None]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"responses_api": False}, False),
        ({"base_url": "https://API.openai.com/v1"}, True),
        ({"base_url": "https://eu.api.openai.com/v1"}, True),
        ({"base_url": "https://api.openai.com.example/v1"}, False),
        ({"base_url": "https://gateway.example/v1", "responses_api": True}, True),
    ],
)
def test_which_api_is_used(written, expected):
    assert ModelSettings(**written).uses_responses_api is expected


def test_calls_go_back_as_they_came_and_long_reasoning_pushes_none_out(server, model):
    server.answers = [LOOK | TEXT, TEXT, together(*[LOOK] * 7), together(LOOK, BROKEN), YES]
    pilot = ModelPilot(model, "Look")
    assert [len(take_turn(pilot)) for _ in range(3)] == [1, 5, 1]
    assert take_turn(pilot)[0]["name"] == "report_completion"
    assert server.hits[-1].body.count("thought_signature") == 7
    assert (model.usage.calls, model.usage.input_tokens) == (6, 6000)


def test_reasoning_beside_the_calls_goes_back_too(server):
    server.answers = [LOOK | {"reasoning_content": "Hmm.", "annotations": []}]
    pilot = ModelPilot(model_with(base_url=f"{server.url}/v1"), "Look")
    take_turn(pilot), take_turn(pilot)
    said = server.requests[1]["messages"][2]
    assert (said["reasoning_content"], "annotations" in said) == ("Hmm.", False)


@pytest.mark.parametrize("given", ["same", "", None])
def test_calls_without_ids_of_their_own_are_given_some(server, model, given):
    server.thinks, server.answers = False, [{"tool_calls": [LOOK["tool_calls"][0] | {"id": given}] * 2}]
    pilot = ModelPilot(model, "Look")
    ids = [call["id"] for _ in range(3) for call in take_turn(pilot)]
    assert all(ids) and len(set(ids)) == 6


@pytest.mark.parametrize("answer", [TEXT, {}], ids=["text", "nothing"])
def test_a_pilot_that_calls_no_tool_is_stuck(server, model, answer):
    server.answers = [answer]
    with pytest.raises(ModelStuck, match="called no tool"):
        ModelPilot(model, "Look").choose()


def test_a_judge_that_answers_in_text_is_reminded(server, model):
    server.answers = [TEXT, NO]
    assert verdict(model) is False
    assert "Answer with one tool call" in server.hits[1].body


@pytest.mark.parametrize("answer", [TEXT, {}, UNSURE, LOOK, together(YES, BROKEN)])
def test_a_judge_without_a_clear_verdict_passes_nothing(server, model, answer):
    server.answers = [answer]
    with pytest.raises(StepFailed, match="gave no verdict"):
        verdict(model)


def test_a_judge_that_says_both_has_said_no(server, model):
    server.answers = [together(YES, NO)]
    assert verdict(model) is False


def test_a_chat_message_is_the_answers_text(server, model):
    server.answers = [{}, {"content": "What are your hours?"}]
    assert improvise(model, Page(), []) == "What are your hours?"


@pytest.mark.parametrize(
    "error", [(429, "insufficient_quota"), (429, "credit_balance_exhausted", "insufficient_quota")]
)
def test_a_spent_quota_is_named_and_not_tried_again(server, model, error):
    server.answers = [error, YES]
    with pytest.raises(StepFailed, match="insufficient_quota"):
        verdict(model)


def test_throttling_is_tried_again(server, model):
    server.answers = [(429, "rate_limit_exceeded"), (503, "busy"), YES]
    assert (verdict(model), model.usage.calls) == (True, 3)


def test_a_server_that_keeps_failing_is_tried_three_times(server, model):
    server.answers = [(503, "busy")]
    with pytest.raises(StepFailed, match=r"503 \(.*busy.*\)\. The site"):
        verdict(model)
    assert len(server.hits) == 3


def test_an_answer_that_drips_is_given_up_and_not_asked_for_again(server):
    def drip(handler):
        with suppress(OSError):
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
            for _ in range(100):
                handler.wfile.write(b" ")
                time.sleep(0.1)

    server.routes["/v1/chat/completions"] = drip
    model = model_with(base_url=f"{server.url}/v1", timeout="1s")
    with pytest.raises(StepFailed, match="no answer in 1"):
        verdict(model)
    assert (len(server.hits), model.usage.calls) == (1, 1)


def refusing(server, status, body, headers=None):
    """Makes the server refuse the next request."""
    usual = server.routes["/v1/chat/completions"]

    def refuse(handler):
        server.routes["/v1/chat/completions"] = usual
        handler.answer_json(status, body, headers)

    server.routes["/v1/chat/completions"] = refuse


def test_the_pause_that_the_server_asks_for_is_kept(server):
    refusing(server, 429, {}, {"Retry-After": "2", "Retry-After-Ms": "100000"})
    model = model_with(base_url=f"{server.url}/v1")
    assert verdict(model) and 2 <= model.time_spent < 60


@pytest.mark.parametrize(("pause", "time_left"), [(90, 60), (3600, math.inf)])
def test_a_pause_that_is_too_long_is_named_and_not_cut_short(server, pause, time_left):
    refusing(server, 429, {}, {"Retry-After": pause})
    settings = ModelSettings(base_url=f"{server.url}/v1")
    with pytest.raises(StepFailed, match="429.*asked for a pause of"):
        verdict(llm.Model(settings, allowance=10**6, deadline=awake.now() + time_left, scrub=Scrubber()))
    assert len(server.hits) == 1


REASON = "Tools are not supported with the key sk-0123456789abcdef or q-0123456789abcdef"


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": REASON, "code": "unsupported_value"}},
        {"error": {"message": REASON, "code": 400}},
        [{"error": {"message": REASON}}],
        {"error": REASON},
        {"detail": REASON},
    ],
)
def test_the_servers_reason_is_given_without_secrets(server, body):
    refusing(server, 400, body)
    with pytest.raises(StepFailed, match="400.*Tools are not supported") as failed:
        verdict(model_with(base_url=f"{server.url}/v1?key=q-0123456789abcdef", api_key="sk-0123456789abcdef"))
    assert "0123456789" not in str(failed.value)


def test_a_refused_key_is_not_quoted_even_in_part(server):
    refusing(server, 401, {"error": {"message": "Incorrect key: sk-012***cdef", "code": "invalid_api_key"}})
    with pytest.raises(StepFailed, match=r"401 \(invalid_api_key\)"):
        verdict(model_with(base_url=f"{server.url}/v1", api_key="sk-0123456789abcdef"))


@pytest.mark.parametrize(("responses_api", "path"), [(False, "/v1/chat/completions"), (True, "/v1/responses")])
def test_the_query_of_a_base_url_goes_with_each_request(server, responses_api, path):
    assert verdict(model_with(base_url=f"{server.url}/v1?api-version=2025-01&a=b%26c", responses_api=responses_api))
    assert [hit.path for hit in server.hits] == [f"{path}?api-version=2025-01&a=b%26c"]


@pytest.mark.parametrize("answer", [(200, "an error in a 200"), raw_call("report_completion", "[1]")])
def test_a_malformed_answer_is_the_models_failure(server, model, answer):
    server.answers = [answer]
    with pytest.raises(StepFailed, match="malformed"):
        verdict(model)


def test_langsmiths_variables_cannot_turn_tracing_on(server, site):
    """In a process of its own, since LangSmith reads them once, and uploads as the process ends."""
    code = f"from tests.units.test_model_client import *; assert verdict(model_with(base_url='{server.url}/v1'))"
    variables = {"LANGCHAIN_TRACING_V2": "true", "LANGSMITH_ENDPOINT": site.url, "LANGSMITH_API_KEY": "unused"}
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True, timeout=120)
    assert (len(server.hits), site.hits) == (1, [])
