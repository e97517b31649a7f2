import pytest
import yaml

from monitor.authoring import guards
from monitor.authoring.plan import flow_text, load_draft
from monitor.config.project import load_project

PLANNED = "[{fill: {Name: Ada}}, {expect: Valid}, {click: Save}, {expect: {text: Saved, url: /done}}]"
ASKED = "Fill Name with Ada. Click Save."


@pytest.fixture
def load(tmp_path):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/site.yaml").write_text("url: https://shop.test\nusername: someone\npassword: something\n")
    project = load_project(tmp_path)
    return lambda steps: load_draft("draft", flow_text({"profile": "site"}, yaml.safe_load(steps), []), project)


def test_a_repair_may_change_the_route_and_add_checks(load):
    draft = load(
        "[{click: Menu}, {fill: {Full name: Ada}}, {expect: VALID}, {click: Apply},"
        " {expect: [Saved, Ada]}, {expect: {url: /done}}]"
    )
    assert guards.weakened(load(PLANNED), draft) == []
    assert list(guards.violations(load(PLANNED), draft, ASKED, {"password"})) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("text: Saved", "text: Save"),
        ("text: Saved", "no_text: Saved"),
        ("text: Saved", "matches: Saved|.*"),
        (", url: /done", ""),
        ("{expect: Valid}, ", ""),
        ("{expect: Valid}", "{judge: Valid}"),
        ("}}]", "}}, {click: Save}]"),
        ("{fill: {Name: Ada}}, {expect: Valid}", "{expect: Valid}, {fill: {Name: Ada}}"),
    ],
)
def test_a_check_that_is_changed_dropped_or_moved_is_found(load, old, new):
    assert guards.weakened(load(PLANNED), load(PLANNED.replace(old, new)))


def test_a_chat_may_not_be_made_easier(load):
    assert guards.weakened(load("[{chat: }]"), load("[{chat: {messages: [Hello]}}]"))
    assert guards.weakened(load("[{chat: {messages: [{say: Hi, expect: Paris}]}}]"), load("[{chat: {messages: [Hi]}}]"))


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("Name: Ada", "Name: Saved", "expected to show by itself"),
        ("Name: Ada", "Name: '{{ password }}'", "uses a secret"),
        ("click: Save", "goto: /done", "use the site's links"),
        ("click: Save", "click: Delete account", "consequences"),
        ("click: Save", "do: Buy the plan", "consequences"),
        ("click: Save", "request: {url: /save, method: POST}", "is a `request` step"),
        ("click: Save", "certificate: {}", "is a `certificate` step"),
        ("click: Save", "capture: {n: x}", "is a `capture` step"),
        ("click: Save", "chat: {api: /v1}", "is a `chat: {api: ...}` step"),
        ("{fill: {Name: Ada}}, ", "", "fills in nothing"),
    ],
)
def test_a_draft_may_only_do_what_the_scenario_allows(load, old, new, why):
    assert why in "".join(guards.violations(load(PLANNED), load(PLANNED.replace(old, new)), ASKED, {"password"}))


BY_HAND = "[{click: Go, slow_after: 2s}, {chat: {rounds: 3}}, {capture: {n: x}}, {compare: {n: '> 5'}}, {expect: Done}]"


@pytest.mark.parametrize(
    ("old", "new"),
    [("> 5", "> 0"), ("{compare: {n: '> 5'}}, ", ""), (", slow_after: 2s", ""), ("rounds: 3", "rounds: 1")],
)
def test_what_a_person_wrote_may_not_be_softened(load, old, new):
    assert not guards.weakened(load(BY_HAND), load(BY_HAND.replace("Go", "Start")))
    assert guards.weakened(load(BY_HAND), load(BY_HAND.replace(old, new)))


@pytest.mark.parametrize("step", ["click: Save", "expect: Valid"])
def test_a_draft_may_not_make_a_step_optional(load, step):
    draft = load(PLANNED.replace(step, f"{step}, optional: true"))
    assert "is optional" in "".join(guards.violations(load(PLANNED), draft, ASKED, set()))
