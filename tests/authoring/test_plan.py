import json
import secrets

import pytest

from monitor.authoring.plan_file import parse_plan
from monitor.authoring.translation import translate
from monitor.config.project import load_project
from monitor.runner.runner import Runner
from monitor.web.demo_site import DemoSite
from tests.support.bench import USERNAME, outcome
from tests.support.model_server import raw_call
from tests.support.pages import page, with_login

REQUIREMENTS = """\
# Orders
The page shows "Open orders". It has a section "Returns".

After saving a note, the page shows "Note saved".

# Staff
1. Open /team

Expected: "Who we are"
"""


def small_shop(author, site):
    author.bench.profile = {"url": site.url}
    site.routes["/"] = page("<h1>Tea shop</h1><nav><a href=/orders>Orders</a> <a href=/team>Team</a></nav>")
    site.routes["/orders"] = page("<h1>Open orders</h1>")
    site.routes["/team"] = page("<h1>Who we are</h1>")


def test_with_no_model_the_demo_site_becomes_flows_that_catch_its_outage(author, pool):
    with DemoSite() as demo:
        author.bench.profile = {"url": demo.url, "username": demo.username, "password": demo.password}
        author.plan()
        result = author("generate", "specs/site.md", "--yes")
        assert result.exit_code == 0, result.output
        assert sorted(author.flows()) == ["site-billing", "site-chat", "site-sign-in"]
        demo.set_state("outage")
        project = load_project(author.root)
        [check] = project.checks(["site-chat"])
        assert outcome(Runner(project, pool=pool).run(check)) == "server_error"


def test_exploring_does_no_harm_and_expects_only_what_lasts(author, site, elsewhere):
    menu = f"""<nav><a href=/orders onclick=did('click')>Orders</a> <a href=/calendar>Calendar</a>
    <a href=/broken>Reports</a>
    <a href=/a>Me</a> <a href=/a>Sign out</a> <a href=/b>Wyloguj</a> <a href=/c><svg width=9 height=9></svg></a>
    <a href=/d download>Statement</a> <a href=/e data-method=post>Holiday</a> <a href=/f/delete>Drafts</a>
    <a href={elsewhere.url}>Partners</a> <button onclick=did('button')>Team</button></nav>"""
    with_login(site, inside=f"{menu}<h1>Overview</h1>")
    site.routes["/broken"] = 500
    site.routes["/orders"] = lambda request: request.answer(
        200,
        page(
            f"{menu}<h1>Orders of {USERNAME}</h1><h2>3 orders</h2><h2>Orders</h2>"
            f"<h2>Orders {''.join(secrets.choice('bcdfg') for _ in range(16))}</h2><h2>Deliveries</h2>"
        ),
    )
    site.routes["/calendar"] = page("<h1>March</h1><nav><a href=/calendar?month=4>Onwards</a></nav>")
    plan = author.plan()
    assert {hit.path for hit in site.hits} - {"/favicon.ico"} == {"/", "/session", "/orders", "/calendar", "/broken"}
    assert elsewhere.hits == []
    assert "1. `click: Orders`\n\nExpected:\n- `expect: Deliveries` (observed)\n- `expect: {url: /orders}`" in plan
    assert '"Reports" did not open: GET /broken answered 500' in plan
    assert "## Calendar" not in plan
    assert USERNAME not in plan


def test_requirements_are_marked_and_held_against_the_site(author, site):
    small_shop(author, site)
    (author.root / "needs.md").write_text(REQUIREMENTS)
    plan = author.plan("--requirements", "needs.md", "--max-pages", "2")
    assert '- The page shows "Open orders" (requirements)\n' in plan
    assert '"Returns" (requirements; CONTRADICTED: when the page was opened, it does not show "Returns")' in plan
    assert '- After saving a note, the page shows "Note saved"' in plan.partition("that no scenario covers")[2]
    assert "expect: Open orders" not in plan
    assert "## Orders, as required" in plan
    assert '## Staff\n\nSteps:\n1. Open /team\n\nExpected:\n- "Who we are" (requirements)' in plan
    assert '"Team": exploring had reached its limit' in plan


@pytest.mark.slow
def test_a_goal_narrows_the_plan_and_a_seed_starts_each_flow(author, site):
    small_shop(author, site)
    site.routes |= {"/inside": site.routes["/"], "/": page("<a href=/inside>Come in</a>")}
    (author.root / "flows").mkdir()
    (author.root / "flows/enter.yaml").write_text("profile: site\nsteps:\n  - click: Come in\n")
    plan = author.plan("--goal", "Customers can see an order", "--seed", "enter")
    assert [line for line in plan.splitlines() if line.startswith("## ")] == ["## Orders"]
    author("generate", "specs/site.md", "--yes")
    assert "steps:\n  - use: enter\n  - click: Orders\n" in author.flows()["site-orders"]


