import os

import pytest

from monitor.config.aws import client
from monitor.store import signals
from tests.store.results import failed, passed


@pytest.fixture
def beats(watched, webhook):
    """How many heartbeats a pass sends."""
    webhook.routes["/ping/s3cret"] = 200
    watched.write("synthmon.yaml", f"heartbeat: {{url: '{webhook.url}/ping/s3cret'}}")
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nschedule: every 5m")

    def count(watcher=None):
        webhook.hits.clear()
        (watcher or watched.watcher()).drain()
        return len(webhook.hits)

    return count


def test_it_beats_once_a_minute_while_checks_run_even_if_they_fail(watched, beats):
    watcher = watched.watcher()
    assert beats(watcher) == 0
    watched.commit(failed())
    assert [beats(watcher), beats(watcher)] == [1, 0]
    watched.wait(minutes=1)
    assert beats(watcher) == 1


def test_a_live_daemon_counts_as_progress_only_until_a_check_is_overdue(watched, beats):
    counts = []
    for hours in (0, 1):
        watched.wait(hours=hours)
        watched.home.create()
        signals.beat(watched.home, "daemon")
        os.utime(watched.home.path / "daemon.pulse", (watched.now.timestamp(),) * 2)
        counts.append(beats())
    assert counts == [1, 0]


def test_it_stops_while_a_notice_reaches_nobody(watched, beats, mailbox, dead_endpoint, monkeypatch):
    watched.commit(failed())
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    assert beats() == 0
    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert beats() == 1


def test_a_failing_url_is_not_logged_and_costs_cloudwatch_nothing(watched, dead_endpoint, monkeypatch, caplog):
    watched.write("synthmon.yaml", f"heartbeat: {{url: '{dead_endpoint}/s3cret', cloudwatch: true}}")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("SYNTHMON_NAME", "prod")
    watched.commit(passed())
    assert watched.watcher().drain() == 0
    assert "the heartbeat URL failed" in caplog.text and "s3cret" not in caplog.text
    metrics = client("cloudwatch", os.environ).list_metrics(Namespace="Synthmon")["Metrics"]
    sent = [(metric["MetricName"], metric["Dimensions"]) for metric in metrics]  # other tests' are there too
    assert ("Heartbeat", [{"Name": "Monitor", "Value": "prod"}]) in sent
