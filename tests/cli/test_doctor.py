import json
import os
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from monitor.browser import launch
from monitor.cli import doctor as probes
from monitor.cli.app import app
from monitor.config.aws import client
from monitor.config.project import load_project
from tests.alerts.cloud import REGION, Mailbox, Storage, moto_endpoint, use_only
from tests.alerts.smtp import smtp_server
from tests.support.bench import LOOPBACK_ONLY
from tests.support.model_server import ScriptedModel, raw_call
from tests.support.server import Server


@pytest.fixture
def endpoint(monkeypatch):
    with moto_endpoint() as url:
        use_only(url, monkeypatch)
        yield url


def project(root, password="hunter2", **settings):
    for name, text in {
        "flows/chat.yaml": "profile: acme\nsteps: [chat]",
        "profiles/acme.yaml": f"url: https://chat.example.com\npassword: {password}",
        "synthmon.yaml": json.dumps(settings),
    }.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return load_project(root)


def doctor(root, *options):
    command = [sys.executable, "-m", "monitor", "doctor", "--project", root, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout


def test_a_sound_set_up_passes_and_the_test_alert_reaches_everyone(tmp_path, endpoint):
    mailbox, storage = Mailbox(endpoint), Storage(endpoint)
    with ScriptedModel() as model, smtp_server() as smtp:
        model.answers = [raw_call("ready", "{}")]
        alerts = {"sns_topic_arn": mailbox.topic, "s3_uri": f"s3://{storage.bucket}/runs", "apprise": smtp.channel}
        project(tmp_path, alerts=alerts, model={"name": "small", "base_url": f"{model.url}/v1"})
        code, output = doctor(tmp_path, "--send-test-alert")
    assert code == 0, output
    for line in ["ok    browser", "small called a tool", "1 confirmed", f"runs/doctor.txt in {REGION}"]:
        assert line in output
    subjects = [mail["Subject"] for mail in [*mailbox.new_mail(), *smtp.mail]]
    assert subjects == ["[synthmon] TEST: alerts reach you"] * 2


def test_every_failure_is_listed_and_no_secret(tmp_path, endpoint):
    topic = client("sns", os.environ, REGION).create_topic(Name="unheard")["TopicArn"]
    with ScriptedModel() as model:
        model.answers = [(401, "invalid_api_key")]
        project(
            tmp_path,
            password="${NOT_SET}",
            browser={"driver": str(tmp_path / "no-driver")},
            model={"base_url": f"{model.url}/v1", "api_key": "s3cret-api-key"},
            alerts={"sns_topic_arn": topic, "s3_uri": "s3://no-such-bucket", "apprise": "nosuchservice://s3cret"},
        )
        code, output = doctor(tmp_path)
    failures = [line for line in output.splitlines() if line.startswith("FAIL")]
    reasons = ["NOT_SET", "did not start", "401", "no subscriber", "does not accept", "NoSuchBucket"]
    assert code == 1 and all(reason in line for reason, line in zip(reasons, failures, strict=True)), output
    assert "s3cret" not in output


def test_a_subscriber_who_has_not_confirmed_does_not_count(tmp_path, monkeypatch):
    member = "<member><SubscriptionArn>PendingConfirmation</SubscriptionArn></member>"
    result = f"<ListSubscriptionsByTopicResult><Subscriptions>{member}</Subscriptions></ListSubscriptionsByTopicResult>"
    with Server() as sns:  # moto confirms every subscription at once
        sns.routes["/"] = f"<ListSubscriptionsByTopicResponse>{result}</ListSubscriptionsByTopicResponse>"
        use_only(sns.url, monkeypatch)
        first = next(probes.destinations(project(tmp_path, alerts={"sns_topic_arn": "arn:aws:sns:eu-west-1:1:a"})))
    assert first.status == "FAIL" and "(1 pending)" in first.detail and "confirmation mail" in first.detail


def test_a_model_that_cannot_call_tools_fails(tmp_path):
    with ScriptedModel() as model:
        model.answers = [{"content": "Ready!"}]
        [outcome] = probes.model(project(tmp_path, model={"base_url": f"{model.url}/v1"}))
    assert outcome.status == "FAIL" and "without calling a tool" in outcome.detail


@pytest.mark.parametrize("responses_api", [False, True])
def test_a_model_is_tried_for_two_turns(tmp_path, responses_api):
    with ScriptedModel(thinks=True) as model:
        thinking = project(tmp_path, model={"base_url": f"{model.url}/v1", "responses_api": responses_api})
        model.answers = [raw_call("ready", "{}"), {"content": "Goodbye."}, raw_call("ready", "{}"), (400, "unsigned")]
        [sound], [refusing] = probes.model(thinking), probes.model(thinking)
    assert (sound.status, refusing.status, len(model.hits)) == ("ok", "FAIL", 4)
    assert "second call" in refusing.detail and "400 (unsigned)" in refusing.detail


def test_a_browser_that_is_too_old_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "OLDEST_CHROMIUM", 1000)
    [outcome] = probes.browser(project(tmp_path, browser={"args": LOOPBACK_ONLY}))
    assert outcome.status == "FAIL" and re.match(r"its version is \d+\..*Chromium 1000 or later", outcome.detail)


def test_a_remote_browser_without_devtools_fails_with_its_version(tmp_path):
    session = json.dumps({"value": {"sessionId": "1", "capabilities": {"browserVersion": "99.0.1"}}})
    with Server() as grid:
        grid.routes["/session"] = lambda request: request.answer(200, session, {"Content-Type": "application/json"})
        grid.routes["/session/1"] = grid.routes["/session"]
        [outcome] = probes.browser(project(tmp_path, browser={"remote_url": grid.url}))
    assert outcome.status == "FAIL" and "version 99.0.1 offers no DevTools socket" in outcome.detail


def test_having_no_destination_is_a_warning_until_a_test_alert_is_asked_for(tmp_path):
    bare = project(tmp_path)
    assert [outcome.status for outcome in probes.destinations(bare)] == ["warn", "skip", "warn"]
    assert [outcome.status for outcome in probes.test_alert(bare)] == ["FAIL"]


def test_each_channel_has_its_own_name_and_a_test_alert_replaces_the_look_at_its_url(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "browser", lambda _: ())
    with Server() as server:
        server.routes |= dict.fromkeys(("/all", "/shop"), lambda hit: hit.answer(200))
        project(tmp_path, alerts={"apprise": f"{server.url}/all"})
        flow = {"profile": "acme", "steps": ["chat"], "alerts": {"apprise": f"{server.url}/shop"}}
        (tmp_path / "flows/shop.yaml").write_text(json.dumps(flow))
        for options, outcome in (([], "its URL is well formed"), (["--send-test-alert"], "it accepted the test")):
            said = CliRunner().invoke(app, ["doctor", "--project", str(tmp_path), *options]).stdout
            first, second = (line for line in said.splitlines() if "Apprise channel" in line)
            assert f"channel 1 (http://), for chat/acme: {outcome}" in first
            assert f"channel 2 (http://), for shop/acme: {outcome}" in second
