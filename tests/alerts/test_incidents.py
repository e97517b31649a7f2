"""Unless a test keeps one, every pass here is made by a new watcher, so each also shows a restart being survived."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from monitor.domain import awake
from monitor.domain.verdict import Cause
from monitor.store.alert_tables import ended_episodes, open_episodes
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.mutes import mute, unmute
from monitor.store.store import backlog
from tests.store.results import START, failed, passed

DOWN, RECOVERED = "DOWN chat/acme: server_error", "RECOVERED chat/acme: was server_error"
OVERDUE = "OVERDUE chat/acme"


def flow(watched, *lines):
    watched.write("flows/chat.yaml", "\n".join(["profile: acme", "steps: [chat]", *lines]))


def one_by_one(watched, *results):
    return [watched.subjects(result) for result in results]


def mute_for(watched, **length):
    watched.home.create()
    mute(watched.home, "chat", watched.now, watched.now + timedelta(**length))


def back_off(watched, until):
    watched.home.create()
    with History(watched.home.database) as history:
        history.set_backoff("chat/acme", until)


def test_an_outage_is_one_notice_and_its_end_another(watched):
    assert one_by_one(watched, passed(0), failed(1), failed(2, Cause.NO_REPLY)) == [[], [DOWN], []]
    [incident] = open_episodes(watched.home)
    assert (incident.verdict, incident.cause, incident.since) == ("unhealthy", "no_reply", failed(1).started_at)
    assert one_by_one(watched, passed(3), passed(4)) == [[RECOVERED], []]
    assert open_episodes(watched.home) == []
    assert [one.until for one in ended_episodes(watched.home, "chat/acme")] == [passed(3).started_at]


def test_a_new_verdict_is_told_and_only_a_pass_closes(watched):
    assert one_by_one(watched, failed(0), failed(1, Cause.BROWSER_FAILED), passed(2)) == [
        [DOWN],
        ["MONITOR ERROR chat/acme: browser_failed"],
        ["RECOVERED chat/acme: was browser_failed"],
    ]


def test_a_verdict_that_is_not_listed_neither_counts_nor_closes(watched):
    flow(watched, "alerts: {verdicts: [unhealthy], after_failures: 2}")
    results = [failed(0), failed(1, Cause.BOT_CHECK), failed(2), failed(3, Cause.BOT_CHECK), passed(4)]
    assert one_by_one(watched, *results) == [[], [], [DOWN], [], [RECOVERED]]


def test_after_failures_counts_a_row_and_dates_the_incident_from_its_first(watched):
    flow(watched, "alerts: {after_failures: 2}")
    assert one_by_one(watched, failed(0), passed(1), failed(2)) == [[], [], []]
    [notice] = watched.notices(failed(3))
    assert "Failing since: 2026-12-25 10:02:00 UTC\nLast pass: 2026-12-25 10:01:00 UTC" in notice.body


def test_a_result_that_is_met_twice_counts_once(watched):
    flow(watched, "alerts: {after_failures: 2}")
    Fallback(watched.home).put(result := failed())  # as if its commit had gone through, and yet raised
    assert (watched.subjects(result), watched.subjects(), backlog(watched.home)[0]) == ([], [], 0)


def test_a_pass_that_arrives_late_closes_nothing(watched):
    assert one_by_one(watched, failed(5), passed(4)) == [[DOWN], []]


def test_a_reminder_quotes_the_newest_run(watched):
    assert one_by_one(watched, failed(0), newest := failed(239)) == [[DOWN], []]
    watched.wait(minutes=1)
    [notice] = watched.notices()
    assert "Reminder: still DOWN, 4 hours after it began." in notice.body and newest.run_id in notice.body
    assert watched.notices() == []


def test_a_backlog_that_ends_in_a_pass_brings_no_reminder(watched):
    watched.notices(failed(0))
    assert watched.subjects(failed(500), passed(600)) == [RECOVERED]


def test_a_check_that_stops_is_overdue_once_its_slowest_run_would_have_ended(watched):
    flow(watched, "schedule: every 5m", "timeout: 1m")
    watched.notices(passed(0))
    watched.wait(minutes=5 + 2 + 1)
    assert watched.subjects() == []
    watched.wait(seconds=1)
    [notice] = watched.notices()
    assert notice.subject.endswith(OVERDUE) and "Last run: 2026-12-25 10:00:04 UTC" in notice.body
    assert watched.subjects(passed(20)) == ["RECOVERED chat/acme: was overdue"]


def test_checks_that_never_run_go_overdue_together_whatever_their_site(watched):
    flow(watched, "schedule: every 5m", "for_each: {n: [1, 2]}")
    assert watched.subjects() == []
    watched.wait(hours=1)
    assert watched.subjects() == ["OVERDUE chat/acme[n=1] and 1 more"]


def test_a_cron_check_is_not_overdue_over_the_weekend_that_it_has_off(watched):
    flow(watched, "schedule: '0 9 * * 1-5'", "timezone: America/New_York")
    watched.notices(passed(4 * 60))  # on a Friday
    watched.now = datetime(2026, 12, 28, 14, 10, tzinfo=UTC)
    assert watched.subjects() == []
    watched.wait(minutes=2)
    assert watched.subjects() == [OVERDUE]


@pytest.mark.parametrize("lines", [[], ["schedule: every 5m", "enabled: false"]])
def test_a_check_that_is_not_meant_to_run_is_not_overdue_nor_at_once_when_it_is_again(watched, lines):
    flow(watched, *lines)
    watched.notices(passed())
    watched.wait(hours=9)
    assert watched.subjects() == []
    flow(watched, "schedule: every 5m")
    assert watched.subjects() == []


def test_a_watcher_that_starts_with_the_daemon_gives_it_a_minute(watched):
    flow(watched, "schedule: every 5m")
    watched.notices(passed())
    watched.wait(hours=1)
    watcher = watched.listener()
    assert watched.subjects(watcher=watcher, can_wait=True) == []
    watched.wait(minutes=1)
    assert watched.subjects(watcher=watcher, can_wait=True) == [OVERDUE]


def test_a_check_in_backoff_alerts_at_once_and_reminds_but_is_not_overdue(watched):
    flow(watched, "schedule: every 5m", "alerts: {after_failures: 3, remind_every: 50m}")
    back_off(watched, START + timedelta(hours=1))
    blocked = ["BLOCKED chat/acme: rate_limited"]
    assert watched.subjects(failed(0, Cause.RATE_LIMITED)) == blocked
    watched.wait(minutes=65)
    assert watched.subjects() == blocked
    watched.wait(minutes=15)
    assert watched.subjects() == [OVERDUE]


def test_what_still_fails_when_a_mute_ends_alerts_then(watched):
    mute_for(watched, hours=1)
    assert one_by_one(watched, failed(1), passed(2), failed(3)) == [[], [], []]
    watched.wait(hours=1)
    assert watched.subjects() == [DOWN]


def test_a_recovery_waits_for_unmute(watched):
    watched.notices(failed(0))
    mute_for(watched, days=1)
    assert one_by_one(watched, failed(300), passed(301)) == [[], []]
    unmute(watched.home, "chat", watched.now)
    assert watched.subjects() == [RECOVERED]


def test_a_mute_holds_a_notice_from_before_it_without_losing_it(watched):
    watched.commit(failed(0))
    watched.wait(minutes=1)
    mute_for(watched, hours=1)
    assert (watched.listener().drain(), watched.inbox.collect()) == (0, [])
    watched.wait(hours=1)
    assert watched.subjects() == [DOWN]


WINDOW = ["schedule: every 5m", "timezone: Europe/Paris", "maintenance: [{cron: '0 11 * * *', duration: 30m}]"]


@pytest.mark.parametrize(("afterwards", "subjects"), [(passed(33), []), (failed(33), [DOWN])])
def test_the_first_run_after_maintenance_decides(watched, afterwards, subjects):
    flow(watched, *WINDOW)
    assert one_by_one(watched, failed(1), failed(28)) == [[], []]
    watched.wait(minutes=4)
    assert watched.subjects() == []
    assert watched.subjects(afterwards) == subjects


def test_a_failure_in_maintenance_does_not_wait_all_day_for_the_next_run(watched):
    flow(watched, "schedule: every 1d", *WINDOW[1:])
    watched.notices(failed(1))
    watched.wait(minutes=45)
    assert watched.subjects() == [DOWN]


def test_a_watcher_that_is_behind_judges_maintenance_by_when_each_run_was(watched):
    flow(watched, *WINDOW)
    assert watched.subjects(failed(-10), passed(-5), failed(5), passed(10)) == [DOWN, RECOVERED]


def test_a_failure_in_maintenance_waits_for_the_run_after_its_pause(watched):
    flow(watched, *WINDOW)
    back_off(watched, START + timedelta(minutes=55))
    assert watched.subjects(failed(10, Cause.LOGIN_REJECTED)) == []
    watched.wait(minutes=46)
    assert watched.subjects() + watched.subjects(passed(58)) == []


def test_a_notice_says_until_when_its_check_is_paused(watched):
    back_off(watched, START + timedelta(minutes=20))
    assert "Paused until: 2026-12-25 10:20:00 UTC" in watched.notices(failed(0, Cause.RATE_LIMITED))[0].body


def test_a_short_pause_does_not_cut_after_failures_short(watched):
    flow(watched, "alerts: {after_failures: 2}")
    back_off(watched, START + timedelta(seconds=6))
    assert watched.subjects(failed(0, Cause.RATE_LIMITED)) == []


@pytest.mark.parametrize("how", ["rename", "disable"])
def test_an_incident_whose_flow_goes_is_closed_with_a_word_and_its_page_resolved(watched, how):
    [down] = watched.notices(failed())
    if how == "rename":
        (watched.root / "flows/chat.yaml").rename(watched.root / "flows/talk.yaml")
    else:
        flow(watched, "enabled: false")
    [closed] = watched.notices()
    assert closed.subject == "[synthmon] CLOSED chat/acme: no longer checked" and "has not recovered" in closed.body
    assert [(one.pages, one.is_open) for one in closed.updates] == [(down.updates[0].pages, False)]
    watched.wait(days=2)
    assert (watched.subjects(), open_episodes(watched.home)) == ([], [])


def test_a_deleted_flows_own_destination_is_told_also_after_a_restart(watched, webhook):
    flow(watched, f"alerts: {{apprise: '{webhook.url}/hook'}}")
    watched.notices(failed(), watcher=watched.watcher())
    (watched.root / "flows/chat.yaml").unlink()
    assert watched.watcher().drain() == 0
    assert [json.loads(hit.body)["event"] for hit in webhook.hits] == ["opened", "closed"]


def test_a_file_that_an_editor_takes_away_for_a_moment_closes_nothing(watched):
    watcher = watched.listener()
    watched.notices(failed(), watcher=watcher)
    (watched.root / "flows/chat.yaml").unlink()
    assert watched.subjects(watcher=watcher, can_wait=True) == []
    flow(watched)
    watched.wait(minutes=5)
    assert watched.subjects(watcher=watcher, can_wait=True) == [] and len(open_episodes(watched.home)) == 1


def set_clock(watched, monkeypatch, **step):
    booted_at = awake.booted_at() + timedelta(**step).total_seconds()
    monkeypatch.setattr(awake, "booted_at", lambda: booted_at)
    watched.wait(**step)


@pytest.mark.parametrize("hours", [-1, 1])
def test_a_step_of_the_clock_neither_brings_an_overdue_nor_delays_one(watched, monkeypatch, hours):
    flow(watched, "schedule: every 5m", "timeout: 1m")
    watched.notices(passed())
    set_clock(watched, monkeypatch, hours=hours)
    assert watched.subjects() == []
    watched.wait(minutes=12)
    assert watched.subjects() == [OVERDUE]


def test_a_clock_that_keeps_stepping_hides_no_overdue(watched, monkeypatch):
    flow(watched, "schedule: every 5m", "timeout: 1m")
    told = watched.subjects(passed())
    for _ in range(4):
        set_clock(watched, monkeypatch, minutes=5)
        told += watched.subjects()
    assert told == [OVERDUE]
