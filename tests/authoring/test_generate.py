import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from monitor.store.history import History
from tests.support.bench import PASSWORD, USERNAME
from tests.support.model_server import raw_call
from tests.support.pages import page, with_login

PLAN = '## Invoices\nStep timeout: {wait}\n1. Click "{label}"\n\nExpected:\n- The page shows "{text}"\n'
PAGE_ONLY = "A sentence that only the page has"


def plan(label="Billing", text="Paid", wait="20s"):
    return PLAN.format(label=label, text=text, wait=wait)


def flow(*steps):
    return raw_call("write_flow", json.dumps({"steps": steps}))


def asked(request):
    return request["messages"][-1]["content"]


GOOD = flow({"click": "Billing"}, {"expect": "Paid"})
INVALID = flow({"tap": "Billing"})


@pytest.fixture(autouse=True)
def shop(bench, site):
    bench.profile = {"url": site.url}
    filler = "<p>Tea.</p>" * 6
    site.routes["/"] = page(f"<h1>Shop</h1><a href=/billing>Billing</a>{filler}<p>{PAGE_ONLY}</p>")
    site.routes["/billing"] = page("<h1>Shop</h1><p>Paid</p>")


def test_a_flow_is_written_only_once_approved_and_the_pause_outlives_the_process(author, site):
    paused = author.generate(plan(), typed="")
    assert (paused.exit_code, author.flows()) == (2, {}), paused.output
    visits = len(site.hits)

    assert author.generate(plan(), typed="y\n").exit_code == 0
    assert author.flows() == {
        "shop-invoices": "profile: site\ndescription: Invoices\nschedule: every 15m\nstep_timeout: 20s\n"
        "steps:\n  - click: Billing\n  - expect: Paid\n"
    }
    assert len(site.hits) == visits
    home = author.bench.home
    assert not [*home.glob("outbox/*"), *home.glob("runs/*"), *home.glob("scripts/*")]
    with History(home / "history.db") as history:
        assert history.db.execute("SELECT count(*) FROM runs").fetchall() == [(0,)]


def test_a_flow_that_exists_is_replaced_only_with_force_and_a_yes(author):
    mine = "profile: site\nsteps: [chat]\n"
    (author.root / "flows").mkdir()
    (author.root / "flows/shop-invoices.yml").write_text(mine)
    assert "--force replaces it" in author.generate(plan(), "--yes").output
    assert "declined" in author.generate(plan(), "--force", typed="n\n").output
    assert author.flows() == {"shop-invoices": mine}
    author.generate(plan(), "--force", "--yes")
    assert "click: Billing" in (author.root / "flows/shop-invoices.yml").read_text()


def test_a_first_draft_that_fails_is_repaired_from_its_real_output(author, model):
    model.answers = [GOOD]
    result = author.generate(plan(label="Receipts", wait="3s"), "--yes")
    assert "click: Billing" in author.flows()["shop-invoices"], result.output
    [request] = model.requests
    assert 'Could not find "Receipts"' in asked(request)
    assert 'link "Billing"' in asked(request)


def test_it_gives_up_after_three_attempts_the_last_by_the_stronger_model(author, model):
    author.bench.settings["model"]["escalate_to"] = "large"
    model.answers = [{"content": "Sure!"}, INVALID, flow({"click": "Delete account"}, {"expect": "Paid"})]
    result = author.generate('## Invoices\n1. Find the latest invoice\n\nExpected: "Paid"', "--yes")
    assert (result.exit_code, author.flows()) == (1, {})
    assert [request["model"] for request in model.requests] == ["small", "small", "large"]
    report = result.output.partition("GAVE UP: Invoices")[2]
    for part in (
        "1, by small: The model did not call",
        "2, by small: The draft is not a valid",
        "- click: Delete account",
    ):
        assert part in report


def test_a_repair_that_weakens_an_expectation_is_reported_as_a_bug_in_the_site(author, model):
    model.answers = [GOOD]
    result = author.generate(plan(text="Paid in full", wait="3s"), "--yes")
    assert (result.exit_code, author.flows(), len(model.requests)) == (1, {}, 1)
    assert 'SUSPECTED BUG IN THE SITE: Invoices\n  `expect: Paid in full` failed: Expected "Paid' in result.output


def test_a_server_error_is_not_repaired(author, model, site):
    site.routes["/billing"] = 500
    result = author.generate(plan(), "--yes")
    assert (result.exit_code, model.requests) == (1, [])
    assert "SUSPECTED BUG" in result.output


@pytest.mark.parametrize(
    ("steps", "text", "needless"),
    [("1. Click Billing", "Shop", "`click: Billing`"), ("1. Click Billing\n2. Click More", "Paid", "`click: More`")],
)
def test_a_flow_that_would_pass_without_its_actions_is_rejected(author, site, steps, text, needless):
    site.routes["/billing"] = page("<h1>Shop</h1><p>Paid</p><button onclick=say('More')>More</button>")
    result = author.generate(f'## Invoices\n{steps}\n\nExpected: "{text}"', "--yes")
    assert (result.exit_code, author.flows()) == (1, {})
    assert f"asserts nothing: it would pass without {needless}" in result.output


