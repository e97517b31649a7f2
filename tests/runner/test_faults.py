"""Trouble on the monitor's own side."""

import errno
import os
import sqlite3
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.project import load_project
from monitor.domain.result import ModelUsage
from monitor.runner import attempts
from monitor.runner.job import NotRecorded
from monitor.runner.runner import Runner
from monitor.store.home import is_disk_full
from tests.store.results import passed
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import page


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_a_bug_after_the_attempt_is_a_recorded_result_without_the_secret(bench, history, monkeypatch):
    monkeypatch.setattr(attempts.Attempts, "_keep_script", raising(RuntimeError(f"no good: {PASSWORD}")))
    result = bench.run("expect: Hello", page("Hello"))
    assert (outcome(result), result.attempts) == ("internal", 1)
    assert "RuntimeError: no good" in result.health_description and "horse" not in result.health_description
    assert history.get(result.run_id) == result


def test_a_bug_before_the_retry_does_not_hide_the_outage(bench, monkeypatch):
    allowances = iter([0])
    monkeypatch.setattr(attempts.Attempts, "_allowance", lambda *_: next(allowances))
    assert outcome(bench.run("expect: Hello", 500, retries=1)) == "server_error"


def test_a_damaged_history_stops_neither_the_check_nor_its_alert(bench, site, turn):
    site.routes["/"] = 500
    bench.write("expect: Hello")
    bench.home.mkdir()
    (bench.home / "history.db").write_text("not a database " * 20)
    with pytest.raises(NotRecorded, match="not a database") as caught:
        turn()
    assert outcome(caught.value.result) == "server_error"
    assert len(list((bench.home / "outbox").iterdir())) == 1


def test_a_damaged_history_does_not_stop_a_check_that_has_a_model_nor_lift_the_days_budget(bench, site, model):
    bench.settings["model"]["max_tokens_per_day"] = 500
    site.routes["/"] = page("Hello")
    bench.write("judge: It is a greeting")
    bench.home.mkdir()
    (bench.home / "history.db").write_text("not a database " * 20)
    project = load_project(bench.root)
    runner, results = Runner(project, pool=bench.pool), []
    for _ in range(2):
        with pytest.raises(NotRecorded) as caught:
            runner.run(*project.checks())
        results.append(caught.value.result)
    assert ([one.model.calls for one in results], outcome(results[1])) == ([1, 0], "budget_spent")


def test_a_full_disk_is_said_plainly_and_the_check_still_runs(bench, site, monkeypatch):
    site.routes["/"] = page("Hello")
    bench.write("expect: Hello")
    for writer in ("os.fdopen", "monitor.store.history.History.add"):
        monkeypatch.setattr(writer, raising(OSError(errno.ENOSPC, "No space left on device")))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(os, "umask", lambda _: 0)
    done = CliRunner().invoke(app, ["run", "--json", "--no-alert", "--project", str(bench.root)])
    assert (done.exit_code, '"verdict":"healthy"' in done.stdout) == (4, True)
    assert f"could not be recorded: the disk that holds {bench.home} is full" in done.stderr


def test_running_out_of_files_is_said_in_words(bench, monkeypatch):
    monkeypatch.setattr("monitor.runner.runner.resolve_site", raising(OSError(errno.EMFILE, "Too many open files")))
    assert "Too many open files" in bench.run("expect: Hello").health_description


def test_a_database_with_no_room_counts_as_a_full_disk(history):
    history.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as caught:
        history.add(passed(health_description=os.urandom(100_000).hex()))
    assert is_disk_full(caught.value)


def test_the_days_budget_stops_the_model_but_not_checks_that_need_none(bench, model, history):
    bench.settings["model"]["max_tokens_per_day"] = 5000
    history.add(passed(started_at=datetime.now(UTC), model=ModelUsage(input_tokens=4500)))
    judged = "judge: It is a greeting"
    assert bench.run(judged, page("Hello")).model.calls == 1
    assert (outcome(bench.run(judged)), len(model.requests)) == ("budget_spent", 1)
    assert outcome(bench.run("expect: Hello")) == "healthy"
