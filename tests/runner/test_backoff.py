from datetime import UTC, datetime, timedelta

import pytest

from monitor.config.project import load_project
from monitor.domain.result import TurnedAway
from monitor.domain.statuses import retry_after
from monitor.domain.verdict import Cause
from monitor.runner.backoff import latest_pause
from monitor.store.accounts import Refusals
from monitor.store.public_record import Span
from tests.store.results import START, failed
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import LOGIN_FORM, chat, page, with_login

MINUTE = timedelta(minutes=1)


def blocked(at, **fields):
    turned_away = TurnedAway(at=at, **fields)
    return failed(cause=Cause.BOT_CHECK, flow="check", profile="site", started_at=at, turned_away=turned_away)


def limited(wait):
    return lambda request: request.answer(429, "Slow down", {"Retry-After": wait})


def pause_after(result, history):
    until = history.backoff_until(result.check)
    return round((until - result.turned_away.at).total_seconds())


def the_check(bench, steps="login", **flow):
    bench.write(steps, **flow)
    return load_project(bench.root).checks()[0]


def refused(count, at=START, **fields):
    return Refusals(count=count, last_at=at, salt="", fingerprint="", **fields)


def test_a_blocked_check_is_left_alone_until_a_manual_run_gets_through(bench, site, turn, history, missed):
    assert outcome(bench.run("expect: Hello", 429)) == "rate_limited"
    assert history.backoff_until("check/site") is not None
    site.hits.clear()
    assert (turn(), site.hits) == (None, [])
    assert "blocked the monitor (rate_limited)" in missed()[0].reason

    assert outcome(bench.run("expect: Hello", page("Hello"))) == "healthy"
    assert history.backoff_until("check/site") is None
    assert outcome(turn()) == "healthy"


def test_the_wait_is_as_long_as_the_setting_says_now(bench, site, turn, history):
    site.routes["/"] = page("Hello")
    earlier = datetime.now(UTC) - timedelta(minutes=90)
    history.add(blocked(earlier, times=20))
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


def test_a_request_stops_sending_a_refused_password_as_a_sign_in_does(bench, site, turn, history):
    site.routes["/token"] = 401
    bench.write("request: {url: /token, form: {password: '{{ password }}'}}", retries=1)
    assert [outcome(turn()), outcome(turn()), turn()] == ["login_rejected", "login_rejected", None]
    assert len(site.hits) == 2

    site.routes["/token"] = 200
    assert outcome(bench.run_as_written()[0]) == "healthy"
    assert history.backoff_until("check/site") is None


def test_the_pause_doubles_up_to_the_setting_and_starts_afresh_after_a_pass(bench, history):
    bench.settings["backoff"] = "5m"
    assert [pause_after(bench.run("request: /", 429), history) for _ in range(5)] == [60, 120, 240, 300, 300]
    bench.run("request: /", "Hello")
    assert pause_after(bench.run("request: /", 429), history) == 60


@pytest.mark.parametrize(
    ("step", "path", "front"),
    [
        ("request: /", "/", None),
        ("chat: {api: /api/chat, rounds: 1}", "/api/chat", None),
        ("expect: Hello", "/", None),
        ("chat: {rounds: 1}", "/api/chat", chat("await fetch('/api/chat', {method: 'POST', body: text})")),
    ],
    ids=["request", "chat API", "page", "chat"],
)
def test_retry_after_is_obeyed(bench, site, history, step, path, front):
    site.routes[path] = limited("17")
    result = bench.run(step, front, step_timeout="6s")
    assert (outcome(result), pause_after(result, history)) == ("rate_limited", 17)


def test_a_challenge_may_say_when_to_come_back_but_an_outage_is_never_paused(bench, history):
    def answer(text):
        return lambda request: request.answer(503, f"<html><h1>{text}</h1></html>", {"Retry-After": "600"})

    challenged = bench.run("request: /", answer("Verify you are human"))
    assert (outcome(challenged), pause_after(challenged, history)) == ("bot_check", 600)
    assert outcome(bench.run("request: /", answer("Sorry"))) == "server_error"
    assert history.backoff_until("check/site") is None


