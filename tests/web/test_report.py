"""When a report is written, and the commands that make one."""

import json
import webbrowser
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.domain.result import ModelUsage, StepResult
from monitor.domain.verdict import Cause
from monitor.store.history import History
from monitor.store.store import backlog
from monitor.web.junit import junit_of
from monitor.web.report import report_if_notable
from tests.store.results import commit, failed, passed
from tests.web.serving import run_command


def report(home, result):
    commit(home, result, alert=True, add_report=report_if_notable)
    path = home.run_dir(result.run_id) / "report.html"
    return path.read_text() if path.exists() else None


def test_it_is_written_after_the_result_and_before_the_watcher_can_see_it(home):
    seen = []

    def add_report(_, result):
        seen.append(((home.run_dir(result.run_id) / "result.json").exists(), backlog(home)[0]))

    commit(home, failed(), alert=True, add_report=add_report)
    assert seen == [(True, 0)]


@pytest.mark.parametrize(
    ("name", "value"), [("render_report", None), ("_SPARE_BYTES", 10**18)], ids=["bug", "full disk"]
)
def test_a_report_that_cannot_be_made_costs_no_result(home, monkeypatch, caplog, name, value):
    monkeypatch.setattr(f"monitor.web.report.{name}", value)
    assert report(home, result := failed()) is None
    with History(home.database) as history:
        assert history.get(result.run_id) == result and backlog(home)[0] == 1
    assert "gets no report" in caplog.text


def test_it_has_the_models_turns_from_a_trace_that_was_cut_short(home):
    result = failed(model=ModelUsage(calls=2, input_tokens=1234, output_tokens=56, cost_usd=None), attempts=2)
    (folder := home.run_dir(result.run_id) / "attempt-1").mkdir(parents=True)
    turn = {"ms": 1500, "event": "model", "call": "click <e7>", "outcome": "Done."}
    (folder / "trace.jsonl").write_text(json.dumps(turn) + '\n{"ms": 16')
    page = report(home, result)
    assert "2 calls · 1,234 tokens in · 56 out" in page and "click &lt;e7&gt;" in page


def test_when_pictures_do_not_all_fit_the_failures_is_kept(home, monkeypatch):
    monkeypatch.setattr("monitor.web.report._PICTURE_BYTES", 5)
    result = failed()
    result.steps[0].screenshot = "attempt-1/01-login.png"
    (folder := home.run_dir(result.run_id) / "attempt-1").mkdir(parents=True)
    (folder / "01-login.png").write_bytes(b"one")
    (folder / "02-chat.png").write_bytes(b"two")
    page = report(home, result)
    assert page.count("base64,") == page.count("base64,dHdv") == 1 and "See attempt-1/01-login.png" in page


def test_show_opens_a_report_of_any_run(tmp_path, home, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    assert report(home, result := passed()) is None
    done = CliRunner().invoke(app, ["--project", str(tmp_path), "show", result.run_id, "--open"])
    path = home.run_dir(result.run_id) / "report.html"
    assert (done.exit_code, opened) == (0, [path.as_uri()]) and "Signed in and chatted." in path.read_text()


def test_junit_tells_the_sites_failures_from_the_monitors_and_stays_xml():
    odd = failed(flow="a")
    odd.steps[-1].seen = "]]></failure>&\x1b[31m\x00"
    odd.steps.append(StepResult(name="later", verdict="skipped"))
    root = ElementTree.fromstring(
        junit_of([odd, failed(1, Cause.BOT_CHECK, flow="b"), failed(2, Cause.SLOW, flow="c")])
    )
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["7", "1", "1", "1"]
    failure = root.find("testsuite[@name='a/acme']/testcase[@name='2. chat']/failure")
    assert failure.get("type") == "server_error" and "Seen: ]]></failure>& [31m" in failure.text


def test_run_writes_junit_that_fails_even_when_no_step_ran(tmp_path, home):
    (tmp_path / "profiles/acme.yaml").write_text("url: http://127.0.0.1\nheaders: {X-Key: '${file:missing.txt}'}")
    done = run_command("run", "--project", tmp_path, "--junit", tmp_path / "out/junit.xml")
    assert done.returncode == 4, done.stderr
    assert ElementTree.parse(tmp_path / "out/junit.xml").find(".//error").get("type") == "secret_unavailable"
    assert len(list(home.runs.glob("*/report.html"))) == 1


def test_a_junit_file_that_cannot_be_written_is_refused_before_any_run(tmp_path, home):
    done = CliRunner().invoke(app, ["run", "--project", str(tmp_path), "--junit", str(tmp_path)])
    assert done.exit_code == 2 and "--junit: cannot write" in done.output and not home.path.exists()


def test_a_failed_run_does_not_claim_to_have_healed(home):
    result = failed()
    result.steps[0].heals = ['"Log in" is now "Enter"']
    page = report(home, result)
    assert "What was healed" not in page and "nothing was saved" in page
