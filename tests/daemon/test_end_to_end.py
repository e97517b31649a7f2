"""The daemon and the watcher as processes, with a real browser, the demo site and moto."""

import re

import pytest

from monitor.cli.demo import FLOW, FLOW_PATH, write_project
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.signals import upcoming
from monitor.web.demo_site import DemoSite
from tests.alerts.cloud import Mailbox, Storage, moto_endpoint, use_only
from tests.alerts.processes import eventually, started


@pytest.fixture
def endpoint(monkeypatch):
    with moto_endpoint() as url:
        use_only(url, monkeypatch)
        yield url


@pytest.fixture
def site():
    with DemoSite() as site:
        yield site


@pytest.fixture
def home(tmp_path, site, endpoint):
    home = Home(write_project(tmp_path, site).home)
    (tmp_path / FLOW_PATH).write_text(f"{FLOW}schedule: every 5s\n")
    home.create()
    return home


def test_an_outage_is_a_mail_with_a_screenshot_in_s3_and_its_end_another(tmp_path, site, home, endpoint, monkeypatch):
    mailbox, storage = Mailbox(endpoint), Storage(endpoint)
    monkeypatch.setenv("SNS_TOPIC_ARN", mailbox.topic)
    monkeypatch.setenv("S3_BUCKET", storage.bucket)
    monkeypatch.setenv("S3_PREFIX", "evidence")

    with started("daemon", tmp_path) as daemon, started("watch", tmp_path) as watch, History(home.database) as history:
        first = eventually(lambda: history.newest("chat/lumen"), daemon, watch)[-1]
        assert first.verdict == "healthy", first.health_description
        assert mailbox.new_mail() == []
        site.set_state("outage")
        mail = eventually(mailbox.new_mail, daemon, watch)[0]
        result = history.get(re.search(r"^Run: (.+)", mail["Message"], re.MULTILINE)[1])
        site.set_state("normal")
        later = eventually(mailbox.new_mail, daemon, watch)
    assert (daemon.returncode, watch.returncode) == (0, 0)

    assert mail["Subject"] == "[synthmon] DOWN chat/lumen: server_error"
    assert [mail["Subject"] for mail in later] == ["[synthmon] RECOVERED chat/lumen: was server_error"]
    assert "500" in mail["Message"].splitlines()[0]
    assert "Failed step: chat" in mail["Message"] and "Last pass: 20" in mail["Message"]
    screenshot = f"evidence/{result.started_at:%Y-%m-%d}/{result.run_id}/{result.steps[-1].screenshot}"
    assert screenshot in mail["Message"]
    assert storage.read(screenshot).startswith(b"\x89PNG")
    assert b"data:image/png" in storage.read(screenshot.partition("attempt-")[0] + "report.html")
    assert upcoming(home)["chat/lumen"] > first.started_at

    log = (tmp_path / "daemon.log").read_text()
    assert first.run_id in log and "Traceback" not in log
    uploaded = [storage.read(key) for key in storage.content_types()]
    assert site.password.encode() not in b"".join([log.encode(), mail["Message"].encode(), *uploaded])


def test_a_daemon_without_a_watcher_says_so(tmp_path, home):
    with started("daemon", tmp_path) as daemon:
        eventually(lambda: "NO ALERTS ARE BEING SENT" in (tmp_path / "daemon.log").read_text(), daemon)
    assert daemon.returncode == 0