def test_retry_after_is_held_to_the_setting_and_zero_skips_no_run(bench, history, turn):
    assert pause_after(bench.run("request: /", limited("9" * 400)), history) == 3600
    bench.run("request: /", limited("0"))
    assert outcome(turn()) == "rate_limited"


@pytest.mark.parametrize(
    ("value", "date", "seconds"),
    [
        (" 120 ", "", 120),
        ("1.5", "", 1.5),
        ("Fri, 25 Dec 2026 10:02:00 GMT", "", 120),
        ("Fri Dec 25 10:02:00 2026", "nonsense", 120),
        ("Fri, 25 Dec 2026 15:02:00 GMT", "Fri, 25 Dec 2026 15:00:00 GMT", 120),
        ("Fri, 25 Dec 2026 09:00:00 GMT", "", None),
        *((junk, "", None) for junk in ("", "-5", "nan", "soon", "²", "Fri, 25 Dec 99999999999 10:02:00 GMT")),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_sites_own_clock(value, date, seconds):
    assert retry_after({"retry-after": value, "date": date}, START) == seconds


@pytest.mark.parametrize(("has_worked", "minutes"), [(True, [5, 15, 45, 60, 60]), (False, [60] * 5)])
def test_a_password_that_has_worked_is_tried_again_sooner(bench, has_worked, minutes):
    check = the_check(bench)
    assert latest_pause(check, None, refused(1, has_worked=has_worked), 3600) is None
    holds = [latest_pause(check, None, refused(count, has_worked=has_worked), 3600) for count in range(2, 7)]
    assert [(one.until - START) / MINUTE for one in holds] == minutes


def test_only_the_password_that_signed_in_counts_as_having_worked(bench, site, history):
    def minutes_after_two_refusals():
        last = [bench.run("login") for _ in range(2)][-1]
        return (history.backoff_until("check/site") - last.started_at) / MINUTE

    with_login(site)
    assert outcome(bench.run("login")) == "healthy"
    site.routes["/session"] = lambda request: request.answer(200, page(LOGIN_FORM + "<p role=alert>Wrong password."))
    assert minutes_after_two_refusals() == 5
    bench.profile["password"] = "a-typo"
    assert minutes_after_two_refusals() == 60


def test_a_pause_ends_with_the_maintenance_window_that_it_began_in(bench):
    check = the_check(bench, maintenance={"cron": "50 9 * * *", "duration": "30m"})
    ends = [
        latest_pause(check, None, refused(4, has_worked=True), 3600),
        latest_pause(check, blocked(START, times=9), None, 3600),
        latest_pause(check, blocked(START, retry_after=1800), None, 3600),
        latest_pause(check, None, refused(4), 3600),
    ]
    assert [(one.until - START) / MINUTE for one in ends] == [20, 20, 30, 60]
    announced = [Span(START.timestamp(), (START + 10 * MINUTE).timestamp())]
    for last, refusals in ((None, refused(4, has_worked=True)), (blocked(START, times=9), None)):
        assert latest_pause(check, last, refusals, 3600, None, announced).until == START + 10 * MINUTE


def test_a_pause_does_not_grow_when_the_clock_is_set_back(bench):
    check, booted_at = the_check(bench), 1_000_000
    for last, refusals in [
        (blocked(START, times=9, booted_at=booted_at), None),
        (None, refused(2, booted_at=booted_at)),
    ]:
        set_back, rebooted = (latest_pause(check, last, refusals, 3600, booted_at + step) for step in (-600, 5000))
        assert (set_back.until, rebooted.until) == (START + 50 * MINUTE, START + 60 * MINUTE)


def test_a_pause_that_is_dated_in_the_future_holds_nothing(bench, site, turn, history):
    site.routes["/"] = "Hello"
    bench.write("request: /")
    history.add(blocked(datetime.now(UTC) + timedelta(hours=5)))
    assert outcome(turn()) == "healthy"
