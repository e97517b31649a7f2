from datetime import UTC, datetime, timedelta
from queue import Queue

import pytest

from monitor.config.project import load_project
from monitor.runner.daemon import record_downtime
from monitor.runner.recorder import Recorder
from monitor.runner.scheduler import Scheduler
from monitor.store.history import History
from monitor.store.home import Home
from tests.store.results import START, commit, passed


@pytest.fixture
def checks_of(tmp_path, write):
    def load(**flows):
        for name, keys in flows.items():
            write(f"flows/{name}.yaml", f"profile: acme\nsteps: [chat]\n{keys}")
        return load_project(tmp_path).checks()

    return load


@pytest.fixture
def turns():
    return Queue()


@pytest.fixture
def scheduler(turns):
    with Scheduler(lambda check, due: turns.put((check, due))) as scheduler:
        yield scheduler


def next_turns(scheduler):
    return {job.id: job.next_run_time for job in scheduler.jobs.get_jobs()}


def test_only_enabled_flows_with_a_schedule_run(checks_of, scheduler, turns):
    scheduler.update(checks_of(daily="schedule: every 1d", manual="", paused="schedule: every 5s\nenabled: false"))
    assert list(next_turns(scheduler)) == ["daily/acme"]
    assert turns.get(timeout=60)[0].name == "daily/acme"


@pytest.mark.parametrize(("schedule", "gap"), [("every 1d", 2.5), ("every 8s", 2)])
def test_first_runs_are_spread_out_within_the_interval(checks_of, scheduler, schedule, gap):
    scheduler.jobs.pause()
    before = datetime.now(UTC)
    scheduler.update(checks_of(chat=f"schedule: {schedule}\nfor_each: {{model: [A, B, C, D]}}"))
    after = datetime.now(UTC)
    for position, time in enumerate(sorted(next_turns(scheduler).values())):
        assert before <= time - timedelta(seconds=gap * position) <= after


def test_turns_that_passed_unnoticed_are_handed_over_together(checks_of, scheduler, turns):
    scheduler.update(checks_of(chat="schedule: every 1h"))
    turns.get(timeout=60)
    first = datetime.now(UTC) - timedelta(minutes=150)
    scheduler.jobs.modify_job("chat/acme", next_run_time=first)
    assert turns.get(timeout=60)[1] == [first + timedelta(hours=hours) for hours in range(3)]


def test_an_update_moves_only_the_schedules_that_changed(checks_of, scheduler, turns):
    scheduler.update(checks_of(kept="schedule: every 1d", moved="schedule: '@yearly'", ended="schedule: '@yearly'"))
    turns.get(timeout=60)
    before = next_turns(scheduler)
    zoned = "schedule: '@yearly'\ntimezone: Asia/Tokyo"
    scheduler.update(checks_of(kept="schedule: every 1d\nretries: 7", moved=zoned, ended="enabled: false"))
    after = next_turns(scheduler)
    assert (after.keys(), after["kept/acme"]) == ({"kept/acme", "moved/acme"}, before["kept/acme"])
    assert after["moved/acme"].hour == 15
    scheduler.jobs.modify_job("kept/acme", next_run_time=datetime.now(UTC))
    assert turns.get(timeout=60)[0].retries == 7


def test_it_says_when_nothing_will_run(checks_of, scheduler, caplog):
    scheduler.update(checks_of(manual=""))
    assert "nothing will run" in caplog.text


def test_turns_that_fell_while_the_daemon_was_down_are_recorded(checks_of, tmp_path):
    schedules = {"often": "every 5m", "hourly": "'@hourly'", "daily": "every 1d", "new": "every 5m"}
    checks, home = checks_of(**{name: f"schedule: {text}" for name, text in schedules.items()}), Home(tmp_path)
    for flow in ("often", "hourly", "daily"):
        commit(home, passed(flow=flow), alert=False)
    record_downtime(Recorder(home), checks, START + timedelta(minutes=7), START + timedelta(hours=3))
    with History(home.database) as history:
        missed = [(turn.check, f"{turn.due_at:%H:%M}") for turn in history.missed([c.name for c in checks], START)]
    assert missed == [("hourly/acme", "11:00"), ("often/acme", "10:10")]
