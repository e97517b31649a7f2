import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.authoring.markdown import read_text
from monitor.authoring.plan import ExpectedResult, Scenario, ScenarioPlan, Unusable
from monitor.authoring.plan_reader import parse_plan
from monitor.authoring.plan_writer import to_markdown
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


@given(st.text("ab1 *_`#<>[]()|\\-!.:\n", min_size=1, max_size=20).filter(str.strip))
def test_words_from_a_page_stay_text_in_a_plan(text):
    said = " ".join(f'The page shows "{text}"'.split())
    scenario = Scenario("Page", steps=['Click "A"'], expected=[ExpectedResult(said, "requirements", text)])
    [read] = parse_plan(to_markdown(ScenarioPlan("Plan", {"profile": "x"}, [scenario], {"Links": [text]}))).scenarios
    assert (read.steps, [one.text for one in read.expected]) == (scenario.steps, [said])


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
