import json
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from monitor.alerts.channels.pagerduty import PagerDuty
from monitor.cli.app import app
from monitor.domain.verdict import Cause
from monitor.store import signals
from monitor.store.mutes import mute
from tests.alerts.test_shared_incidents import ack, at_once
from tests.store.results import START, commit, failed, passed
from tests.web.serving import served


def why(watched, *words):
    done = CliRunner().invoke(app, ["why", *words, "--project", str(watched.root)])
    return done.stdout if done.exit_code == 0 else done.stderr


def test_it_says_what_went_to_whom_what_is_pending_and_what_a_mute_kept_back(watched, smtp):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{smtp.channel},left@example.com'}}")
    smtp.unknown = {"left@example.com"}
    mute(watched.home, "chat", START, START + timedelta(minutes=3))
    for result in (failed(0), failed(5)):
        watched.notices(result, watcher=watched.watcher())
    [incident] = json.loads(why(watched, "chat", "--json"))["incidents"]
    entries = [(one["status"], one["stage"], (one["to"] or "").rpartition(" ")[2]) for one in incident["entries"]]
    assert sorted(entries) == [
        ("pending", "delivery", "left@example.com"),
        ("sent", "delivery", "oncall@example.com"),
        ("suppressed", "mute", ""),
    ]
    assert all(text in why(watched, "chat/acme") for text in ("DOWN chat/acme: server_error", "550", "`mute chat`"))
    with served(watched.root) as client:
        assert "synthmon_failed_deliveries_total 1.0" in client.get("/metrics").text


def test_a_check_that_joined_an_incident_is_shown_its_notices_and_its_ack(watched):
    watched.notices(at_once(0, "chat"), at_once(1, "shop"))
    ack(watched)
    said = why(watched, "shop")
    assert all(
        text in said for text in ("joined the incident of chat/acme", "DOWN chat/acme and 1 more", "Now: there are")
    )


@pytest.mark.parametrize(
    ("alerts", "results", "reason"),
    [
        ("{}", [], "it has not run"),
        ("{after_failures: 3}", [failed()], "failed 1 of the 3 times"),
        ("{verdicts: [blocked]}", [failed()], "leaves out `unhealthy`"),
        ("{}", [failed(cause=Cause.SLOW)], "an alert after 3 runs in a row"),
        ("{}", [failed(cause=Cause.MONITOR_OFFLINE)], "a fault in the monitor"),
        (
            "{}",
            [failed(0, Cause.FLAKY), failed(1), passed(2)],
            "needs 10 healthy runs in a row to recover, and has had 1",
        ),
    ],
)
def test_it_names_the_stage_that_holds_a_notice_now(watched, alerts, results, reason):
    watched.write("synthmon.yaml", f"alerts: {alerts}")
    watched.notices(*results)
    assert reason in why(watched, "chat")


def test_it_says_when_a_run_is_waiting_for_the_watcher(watched):
    commit(watched.home, failed(), alert=True)
    assert "waiting for the watcher, but no watcher is running" in why(watched, "chat")
    signals.beat(watched.home, "watcher")
    assert "waiting for the watcher, so ask again" in why(watched, "chat")
    watched.watcher().drain()
    assert "the watcher" not in why(watched, "chat")


def test_what_it_says_of_a_mute_stays_true_once_that_is_lifted(watched):
    mute(watched.home, "chat", START, datetime.now(UTC) + timedelta(days=1))
    watched.notices(failed())
    command(watched, "unmute", "chat")
    assert "`mute chat` was in force, and was due to end at" in why(watched, "chat")


def test_it_says_when_a_run_was_kept_from_the_watcher_and_refuses_an_unknown_name(watched):
    commit(watched.home, failed(), alert=False)
    assert "the watcher has not seen its last run" in why(watched, "chat")
    assert "did you mean `chat`" in why(watched, "chta")


def command(watched, *words):
    return CliRunner().invoke(app, [*words, "--project", str(watched.root)], catch_exceptions=False).stdout


def test_an_ack_says_that_a_webhook_is_not_told(watched, webhook):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.url}/hook'}}")
    watched.notices(failed(), watcher=watched.watcher())
    assert "Nobody gets a message about this ack" in command(watched, "ack", "chat")
    watched.watcher().drain()
    assert [json.loads(hit.body)["event"] for hit in webhook.hits] == ["opened"]


def test_an_ack_names_the_pagerduty_channel_that_was_alerted(watched, monkeypatch):
    sent = []
    monkeypatch.setattr(PagerDuty, "send", lambda _, notice: sent.append(notice.updates[0].event))
    watched.write("synthmon.yaml", "alerts: {apprise: 'pagerduty://s3cret@unused'}")
    watched.write("flows/shop.yaml", "profile: acme\nsteps: [chat]\nalerts: {apprise: 'pagerduty://other@unused'}")
    watched.notices(failed(), watcher=watched.watcher())
    said = command(watched, "ack", "chat")
    assert "tell PagerDuty, through Apprise channel 1 (pagerduty://), and no other" in said and "s3cret" not in said
    watched.watcher().drain()
    assert sent == ["opened", "acknowledged"]


def test_an_ack_does_not_guess_at_a_channel_whose_url_only_the_watcher_has(watched, webhook, monkeypatch):
    monkeypatch.setenv("CHANNEL_URL", webhook.channel)
    watched.write("synthmon.yaml", "alerts: {apprise: '${CHANNEL_URL}'}")
    watched.notices(failed(), watcher=watched.watcher())
    monkeypatch.delenv("CHANNEL_URL")
    assert "PagerDuty, if that was alerted" in command(watched, "ack", "chat")


def test_status_says_that_a_window_suppresses_an_alert_until_it_is_sent(watched):
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nmaintenance: {cron: '0 10 * * *', duration: 30m}")
    assert not watched.notices(failed(5))
    assert "alerts suppressed by a maintenance window" in command(watched, "status")
    assert watched.notices(failed(35))
    assert "incident open" in (said := command(watched, "status")) and "suppressed" not in said
