import pytest

from monitor.domain.verdict import Cause
from tests.store.results import failed
from tests.watcher.cloud import Mailbox

FLOW = "profile: acme\nsteps: [chat]\n"
FILES = {"synthmon.yaml": "", "flows/chat.yaml": FLOW, "profiles/acme.yaml": "url: https://chat.example.com\n"}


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
        watched.commit(failed(minute))
        assert watcher.drain() == 0
    assert (len(own.new_mail()), mailbox.new_mail()) == (3, [])
    assert caplog.text.count(f"{name}:") == 1


@pytest.mark.parametrize("text", [None, "steps: [", "profile: acme\nsteps: [dance]"])
def test_a_flow_that_is_deleted_or_broken_from_the_start_still_alerts(watched, mailbox, text):
    watched.commit(failed())
    (watched.root / "flows/chat.yaml").unlink()
    if text:
        watched.write("flows/chat.yaml", text)
    assert watched.watcher().drain() == 0
    assert len(mailbox.new_mail()) == 1


def test_a_notice_stays_owed_while_its_only_topic_may_be_in_a_broken_file(watched, endpoint, capsys):
    own = Mailbox(endpoint)
    watched.commit(failed())
    watched.write("flows/chat.yaml", f"{FLOW}alerts: {{sns_topic_arn: '{own.topic}'")
    assert [watched.watcher().drain(), watched.watcher().drain()] == [1, 1]
    assert capsys.readouterr().out.count("Subject:") == 1

    watched.write("flows/chat.yaml", f"{FLOW}alerts: {{sns_topic_arn: '{own.topic}'}}")
    assert (watched.watcher().drain(), len(own.new_mail())) == (0, 1)


def test_a_reference_without_a_value_delays_only_its_own_flow(watched, mailbox, caplog):
    watched.write("flows/chat.yaml", FLOW + "alerts: {sns_topic_arn: '${TEAM_TOPIC}'}")
    watched.commit(failed(0))
    watched.commit(failed(1, flow="other"))
    assert (watched.watcher().drain(), len(mailbox.new_mail())) == (1, 1)
    assert "TEAM_TOPIC" in caplog.text

    watched.write(".env", f"TEAM_TOPIC={mailbox.topic}")
    assert (watched.watcher().drain(), len(mailbox.new_mail())) == (0, 1)


def test_aws_credentials_may_come_from_the_env_file(watched, mailbox, storage, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    watched.write(".env", "AWS_ACCESS_KEY_ID=from-file\nAWS_SECRET_ACCESS_KEY=testing")
    watched.commit(failed())
    assert watched.watcher().drain() == 0
    assert "X-Amz-Credential=from-file" in mailbox.new_mail()[0]["Message"]
