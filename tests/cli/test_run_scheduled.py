"""Which flows the shipped crontab's `run --scheduled` takes."""

import json
import subprocess
import sys

import pytest


@pytest.fixture
def cron(bench, site):
    site.routes["/"] = "fine"
    bench.write("request: /")  # the flow `check`, which has no `schedule`

    def run(*names, **flows):
        for name, keys in flows.items():
            (bench.root / f"flows/{name}.yaml").write_text(f"profile: site\nsteps: [request: /]\n{keys}")
        command = [sys.executable, "-m", "monitor", "run", "--scheduled", "--json", *names]
        done = subprocess.run(command, cwd=bench.root, capture_output=True, text=True)
        return sorted(json.loads(line)["flow"] for line in done.stdout.splitlines()), done.stderr

    return run


def test_a_flow_that_is_only_by_hand_runs_only_when_it_is_named(cron):
    ran, said = cron(often="schedule: every 5m", refund="schedule: manual")
    assert (ran, "NOT CHECKED: check." in said, "refund" in said) == (["often"], True, False)
    assert cron("check", "refund") == (["check", "refund"], "")


def test_a_project_with_no_schedule_at_all_is_still_checked(cron):
    ran, said = cron(other="", refund="schedule: manual")
    assert (ran, "no flow has a `schedule`" in said) == (["check", "other"], True)


@pytest.mark.parametrize("keys", ["schedule: every 5m\ntags: [unclosed", "schedule: every 5m\nenabled: false"])
def test_breaking_or_disabling_the_one_scheduled_flow_does_not_start_the_others(cron, keys):
    assert cron(often=keys)[0] == []
