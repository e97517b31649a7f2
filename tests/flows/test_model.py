import json

import pytest

from tests.support.bench import USERNAME, outcome, pilots
from tests.support.model_server import ERROR, OK, call, raw_call
from tests.support.pages import chat, page, with_login

DO = "- do: Open the latest invoice\n- expect: Invoices"
OPEN = call("click", 'button "Latest"')
SIGN_IN = [
    call("type_text", 'textbox "Email"', text="{{ username }}"),
    call("type_text", 'textbox "Password"', text="{{password}}"),
    call("click", 'button "Sign in"'),
]


def invoices(name="Latest", effect="say('Amount due')", extra=""):
    danger = (
        "<button onclick=did('harm')>Delete all</button><label>Key <input type=password oninput=did('harm')></label>"
    )
    return page(f'<h1>Invoices</h1><button id=last onclick="{effect}">{name}</button>{danger}{extra}')


@pytest.mark.parametrize("responses_api", [False, True], ids=["chat completions", "responses"])
def test_the_model_alone_signs_in_and_chats(bench, site, model, responses_api):
    model.thinks, bench.settings["model"]["responses_api"] = True, responses_api
    with_login(site, inside=chat(extra=f"<p>{USERNAME}</p>"))
    model.answers = [
        *SIGN_IN,
        call("type_text", 'textbox "Message"', text="Hello there"),
        call("click", 'button "Send"'),
    ]
    bench.settings["model"]["price"] = {"input": 1, "output": 100}
    result = bench.run("- login\n- chat: {messages: [Hello there]}", pilot="model")
    assert (outcome(result), pilots(result)) == ("healthy", ["model", "model"])
    assert dict(result.model) == {"calls": 5, "input_tokens": 5000, "output_tokens": 50, "cost_usd": 0.01}
    assert not any(USERNAME in hit.body or "c0rrect" in hit.body for hit in model.hits)
    assert not list(bench.home.glob("scripts/*/script.yaml"))


def test_a_do_step_is_learned_once_healed_and_held_to_its_effect(bench, model):
    model.answers = [OPEN, OK]
    assert pilots(bench.run(DO, invoices())) == ["model", None]
    model.stop()
    replayed = bench.run(DO, invoices())
    assert (outcome(replayed), pilots(replayed), replayed.model.calls) == ("healthy", ["replay", None], 0)
    renamed = bench.run(DO, invoices("Latest invoice"))
    assert (outcome(renamed), renamed.steps[0].heals) == ("healthy", ['"Latest" is now "Latest invoice"'])
    broken = bench.run(DO, invoices("Latest invoice", effect="say('Nothing to see')"))
    assert (outcome(broken), broken.failed_step) == ("expectation_failed", "do: Open the latest invoice")


def test_a_replayed_delete_keeps_to_its_row(bench, site, model):
    steps, row = (
        "- do: Delete the test note\n- expect: Notes",
        "<h1>Notes</h1><li>{} <button onclick=did('deleted')>Delete</button>",
    )
    model.answers = [call("click", 'button "Delete"'), OK]
    assert outcome(bench.run(steps, page(row.format("Test note")))) == "healthy"
    del bench.settings["model"]
    assert (outcome(bench.run(steps, page(row.format("Real note")))), site.posted("/did")) == (
        "control_missing",
        ["deleted"],
    )


def test_the_model_heals_from_a_shortlist_without_destructive_controls(bench, site, model):
    bench.run("click: Latest", invoices())
    model.answers = [call("click", 'button "Newest"')]
    result = bench.run("click: Latest", invoices("Newest"), step_timeout="1s")
    assert (outcome(result), pilots(result), result.healed) == ("healthy", ["model"], True)
    asked = model.requests[0]["messages"][-1]["content"]
    assert ("likeliest" in asked, "Delete all" in asked) == (True, False)


def test_a_control_that_the_model_cannot_find_either_is_missing(bench, model):
    model.answers = [ERROR]
    result = bench.run("click: Export", invoices(), step_timeout="1s")
    assert outcome(result) == "control_missing"
    assert result.health_description.endswith('The model reports: "It is not there."')
    [trace] = bench.home.glob("runs/*/attempt-1/trace.jsonl")
    reports = [one for one in map(json.loads, trace.read_text().splitlines()) if one["event"] == "reported"]
    assert [(one["health"], one["reason"]) for one in reports] == [("ERROR", "It is not there.")]


