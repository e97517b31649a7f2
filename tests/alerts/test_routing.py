import json

import pytest

from monitor.domain.verdict import Cause
from tests.alerts.cloud import Mailbox
from tests.store.results import failed, passed

FLOW = "profile: acme\nsteps: [chat]\n"
FILES = {"synthmon.yaml": "", "flows/chat.yaml": FLOW, "profiles/acme.yaml": "url: https://chat.example.com\n"}


def about_checks(mailbox):
    return [mail for mail in mailbox.new_mail() if "project_broken" not in mail["Subject"]]


def test_with_no_topic_the_notice_is_printed(watched, capsys):
    result = watched.commit(failed())
    assert watched.watcher().drain() == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Subject: [synthmon] DOWN chat/acme: server_error\n\nRound 1 got no reply")
    assert str(watched.home.run_dir(result.run_id)) in printed


def test_only_the_listed_verdicts_are_sent(watched, mailbox):
    watched.write("synthmon.yaml", "alerts: {verdicts: [degraded]}")
    watched.commit(failed(0))
    watched.commit(failed(1, Cause.SLOW))
    assert watched.watcher().drain() == 0
    assert [mail["Subject"] for mail in mailbox.new_mail()] == ["[synthmon] DEGRADED chat/acme: slow"]


@pytest.mark.parametrize("name", FILES)
def test_a_topic_is_used_without_a_restart_and_kept_when_its_file_breaks(watched, mailbox, endpoint, caplog, name):
    own, watcher = Mailbox(endpoint), watched.watcher()
    for minute, text in enumerate([f"{FILES[name]}alerts: {{sns_topic_arn: '{own.topic}'}}", "a: [", "a: ["]):
        watched.write(name, text)
        watched.commit(passed(minute) if minute == 1 else failed(minute))
        assert watcher.drain() == 0
    assert len(about_checks(own)) == 3 and about_checks(mailbox) == []
    assert caplog.text.count("alerts go on without") == 1


@pytest.mark.parametrize("text", [None, "steps: [", "profile: acme\nsteps: [dance]"])
def test_a_flow_that_is_deleted_or_broken_from_the_start_still_alerts(watched, mailbox, text):
    watched.commit(failed())
    (watched.root / "flows/chat.yaml").unlink()
    if text:
        watched.write("flows/chat.yaml", text)
    assert watched.watcher().drain() == 0
    assert len(about_checks(mailbox)) == 1


@pytest.mark.parametrize("name", FILES)
def test_a_notice_stays_owed_while_its_only_topic_may_be_in_a_broken_file(watched, endpoint, capsys, name):
    own = Mailbox(endpoint)
    watched.commit(failed())
    watched.write(name, f"{FILES[name]}alerts: {{sns_topic_arn: '{own.topic}'")
    assert [watched.watcher().drain(), watched.watcher().drain()] == [1, 1]
    assert capsys.readouterr().out.count("DOWN") == 1

    watched.write(name, f"{FILES[name]}alerts: {{sns_topic_arn: '{own.topic}'}}")
    assert (watched.watcher().drain(), len(about_checks(own))) == (0, 1)


def test_a_reference_without_a_value_delays_only_its_own_flow(watched, mailbox, caplog):
    watched.write("flows/chat.yaml", FLOW + "alerts: {sns_topic_arn: '${TEAM_TOPIC}'}")
    watched.commit(failed(0))
    watched.commit(failed(1, flow="other"))
    assert (watched.watcher().drain(), len(mailbox.new_mail())) == (1, 1)
    assert "TEAM_TOPIC" in caplog.text

    watched.write(".env", f"TEAM_TOPIC={mailbox.topic}")
    assert (watched.watcher().drain(), len(mailbox.new_mail())) == (0, 1)


def test_a_reference_without_a_value_holds_back_no_other_destination(watched, mailbox, webhook):
    channels = f"['${{CHAT_HOOK}}', '{webhook.channel}']"
    watched.write("synthmon.yaml", f"alerts: {{apprise: {channels}, s3_uri: '${{BUCKET}}', after_failures: '${{N}}'}}")
    watched.commit(failed())
    assert (watched.watcher().drain(), len(mailbox.new_mail()), len(webhook.hits)) == (1, 1, 1)

    watched.write(".env", f"CHAT_HOOK={webhook.channel}/late")
    watched.watcher().drain()
    assert mailbox.new_mail() == [] and [hit.path.endswith("/late") for hit in webhook.hits] == [False, True]


