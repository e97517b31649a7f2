"""Mistakes in `optional`, `poll`, `any`, `compare` and the like."""

import pytest

from monitor.config.review import unresolved, warnings


def flow(steps, header=""):
    return f"profile: acme\n{header}steps:\n{steps}\n"


@pytest.mark.parametrize(
    ("steps", "line", "says"),
    [
        ("- fill: {text: Title, nth: 1}", 3, "`nth` is not an option here"),
        ("- select: {Size: L, within: Shirt}", 3, "`within` is not an option here"),
        ("- fill: {Title: Hi, optional: true}", 3, "`optional` goes beside the verb"),
        ("- click: {text: Go, optional: true}", 3, "goes beside `click`"),
        ("- request:\n    url: /job\n    poll: 1m", 5, "goes beside `request`"),
        ("- request: POST /job\n  poll: 1m", 4, "a POST may change something"),
        ("- request: {url: /job, json: {a: 1}}\n  poll: 1m", 4, "a POST may change something"),
        ("- click: Refresh\n  poll: 1m", 4, "only an `expect` or a `request`"),
        ("- use: other\n  poll: 1m", 4, "only an `expect` or a `request`"),
        ("- expect: Done\n  poll: 1m\n  optional: true", 4, "keep only one"),
        ("- expect: A\n  poll: 3m\n- expect: B\n  poll: 3m", 5, "the flow's `timeout` is 5 minutes; raise that"),
        ("- click: {text: A, any: [B]}", 3, "just one of text and any"),
        ("- click: {within: A}", 3, "just one of text and any"),
        ("- expect: {url: /a, at_least: 2}", 3, "nothing to count"),
        ("- expect: {text: A, at_least: 0}", 3, "too small"),
        ("- capture: {id: {url: a, matches: b}}", 3, "just one of matches and url"),
        ("- capture: {id: a}\n  optional: true\n- goto: '/{{ id }}'", 5, "no value when its optional step is skipped"),
        ("- do: Save it\n- expect: Saved\n  optional: true", 3, "nothing checks that this worked"),
        ("- fill: {A: '{{ code }}'}\n- capture: {code: a}", 3, "move this step below"),
        ("- compare: {total: '> 1'}", 3, "{{ total }} has no value"),
        ("- capture: {n: a}\n- compare: {n: 100}", 4, "not a condition"),
        ("- capture: {n: a}\n- compare: {n: '> 1,000'}", 4, "could be 1.000 or 1000"),
        ("- capture: {n: a}\n- compare: {n: '> many'}", 4, "is not a number"),
        ("- capture: {n: a}\n- compare: {n: newer than soon}", 4, "not a duration"),
        ("- capture: {n: a}\n- compare: {n: after 03/04/2026}", 4, "could be 4 March or 3 April"),
        ("- capture: {n: a}\n- compare: {n: {must_be: '> 1', like: 01/02/2026}}", 4, "two ways too"),
        ("- capture: {n: a}\n- compare:\n    n: > 100", 5, "quote this value"),
        ("- uncheck: News", 3, "did you mean `untick`?"),
    ],
)
def test_a_mistake_has_its_file_line_and_fix(problems, steps, line, says):
    [problem] = problems(flow=flow(steps))
    assert problem.startswith(f"flows/chat.yaml:{line}:") and says in problem


@pytest.mark.parametrize(
    ("used", "steps", "says"),
    [
        ("[goto: /a, click: B]", "- use: other\n  optional: true", "cannot tell whether to skip it"),
        ("[{click: A, optional: true}, click: B]", "- use: other\n  optional: true", "cannot tell whether to skip it"),
        ("[click: A, expect: B]", "- do: Save it\n- use: other\n  optional: true", "nothing checks that this worked"),
    ],
)
def test_an_optional_use_cannot_hide_a_check(problems, used, steps, says):
    [problem] = problems({"flows/other.yaml": f"profile: acme\nsteps: {used}"}, flow=flow(steps))
    assert problem.startswith("flows/chat.yaml:3:") and says in problem


def test_fields_that_are_really_named_like_options_can_be_filled(load):
    [step] = load(flow=flow("- fill: {Text: Hi, Within: 5 km, role: Admin}")).flows["chat"].steps
    assert [label for label, _ in step.fields] == ["Text", "Within", "role"]


@pytest.mark.parametrize(
    ("written", "line"),
    [
        (flow("- download: Report\n  timeout: 10m"), 3),
        (flow("- chat: {reply_timeout: 6m}"), 3),
        (flow("- login", "step_timeout: 2m\ntimeout: 1m\n"), 2),
    ],
)
def test_validate_refuses_a_wait_that_the_flow_would_cut_short(load, written, line):
    [problem] = map(str, unresolved(load(flow=written)))
    assert problem.startswith(f"flows/chat.yaml:{line}:") and "raise the flow's `timeout`" in problem


def test_a_short_flow_is_not_held_to_waits_that_it_did_not_ask_for(load):
    assert not unresolved(load(flow=flow("- chat", "timeout: 10s\n")))


def test_optional_beside_a_step_that_looks_for_nothing_is_pointed_out(load):
    [warning] = map(str, warnings(load(flow=flow("- goto: /a\n  optional: true"))))
    assert "never skips it" in warning