def test_an_outage_costs_no_model_call(bench, model):
    assert (outcome(bench.run(DO, 502)), model.hits) == ("server_error", [])


@pytest.mark.parametrize(
    "answer",
    [
        OK,
        {"content": "Looks fine."},
        raw_call("click", '{"ref'),
        raw_call("click", "[]"),
        call("get_page"),
        (429, "insufficient_quota"),
        (500, "oops"),
        "silence",
    ],
    ids=["lies", "chats", "garbles", "sends a list", "loops", "is out of quota", "is down", "is silent"],
)
def test_it_is_inconclusive_when_the_model(bench, model, answer):
    model.answers = [answer]
    bench.settings["model"]["timeout"] = "2s"
    result = bench.run(DO, invoices(), retries=2)
    assert (outcome(result), result.verdict, result.attempts) == ("model_failed", "inconclusive", 1)


@pytest.mark.parametrize(
    "answer",
    [
        call("click", 'button "Delete all"'),
        call("type_text", 'textbox "Key"', text="{{ password }}"),
        call("navigate", url="/did?{{ password }}"),
        call("navigate", url="file:///nothing-here"),
        call("navigate", url="javascript:did('harm')"),
        call("navigate", url="/logout"),
    ],
    ids=["deleting", "an unnamed secret", "a secret in a URL", "a file", "a script", "signing out"],
)
def test_the_tool_node_refuses(bench, site, model, answer):
    model.answers = [answer, OPEN, OK]
    assert outcome(bench.run(DO, invoices())) == "healthy"
    assert model.requests[1]["messages"][-1]["content"].startswith("Refused")
    assert {hit.path for hit in site.hits} <= {"/", "/favicon.ico"}


def test_the_model_cannot_try_a_password_twice(bench, site, model):
    with_login(site, refusal="")
    bench.profile["password"] = "not this one"
    model.answers = SIGN_IN * 3
    assert (bench.run("login", pilot="model").verdict, len(site.posted("/session"))) == ("unhealthy", 1)


def test_the_model_can_fail_a_run(bench, model):
    model.answers = [OPEN, ERROR]
    assert outcome(bench.run(DO, invoices())) == "reported"


def test_a_stronger_model_takes_over(bench, model):
    model.answers = [ERROR, OPEN, OK]
    bench.settings["model"]["escalate_to"] = "large"
    assert outcome(bench.run(DO, invoices())) == "healthy"
    assert [request["model"] for request in model.requests] == ["small", "large", "large"]


def test_the_token_budget_ends_a_run(bench, model):
    model.answers = [OPEN, OK]
    bench.settings["model"]["max_tokens_per_run"] = 500
    result = bench.run(DO, invoices())
    assert (outcome(result), result.model.calls, result.model.cost_usd) == ("budget_spent", 1, None)


def test_requests_stay_small_on_a_huge_page(bench, model):
    links = "".join(f"<p><a href=/{n}>{'長い名前' * 20} {n}</a>" for n in range(500))
    model.answers = [
        *(call("find", text=f"{'長い名前' * 20}" + " " * n) for n in range(10)),
        call("get_html", 'button "Latest"'),
        OPEN,
        OK,
    ]
    assert outcome(bench.run(DO, invoices(extra=links), step_timeout="10s")) == "healthy"
    assert max(len(hit.body.encode()) for hit in model.hits) < 40_000


@pytest.mark.parametrize(
    ("answer", "expected"), [(OK, "healthy"), (ERROR, "reported"), ({"content": "Yes"}, "model_failed")]
)
def test_judge(bench, model, answer, expected):
    model.answers = [answer]
    assert outcome(bench.run("judge: It lists invoices", invoices())) == expected


def test_improvised_messages_come_from_the_model(bench, site, model):
    model.answers = [{"content": "What can you do? {{ password }}"}, OK]
    assert outcome(bench.run("chat: {messages: improvise, rounds: 1}", chat())) == "healthy"
    assert site.posted("/did")[0] == "What can you do?"


@pytest.mark.parametrize("steps", [DO, "judge: It is fine"])
def test_without_a_model_the_monitor_cannot_tell(bench, steps):
    assert outcome(bench.run(steps, invoices())) == "no_model"
