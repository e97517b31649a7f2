import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor.authoring.markdown import read_text
from monitor.authoring.plan import ExpectedResult, Scenario, ScenarioPlan, Unusable
from monitor.authoring.plan_file import parse_plan, to_markdown
from monitor.authoring.translation import translate

STEPS = [{"login": None}, {"click": "Billing"}, {"expect": "Paid"}]
SPELLINGS = {
    "ours": '# Plan\n\n## Invoices\n\nSteps:\n1. Sign in\n2. Click "Billing"\n\n'
    'Expected:\n- The page shows "Paid" (observed)\n',
    "bom and crlf": '\ufeff## Invoices\r\n1. Sign in\r\n2. Click Billing\r\nExpected:\r\n- "Paid" appears\r\n',
    "bold labels": "#### 1.1 Invoices\n**Steps:**\n1) Log in.\n2) Click **Billing**\n\n"
    "**Expected Results**:\n* Shows **Paid**",
    "labels as headings": "# Invoices\n## STEPS\n+ SIGN IN\n+ click on the Billing link\n"
    "## expected result\nI see “Paid”.",
    "label as a bullet": "## Invoices\n1. Sign in\n2. Go to Billing\n- **Expected:** `Paid` is visible",
    "result under its step": "### Invoices\n1. Sign in\n2. Click Billing\n   - expect: 'Paid' is shown",
    "no labels": 'Invoices\n--------\n- [ ] Sign in\n- [x] Click Billing\n- [ ] Verify that the page shows "Paid"',
    "one-line label": '**Invoices**\n\n1. Sign in and click Billing\n\nExpected: "Paid"',
    "wrapped": '## Invoices\n1. Sign in\n2. Click the\n   Billing tab\n\nExpected:\n- The page\nshows "Paid"',
    "given when then": 'Scenario: Invoices\nGiven I am signed in\nWhen I click "Billing"\nThen I should see "Paid"',
    "table": '## Invoices\n| # | Step | Expected |\n|---|---|---|\n| 1 | Sign in | |\n| 2 | Click Billing | "Paid" |',
    "steps in backticks": "## Invoices\n1. `login`\n2. `click: Billing`\n\nExpected:\n- `expect: Paid` (observed)",
    "backticks and english": "## Invoices\n- Sign in\n- `click: Billing`.\n- `expect: Paid`",
    "backticks under a step": "## Invoices\n1. `login`\n2. `click: Billing`\n   - Expected: `expect: Paid`",
    "backticks in a table": "## Invoices\n|Step|Result|\n|-|-|\n|`login`||\n\n|`click: Billing`|`expect: Paid`|",
    "bare cr": '## Invoices\r1. Sign in\r2. Click Billing\rExpected: "Paid"',
    "pasted bullets": '##Invoices\nSteps:\n•\tSign in\n–\u00a0Click **Billing **\nExpected:\na) "Paid"',
    "odd indents": '    ## Invoices\nSteps:\n        1. Sign in\n\n\n\t7. Click Billing\n\n      Expected:\n - "Paid"',
    "underlined after a list": '- Profile: x\nInvoices\n===\nStep 1: Sign in\n1.2. Click _Billing_\nExpected: "Paid"',
    "quoted": '> ## Invoices\n> 1. Sign in\n> 2. Click [Billing](/billing)\n>\n> Expected: "Paid"',
    "comment over items": '## Invoices\n1. Sign in <!-- old\n2. Click Help -->\n3. Click Billing\nExpected: "Paid"',
    "with asides": "## Overview\n1. Click nothing\n<!--\n## Old\n1. Sign in\n-->\n```\n# code\n1. Sign in\n```\n"
    '## Invoices\nNote: slow\n1. Sign in\n2. Click Billing\n\nExpected:\n1. Shows "Paid"\n## Notes\n- Click here',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_plan_reads_the_same_however_it_is_written(spelling, tmp_path):
    (tmp_path / "plan.md").write_bytes(SPELLINGS[spelling].encode())
    [scenario] = parse_plan(read_text(tmp_path / "plan.md")).scenarios
    assert (scenario.title, translate(scenario).steps) == ("Invoices", STEPS)


def test_settings_hold_for_the_plan_or_for_one_scenario():
    plan = parse_plan(
        "**Profile:** `shop`\nSEED: basket\n## Profile\nSchedule: */5 * * * *\n1. Chat\nClean-up:\n1. Click Clear"
    )
    [scenario] = plan.scenarios
    assert plan.settings == {"profile": "shop", "seed": "basket"}
    assert (scenario.title, scenario.settings) == ("Profile", {"schedule": "*/5 * * * *"})
    assert scenario.cleanup == ["Click Clear"]


def test_a_result_between_two_steps_is_checked_there():
    [scenario] = parse_plan('## A\n1. Click One\nExpected: "First"\n2. Click Two\nExpected: "Second"').scenarios
    assert translate(scenario).steps == [{"click": "One"}, {"expect": "First"}, {"click": "Two"}, {"expect": "Second"}]


@pytest.mark.parametrize("title", ["Notes", "Overview", "Results", "Actions", "Seed: other"])
def test_a_page_may_be_called_like_a_part_of_a_plan(title):
    scenario = Scenario(title, "Profile: other", ["Click A"], [ExpectedResult('"B"')])
    plan = parse_plan(to_markdown(ScenarioPlan("Plan", {}, [scenario, scenario], {"Left": ["Expected: x", "Seed: y"]})))
    assert (plan.settings, plan.scenarios) == ({}, [scenario, scenario])


@given(st.text("ab1 *_`#<>[]()|&;~/\\-!.:\n", min_size=1, max_size=20).filter(str.strip))
@example("__")
def test_words_from_a_page_stay_text_in_a_plan(text):
    said = " ".join(f'The page shows "{text}"'.split())
    scenario = Scenario("Page", steps=['Click "A"'], expected=[ExpectedResult(said, "requirements", text)])
    [read] = parse_plan(to_markdown(ScenarioPlan("Plan", {"profile": "x"}, [scenario], {"Links": [text]}))).scenarios
    assert (read.steps, [one.statement for one in read.expected]) == (scenario.steps, [said])


@pytest.mark.parametrize("value", ["2*3*4", "/a/*/b/*", "****", "a_b_c", "<b>", "&amp;", "<ada@shop.test>"])
def test_signs_in_a_value_are_not_markup(value):
    [scenario] = parse_plan(f'## A\n1. Fill Name with "{value}"').scenarios
    assert translate(scenario).steps == [{"fill": {"Name": value}}]


AWKWARD = st.lists(
    st.sampled_from([*"a1 *_`#<>[]{}()|\\-!.:,'\"“”\n\té", "<!--", "-->", "null", "no", " (observed)"]), max_size=8
).map(lambda parts: "".join(parts).strip())


@settings(deadline=None)
@given(AWKWARD.filter(lambda text: text and "{{" not in text))
@example('Say "hi" and then go')
@example("Order #12")
@example("12.50")
@example("“Gold”")
def test_structure_comes_back_from_a_plan_as_it_went_in(text):
    steps = [{"login": None}, {"click": text}, {"fill": {text: text}}]
    scenario = Scenario("Page", steps=steps, expected=[ExpectedResult({"expect": text}, "requirements", text)])
    [read] = parse_plan(to_markdown(ScenarioPlan("Plan", {}, [scenario], {"Links": [text]}))).scenarios
    assert translate(read).steps == [*steps, {"expect": text}]


@pytest.mark.parametrize("text", ["login", "Status: Paid"])
def test_other_code_among_the_results_is_text_to_expect(text):
    [scenario] = parse_plan(f"## A\n1. Click A\n\nExpected:\n- `{text}`").scenarios
    assert translate(scenario).steps[1:] == [{"expect": text}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2. `click: A` twice", "words after"),
        ("2. `click: Order #12`", "quote this value"),
        ("2. `click: {txt: A}`", "did you mean `text`"),
        ("2. `fill: {Name: {{ run_id }}}`", "quote"),
        ("2. `click: [A`", ""),
        ("2. `click:`", ""),
        ("2. `use: other`", "the plan's `Seed`"),
        ("2. `click: Go, poll: 1m`", "can be polled"),
        ("Expected: `click: B`", "among the results"),
        ("<!-- 2. Click B", "comment that never ends"),
        ("```\n## B\n1. Click B\n", "code block that never ends"),
    ],
)
def test_a_mistake_is_refused_with_its_line(line, message):
    with pytest.raises(Unusable, match=f"^line 3\\b.*{message}"):
        parse_plan(f"## A\n1. Click A\n{line}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x" * 200_001, "larger than"),
        ("# Plän".encode("utf-16"), "not UTF-8"),
        (b"## A\n1. Chat\n" * 51, "more than 50"),
        (b"and so on\n" * 10_000, "paragraph at line"),
    ],
    ids=["large", "encoding", "many", "paragraph"],
)
def test_a_file_past_the_limits_is_refused(content, message, tmp_path):
    (tmp_path / "plan.md").write_bytes(content)
    with pytest.raises(Unusable, match=message):
        parse_plan(read_text(tmp_path / "plan.md"))
