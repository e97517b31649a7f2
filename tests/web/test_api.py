"""/api, /metrics and /healthz."""

from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.domain.result import ModelUsage, Round, StepResult
from monitor.domain.text import percent
from monitor.domain.verdict import Cause
from monitor.store import signals
from monitor.store.database import writing
from monitor.store.history import History
from monitor.store.signals import save_upcoming
from tests.store.results import commit, failed, passed


def record(home, make, **ago):
    result = make(started_at=datetime.now(UTC) - timedelta(**ago))
    commit(home, result, alert=True)
    return result


def samples(client, name):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return [(one.labels, one.value) for family in families for one in family.samples if one.name == f"synthmon_{name}"]


def test_uptime_is_over_each_window_and_the_api_has_what_the_pages_show(home, client):
    for days in (40, 20, 3):
        record(home, failed, days=days)
    record(home, failed, hours=24, minutes=1)
    last = record(home, passed, hours=23, minutes=59)
    [check] = client.get("/api/overview").json()["checks"]
    # Each failure stands until the next run, for 15 minutes, or for two hours once runs are seen to be rare.
    down = {name: window["down_seconds"] for name, window in check["windows"].items()}
    assert down == pytest.approx({"24h": 60, "7d": 122 * 60, "30d": 137 * 60}, abs=30)
    assert check["uptime"] == pytest.approx({"24h": 15 / 16, "7d": 15 / 137, "30d": 15 / 152}, abs=0.03)
    assert (check["state"], check["description"], check["recent"][0]["run_id"]) == (
        "stale",
        "Customers can chat",
        last.run_id,
    )
    assert len(client.get("/api/check?name=chat/acme").json()["runs"]) == 5
    assert client.get(f"/api/runs/{last.run_id}").json() == last.model_dump(mode="json")
    assert [client.get(path).status_code for path in ("/api/check?name=other", "/api/runs/other")] == [404, 404]


def test_blocked_and_unobserved_time_is_shown_beside_the_uptime(tmp_path, home, client):
    with (tmp_path / "flows/chat.yaml").open("a") as flow:
        flow.write("\nslo: 99%")
    now = datetime.now(UTC)
    home.create()
    with History(home.database) as history:
        for minutes in range(20, 600, 10):
            history.add(failed(cause=Cause.BOT_CHECK, started_at=now - timedelta(minutes=minutes)))
        history.add(passed(started_at=now - timedelta(minutes=10)))
    [check] = client.get("/api/overview").json()["checks"]
    day = check["windows"]["24h"]
    assert (check["uptime"]["24h"], day["blocked_seconds"]) == (1, 580 * 60)
    assert day["observed_seconds"] + day["blocked_seconds"] + day["unobserved_seconds"] == pytest.approx(86400, abs=2)
    for page in ("/", "/check?name=chat/acme"):
        assert "9h 40m blocked" in client.get(page).text and "unobserved" in client.get(page).text
    [(_, blocked)], [(_, unobserved)] = (samples(client, f"month_{one}_seconds") for one in ("blocked", "unobserved"))
    month = check["this_month"]
    assert (blocked, unobserved) == pytest.approx((month["blocked_seconds"], month["unobserved_seconds"]), abs=60)


def test_one_failure_is_never_rounded_away():
    assert [percent(share) for share in (1, 0.999999, 0.57, 0, None)] == ["100%", "99.99%", "57.00%", "0.00%", "–"]


def test_the_next_run_is_the_daemons_word_and_only_while_it_lives(home, client):
    home.create()
    save_upcoming(home, {"chat/acme": datetime(2099, 1, 1, tzinfo=UTC)})
    assert client.get("/api/overview").json()["checks"][0]["next_run"] is None
    signals.beat(home, "daemon")
    assert client.get("/api/overview").json()["checks"][0]["next_run"] == "2099-01-01T00:00:00Z"


def test_prometheus_reads_the_metrics_whatever_is_in_a_label(tmp_path, home, client):
    odd = 'a"} 1\\ é'
    (tmp_path / "flows/chat.yaml").write_text(f"profile: acme\nfor_each: {{model: ['{odd}']}}\nsteps: [chat]")
    rounds = [Round(first_text_ms=310), Round(words_per_second=41.5), Round(words_per_second=60)]
    step = StepResult(name="say\n" + odd, verdict="healthy", duration_ms=900, rounds=rounds)
    commit(home, failed(0, vars={"model": odd}), alert=False)
    labels = {"flow": "chat", "profile": "acme", "vars": f"model={odd}"}
    assert samples(client, "up") == [(labels, 0)] and not samples(client, "words_per_second")

    last = passed(
        1, vars={"model": odd}, steps=[step, step], healed=True, model=ModelUsage(input_tokens=70, output_tokens=7)
    )
    commit(home, last, alert=True)
    with writing(home) as database:
        database.execute("UPDATE queue SET at = at - 5000")
    with History(home.database) as history:
        assert history.forget(before=last.started_at) == 1  # and the counters must not fall
    expected = {"up": 1, "last_run_timestamp_seconds": last.started_at.timestamp(), "run_duration_seconds": 4.21}
    for name, value in (expected | {"first_text_seconds": 0.31, "heals_total": 1, "tokens_total": 77}).items():
        assert samples(client, name) == [(labels, value)]
    assert samples(client, "words_per_second") == [(labels, 41.5)]
    assert samples(client, "step_duration_seconds") == [
        (labels | {"step": step.name, "position": n}, 0.9) for n in "12"
    ]
    runs = {one["verdict"]: value for one, value in samples(client, "runs_total")}
    assert runs == {"healthy": 1, "degraded": 0, "unhealthy": 1, "blocked": 0, "inconclusive": 0}
    assert samples(client, "outbox_age_seconds")[0][1] >= 4999


def test_health_is_the_monitors_own(home, client):
    record(home, failed, minutes=1)
    signals.beat(home, "daemon")
    assert client.get("/healthz").json() == {"ok": True, "daemon": True, "watcher": False}
    codes = [client.get(f"/healthz?require={names}").status_code for names in ("daemon", "daemon,watcher", "wotcher")]
    assert codes == [200, 503, 400]
    home.database.write_text("not a database " * 20)
    assert [client.get(path).status_code for path in ("/healthz", "/", "/metrics")] == [503] * 3


def test_uptime_leaves_out_runs_without_alerts_and_the_time_after_a_check_is_disabled(tmp_path, home, client):
    def last_day():
        return client.get("/api/overview").json()["checks"][0]["windows"]["24h"]

    record(home, passed, minutes=12)
    assert last_day()["uptime"] == 1
    commit(home, failed(started_at=datetime.now(UTC) - timedelta(minutes=10)), alert=False)
    assert last_day()["uptime"] == 1
    for minutes in (8, 6):
        record(home, failed, minutes=minutes)
    assert last_day()["down_seconds"] >= 480
    (tmp_path / "flows/chat.yaml").write_text("profile: acme\nenabled: false\nsteps: [chat]")
    assert last_day()["down_seconds"] == 120
    assert "counts only up to its last run" in client.get("/check?name=chat/acme").text