def test_code_decides_what_a_model_may_plan_and_where_a_result_came_from(author, site, model):
    def scenario(title, step, text, requirement):
        return {
            "title": title,
            "steps": ['Click "Orders"', step],
            "expected": [{"text": text, "requirement": requirement}],
        }

    small_shop(author, site)
    (author.root / "needs.md").write_text(REQUIREMENTS)
    scenarios = [
        scenario("Note\n## Forged", 'Click "Save"', 'The page shows "Note saved"', 3),
        scenario("Claimed", 'Click "Team"', 'The page shows "Tea shop"', 2),
        scenario("Invented", 'Click "Help"', 'The page shows "All is well"', 1),
        scenario("Harmful", 'Click "Delete account"', 'The page shows "Open orders"', 1),
    ]
    model.answers = [raw_call("write_plan", json.dumps({"scenarios": scenarios}))]
    planned, _, notes = author.plan("--requirements", "needs.md").partition("## Notes")
    assert '"Note saved" (requirements)' in planned
    assert (
        '## Claimed\n\nSteps:\n1. Click "Orders"\n2. Click "Team"\n\nExpected:\n- The page shows "Tea shop" (observed)'
        in planned
    )
    assert '"Returns" (requirements; CONTRADICTED' in planned
    assert not [one for one in ("\n## Forged", "Invented", "Harmful") if one in planned]
    assert "nobody asked for the step" in notes
    assert "nobody asked for the step" in model.requests[1]["messages"][-1]["content"]


def test_a_models_steps_and_results_stay_structure_and_are_held_to_the_same_rules(author, site, model):
    def scenario(title, steps, check, requirement=0):
        return {"title": title, "steps": steps, "expected": [{"check": check, "requirement": requirement}]}

    small_shop(author, site)
    (author.root / "needs.md").write_text(REQUIREMENTS)
    orders, saved = {"click": "Orders"}, {"expect": "Note saved"}
    refused = {
        "neither in the requirements": scenario("Invented", [orders], {"expect": "All is well"}, 1),
        "nobody asked": scenario("Harmful", [{"click": "Delete account"}], saved, 3),
        "with the file .env": scenario("Leak", [{"chat": {"attach": ".env", "messages": ["Hi"]}}], saved, 3),
        "written by hand": scenario("Request", [{"request": "/save"}], saved, 3),
        "not only an action": scenario("Smuggled", [orders, {"expect": "All is well"}], saved, 3),
        "not one of the forms": scenario("Loose", [orders], {"expect": {"matches": "Note saved|.*"}}, 3),
        "one verb": scenario("Double", [orders | {"press": "Enter"}], saved, 3),
        "must follow": scenario("Silent", [orders], {"reply": "Note saved"}, 3),
        "no expected result": {"title": "Idle", "steps": [orders], "expected": []},
    }
    scenarios = [
        scenario("Note", [orders, {"fill": {"Note": 'Say "hi", then go'}}, {"click": "Save"}], saved, 3),
        scenario("Team", [{"click": "Team"}], {"expect": "Returns"}, 2),
        *refused.values(),
    ]
    model.answers = [raw_call("write_plan", json.dumps({"scenarios": scenarios}))]
    planned, _, notes = author.plan("--requirements", "needs.md").partition("## Notes")
    [note] = [one for one in parse_plan(planned).scenarios if one.title == "Note"]
    assert translate(note).steps == [*scenarios[0]["steps"], saved]
    assert "- `expect: Returns` (requirements; CONTRADICTED: when the page was opened" in planned
    for why, one in refused.items():
        assert f"## {one['title']}" not in planned
        assert why in notes.partition(f'"{one["title"]}": ')[2].partition("\n")[0]


def test_a_plan_is_not_overwritten_and_none_is_written_for_a_site_that_is_down(author, site):
    site.routes["/"] = 503
    (author.root / "mine.md").write_text("Mine")
    assert author("plan", "site", "--out", "mine.md").exit_code == 2
    result = author("plan", "site", "--out", "mine.md", "--force")
    assert (result.exit_code, (author.root / "mine.md").read_text()) == (1, "Mine")
    assert "answered 503" in result.output
