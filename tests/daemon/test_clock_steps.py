"""The clock is set inside this process only."""

import time
from datetime import UTC, datetime, timedelta
from queue import Queue
from types import SimpleNamespace

import pytest
from apscheduler.schedulers import base

from monitor.config.project import load_project
from monitor.runner import attempts, run
from monitor.runner import scheduler as scheduling
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from monitor.runner.scheduler import Scheduler
from monitor.store.history import History
from tests.alerts.processes import eventually

HOUR = timedelta(hours=1)


@pytest.fixture
def clock(monkeypatch):
    clock, real = SimpleNamespace(step=timedelta()), time.time

    class Stepped(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + clock.step

    monkeypatch.setattr(time, "time", lambda: real() + clock.step.total_seconds())
    for module in (base, scheduling, run):
        monkeypatch.setattr(module, "datetime", Stepped)
    clock.now = lambda: Stepped.now(UTC)
    return clock


def scheduled(bench, schedule):
    bench.write("request: /", schedule=schedule)
    return load_project(bench.root).checks()


@pytest.mark.parametrize("step", [-HOUR, HOUR], ids=["back", "forward"])
def test_an_interval_goes_on_as_if_nothing_had_happened(bench, clock, step):
    turns = Queue()
    with Scheduler(lambda _, due: turns.put(due)) as scheduler:
        scheduler.update(scheduled(bench, "every 5s"))
        [first] = turns.get(timeout=60)
        clock.step = step
        [second] = turns.get(timeout=30)
    assert round((second - step - first).total_seconds()) == 5


def test_a_cron_line_follows_the_new_time_and_runs_once_for_what_was_jumped_over(bench, clock):
    clock.step = datetime(2030, 1, 1, 12, 1, tzinfo=UTC) - datetime.now(UTC)
    turns = Queue()
    with Scheduler(lambda _, due: turns.put(due)) as scheduler:
        scheduler.update(scheduled(bench, "*/10 * * * *"))

        def next_is(time):
            return eventually(lambda: f"{scheduler.next_times()['check/site']:%H:%M}" == time)

        clock.step -= HOUR
        assert next_is("11:10") and turns.empty()
        clock.step += 2 * HOUR
        assert [f"{due:%H}" for due in turns.get(timeout=30)] == ["13"]
        assert next_is("13:10") and turns.empty()


def test_a_run_that_waits_while_the_clock_is_set_forward_is_not_late(bench, site, clock):
    def set_the_clock(request):
        clock.step = HOUR
        request.answer(200)

    site.routes["/"] = set_the_clock
    bench.write("request: {url: /, headers: {X-Key: '{{ password }}'}}", for_each={"n": ["1", "2"]})  # so one waits
    project, due = load_project(bench.root), clock.now()
    with RunQueue(Runner(project, pool=bench.pool)) as queue:
        results = [turn.result(60) for turn in [queue.add(check, due) for check in project.checks()]]
    with History(bench.home / "history.db") as history:
        assert list(history.missed([result.check for result in results], due - HOUR)) == []
    assert results[1].started_at > due + HOUR / 2


def test_a_code_that_was_used_before_the_clock_was_set_back_is_waited_out_for_one_period_only():
    waits = []
    pool = SimpleNamespace(closed=SimpleNamespace(wait=waits.append))
    attempts.wait_for_new_code(pool, time.time() + HOUR.total_seconds(), 60)
    assert waits == [60]
