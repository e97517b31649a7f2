import json
import pickle
from pathlib import Path

import pytest
import yaml

from monitor.config.envfile import doubtful_lines
from monitor.config.errors import ConfigError
from monitor.config.project import load_project
from monitor.domain.page import Target
from monitor.engine.step import Expectation
from monitor.steps.chat import Chat, Message
from monitor.steps.controls import Click, Fill, Press, Select, Tick, Upload
from monitor.steps.do import Do
from monitor.steps.download import Download
from monitor.steps.expect import Expect, Judge
from monitor.steps.login import Login
from monitor.steps.navigation import Goto

FLOW = """\
profile: acme
description: Customers can chat 🙂
schedule: every 5m
timezone: Europe/Paris
pilot: builtin
step_timeout: 90s
maintenance: [{cron: "30 2 * * *", duration: 45m}]
steps:
  - login
  - click: {text: Edit, within: Ada}
"""


def expecting(*text, **more):
    return Expectation(text=text, **more)


@pytest.mark.parametrize(
    ("written", "step"),
    [
        ("login", Login(name="login")),
        ("login: #as usual", Login(name="login")),
        ("login: {hint: Use SSO, expect: Inbox}", Login(name="login", hint="Use SSO", expect=expecting("Inbox"))),
        ("{chat: , name: talk, timeout: 1m}", Chat(name="talk", timeout=60)),
        ("chat: {rounds: 2, replies: 3}", Chat(name="chat", rounds=(2, 2), replies=3)),
        ("chat: {rounds: 1-3, replies: [A, B]}", Chat(name="chat", rounds=(1, 3), replies=("A", "B"))),
        ("chat: {messages: Improvise, slow_after: 15}", Chat(name="chat", messages="improvise", slow_after=15)),
        (
            "chat: {messages: [Hi, {say: Capital, expect: Paris}]}",
            Chat(name="chat", messages=(Message(say="Hi"), Message(say="Capital", expect=expecting("Paris")))),
        ),
        ("goto: /a?b={{ run_id }}#c", Goto(name="goto: /a?b={{ run_id }}#c", path="/a?b={{ run_id }}#c")),
        ("click: No", Click(name="click: No", target=Target(text="No"))),
        ("tick: {text: A, within: B, nth: 2}", Tick(name="tick: A", target=Target(text="A", within="B", nth=2))),
        ("download: Invoice # the PDF", Download(name="download: Invoice", target=Target(text="Invoice"))),
        ("fill: {Zip: 0123, On: 12:30}", Fill(name="fill: Zip, On", fields=(("Zip", "0123"), ("On", "12:30")))),
        ("fill: {Name: null, Note: ''}", Fill(name="fill: Name, Note", fields=(("Name", "null"), ("Note", "")))),
        ("select: {Plan: 1.10}", Select(name="select: Plan", fields=(("Plan", "1.10"),))),
        ("upload: {File: synthmon.yaml}", Upload(name="upload: File", fields=(("File", "synthmon.yaml"),))),
        ("press: Ctrl+K", Press(name="press: Ctrl+K", key="Ctrl+K")),
        ("expect: '...'", Expect(name="expect: ...", expectation=expecting("..."))),
        ("expect: [Paid, Sent]", Expect(name="expect: Paid, Sent", expectation=expecting("Paid", "Sent"))),
        (
            "expect: {no_text: null, url: /done}",
            Expect(name="expect: no null, /done", expectation=expecting(no_text=("null",), url="/done")),
        ),
        ("judge: It is French", Judge(name="judge: It is French", claim="It is French")),
    ],
)
def test_each_way_to_write_a_step(load, written, step):
    assert load(flow=f"profile: acme\nsteps:\n  - {written}\n").flows["chat"].steps == (step,)


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(FLOW.encode("utf-8-sig"), id="byte order mark"),
        pytest.param(FLOW.encode("utf-16"), id="UTF-16"),
        pytest.param(FLOW.replace("\n", " \r\n\r\n"), id="CRLF and blank lines"),
        pytest.param(FLOW.replace("step_timeout", "Step-Timeout").replace("click", "Click"), id="case of keys"),
        pytest.param(FLOW.replace("builtin", "BuiltIn").replace("Europe/Paris", "europe/paris"), id="case of values"),
        pytest.param(FLOW.replace("90s", "1 min 30 sec").replace("every 5m", "Every 5 minutes"), id="durations"),
        pytest.param(json.dumps(yaml.safe_load(FLOW), separators=(",", ":")), id="compact JSON"),
        pytest.param(json.dumps(yaml.safe_load(FLOW), indent="\t"), id="JSON with tabs"),
        pytest.param(FLOW.replace("{text: Edit,", "{<<: {text: Edit, within: Bob},"), id="merge key"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(load, saved):
    assert load(flow=saved).flows == load(flow=FLOW).flows


def test_a_flow_has_defaults(load):
    flow = load().flows["chat"]
    assert (flow.timeout, flow.step_timeout, flow.timezone, flow.enabled, flow.schedule) == (300, 20, "UTC", True, None)


def test_use_brings_in_the_other_flows_steps_but_not_its_cleanup(load):
    other = "profile: acme\nsteps: [login, {click: Inbox, timeout: 1s}]\ncleanup: [click: Leave]\n"
    flow = "profile: acme\nsteps: [{use: enter.yml, name: in, timeout: 9s}, chat]\ncleanup: [do: Delete the chat]\n"
    loaded = load({"flows/enter.yml": other}, flow=flow).flows["chat"]
    assert [(step.name, step.timeout) for step in loaded.steps] == [
        ("in: login", 9),
        ("in: click: Inbox", 1),
        ("chat", None),
    ]
    assert loaded.cleanup == (Do(name="do: Delete the chat", instruction="Delete the chat"),)


def test_checks_are_the_product_of_profiles_and_values(load):
    flow = "profile: [acme, beta]\nfor_each: {model: [A, B], lang: fr}\nsteps: [chat]\n"
    checks = load({"profiles/beta.yaml": "url: https://b.example"}, flow=flow).checks()
    assert [check.name for check in checks] == [
        f"chat/{profile}[lang=fr,model={model}]" for profile in ("acme", "beta") for model in "AB"
    ]


def test_a_flow_overrides_the_settings(load):
    [check] = load(flow="profile: acme\nretries: 0\nsteps: [chat]", settings="retries: 3\nheal: off").checks()
    assert (check.retries, check.heal, check.pilot) == (0, "off", "auto")


def test_a_profile_narrows_the_checks_or_replaces_a_named_flows_own(load):
    beta = {"profiles/beta.yaml": "url: https://b.example\nusername: b", "profiles/open.yaml": "url: https://c.example"}
    project = load(beta | {"flows/ping.yaml": "profile: [acme, beta]\nsteps: [expect: Hi]"})
    assert [check.name for check in project.checks(profile="beta")] == ["ping/beta"]
    assert [check.name for check in project.checks(["flows/chat.yaml"], "beta")] == ["chat/beta"]
    with pytest.raises(ConfigError, match="`open` has no account"):
        project.checks(["chat"], "open")


def test_unknown_names_get_a_suggestion(load):
    with pytest.raises(ConfigError, match="did you mean `chat`.*\n.*did you mean `acme`"):
        load().checks(["chta"], "acne")


def test_a_project_can_be_sent_to_a_worker_and_printed(load):
    project = load(flow=FLOW, settings="model: {api_key: hunter2}\nalerts: {apprise: ['json://hunter2']}")
    assert pickle.loads(pickle.dumps(project)).checks() == project.checks()
    assert "hunter2" not in repr(project) + repr(project.checks())


def test_the_state_folder_can_be_moved(load, tmp_path):
    assert load().home == tmp_path / ".synthmon"
    assert load({".env": "SYNTHMON_HOME=state"}).home == tmp_path / "state"


def test_the_example_project_loads():
    assert load_project(Path(__file__).parents[2]).checks()


def test_a_non_breaking_space_is_an_ordinary_one_unless_it_is_quoted(load):
    profile = load(profile="url: https://a.example\nusername: \u00a0Ada\u00a0L\u00a0\npassword: 'a\u00a0b'").profiles
    assert (profile["acme"].username, profile["acme"].password) == ("Ada L", "a\u00a0b")


def test_a_non_breaking_indent_does_not_move_a_key_up_a_level(problems):
    [problem] = problems(flow="profile: acme\nsteps:\n- click: Save\n\u00a0\u00a0timeout: 2s\n")
    assert problem.startswith("flows/chat.yaml:4: this line has a non-breaking space")


def test_curly_quotes_are_kept_only_inside_straight_ones(load, problems):
    flow = "profile: acme\nsteps:\n  - expect: {no_text: %s}\n"
    assert load(flow=flow % "'“Error”'").flows["chat"].steps[0].expectation.no_text == ("“Error”",)
    [problem] = problems(flow=flow % "“Error”")
    assert problem.startswith("flows/chat.yaml:3: steps.expect.no_text: curly quotes")


def test_doubtful_env_lines_are_named_without_their_values(tmp_path):
    (tmp_path / ".env").write_text("A=\nA=hunter1\nA=hunter2\nB=“hunter2”\nC='“x”'\n", encoding="utf-8")
    found = doubtful_lines(tmp_path)
    assert [(one.line, one.key) for one in found] == [(3, "A"), (4, "B")] and "hunter" not in str(found)


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8-sig"), ("\r\n", "utf-8"), (" \r\n\r\n", "utf-16")])
def test_the_examples_mean_the_same_however_they_are_saved(tmp_path, line_end, encoding):
    repository = Path(__file__).parents[2]

    def saved(folder, line_end, encoding):
        for path in [*repository.glob("flows/*.yaml"), *repository.glob("profiles/*.yaml")]:
            copy = folder / path.relative_to(repository)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_text().replace("\n", line_end).encode(encoding))
        project = load_project(folder)
        return project.flows, project.profiles

    flows, profiles = saved(tmp_path / "clean", "\n", "utf-8")
    assert "api" in flows and saved(tmp_path / "odd", line_end, encoding) == (flows, profiles)
