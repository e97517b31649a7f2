from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from monitor.config.project import load_project
from monitor.runner.job import Stopped
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from tests.alerts.processes import eventually
from tests.support.bench import outcome
from tests.support.pages import page

DRAFTS = page(
    "<button onclick=\"did('add'); say('Added')\">Add</button>"
    "<button onclick=\"did('remove'); say('Gone')\">Remove</button>"
)
STEPS = "- click: Add\n- expect: Never"


@pytest.mark.parametrize(
    ("answer", "said"),
    [(200, "and ran the cleanup"), (500, "the cleanup failed at `click: Remove`: POST /did answered 500")],
)
def test_stopping_ends_the_step_runs_the_cleanup_and_says_how_that_went(bench, site, missed, answer, said):
    site.routes |= {"/": DRAFTS, "/did": lambda ask: ask.answer(answer if ask.body == "remove" else 200)}
    bench.write(STEPS, step_timeout="50s", cleanup=[{"click": "Remove"}])
    project, begun = load_project(bench.root), []
    with ThreadPoolExecutor(1) as thread:
        with Runner(project, pool=Pool(1), on_step=lambda _, name, __: begun.append(name)) as runner:
            run = thread.submit(runner.run_scheduled, *project.checks(), datetime.now(UTC))
            eventually(lambda: any("Never" in name for name in begun))
        assert isinstance(run.exception(60), Stopped)
    [turn] = missed()
    assert (site.posted("/did"), turn.kind) == (["add", "remove"], "interrupted") and said in turn.reason


def test_a_failed_cleanup_is_named_after_a_failed_step_too(bench):
    result = bench.run(STEPS, DRAFTS, step_timeout="1s", cleanup=[{"click": "Delete all"}])
    assert outcome(result) == "expectation_failed"
    assert "Never" in result.health_description and "Cleanup failed at `click: Delete all`" in result.health_description


@pytest.mark.parametrize(
    ("steps", "may_be_left"),
    [
        ("- goto: /\n- login\n- click: Add", False),
        ("- click: Show\n- click: Missing", False),
        ("- click: Add", True),
        ("- click: Quick add", True),
        ("- request: POST /did", True),
    ],
    ids=["no sign-in", "nothing sent", "a failed write", "a link", "a request"],
)
def test_data_is_said_to_be_left_only_if_a_step_could_have_created_some(bench, site, steps, may_be_left):
    site.routes |= {"/did": lambda ask: ask.answer(500), "/new": page("Added")}
    html = DRAFTS + "<button onclick=\"say('Shown')\">Show</button> <a href=/new>Quick add</a>"
    said = bench.run(steps, html, step_timeout="1s", cleanup=[{"click": "Delete all"}]).health_description
    assert ("Cleanup failed at" in said, "test data may be left" in said) == (True, may_be_left)
