from pathlib import Path

import pytest
import yaml

from monitor.config.step_parser import VERBS

CASES = yaml.safe_load(Path(__file__).with_name("mistakes.yaml").read_text())


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, cases in CASES.items() for name in cases])
def test_a_mistake_gets_its_place_and_a_fix(problems, kind, name):
    case = CASES[kind][name]
    files = {"flow": f"profile: acme\nsteps:\n  - {case['text']}\n"} if kind == "step" else {kind: case["text"]}
    message = "\n".join(problems(**files))
    assert message == case["message"].replace("VERBS", ", ".join(VERBS))
    assert "hunter2" not in message


def test_all_mistakes_in_all_files_come_at_once(problems):
    flow = "profile: acme\ntimeout: soon\nsteps:\n  - clik: Save\n  - click: '{{ plan }}'\n  - do: Pay\n"
    found = problems({"profiles/other.yaml": "url: x\nextra: y\n"}, flow=flow, settings="workers: 0\n")
    assert [problem.split(": ")[0] for problem in found] == [
        *(f"flows/chat.yaml:{line}" for line in (2, 4, 5, 6)),
        "profiles/other.yaml:1",
        "profiles/other.yaml:2",
        "synthmon.yaml:1",
    ]


def test_a_name_must_be_known_in_each_profile_of_the_flow(problems):
    flow = "profile: [pro, acme]\nsteps:\n  - expect: '{{ plan }}'\n"
    [problem] = problems({"profiles/pro.yaml": "url: https://a.example\nvars: {plan: Pro}\n"}, flow=flow)
    assert "{{ plan }} has no value in chat/acme" in problem


def test_login_needs_an_account(problems):
    assert problems(profile="url: https://a.example\n") == [
        "flows/chat.yaml:2: steps: profile `acme` has no account; add `username` and `password` to it"
    ]


def test_a_for_each_name_may_not_hide_a_secret(problems):
    profile = "url: https://a.example\nsecrets: {card: x}\n"
    assert problems(profile=profile, flow="profile: acme\nfor_each: {card: [a]}\nsteps: [chat]\n") == [
        "flows/chat.yaml:2: for_each.card: profile `acme` has a secret of this name; rename one"
    ]


def test_two_files_may_not_share_a_name(problems):
    assert problems({"flows/chat.yml": "profile: acme\nsteps: [chat]\n", "synthmon.yml": ""}) == [
        "flows/chat.yml:1: has the same name as chat.yaml; rename or remove one",
        "synthmon.yml:1: has the same name as synthmon.yaml; rename or remove one",
    ]


@pytest.mark.parametrize(
    ("steps", "option", "other_fix"),
    [
        ("[request: /a, expect: ok]", "expect", "goto"),
        ("[request: POST /a, capture: {id: 'T-(.)'}]", "capture", "goto"),
        ("[login, request: /me, expect: ada]", "expect", "reload"),
    ],
)
def test_a_check_of_the_page_does_not_pass_for_one_of_the_answer_before_it(problems, steps, option, other_fix):
    [problem] = problems(flow=f"profile: acme\nsteps: {steps}\n")
    assert f"`request: {{url: ..., {option}: ...}}`, or put a `{other_fix}` before it" in problem


@pytest.mark.parametrize(
    "steps",
    [
        "[goto: /inbox, request: POST /messages, expect: Hello]",
        "[login, request: {url: /me, capture: {plan: plan}}, expect: '{{ plan }}']",
        "[request: /a, goto: /, expect: Hello]",
    ],
)
def test_an_open_page_may_be_checked_for_what_a_request_changed_or_found(load, steps):
    assert len(load(flow=f"profile: acme\nsteps: {steps}\n").flows["chat"].steps) == 3


def test_a_host_with_no_scheme_is_found_in_a_variable(problems):
    flow = "profile: acme\nfor_each: {host: ['https://a.example', b.example]}\nsteps: [request: '{{ host }}/up']\n"
    [problem] = problems(flow=flow)
    assert "with its variables filled in for chat/acme, this could be a host or a path" in problem
