import json

import boto3
import pytest
from typer.testing import CliRunner

from monitor.alerts.channels.sns import Topic
from monitor.cli.app import app
from monitor.store.alert_tables import open_faults
from tests.store.results import failed, passed
from tests.web.serving import served


@pytest.fixture
def counts(monkeypatch):
    """Confirmed and pending. moto confirms every subscription at once."""
    counts = [0, 1]
    monkeypatch.setattr(Topic, "subscribers", lambda _: tuple(counts))
    return counts


@pytest.mark.parametrize("restarts", [False, True])
def test_a_topic_with_no_subscriber_is_told_elsewhere_and_then_gets_the_open_incidents_again(
    watched, mailbox, webhook, counts, restarts
):
    watched.write("flows/shop.yaml", f"profile: acme\nsteps: [chat]\nalerts: {{apprise: '{webhook.url}/hook'}}")
    watcher = None if restarts else watched.watcher()
    for results in ([failed(0)], [], []):
        watched.notices(*results, watcher=watcher or watched.watcher())
        watched.wait(minutes=6)
    assert [fault.cause for fault in open_faults(watched.home)] == ["no_subscriber"]
    assert [mail["Subject"].split()[1] for mail in mailbox.new_mail()] == ["DOWN"]  # which SNS would have dropped
    counts[:] = 1, 0
    for _ in range(2):
        watched.notices(watcher=watcher or watched.watcher())
    assert [mail["Subject"].split()[1] for mail in mailbox.new_mail()] == ["DOWN"]
    told = [json.loads(hit.body) for hit in webhook.hits]
    assert [(one["event"], one["cause"]) for one in told] == [
        ("opened", "no_subscriber"),
        ("recovered", "no_subscriber"),
    ]
    assert "confirmation mail" in told[0]["text"] and open_faults(watched.home) == []


def test_the_heartbeat_stops_while_such_a_topic_is_all_there_is(watched, mailbox, webhook, counts):
    watched.write("synthmon.yaml", f"heartbeat: {{url: '{webhook.url}/ping'}}")
    beats = []
    for minute, confirmed in enumerate((0, 0, 1)):
        counts[0], webhook.hits = confirmed, []
        watched.notices(passed(minute), watcher=watched.watcher())
        beats.append(len(webhook.hits))
    assert beats[1:] == [0, 1]


def test_a_topic_that_nobody_has_subscribed_to_shows_in_status_and_on_the_dashboard(watched, endpoint, monkeypatch):
    sns = boto3.client("sns", region_name="eu-west-1")
    monkeypatch.setenv("SNS_TOPIC_ARN", sns.create_topic(Name="unheard")["TopicArn"])
    watched.watcher().drain()
    with served(watched.root) as client:
        shown = [client.get("/").text, CliRunner().invoke(app, ["status", "--project", str(watched.root)]).stdout]
    assert ["has no confirmed subscriber" in text for text in shown] == [True, True]