def test_the_profile_wins_over_the_flow_and_each_team_hears_only_of_its_own_checks(watched, mailbox, endpoint):
    flows, profiles = Mailbox(endpoint), Mailbox(endpoint)
    watched.write(
        "flows/chat.yaml", f"profile: [acme, beta]\nsteps: [chat]\nalerts: {{sns_topic_arn: '{flows.topic}'}}"
    )
    watched.write("profiles/beta.yaml", f"url: https://chat.example.com\nalerts: {{sns_topic_arn: '{profiles.topic}'}}")
    watched.commit(failed())
    watched.commit(failed(profile="beta"))
    assert watched.watcher().drain() == 0
    assert [[mail["Subject"] for mail in box.new_mail()] for box in (mailbox, flows, profiles)] == [
        [],
        ["[synthmon] DOWN chat/acme: server_error"],
        ["[synthmon] DOWN chat/beta: server_error"],
    ]


def test_aws_credentials_may_come_from_the_env_file(watched, mailbox, storage, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    watched.write(".env", "AWS_ACCESS_KEY_ID=from-file\nAWS_SECRET_ACCESS_KEY=testing")
    watched.commit(failed())
    assert watched.watcher().drain() == 0
    assert "X-Amz-Credential=from-file" in mailbox.new_mail()[0]["Message"]


@pytest.mark.parametrize("meanwhile", ["", "workers: 2", None])
def test_a_file_that_loses_every_destination_does_not_lose_the_notice(watched, webhook, meanwhile):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watcher = watched.watcher()
    watcher.drain(can_wait=True)
    (watched.root / "synthmon.yaml").unlink() if meanwhile is None else watched.write("synthmon.yaml", meanwhile)
    watched.notices(failed(), watcher=watcher, can_wait=True)
    assert ["DOWN chat/acme" in hit.body for hit in webhook.hits] == [True]
    watched.wait(minutes=2)
    watcher.drain(can_wait=True)
    assert "destination_lost" in webhook.hits[-1].body


def test_having_no_destination_can_be_meant(watched, webhook, capsys):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watcher = watched.watcher()
    watcher.drain()
    watched.write("synthmon.yaml", "alerts: {apprise: []}")
    watched.commit(failed())
    assert (watcher.drain(), webhook.hits, "DOWN chat/acme" in capsys.readouterr().out) == (0, [], True)


@pytest.mark.parametrize("meanwhile", ["", "# to do\n", None])
def test_emptied_settings_lose_no_page_though_the_environment_names_a_topic(watched, mailbox, webhook, meanwhile):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watcher = watched.watcher()
    watcher.drain(can_wait=True)
    (watched.root / "synthmon.yaml").unlink() if meanwhile is None else watched.write("synthmon.yaml", meanwhile)
    watched.notices(failed(), watcher=watcher, can_wait=True)
    assert (len(mailbox.new_mail()), ["DOWN chat/acme" in hit.body for hit in webhook.hits]) == (1, [True])
    watched.wait(minutes=2)
    watcher.drain(can_wait=True)
    assert "destination_lost" in webhook.hits[-1].body


@pytest.mark.parametrize("topic", [False, True])
@pytest.mark.parametrize("meanwhile", ["", "alerts: ["])
def test_after_a_restart_too_the_page_goes_out_once(watched, webhook, request, meanwhile, topic):
    if topic:
        request.getfixturevalue("mailbox")
    settings = f"alerts: {{apprise: '{webhook.channel}'}}"
    for text, results in [(settings, []), (meanwhile, [failed()]), (settings, [])]:
        watched.write("synthmon.yaml", text)
        watched.notices(*results, watcher=watched.watcher())
        assert sum("DOWN chat/acme" in hit.body for hit in webhook.hits) == bool(results or webhook.hits)


def test_a_destination_that_is_added_in_an_outage_hears_of_it(watched, mailbox, webhook):
    watched.notices(failed(), watcher=watched.watcher())
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watched.watcher().drain()
    assert (len(mailbox.new_mail()), ["DOWN chat/acme" in hit.body for hit in webhook.hits]) == (1, [True])


def test_an_outage_that_reached_nobody_goes_to_the_address_once_that_is_corrected(watched, webhook, dead_endpoint):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{dead_endpoint}'}}")
    watched.notices(failed(0), passed(1), watcher=watched.watcher())
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.url}/hook'}}")
    webhook.routes["/hook"] = 200
    assert watched.watcher().drain() == 0
    assert [json.loads(hit.body)["headline"] for hit in webhook.hits] == ["DOWN", "RECOVERED"]


@pytest.mark.parametrize("restarted", [False, True])
def test_one_of_two_destinations_can_be_dropped_on_purpose(watched, mailbox, webhook, restarted):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watcher = watched.watcher()
    watcher.drain()
    watched.write("synthmon.yaml", "workers: 2")
    watched.commit(failed())
    assert (watched.watcher() if restarted else watcher).drain() == 0
    assert (len(mailbox.new_mail()), webhook.hits) == (1, [])
