"""`plan` on an app whose pages have no headings, and whose navigation is partly in a closed menu."""

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.bench import outcome
from tests.support.pages import page

NAVIGATION = """<nav><a href=/issues>Issues</a> <a href=/boards>Boards</a>
<button aria-expanded=false onclick="fetch('/seen', {method: 'POST'})">Alerts</button>
<button aria-expanded=false onclick="fetch('/bin', {method: 'POST'}); did('bin')">Empty the bin</button>
<button aria-expanded=false onclick="this.nextElementSibling.hidden = false">Your menu</button>
<div hidden><a href=/settings>Settings</a> <a href=/bye>Sign out</a> <a href=/tea/x>Star</a></div></nav>"""


def test_pages_with_no_heading_and_those_in_a_menu_become_flows_that_catch_an_empty_page(author, site, pool):
    author.bench.profile = {"url": site.url}
    bodies = {
        "/": "<h1>Overview</h1>",
        "/issues": "<ul><li><a href=/issue/x>Kettle leaks</a></ul><a href=?mine=yes>Assigned to you</a>",
        "/boards": "<table><tr><td><button>Spring sale</button></table><button>Sort</button>",
        "/settings": "<h1>Public details</h1>",
    }
    site.routes |= {path: page(NAVIGATION + body) for path, body in bodies.items()}
    plan = author.plan()
    assert {hit.path for hit in site.hits} - {"/favicon.ico"} == set(bodies)
    assert "1. `click: Issues`\n\nExpected:\n- `expect: Assigned to you`" in plan
    assert "1. `click: Boards`\n\nExpected:\n- `expect: Sort`" in plan
    assert "1. `click: Your menu`\n2. `click: Settings`\n\nExpected:\n- `expect: Public details`" in plan

    assert author("generate", "specs/site.md", "--yes").exit_code == 0
    flow = author.root / "flows/site-issues.yaml"
    flow.write_text(f"{flow.read_text()}step_timeout: 2s\n")
    site.routes["/issues"] = page(NAVIGATION)
    project = load_project(author.root)
    assert outcome(Runner(project, pool=pool).run(*project.checks(["site-issues"]))) == "expectation_failed"
