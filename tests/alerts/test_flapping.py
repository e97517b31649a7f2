from datetime import timedelta
from functools import partial

import pytest

from benchmarks.on_call import partial as at_random
from monitor.domain.verdict import Cause
from monitor.store.alert_tables import ended_episodes
from monitor.store.mutes import mute
from tests.store.results import START, failed, passed
from tests.support.desk import Desk


def play(watched, pattern, apart=5):
    """The notices, by the number of the run that caused each."""
    makers = {"x": failed, ".": passed, "?": lambda minute: failed(minute, Cause.BROWSER_FAILED)}
    causes = {"r": Cause.FLAKY, "d": Cause.DOUBTFUL_REPLY, "b": Cause.RATE_LIMITED, "c": Cause.CERTIFICATE_ENDING}
    for mark, cause in causes.items():
        makers[mark] = partial(failed, cause=cause)
    watcher = watched.listener()
    sent = [watched.notices(makers[mark](number * apart), watcher=watcher) for number, mark in enumerate(pattern)]
    return {number: notice for number, notices in enumerate(sent) for notice in notices}


def headlines(notices):
    return {number: notice.subject.split()[1] for number, notice in notices.items()}


@pytest.mark.parametrize(
    ("after_failures", "before"), [(1, {0: "DOWN", 1: "RECOVERED", 2: "DOWN", 3: "RECOVERED"}), (2, {}), (9, {})]
)
def test_a_check_that_keeps_changing_is_told_once_and_again_when_it_settles(watched, after_failures, before):
    watched.write("synthmon.yaml", f"alerts: {{after_failures: {after_failures}, remind_every: 1d}}")
    notices = play(watched, "x." * 10 + "." * 20)
    assert headlines(notices) == before | {4: "FLAPPING", 38: "RECOVERED"}
    assert "3 of its last 5 runs went wrong (60%): 3 failed" in notices[4].body
    assert "It has settled" in notices[38].body
    assert ended_episodes(watched.home, "chat/acme")[0].until == START + timedelta(minutes=19 * 5)


def test_an_outage_in_the_middle_of_it_is_an_outage(watched):
    watched.write("synthmon.yaml", "alerts: {after_failures: 2}")
    assert headlines(play(watched, "x.x.x.xxx.x.xxxxxx" + "." * 20)) == {4: "FLAPPING", 8: "DOWN", 32: "RECOVERED"}


def test_the_sites_failure_is_news_in_the_monitors_own_flapping(watched):
    watched.write("synthmon.yaml", "alerts: {after_failures: 2}")
    notices = play(watched, "?.?.?.x.?.x")
    assert [notice.subject.rpartition(" ")[2] for notice in notices.values()] == ["browser_failed", "server_error"]


@pytest.mark.parametrize(
    ("pattern", "apart", "settings"),
    [("xxx.xxx.xxx.", 5, ""), ("x......x......x.", 5, ""), ("x.x.x.", 7 * 60, ""), ("x.x.x.", 5, ", flapping: false")],
)
def test_separate_outages_are_each_told(watched, pattern, apart, settings):
    watched.write("synthmon.yaml", f"alerts: {{remind_every: 9d{settings}}}")
    assert list(headlines(play(watched, pattern, apart)).values()) == ["DOWN", "RECOVERED"] * 3


def test_ups_and_downs_inside_a_mute_leave_nothing_behind(watched):
    watched.home.create()
    mute(watched.home, "chat", START, START + timedelta(minutes=28))
    assert play(watched, "x.x.x...") == {}


@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        ("d.dd..r.", {}),
        ("d" * 60 + ".", {2: "DEGRADED", 60: "RECOVERED"}),
        ("d..d..d..d..d", {9: "DEGRADED"}),
        ("xd.", {0: "DOWN", 2: "RECOVERED"}),
        ("xxxr.", {0: "DOWN", 4: "RECOVERED"}),
        ("xxr..xx.", {0: "DOWN", 3: "RECOVERED", 5: "DOWN", 7: "RECOVERED"}),
        ("dddxddd", {2: "DEGRADED", 3: "DOWN", 6: "DEGRADED"}),
        ("xdddd.", {0: "DOWN", 3: "DEGRADED", 5: "RECOVERED"}),
        ("xdddxdddx", {0: "DOWN", 3: "DEGRADED", 4: "DOWN"}),
        ("r..x" + "." * 10, {3: "DOWN", 13: "RECOVERED"}),
        ("x?" * 8, {0: "DOWN", 1: "MONITOR", 2: "DOWN"}),
        ("xb" * 8, {0: "DOWN", 1: "BLOCKED", 2: "DOWN"}),
        ("xx." * 20, {0: "DOWN", 2: "RECOVERED", 3: "DOWN", 5: "RECOVERED", 6: "FLAPPING", 54: "FLAPPING"}),
    ],
)
def test_what_lasts_or_keeps_coming_back_is_told_once_and_only_healthy_runs_end_it(watched, pattern, told):
    assert headlines(play(watched, pattern)) == told


@pytest.mark.parametrize("apart", [5, 24 * 60])
@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        (".cccc.", {1: "DEGRADED", 5: "RECOVERED"}),
        ("ccx", {0: "DEGRADED", 2: "DOWN"}),
        ("xcc", {0: "DOWN", 1: "DEGRADED"}),
        ("dddccc", {2: "DEGRADED", 3: "DEGRADED"}),
    ],
)
def test_a_certificate_that_ends_soon_is_told_at_its_first_run(watched, pattern, told, apart):
    assert headlines(play(watched, pattern, apart)) == told


def test_retries_that_keep_coming_are_one_incident_with_its_rate_and_reminders(watched):
    notices = play(watched, "r.." * 20 + "." * 30)
    assert headlines(notices) == {9: "DEGRADED", 57: "DEGRADED", 83: "RECOVERED"}
    assert "4 of its last 10 runs went wrong (40%): 4 passed only on a retry" in notices[9].body


def test_whoever_sets_verdicts_without_degraded_hears_of_none_and_still_of_the_recovery(watched):
    watched.write("synthmon.yaml", "alerts: {verdicts: [unhealthy]}")
    assert headlines(play(watched, "dddd.xdddd.")) == {5: "DOWN", 10: "RECOVERED"}


@pytest.mark.parametrize(("share", "runs"), [(0.3, 20), (0.1, 100)])
def test_a_steady_partial_outage_is_told_in_time_with_few_notices(tmp_path, share, runs):
    desk = Desk(tmp_path, at_random.PROJECT)
    stories = [at_random.play(desk, seed, share, 132) for seed in range(60)]
    assert sum(story.told_within(runs) for story in stories) >= 54 and all(story.is_resolved for story in stories)
    assert sum(story.notices for story in stories) <= 4 * 60
