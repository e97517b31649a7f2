"""The files in released/ were written by synthmon 0.1.0. Never make them again with a later version."""

import shutil
from pathlib import Path

import pytest

from monitor.authoring.generation import folder_for
from monitor.authoring.services import AuthoringServices
from monitor.authoring.trial import Trial
from monitor.store.home import Home

RELEASED = Path(__file__).parent / "released"
PLAN = (RELEASED / "plan.md").read_text()
FLOWS = {
    "shop-billing": "profile: site\ndescription: The Billing page opens\nschedule: every 15m\n"
    "steps:\n  - click: Billing\n  - expect: {text: Invoices, url: /billing}\n",
    "shop-add-a-note": "profile: site\ndescription: Customers can keep notes\nschedule: every 15m\nstep_timeout: 20s\n"
    'steps:\n  - goto: /notes\n  - fill: {Title: "Q&A *{{ run_id }}*"}\n  - click: Save\n  - expect: It\'s saved\n'
    "cleanup:\n  - click: Delete\n",
}


@pytest.fixture
def tried(author, monkeypatch):
    """The flows that were given a trial run. Each passes, and no browser opens the site."""
    names = []

    def run_in_worker(self, procedure, flow, *more):
        names.append(flow.name)
        return Trial()

    monkeypatch.setattr(AuthoringServices, "run_in_worker", run_in_worker)
    author.bench.profile = {"url": "https://shop.test"}
    return names


def restore(author, name):
    folder = folder_for(Home(author.bench.home), author.root / "shop.md")
    folder.mkdir(parents=True)
    shutil.copy(RELEASED / name, folder / "checkpoint.db")


def test_a_released_plan_gives_the_same_flows(author, tried):
    assert author.generate(PLAN, "--yes").exit_code == 0
    assert (tried, author.flows()) == (list(FLOWS), FLOWS)


@pytest.mark.parametrize(("name", "left"), [("stopped.db", ["shop-add-a-note"]), ("unanswered.db", [])])
def test_a_released_checkpoint_resumes(author, tried, name, left):
    restore(author, name)
    result = author.generate(PLAN, "--yes")
    assert f"Resuming: {2 - len(left)} of 2" in result.output
    assert (tried, author.flows()) == (left, FLOWS)


def test_a_migrated_checkpoint_resumes_again_until_the_site_changes(author, tried):
    restore(author, "unanswered.db")
    for _ in range(2):
        assert "Resuming: 2 of 2" in author.generate(PLAN, typed="").output
    assert tried == []
    author.bench.profile = {"url": "https://other.test"}
    assert "Resuming" not in author.generate(PLAN, "--yes").output
    assert tried == list(FLOWS)


@pytest.mark.parametrize("name", ["stopped.db", "unanswered.db"])
@pytest.mark.parametrize("edit", [("It's saved", "Stored"), ("20s", "30s"), ("Add a note", "Write a note")])
def test_a_released_checkpoint_is_dropped_if_a_scenario_that_it_began_was_edited(author, tried, name, edit):
    restore(author, name)
    result = author.generate(PLAN.replace(*edit), "--yes")
    assert ("Resuming" in result.output, len(tried)) == (False, 2)


@pytest.mark.parametrize(
    ("plan", "count"),
    [(PLAN.partition("## Add a note")[0], 1), (PLAN + '\n## Help\n1. Click Help\n\nExpected: "FAQ"\n', 3)],
    ids=["fewer", "more"],
)
def test_a_released_checkpoint_that_awaits_approval_is_dropped_for_other_scenarios(author, tried, plan, count):
    restore(author, "unanswered.db")
    author.generate(plan, "--yes")
    assert len(tried) == len(author.flows()) == count


def test_an_edited_plan_starts_afresh(author, tried):
    restore(author, "unanswered.db")
    author.generate(PLAN.replace('Click "Billing"', "`click: Payments`"), "--yes")
    assert tried == list(FLOWS)
    assert "click: Payments" in author.flows()["shop-billing"]
