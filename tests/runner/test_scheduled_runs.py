"""Overlap, lateness and stopping."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest

from monitor.config.live_project import LiveProject
from monitor.config.project import load_project
from monitor.runner.daemon import RunStarter
from monitor.runner.job import Stopped
from monitor.runner.pool import Pool
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from monitor.store.accounts import Account
from monitor.store.files import locked
from monitor.store.home import Home
from monitor.store.store import Marker, markers
from tests.alerts.processes import eventually
from tests.store.results import START, begin, commit, passed
from tests.support.bench import USERNAME, outcome
from tests.support.pages import page


@pytest.fixture
def home(bench, site):
    site.routes["/"] = page("Hello")
    bench.write("expect: Hello")
    home = Home(bench.home)
    home.create()
    return home


def cron(bench, *flows):
    command = [sys.executable, "-m", "monitor", "run", "--scheduled", "--json", *flows]
    return subprocess.run(command, cwd=bench.root, capture_output=True, text=True)


def test_cron_skips_a_check_that_another_process_is_running(bench, site, home, turn, missed):
    finish = Event()
    site.routes["/"] = lambda request: (finish.wait(120), request.answer(200, page("Hello")))
    bench.write("expect: Hello", step_timeout="50s")
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(turn)
        eventually(lambda: site.hits)
        second = cron(bench)
        finish.set()
        assert outcome(first.result()) == "healthy"
    assert (second.returncode, second.stdout) == (0, "")
    assert "still going" in second.stderr
    assert [one.kind for one in missed()] == ["skipped"]


def test_cron_leaves_out_disabled_and_broken_flows_and_applies_retention(bench, home):
    old = passed(started_at=START, run_id="20200101T000000Z-000000")
    commit(home, old, alert=False)
    bench.profile["password"] = "${NOT_SET_ANYWHERE}"  # a result that needs no browser
    bench.write("expect: Hello")
    (bench.root / "flows/off.yaml").write_text("profile: site\nenabled: false\nsteps: [chat]")
    (bench.root / "flows/broken.yaml").write_text("steps: [unclosed")
    done = cron(bench)
    assert [json.loads(line)["flow"] for line in done.stdout.splitlines()] == ["check"]
    assert (done.returncode, "flows/broken.yaml" in done.stderr) == (4, True)
    assert not home.run_dir(old.run_id).exists()
    assert cron(bench, "off", "broken").returncode == 2


def test_a_run_waits_for_an_account_that_is_in_use_elsewhere(bench, site, home, turn, caplog):
    with ThreadPoolExecutor(1) as thread:
        with locked(Account(home, site.url, USERNAME.upper()).lock):
            waiting = thread.submit(turn)
            eventually(lambda: "is using its account" in caplog.text)
            assert site.hits == []
        assert outcome(waiting.result()) == "healthy"


def test_closing_ends_a_wait_and_leaves_the_other_run_alone(bench, home, caplog):
    project = load_project(bench.root)
    theirs = Marker(run_id="theirs", check="check/site", started_at=START, alert=True)
    begin(home, theirs)
    with ThreadPoolExecutor(1) as thread, locked(home.lock("check", "check/site")):
        with Runner(project) as runner:
            waiting = thread.submit(runner.run, *project.checks())
            eventually(lambda: "is waiting" in caplog.text)
        assert isinstance(waiting.exception(60), Stopped)
    assert markers(home) == [theirs]


def test_overslept_turns_become_one_late_run(bench, home, history, missed):
    project, now = load_project(bench.root), datetime.now(UTC)
    due = [now - timedelta(minutes=minutes) for minutes in (15, 10, 5)]
    with RunQueue(Runner(project, pool=bench.pool)) as queue:
        RunStarter(LiveProject(bench.root), queue).on_due(*project.checks(), due)
        eventually(lambda: history.newest("check/site") and len(missed()) == 2)
    [result], (late, skipped) = history.newest("check/site"), missed()
    assert (late.kind, late.run_id, skipped.kind) == ("late", result.run_id, "skipped")
    assert late.reason.startswith("it started 5 minutes") and skipped.reason.startswith("2 of its scheduled runs")


def test_slots_go_in_order_of_arrival_and_follow_a_resize():
    pool, order = Pool(1), []

    def wait(number):
        with pool.slot():
            order.append(number)

    with ThreadPoolExecutor(5) as threads, pool.slot():
        for number in range(5):
            threads.submit(wait, number)
            eventually(lambda expected=number + 1: len(pool._browser_slots._waiting) == expected)
        assert order == []
        pool.resize(2)
        eventually(lambda: len(order) == 5)
    assert order == [0, 1, 2, 3, 4]
