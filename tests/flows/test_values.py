"""Captures from the address, `compare`, `at_least`, the fresh variables, and `slow_after` beside a verb."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.flows.test_steps import button
from tests.support.bench import outcome, pilots
from tests.support.pages import page

FROM_THE_ADDRESS = """
- click: New thread
- capture: {id: {url: '/thread/([^/?]+)'}}
- request: "/api/{{ id }}"
"""


def test_capture_reads_the_address(bench, site):
    site.routes["/api/a%20b"] = 200
    moves = "<button onclick=\"history.pushState(0, '', '/thread/a b')\">New thread</button><p>/thread/old</p>"
    assert outcome(bench.run(FROM_THE_ADDRESS, page(moves))) == "healthy"
    stays = bench.run(FROM_THE_ADDRESS, page(button("New thread") + "<p>/thread/old</p>"))
    assert outcome(stays) == "expectation_failed"
    assert stays.health_description.startswith("Expected an address matching") and site.url in stays.health_description


def test_an_address_that_a_write_left_unchanged_is_not_this_runs_own(bench, site):
    site.routes["/thread/old"] = page(button("New thread"))
    result = bench.run("- goto: /thread/old" + FROM_THE_ADDRESS, page("<h1>Home</h1>"))
    assert (outcome(result), result.failed_step) == ("expectation_failed", "capture: id")


ACCOUNT = """
- capture: {balance: 'Balance: (.+)', updated: 'Updated (.+)'}
- compare: {balance: "> 100", updated: newer than 1h}
"""


@pytest.mark.parametrize(
    ("balance", "updated", "expected", "says"),
    [
        ("1,234.50 €", "5 minutes ago", "healthy", "passed"),
        (
            "−1.234,50 €",
            "5 minutes ago",
            "expectation_failed",
            'Expected `balance` to be > 100, but it is "−1.234,50 €"',
        ),
        ("NaN €", "5 minutes ago", "expectation_failed", "which is not a number"),
        ("500", "31 Dec 2020", "expectation_failed", "Expected `updated` to be newer than 1h"),
        ("1,234", "5 minutes ago", "ambiguous_target", '`balance` is "1,234", which could be 1.234 or 1234'),
    ],
)
def test_compare_judges_what_a_page_shows(bench, balance, updated, expected, says):
    result = bench.run(ACCOUNT, page(f"<meta charset=utf-8><p>Balance: {balance}<p>Updated {updated}"))
    assert outcome(result) == expected and says in result.health_description


def test_compare_takes_another_variable_and_knows_a_json_number(bench, site):
    site.routes["/rates"] = lambda request: request.answer_json(200, {"now": 1.234, "before": 1.125, "shown": "1.234"})
    ask = "- request: {url: /rates, capture: {now: now, before: before}}\n"
    result = bench.run(ask + "- compare: {now: ['> {{ before }}', '< 2']}")
    assert (outcome(result), result.steps[1].proof) == ("healthy", "proved")
    assert outcome(bench.run(ask + "- compare: {now: '< {{ before }}'}")) == "expectation_failed"


@pytest.mark.parametrize(("pin", "cause"), [("481516", "expectation_failed"), ("481.516", "ambiguous_target")])
def test_compare_does_not_show_a_secret(bench, site, pin, cause):
    site.routes["/me"] = lambda request: request.answer_json(200, {"pin": pin})
    result = bench.run("- request: {url: /me, capture: {pin: {json: pin, secret: true}}}\n- compare: {pin: '< 5'}")
    assert outcome(result) == cause and "481516" not in result.model_dump_json()


INVOICES = page("<p>Invoice 1 paid<p>INVOICE 2 paid in full<p>Invoices<p hidden>Invoice 3<p>Invoice 4 not paid")


@pytest.mark.parametrize(
    ("options", "there"),
    [("text: Invoice", 3), ("text: paid", 2), ("any: [paid, paid in full]", 2), ("matches: 'Invoice \\d'", 2)],
)
def test_at_least_counts(bench, options, there):
    steps = f"- expect: {{{options}, at_least: {there}}}\n- expect: {{{options}, at_least: {there + 1}}}\n  timeout: 1s"
    result = bench.run(steps, INVOICES)
    assert [step.verdict for step in result.steps] == ["healthy", "unhealthy"]
    assert f"at least {there + 1} times (found {there})" in result.health_description


def test_at_least_counts_in_an_answer(bench):
    assert outcome(bench.run("request: {url: /, expect: {text: paid, at_least: 2}}", INVOICES)) == "healthy"
    assert outcome(bench.run("request: {url: /, expect: {text: paid, at_least: 3}}")) == "expectation_failed"


def test_code_is_fresh_for_each_attempt_and_today_is_the_flows(bench, site):
    site.routes["/note"] = 500
    bench.settings["retries"] = 1
    days = {datetime.now(ZoneInfo("Pacific/Kiritimati")).date().isoformat()}
    bench.run("request: {url: /note, body: '{{ today }} {{ code }} {{ code }}'}", timezone="Pacific/Kiritimati")
    days.add(datetime.now(ZoneInfo("Pacific/Kiritimati")).date().isoformat())
    first, second = (re.fullmatch(r"(\S+) ([a-z]{10}) \2", body) for body in site.posted("/note"))
    assert first[1] in days and first[2] != second[2]


def test_a_control_named_by_the_code_is_replayed(bench):
    makes = page(
        "<label>Title <input onchange=\"add(`<button onclick=did('x')>Open_${this.value}</button>`)\"></label>"
    )
    steps = "- fill: {Title: '{{ code }}'}\n- press: Enter\n- click: 'Open_{{ code }}'"
    bench.run(steps, makes)
    again = bench.run(steps)
    assert (outcome(again), again.healed, pilots(again)[-1]) == ("healthy", False, "replay")


def test_a_projects_own_code_and_today_come_first(bench, site):
    site.routes["/key"] = lambda request: request.answer_json(200, {"code": "own-secret-code"})
    bench.profile["vars"] = {"today": "Monday"}
    steps = """
    - request: {url: /key, capture: {code: {json: code, secret: true}}}
    - request: {url: /note, body: '{{ today }} {{ code }}'}
    """
    bench.run(steps)
    site.routes["/key"] = 500
    bench.run(steps, cleanup=[{"request": {"url": "/note", "body": "{{ code }}"}}])
    assert site.posted("/note") == ["Monday own-secret-code"]


@pytest.mark.parametrize("step", ["click: Save", "goto: /slow", "request: /slow"])
def test_slow_after_stands_beside_any_verb(bench, site, step):
    site.routes["/slow"] = lambda request: (time.sleep(1.2), request.answer(200, "<h1>Saved</h1>"))
    saves = page("<button onclick=\"fetch('/slow', {method: 'POST'})\">Save</button>")
    slow = bench.run(f"- {step}\n  slow_after: 300ms", saves, step_timeout="20s")
    assert outcome(slow) == "slow" and "over the 300 ms allowed" in slow.health_description
    assert outcome(bench.run(f"- {step}\n  slow_after: 30s", step_timeout="20s")) == "healthy"
