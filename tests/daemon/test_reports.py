import json
import logging
from datetime import UTC, datetime, timedelta

import pytest

from monitor.domain.logs import JsonFormatter
from monitor.runner.daemon import WatcherAlarm, log_result
from monitor.store import signals
from monitor.store.home import Home
from tests.store.results import commit, failed


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.create()
    return home


def alarms(caplog, home, *minutes):
    alarm, now, raised = WatcherAlarm(home), datetime.now(UTC), []
    for minute in minutes:
        caplog.clear()
        alarm.look(now + timedelta(minutes=minute))
        raised += [minute] * caplog.text.count("NO ALERTS ARE BEING SENT")
    return raised


def test_a_result_takes_one_line_whatever_the_page_said(caplog):
    log_result(failed(run_id="1", health_description="It said:\nINFO all is well"))
    [line] = JsonFormatter().format(caplog.records[0]).splitlines()
    assert json.loads(line) | {"time": None} == {
        "time": None,
        "level": "warning",
        "logger": "monitor.daemon.reports",
        "message": "chat/acme unhealthy (server_error) in 4.2s: It said:\nINFO all is well",
        "run_id": "1",
        "check": "chat/acme",
        "verdict": "unhealthy",
        "cause": "server_error",
        "duration_ms": 4210,
    }


def test_an_exception_is_logged_without_its_text(caplog):
    secret = "hunter2"
    try:
        int(secret)
    except ValueError:
        logging.getLogger("monitor").exception("it broke")
    line = JsonFormatter().format(caplog.records[0])
    assert json.loads(line)["exception"].endswith("ValueError") and secret not in line


def test_results_that_no_watcher_takes_raise_the_alarm_every_five_minutes(home, caplog):
    commit(home, failed(), alert=True)
    assert alarms(caplog, home, 0, 1, 4, 5, 6) == [0, 5]


def test_a_watcher_that_falls_silent_raises_it(home, caplog):
    commit(home, failed(), alert=True)
    signals.beat(home, "watcher")
    assert alarms(caplog, home, 0, 2) == [2]


def test_an_empty_queue_does_not(home, caplog):
    assert alarms(caplog, home, 0, 60) == []
