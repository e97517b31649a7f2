"""Reading typed steps, and putting them into a flow's text. No browser is needed."""

from pathlib import Path

import pytest
import yaml

from monitor.authoring.writing import syntax
from monitor.authoring.writing.flow_text import FlowText, is_unfinished, split, typed_entry
from monitor.config.errors import ConfigError
from monitor.config.files import load_flow_file
from monitor.config.step_parser import VERBS

COMMENTED = """\
# Orders.
profile: shop  # ours
steps:
    # First of all.
    - login

    - &buy
      click: Buy  # the green one
      timeout: 5s
    - request:
        url: /x
        body: |
          # not a comment
    - *buy
    # - expect: Later

cleanup:
  - goto: /
schedule: every 5m
"""


def parts_of(text):
    return FlowText.of(load_flow_file(Path("flows/a.yaml"), Path(), text.encode()))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("login\r\nclick: A\n\n# why\nsave a", ["login", "click: A", "save a"]),
        ("steps:\n  - login\n  - click: A\n    timeout: 5s\nsave a", ["login", "click: A\ntimeout: 5s", "save a"]),
        ("click: A\noptional: true\nback", ["click: A\noptional: true", "back"]),
        ("- fill:\n    A: b\n\n    C: d\n- back", ["fill:\n  A: b\n\n  C: d", "back"]),
        ("fill: {A: b,\nC: d}\nback", ["fill: {A: b,\nC: d}", "back"]),
        ("  - login\ncleanup:\n  - goto: /\n  - back", ["login", "cleanup:", "goto: /", "back"]),
    ],
)
def test_pasted_lines_are_cut_into_steps(text, items):
    assert split(text) == items


def test_the_prompt_waits_only_for_a_step_that_is_surely_unfinished():
    assert all(map(is_unfinished, ["fill:", "fill:\n  A: b", "fill: {A: b,"]))
    assert not any(map(is_unfinished, ["", "login", "cleanup:", "fill:\n  A: b\n  ", "fill: {A: b}", "expect: Dear,"]))


def test_the_colon_may_be_left_out_and_a_mistake_names_no_file():
    assert typed_entry("click New issue").text == "click: New issue"
    with pytest.raises(ConfigError, match=r"^clik: unknown step; did you mean `click`"):
        typed_entry("clik: A")
    with pytest.raises(ConfigError, match="drops everything from #"):
        typed_entry("click: Issue #12")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_flow_is_put_together_again_as_it_was(newline):
    text, entries = parts_of(COMMENTED.replace("\n", newline))
    assert text.with_steps(entries) == COMMENTED.replace("\n", newline)
    entries.insert(3, typed_entry("expect: Paid\npoll: 1m"))
    changed = COMMENTED.replace("    - *buy", "    - expect: Paid\n      poll: 1m\n    - *buy")
    assert text.with_steps(entries) == changed.replace("\n", newline)


@pytest.mark.parametrize(
    "written",
    [
        "profile: a\nsteps: [login, {click: B}]  # few\ntags: x",
        '{"profile": "a", "steps": ["login", {"click": "B"}], "tags": "x"}',
        "profile: a\ntags: x\nsteps:\n- login\n-\n  click: B",
    ],
)
def test_a_step_can_be_added_however_the_list_is_written(written):
    text, entries = parts_of(written)
    flow = yaml.safe_load(text.with_steps([*entries, typed_entry("back")]))
    assert flow == {"profile": "a", "tags": "x", "steps": ["login", {"click": "B"}, "back"]}


def test_the_examples_are_steps_and_every_verb_is_described():
    assert all(typed_entry(line).written.step for line in syntax.EXAMPLES.splitlines())
    assert all(syntax.summary(verb) in syntax.details(verb) for verb in VERBS)
    assert "\n    status: " in syntax.details("Request:")
