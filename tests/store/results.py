"""Results to store, alert on and log."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from monitor.domain.result import Result, StepResult, new_run_id
from monitor.domain.verdict import Cause, Verdict
from monitor.store.store import Store

START = datetime(2026, 12, 25, 10, 0, tzinfo=UTC)


def passed(minute=0, **fields):
    started_at = START + timedelta(minutes=minute)
    run_id = new_run_id(started_at)
    usual = {
        "run_id": run_id,
        "flow": "chat",
        "profile": "acme",
        "verdict": Verdict.HEALTHY,
        "health_description": "Signed in and chatted.",
        "started_at": started_at,
        "duration_ms": 4210,
        "evidence_dir": f".synthmon/runs/{run_id}",
        "site": "https://chat.example.com",
    }
    return Result(**usual | fields)


def failed(minute=0, cause=Cause.SERVER_ERROR, **fields):
    chat = StepResult(
        name="chat",
        verdict=cause.verdict,
        cause=cause,
        expected="a reply with 799",
        seen="POST /api/chat answered 500",
        screenshot="attempt-1/02-chat.png",
    )
    usual = {
        "verdict": cause.verdict,
        "cause": cause,
        "failed_step": "chat",
        "health_description": "Round 1 got no reply: POST /api/chat answered 500.",
        "steps": [StepResult(name="login", verdict=Verdict.HEALTHY, login=True), chat],
    }
    return passed(minute, **usual | fields)


def commit(home, result, *, alert, add_report=None):
    with closing(Store(home, add_report)) as store:
        store.commit(result, alert=alert)


def begin(home, marker):
    home.create()
    with closing(Store(home)) as store:
        store.begin(marker)
