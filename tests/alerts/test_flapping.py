from datetime import timedelta

import pytest

from monitor.domain.verdict import Cause
from monitor.store.incidents import closed_incidents
from monitor.store.mutes import mute
from tests.store.results import START, failed, passed


def play(watched, pattern, apart=5):
    """The notices, by the number of the run that caused each."""
    makers = {"x": failed, ".": passed, "?": lambda minute: failed(minute, Cause.BROWSER_FAILED)}
    watcher = watched.listener()
    sent = [watched.notices(makers[mark](number * apart), watcher=watcher) for number, mark in enumerate(pattern)]
    return {number: notice for number, notices in enumerate(sent) for notice in notices}


def headlines(notices):
    return {number: notice.subject.split()[1] for number, notice in notices.items()}


@pytest.mark.parametrize(
    ("after_failures", "before"), [(1, {0: "DOWN", 1: "RECOVERED", 2: "DOWN", 3: "RECOVERED"}), (2, {}), (9, {})]
)
def test_a_check_that_keeps_changing_is_told_once_and_again_when_it_settles(watched, after_failures, before):
    watched.write("synthmon.yaml", f"alerts: {{after_failures: {after_failures}, remind_every: 20m}}")
    notices = play(watched, "x." * 10 + "." * 8)
    assert headlines(notices) == before | {4: "FLAPPING", 24: "RECOVERED"}
    assert "3 of its last 5 runs failed (60%)" in notices[4].body and notices[4].subjects == {"chat/acme": True}
    assert "It has settled" in notices[24].body
    assert closed_incidents(watched.home, "chat/acme")[0].until == START + timedelta(minutes=19 * 5)


def test_an_outage_in_the_middle_of_it_is_an_outage(watched):
    watched.write("synthmon.yaml", "alerts: {after_failures: 2}")
    assert headlines(play(watched, "x.x.x.xxx.x.xxxxxx.")) == {4: "FLAPPING", 8: "DOWN", 18: "RECOVERED"}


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