def test_a_flow_that_changes_something_must_prove_itself_a_second_time(author, site):
    def notes(request):
        request.answer(
            200, page(f"<form method=post><button>Add</button></form>{'<p>Ada</p>' * len(site.posted('/'))}")
        )

    site.routes["/"] = notes
    result = author.generate('## Notes\n1. Click Add\n\nExpected: "Ada"', "--yes")
    assert "It passed once, but not when run again. The flow asserts nothing" in result.output


def test_what_rules_cannot_do_is_said_before_a_browser_starts(author, site):
    result = author.generate("## Vague\n1. Find the latest invoice\n\nExpected: It looks right", "--yes")
    assert result.exit_code == 4
    assert 'NEEDS A MODEL: Vague\n  The step "Find the latest invoice" is not a plain one' in result.output
    assert "asserts nothing" in author.generate("## Idle\n1. Click Billing").output
    assert site.hits == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Only prose.", "has no scenario"),
        ("Profile: sight\n" + plan(), "did you mean `site`?"),
        ("Seed: basket\n" + plan(), "`basket` is not a flow"),
        ("Seed: login\n" + plan(), "has no account"),
        ("Schedule: often\n" + plan(), "Schedule: "),
    ],
    ids=["empty", "profile", "seed", "account", "schedule"],
)
def test_a_mistake_in_the_plan_is_a_usage_error(author, text, message):
    result = author.generate(text)
    assert (result.exit_code, message in result.output) == (2, True), result.output


def test_a_refused_password_is_not_tried_for_the_next_scenario(author, site):
    with_login(site)
    author.bench.profile |= {"username": USERNAME, "password": "not the password"}
    result = author.generate(plan() + plan().replace("Invoices", "Again"), "--yes")
    assert (result.exit_code, len(site.posted("/session"))) == (1, 1)


def test_a_checkpoint_from_a_newer_version_is_left_as_it_is(author):
    idle = "## Idle\n1. Click Billing"
    author.generate(idle)
    [path] = author.bench.home.glob("authoring/*/checkpoint.db")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        database.execute("PRAGMA user_version = 3")
    assert "newer synthmon" in author.generate(idle).output
    assert "asserts nothing" in author.generate(idle, "--restart").output


def test_after_a_kill_it_resumes_from_a_checkpoint_with_no_secret_and_no_page(author, model, site):
    author.bench.profile |= {"username": USERNAME, "password": PASSWORD}
    text = f"Seed: none\n{plan(label='Receipts', wait='3s')}".replace("## Invoices", f"## Invoices\nFor {USERNAME}.")
    (author.root / "shop.md").write_text(text)
    author.write_project()
    repairing, killed = threading.Event(), threading.Event()
    model.answers = [lambda _: (repairing.set(), killed.wait(60), GOOD)[-1], GOOD]
    command = [sys.executable, "-m", "monitor", "generate", "shop.md", "--yes"]
    with subprocess.Popen(command, cwd=author.root, stdout=subprocess.DEVNULL) as process:
        was_repairing = repairing.wait(120)
        process.kill()
    killed.set()
    assert was_repairing
    assert PAGE_ONLY in asked(model.requests[0])
    saved = b"".join(path.read_bytes() for path in author.bench.home.glob("authoring/*/checkpoint.db*"))
    assert b"Receipts" in saved
    assert not [one for one in (USERNAME, PASSWORD, PAGE_ONLY) if one.encode() in saved]

    result = author.generate(text, "--yes")
    assert "Resuming" in result.output
    assert "Attempt 1" not in result.output
    assert 'Could not find "Receipts"' in asked(model.requests[1])
    assert "click: Billing" in author.flows()["shop-invoices"]


BY_HAND = """## Invoices
Step timeout: 3s
1. `click: Skip the tour, optional: true, timeout: 1s`
2. `request: {url: /notes, json: {Count: 2, zip: "0150", id: "17", big: "1e3"}, capture: {noteId: id}}`
3. `click: {any: [Receipts, LABEL]}`
4. `expect: Paid, poll: 20s`
5. `reload, slow_after: 1m`

Expected:
- `expect: {text: Shop, at_least: 1}`
- `compare: {noteId: "> 5"}`

Cleanup:
1. `request: "DELETE /notes/{{ noteId }}"`
"""


@pytest.fixture
def notes(site):
    site.routes |= {"/notes": lambda request: request.answer_json(200, {"id": 7}), "/notes/7": 200}


def test_a_plan_may_hold_the_steps_that_only_a_person_writes(author, site, notes):
    result = author.generate(BY_HAND.replace("LABEL", "Billing"), "--yes")
    assert result.exit_code == 0, result.output
    assert json.loads(site.posted("/notes")[0]) == {"Count": 2, "zip": "0150", "id": "17", "big": "1e3"}
    assert (site.hits[-1].method, site.hits[-1].path) == ("DELETE", "/notes/7")
    written = author.flows()["shop-invoices"]
    assert (
        "  - click: Skip the tour\n    optional: true\n" in written and "  - expect: Paid\n    poll: 20s\n" in written
    )
