"""Each task page's opening example works when it is followed as written, with loopback in place of its addresses."""

import re
from pathlib import Path

import pytest

from monitor.web.demo_site import DemoSite
from tests.alerts.smtp import smtp_server
from tests.deploy.conftest import aws, endpoint  # noqa: F401
from tests.docs.reader import Reader
from tests.docs.samples import opening_of
from tests.docs.shop import add_tickets


@pytest.fixture
def demo():
    with DemoSite() as site:
        yield site


@pytest.fixture
def newcomer(tmp_path, monkeypatch, pool, demo):
    reader = Reader(tmp_path, monkeypatch, pool)
    reader.instead |= {"https://acme.example": demo.url, "its password": demo.password}
    return reader


@pytest.fixture
def reader(newcomer):
    """One who has the project of the first page, and has run nothing in it."""
    for sample in opening_of("first-check"):
        if "synthmon run" not in sample.text and sample.language != "text":
            newcomer.follow(sample)
    return newcomer


@pytest.mark.slow
def test_monitor_an_assistant(reader):
    reader.open("monitor-an-assistant")
    assert "HEALTHY chat/acme" in reader.seen


def test_check_an_api(reader, site):
    add_tickets(site)
    reader.instead["https://api.acme.example"] = site.url
    reader.open("check-an-api")
    assert [hit.method for hit in site.hits] == ["POST", "GET", "DELETE"]
    assert {hit.headers["Authorization"] for hit in site.hits} == {"Bearer its token"}


def test_watch_jobs_and_services(reader):
    reader.open("watch-jobs-and-services")
    assert "HEALTHY backup/default" in reader.seen


def test_get_alerts(reader):
    with smtp_server() as postbox:
        reader.instead["mailtos://USER:PASSWORD@smtp.example.com"] = postbox.channel.partition("?")[0]
        reader.open("get-alerts")
    [mail] = postbox.mail
    assert "TEST" in mail["Subject"] and "oncall@example.com" in mail["To"]


@pytest.mark.usefixtures("aws")
def test_deploy_to_ec2(reader):
    reader.open("deploy-to-ec2")
    assert "Create the stack" in reader.seen and "ACME_PASSWORD (new)" in reader.seen


@pytest.mark.slow
def test_when_a_check_fails(reader, demo):
    demo.set_state("outage")
    reader.settings["retries"] = 0
    [run_id] = re.findall(r"Evidence: \S+-(\w+)", reader.synthmon("run", "chat", exit_code=1))
    reader.instead["68a0de"] = run_id
    reader.open("when-a-check-fails")
    assert run_id in reader.synthmon("history", "--failed")


def test_share_learned_controls(reader):
    reader.open("share-learned-controls")
    assert 'role: link, name: "Billing"' in Path("learned/billing.yaml").read_text(encoding="utf-8")
    assert "warning" not in reader.synthmon("validate")


def test_gate_a_pull_request(reader, demo, tmp_path):
    reader.instead = {"https://pr-*.preview.acme.example": demo.url, "https://pr-42.preview.acme.example": demo.url}
    reader.instead |= {"https://acme.example": "http://127.0.0.1:9", "its password": demo.password}
    reader.open("gate-a-pull-request")
    assert next(tmp_path.rglob("summary.md")).read_text().startswith("## synthmon: passed")
