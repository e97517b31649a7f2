import re
import tempfile
from pathlib import Path

import pytest

from monitor.cli.demo import SCENES, write_project
from monitor.config.references import resolve_settings, resolve_site
from monitor.domain.verdict import Cause
from monitor.web.demo_site import DemoSite
from tests.alerts.cloud import Mailbox, moto_endpoint, use_only
from tests.docs.samples import SAMPLES
from tests.store.results import failed, passed
from tests.web.serving import serving


@pytest.fixture
def short_tmp():
    """Chromium keeps a socket under $TMPDIR, and a socket's path is limited to about 100 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def lines_of(text):
    """Leaves out the numbers, which differ from run to run, and the bar beside a quoted text."""
    return {re.sub(r"\d+(\.\d+)?( m?s\b)?", "N", line).strip(" │") for line in text.splitlines()}


def test_the_demo_shows_a_pass_and_an_outage_and_touches_nothing_real(tmp_path, short_tmp, monkeypatch):
    with moto_endpoint() as endpoint:
        use_only(endpoint, monkeypatch)
        mailbox = Mailbox(endpoint)
        monkeypatch.setenv("SNS_TOPIC_ARN", mailbox.topic)
        monkeypatch.setenv("SYNTHMON_HOME", str(tmp_path / "real-state"))
        monkeypatch.setenv("TMPDIR", short_tmp)
        with serving("demo", "--serve") as (client, output):
            [check] = client.get("/api/overview").json()["checks"]
        assert mailbox.new_mail() == []

    in_readme = [sample for sample in SAMPLES if sample.place.startswith("README.md") and sample.language != "inline"]
    flow, heal, alert = (lines_of(sample.text) for sample in in_readme[:3])
    assert (flow | heal | alert) - lines_of(output) == set()
    assert output.count("Subject: [synthmon] DOWN chat/lumen: server_error") == 1
    runs = Path(re.search(r"script are in (.+)", output)[1]) / "runs"
    assert len(list(runs.glob("*/result.json"))) == len(SCENES)
    assert list(runs.glob("*/attempt-1/*.png"))
    assert [run["verdict"] for run in check["recent"]] == ["unhealthy", "healthy", "healthy", "healthy"]
    reports = sorted(runs.glob("*/report.html"))  # of the heal and of the outage
    assert len(reports) == 2 and output.splitlines()[-2].strip() == reports[-1].as_uri()
    assert reports[0].as_uri() in output and Path(re.search(r"Evidence: (.+)", output)[1]) == reports[-1].parent
    assert not (tmp_path / "real-state").exists()


def test_its_project_ignores_the_model_and_the_home_in_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("SYNTHMON_HOME", str(tmp_path / "real-state"))
    with DemoSite() as site:
        project = write_project(tmp_path / "demo", site)
    assert not resolve_settings(project.settings, project.root, "model").model.on
    assert project.home.parent == project.root
    assert resolve_site(project.profiles["lumen"], project.root).password == site.password


def test_a_scene_notices_the_wrong_verdict_and_the_wrong_cause():
    outage = SCENES[-1]
    assert outage.mismatch_in(failed()) is None
    assert "ended as healthy" in outage.mismatch_in(passed())
    assert "ended as no_reply" in outage.mismatch_in(failed(cause=Cause.NO_REPLY))
