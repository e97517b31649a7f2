"""A healthy run with no browser keeps all that it has to tell in its result."""

import json

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.store.home import Home
from monitor.web.junit import junit_of
from monitor.web.report import RunReport, render_report
from tests.api.test_chat_api import STEP, serve
from tests.support.bench import outcome

TOKEN = "tok-0123456789abcdef"


def folders(bench):
    return [path.name for path in (bench.home / "runs").iterdir()]


def show(bench, *words):
    return CliRunner().invoke(app, ["--project", str(bench.root), "show", *words]).output


@pytest.fixture
def tickets(site):
    site.routes["/new"] = lambda request: request.answer(302, headers={"Location": f"/made/{TOKEN}"})
    site.routes[f"/made/{TOKEN}"] = lambda request: request.answer_json(200, {"id": "<17>"})
    site.routes["/token"] = lambda request: request.answer_json(201, {"token": TOKEN})
    return """
        - request: {url: /new, capture: {ticket: id}}
        - request: {url: /token, capture: {token: {json: token, secret: true}}}
        """


def test_its_requests_and_captured_values_move_into_the_result(bench, tickets):
    result = bench.run(tickets)
    assert (outcome(result), result.evidence_dir, folders(bench)) == ("healthy", None, [])
    assert result.requests == ["GET /new 302", "GET /made/{{ token }} 200", "GET /token 201"]
    assert result.captured == {"ticket": "<17>"}
    assert TOKEN.encode() not in bench.stored()

    shown, report = show(bench, result.run_id), render_report(RunReport(Home(bench.home), result, None)).decode()
    assert "GET /new 302" in shown and "ticket = <17>" in shown
    assert "GET /new 302" in report and "&lt;17&gt;" in report
    assert "no longer kept" not in shown + report and b"Evidence" not in junit_of([result])
    assert json.loads(show(bench, result.run_id, "--json"))["evidence_dir"] is None


def test_a_chat_with_an_api_keeps_its_conversation(bench, site):
    serve(site)
    result = bench.run(STEP)
    assert (outcome(result), folders(bench), result.requests) == ("healthy", [], ["POST /v1/chat/completions 200"])
    assert f"< {result.steps[0].rounds[0].reply}" in show(bench, result.run_id)


def test_a_failure_after_such_a_pass_keeps_its_folder_and_its_report(bench, site, tickets):
    bench.run(tickets)
    site.routes["/token"] = lambda request: request.answer_json(500, {})
    result = bench.run(tickets)
    assert (outcome(result), folders(bench), result.requests) == ("server_error", [result.run_id], [])
    assert "/token" in (bench.root / result.evidence_dir / "report.html").read_text()


def test_a_pass_that_needed_a_retry_keeps_its_folder(bench, site):
    statuses = iter([500, 200])
    site.routes["/ping"] = lambda request: request.answer_json(next(statuses), {})
    result = bench.run("request: /ping", retries=1)
    assert outcome(result) == "flaky"
    assert (bench.root / result.evidence_dir / "attempt-2/requests.jsonl").is_file()
