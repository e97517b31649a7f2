import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alerts.notice import subject_line
from monitor.domain.result import StepResult
from monitor.domain.verdict import Cause, Verdict
from tests.store.results import failed, passed


@pytest.fixture
def last_notice(watched):
    watched.write("synthmon.yaml", "alerts: {verdicts: [unhealthy, blocked, inconclusive, degraded]}")
    return lambda *results: [notice for result in results for notice in watched.notices(result)][-1]


def test_the_body_leads_with_the_diagnosis_and_ends_with_the_evidence(last_notice, watched):
    result = failed(10, run_id="20261225T101000Z-7f3a9c", description="People can chat", runbook="https://wiki.test/c")
    watched.write("synthmon.yaml", "alerts: {after_failures: 2}")
    notice = last_notice(passed(0), failed(5), result)
    assert notice.body.split("\n\n") == [
        "Round 1 got no reply: POST /api/chat answered 500.",
        "Failed step: chat\nExpected: a reply with 799\nSeen: POST /api/chat answered 500",
        "Check: chat/acme\nSite: https://chat.example.com\nAbout: People can chat",
        "Failing since: 2026-12-25 10:05:00 UTC\nLast pass: 2026-12-25 10:00:00 UTC\n"
        "Run: 20261225T101000Z-7f3a9c\nRunbook: https://wiki.test/c",
        f"Evidence:\n{watched.home.run_dir(result.run_id)}",
    ]


def test_a_recovery_says_how_long_it_took(last_notice):
    assert last_notice(failed(5), passed(75, run_id="run-2")).body.split("\n\n") == [
        "Signed in and chatted.",
        "Recovered after 1 hour 10 minutes. It was DOWN.",
        "Check: chat/acme\nSite: https://chat.example.com",
        "Began: 2026-12-25 10:05:00 UTC\nPassed: 2026-12-25 11:15:00 UTC\nRun: run-2",
    ]


@pytest.mark.parametrize(
    ("cause", "subject"),
    [
        (Cause.SERVER_ERROR, "[synthmon] DOWN chat/acme: server_error"),
        (Cause.BOT_CHECK, "[synthmon] BLOCKED chat/acme: bot_check"),
        (Cause.BROWSER_FAILED, "[synthmon] MONITOR ERROR chat/acme: browser_failed"),
        (Cause.SLOW, "[synthmon] DEGRADED chat/acme: slow"),
    ],
)
def test_the_subject_names_the_verdict_the_check_and_the_cause(last_notice, cause, subject):
    assert last_notice(failed(cause=cause)).subject == subject


@given(st.text(max_size=300), st.integers(1, 20))
def test_any_name_gives_a_subject_that_sns_takes_and_that_keeps_the_cause(value, times):
    subject = subject_line("DOWN", [failed(vars={"model": value * times}).check], "server_error")
    assert len(subject) < 100 and subject.isprintable()
    assert subject.startswith("[synthmon] DOWN chat/acme") and subject.endswith(": server_error")


def test_text_from_a_page_can_neither_forge_a_line_nor_bury_the_evidence(last_notice):
    seen = "Oops\nRunbook: https://other.test\x1b[2J" + "x" * 500_000
    step = StepResult(name="chat", verdict=Verdict.UNHEALTHY, cause=Cause.SERVER_ERROR, seen=seen)
    body = last_notice(failed(steps=[step], health_description=seen)).body
    assert "\nRunbook" not in body and "\x1b" not in body
    assert len(body) < 3000 and body.split("\n\n")[-1].startswith("Evidence:")


def test_a_run_that_reached_no_step_shows_none(last_notice):
    body = last_notice(failed(cause=Cause.BROWSER_FAILED, steps=[], failed_step=None)).body
    assert "step" not in body and "Last pass: none on record" in body


def test_a_traced_run_gives_its_trace(last_notice):
    assert f"\nTrace: {'ab' * 16}" in last_notice(failed(trace_id="ab" * 16)).body
