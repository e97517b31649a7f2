import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alerts.notice import EvidenceLinks
from monitor.alerts.tracker import Tracker
from monitor.alerts.wording import compose
from monitor.domain.result import StepResult
from monitor.domain.verdict import Cause, Verdict
from monitor.store.ledger import LedgerContents
from tests.alerts.policy import policy
from tests.store.results import failed, passed

NOWHERE = EvidenceLinks("/state/runs/1")
EVERY_VERDICT = policy(verdicts=(Verdict.UNHEALTHY, Verdict.BLOCKED, Verdict.INCONCLUSIVE, Verdict.DEGRADED))


def last_notice(*results, evidence=NOWHERE, policy=EVERY_VERDICT):
    ledger = LedgerContents()
    for result in results:
        Tracker(ledger, [], result.started_at).take(result, policy)
    return compose([*ledger.events.values()][-1:], lambda event: evidence if event.evidence_of else None)


def test_the_body_leads_with_the_diagnosis_and_ends_with_the_evidence():
    result = failed(10, run_id="20261225T101000Z-7f3a9c", description="People can chat", runbook="https://wiki.test/c")
    evidence = EvidenceLinks("s3://bucket/run/", (("Screenshot", "https://link.test/1"),), "Links expire.")
    notice = last_notice(passed(0), failed(5), result, evidence=evidence, policy=policy(after_failures=2))
    assert notice.body.split("\n\n") == [
        "Round 1 got no reply: POST /api/chat answered 500.",
        "Failed step: chat\nExpected: a reply with 799\nSeen: POST /api/chat answered 500",
        "Check: chat/acme\nSite: https://chat.example.com\nAbout: People can chat",
        "Failing since: 2026-12-25 10:05:00 UTC\nLast pass: 2026-12-25 10:00:00 UTC\n"
        "Run: 20261225T101000Z-7f3a9c\nRunbook: https://wiki.test/c",
        "Evidence:\ns3://bucket/run/",
        "Screenshot:\nhttps://link.test/1",
        "Links expire.",
    ]


def test_a_recovery_says_how_long_it_took():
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
def test_the_subject_names_the_verdict_the_check_and_the_cause(cause, subject):
    assert last_notice(failed(cause=cause)).subject == subject


@given(st.text(max_size=300), st.integers(1, 20))
def test_any_name_gives_a_subject_that_sns_takes_and_that_keeps_the_cause(value, times):
    subject = last_notice(failed(vars={"model": value * times})).subject
    assert len(subject) < 100 and subject.isprintable()
    assert subject.startswith("[synthmon] DOWN chat/acme") and subject.endswith(": server_error")


def test_text_from_a_page_can_neither_forge_a_line_nor_bury_the_evidence():
    seen = "Oops\nRunbook: https://other.test\x1b[2J" + "x" * 500_000
    step = StepResult(name="chat", verdict=Verdict.UNHEALTHY, cause=Cause.SERVER_ERROR, seen=seen)
    body = last_notice(failed(steps=[step], health_description=seen)).body
    assert "\nRunbook" not in body and "\x1b" not in body
    assert len(body) < 3000 and body.endswith(NOWHERE.location)


def test_a_run_that_reached_no_step_shows_none():
    body = last_notice(failed(cause=Cause.BROWSER_FAILED, steps=[], failed_step=None)).body
    assert "step" not in body and "Last pass: none on record" in body


def test_a_traced_run_gives_its_trace():
    assert f"\nTrace: {'ab' * 16}" in last_notice(failed(trace_id="ab" * 16)).body
