"""The runner is stood in for here, so that a thousand turns can be held at once."""

import subprocess
import sys
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import psutil
import pytest

from monitor.config.project import load_project
from monitor.runner.recorder import Recorder
from monitor.runner.run_queue import RunQueue
from monitor.store.home import Home
from tests.alerts.processes import eventually

NOW = datetime.now(UTC)


@pytest.fixture
def held(bench):
    """A runner whose runs last until `finish` is set."""
    finish, began = threading.Event(), []

    def run_scheduled(check, due):
        began.append(check.name)
        finish.wait(120)
        return check.name

    def load():
        project, recorder = load_project(bench.root), Recorder(Home(bench.home))
        return SimpleNamespace(
            project=project, recorder=recorder, run_scheduled=run_scheduled, began=began, finish=finish
        )

    yield load
    finish.set()


def test_twelve_hundred_waiting_turns_hold_few_threads_and_files_and_all_run(bench, held):
    bench.profile = {"url": bench.site.url}
    bench.write("expect: Hello", for_each={"n": list(map(str, range(40)))})
    for number in range(29):
        (bench.root / f"flows/copy{number}.yaml").write_text((bench.root / "flows/check.yaml").read_text())
    runner, us = held(), psutil.Process()
    checks, threads, files = runner.project.checks(), us.num_threads(), us.num_fds()
    with RunQueue(runner) as queue:
        turns = [queue.add(check, NOW) for check in checks]
        assert (len(turns), us.num_threads() - threads < 30, us.num_fds() - files < 30) == (1200, True, True)
        runner.finish.set()
        assert [turn.result(60) for turn in turns] == [check.name for check in checks]


def test_turns_that_wait_for_an_account_let_others_by_and_are_claimed_meanwhile(bench, held, missed):
    bench.write("expect: Hello", for_each={"n": list(map(str, range(30)))})
    (bench.root / "profiles/open.yaml").write_text(f"url: {bench.site.url}")
    (bench.root / "flows/last.yaml").write_text("profile: open\nsteps: [expect: Hello]")
    runner = held()
    first, second, *_ = checks = runner.project.checks()
    with RunQueue(runner) as queue:
        for check in checks:
            queue.add(check, NOW)
        assert eventually(lambda: len(runner.began) == 2) and set(runner.began) == {first.name, "last/open"}
        assert queue.add(second, NOW).result(60) is None
        command = [sys.executable, "-m", "monitor", "run", "--scheduled", "--json"]
        cron = subprocess.run(command, cwd=bench.root, capture_output=True, text=True)
        assert (cron.stdout, cron.stderr.count("waiting to start"), bench.site.hits) == ("", 31, [])
    eventually(lambda: len(missed(second.name)) == 3)
    assert "synthmon was stopped first" in [turn.reason for turn in missed(second.name)]
