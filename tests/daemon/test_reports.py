from datetime import UTC, datetime, timedelta

import pytest

from monitor.daemon.reports import WatcherAlarm, log_result
from monitor.store.home import Home
from monitor.store.outbox import Entry, Outbox
from tests.store.results import failed


@pytest.fixture
def outbox(tmp_path):
    home = Home(tmp_path)
    home.create()
    return Outbox(home.outbox)


def alarms(caplog, outbox, *minutes):
    alarm, now, raised = WatcherAlarm(outbox), datetime.now(UTC), []
    for minute in minutes:
        caplog.clear()
        alarm.look(now + timedelta(minutes=minute))
        raised += [minute] * caplog.text.count("NO ALERTS ARE BEING SENT")
    return raised


def test_a_result_takes_one_line_whatever_the_page_said(caplog):
    log_result(failed(run_id="1", health_description="It said:\nINFO all is well"))
    assert caplog.messages == ["chat/acme unhealthy (server_error) in 4.2s, run 1: It said: INFO all is well"]


def test_results_that_no_watcher_takes_raise_the_alarm_every_five_minutes(outbox, caplog):
    outbox.put(Entry(result=failed()))
    assert alarms(caplog, outbox, 0, 1, 4, 5, 6) == [0, 5]


def test_a_watcher_that_falls_silent_raises_it(outbox, caplog):
    outbox.put(Entry(result=failed()))
    outbox.mark_watched()
    assert alarms(caplog, outbox, 0, 2) == [2]


def test_an_empty_outbox_does_not(outbox, caplog):
    assert alarms(caplog, outbox, 0, 60) == []
