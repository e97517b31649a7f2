from datetime import UTC, datetime, timedelta

from monitor.domain.verdict import Cause
from tests.store.results import failed
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import page, with_login


def test_a_blocked_check_is_left_alone_until_a_manual_run_gets_through(bench, site, turn, history, missed):
    assert outcome(bench.run("expect: Hello", 429)) == "rate_limited"
    assert history.backoff_until("check/site") > datetime.now(UTC) + timedelta(minutes=50)
    site.hits.clear()
    assert (turn(), site.hits) == (None, [])
    assert "turned the monitor away (rate_limited)" in missed()[0].reason

    assert outcome(bench.run("expect: Hello", page("Hello"))) == "healthy"
    assert history.backoff_until("check/site") is None
    assert outcome(turn()) == "healthy"


def test_the_wait_is_as_long_as_the_setting_says_now(bench, site, turn, history):
    site.routes["/"] = page("Hello")
    earlier = datetime.now(UTC) - timedelta(minutes=90)
    history.add(failed(cause=Cause.BOT_CHECK, flow="check", profile="site", started_at=earlier))
    for backoff, runs in [("2h", False), ("1h", True)]:
        bench.settings["backoff"] = backoff
        bench.write("expect: Hello")
        assert bool(turn()) == runs


def test_two_refusals_hold_every_sign_in_to_the_account_until_the_password_changes(bench, site, turn, history):
    with_login(site)
    bench.profile["password"] = "not-the-password"
    bench.write("login")
    (bench.root / "flows/sibling.yaml").write_text("profile: site\nsteps: [login]")
    (bench.root / "flows/public.yaml").write_text("profile: site\nsteps: [expect: Welcome]")
    assert [outcome(turn(flow)) for flow in ("check", "public", "check")] == [
        "login_rejected",
        "healthy",
        "login_rejected",
    ]
    assert (turn(), turn("sibling"), len(site.posted("/session"))) == (None, None, 2)
    assert history.backoff_until("sibling/site") == history.backoff_until("check/site") is not None
    assert outcome(turn("public")) == "healthy"
    assert b"not-the-password" not in bench.stored()

    bench.profile["password"] = PASSWORD
    bench.write("login")
    assert outcome(turn()) == "healthy"
    assert history.backoff_until("check/site") is None
