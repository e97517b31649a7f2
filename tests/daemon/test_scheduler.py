from datetime import UTC, datetime, timedelta
from queue import Queue
from threading import Event

import pytest

from monitor.config.project import load_project
from monitor.daemon.scheduler import scheduling
from tests.watcher.processes import eventually


@pytest.fixture
def checks_of(tmp_path):
    def load(**flows):
        for folder in ("profiles", "flows"):
            (tmp_path / folder).mkdir()
        (tmp_path / "profiles/acme.yaml").write_text("url: https://chat.example.com")
        for name, keys in flows.items():
            (tmp_path / f"flows/{name}.yaml").write_text(f"profile: acme\nsteps: [chat]\n{keys}")
        return load_project(tmp_path).checks()

    return load


def test_only_enabled_flows_with_a_schedule_run(checks_of):
    checks = checks_of(daily="schedule: every 1d", manual="", paused="schedule: every 5s\nenabled: false")
    ran = Queue()
    with scheduling(checks, ran.put) as scheduler:
        assert [job.id for job in scheduler.get_jobs()] == ["daily/acme"]
        assert ran.get(timeout=60).name == "daily/acme"


def test_a_slow_check_skips_its_own_turn_and_holds_up_no_other(checks_of, caplog):
    checks = checks_of(chat="schedule: every 1d\nfor_each: {model: [A, B]}")
    started, finish = Queue(), Event()

    def run(check):
        started.put(check.vars["model"])
        finish.wait(120)

    with scheduling(checks, run) as scheduler:
        try:
            assert started.get(timeout=60) == "A"
            for check in checks:
                scheduler.modify_job(check.name, next_run_time=datetime.now(UTC))
            assert started.get(timeout=60) == "B"
            eventually(lambda: "chat/acme[model=A] skipped a turn" in caplog.text)
            assert started.empty()
        finally:
            finish.set()


def test_a_late_run_is_not_dropped(checks_of):
    ran = Queue()
    with scheduling(checks_of(chat="schedule: '@yearly'"), ran.put) as scheduler:
        scheduler.modify_job("chat/acme", next_run_time=datetime.now(UTC) - timedelta(hours=1))
        assert ran.get(timeout=60).name == "chat/acme"


def test_it_says_when_nothing_will_run(checks_of, caplog):
    with scheduling(checks_of(manual=""), print):
        assert "nothing will run" in caplog.text
