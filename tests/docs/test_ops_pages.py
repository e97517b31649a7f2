"""The pages on running synthmon open with examples that work, with loopback in place of their addresses."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.alerts.smtp import smtp_server
from tests.deploy.conftest import aws, endpoint  # noqa: F401
from tests.docs.samples import ROOT, blocks_of, opening_of
from tests.locations.conftest import temporal, workers  # noqa: F401
from tests.web.serving import serving


def test_schedule_checks(reader):
    reader.open("schedule-checks")
    assert "(Europe/Paris)" in reader.seen


def test_get_alerts(reader):
    with smtp_server() as postbox:
        reader.instead["mailtos://USER:PASSWORD@smtp.example.com"] = postbox.channel.partition("?")[0]
        reader.open("get-alerts")
    [mail] = postbox.mail
    assert "TEST" in mail["Subject"] and "oncall@example.com" in mail["To"]


def test_quiet_alerts(reader):
    reader.open("quiet-alerts")
    assert "muted for 2 hours" in reader.seen and "no longer muted" in reader.seen


@pytest.mark.usefixtures("reader")
def test_use_the_dashboard():
    [command] = opening_of("use-the-dashboard")
    page = (ROOT / "docs/use-the-dashboard.md").read_text(encoding="utf-8")
    paths = [path for path in re.findall(r"(?m)^\| `(/\S+)`", page) if "RUN_ID" not in path]
    with serving(*shlex.split(command.text)[1:], "--port", 0, "--project", Path.cwd()) as (client, _):
        assert "chat/acme" in client.get("/").text
        assert {client.get(path).status_code for path in paths} == {200}


def test_publish_a_status_page(reader):
    reader.open("publish-a-status-page")
    assert "Help desk" in Path("public/badges/help-desk.svg").read_text()

    reader.follow(next(block for block in blocks_of("publish-a-status-page") if "announce maintenance" in block.text))
    reader.synthmon("status-page", "--out", "public")
    assert all("moving to a new database" in Path("public", name).read_text() for name in ("index.html", "feed.xml"))


@pytest.mark.usefixtures("aws")
def test_deploy_to_ec2(reader):
    reader.open("deploy-to-ec2")
    assert "Create the stack" in reader.seen and "ACME_PASSWORD (new)" in reader.seen


@pytest.mark.slow
@pytest.mark.usefixtures("workers")
def test_check_from_other_locations(reader, demo, site, temporal, monkeypatch):  # noqa: F811
    site.routes["/"] = 200
    reader.instead[demo.url] = site.url
    monkeypatch.setenv("TEMPORAL_KEY", temporal.settings["encryption_key"])
    for sample in opening_of("check-from-other-locations"):
        reader.follow(replace(sample, text=sample.text.replace("temporal.internal:7233", temporal.address)))
    assert "HEALTHY home/acme" in reader.seen and len(site.hits) == 3


def test_keep_it_running(reader):
    reader.open("keep-it-running")
    assert "chat/acme" in reader.seen and "Daemon: never seen" in reader.seen
