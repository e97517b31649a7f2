"""From scripts to source, and from failures to repairs, with no browser."""

import ast

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from monitor.config.project import load_project
from monitor.config.references import resolve_site
from monitor.domain.script import Action, Effect, Fingerprint, Purpose, ReplyShape, StepScript
from monitor.domain.site import Site
from monitor.engine.learning import keys_for
from monitor.export.code import inline
from monitor.export.locators import locate
from monitor.export.pytest_run import FILE, run_pytest
from monitor.export.render import ExportSpec, render
from monitor.export.repair import candidates_from
from monitor.export.runtime.locator import Locator
from monitor.export.sign_in import sign_in_statements
from monitor.export.statements import ExportedTest, act
from monitor.export.translate import translate
from monitor.export.variables import variables_of
from monitor.steps.login import Login
from tests.support.bench import PASSWORD


def button(name, **more):
    return Fingerprint(role="button", tag="button", name=name, **more)


def box(name, **more):
    return Fingerprint(**{"role": "textbox", "tag": "input", "name": name} | more)


def rendered_file(*statements, description=None):
    test = ExportedTest("check", description, list(statements), [])
    return render(ExportSpec([test], Site("https://example.com"), {}, 20, "."), {})


def source_of(bench, steps, *scripts):
    bench.write(steps)
    [check] = load_project(bench.root).checks()
    site, keys = resolve_site(check.profile, bench.root), keys_for(check.flow.steps, {})
    learned = {key: StepScript(step="", key=key, **script) for key, script in zip(keys, scripts, strict=False)}
    spec = ExportSpec([translate(check, site, learned)], site, variables_of(check.profile, site), 20, ".")
    return render(spec, {}).source


@hypothesis_settings(max_examples=10)
@given(st.text(st.sampled_from("'\"\\\n\r\0#{}é\u2028\ud800 )")))
def test_text_is_only_ever_a_literal(text):
    text += '"""\nimport evil'
    [test] = [
        node
        for node in ast.parse(rendered_file(act("expect", text=[text]), description=text).source).body
        if getattr(node, "name", "") == "test_check"
    ]
    assert [node.value for node in ast.walk(test) if isinstance(node, ast.Constant)] == [text, text]


def test_a_button_that_the_script_holds_once_is_pressed_on_each_page():
    actions = [
        Action(job=Purpose.USERNAME, control=box("Email")),
        Action(job=Purpose.SUBMIT, control=button("Next")),
        Action(job=Purpose.PASSWORD, control=box("Password", type="password")),
        Action(job=Purpose.CODE, control=box("", slot="1/6")),
    ]
    source = rendered_file(*sign_in_statements(Login(name="login"), actions, proven_later=False)).source
    assert (
        """
    fill(page, Locator("input", "Email"), "{{ username }}")
    click(page, Locator("button", "Next"))
    fill(page, Locator("input[type=password]", "Password"), "{{ password }}")
    click(page, Locator("button", "Next"))
    enter_code(page, Locator("input", "", nth=1), Locator("button", "Next"))
    expect_signed_in(page)
"""
        in source
    )


def test_a_do_step_is_its_actions_and_their_effect(bench):
    actions = [
        Action(job=Purpose.FILL, control=box("Key", type="password"), tool="type_text", text=PASSWORD),
        Action(job=Purpose.NONE, tool="press_key", text="Enter"),
    ]
    source = source_of(bench, "- do: Unlock it\n- expect: Open", {"actions": actions, "effect": Effect(path="/vault")})
    assert (
        """
    fill(page, Locator("input[type=password]", "Key"), "{{ password }}")
    press(page, webdriver.Keys.ENTER)
    expect(page, url="/vault")
    expect(page, text=["Open"])
"""
        in source
    )
    assert 'SECRETS = {"password": "SITE_PASSWORD"}' in source


def test_drawn_messages_keep_their_own_expectations(bench):
    shape = ReplyShape(reply="div.lg:wide.turn > p", look="", message="p")
    script = {"actions": [Action(job=Purpose.MESSAGE, control=box("Ask"))], "reply": shape}
    source = source_of(bench, "chat: {rounds: 1, messages: [Hi, {say: Capital, expect: Paris}]}", script)
    assert 'ChatWidget(box=Locator("input", "Ask"), send=None, reply="div.turn > p", reply_timeout=60)' in source
    assert 'in drawn(1, [[say_freely, "Hi", {}], [say, "Capital", {"text": ["Paris"]}]]):' in source


@pytest.mark.parametrize(
    ("known", "fitting", "seen", "sure"),
    [
        (button("Send"), 0, [("button", "Ask"), ("button", "Help")], ['Locator("button", "Ask")']),
        (button("Save", id="a"), 0, [('button[id="a"]', "Delete account")], []),
        (button("Save", neighbours=("Apply",)), 0, [("button", "Apply")], []),
        (box("Password", type="password"), 0, [('input[type="text"]', "Password")], []),
        (box("Message"), 0, [("textarea", "Your feedback")], []),
        (
            button("Go", id="a"),
            2,
            [('button[id="b"]', "Go"), ('button[id="a"]', "Go")],
            ['Locator("button[id=a]", "Go")'],
        ),
    ],
)
def test_a_repair_keeps_the_controls_job(known, fitting, seen, sure):
    control = locate(known)
    rendered = rendered_file(act("click", control))
    output = [
        f"{FILE}:{min(rendered.controls)}: in test_check",
        f"E   Failed: {fitting} controls fit Locator(css={control.locator.css!r}, name={known.name!r}, within=None).",
        *(f"E     Locator({css!r}, {name!r})" for css, name in seen),
    ]
    candidates = candidates_from("\n".join(output), rendered, {})
    assert [inline(one) for one in candidates.sure] == sure
    assert sure or not candidates.doubtful


def test_a_control_with_a_twin_is_told_from_it():
    assert locate(button("Edit", neighbours=("Edit",), context="Ada")).locator == Locator("button", "Edit", "Ada")


def test_a_run_past_its_limit_is_stopped():
    result = run_pytest("import time\ntime.sleep(600)", {}, limit=0.2)
    assert not result.passed and "pytest was stopped after 0.2 s" in result.output


def test_a_menu_that_a_heal_opens_is_opened_first(bench):
    menu = Action(job=Purpose.OPEN, control=button("More"))
    click = Action(job=Purpose.CLICK, label="Billing", control=button("Billing"))
    fill = Action(job=Purpose.FILL, label="City", control=box("City"))
    source = source_of(
        bench, "- click: Billing\n- fill: {City: Oslo}", {"actions": (menu, click)}, {"actions": (menu, fill)}
    )
    [test] = [node for node in ast.parse(source).body if getattr(node, "name", "") == "test_check"]
    used = [
        name for line in map(ast.unparse, test.body) for name in ("more", "billing", "city") if name in line.lower()
    ]
    assert used == ["more", "billing", "more", "city"]
