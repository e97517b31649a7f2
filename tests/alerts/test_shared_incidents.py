"""One cause, one incident."""

import shutil
from datetime import timedelta

import pytest

from benchmarks.on_call.month import simulate
from monitor.domain.result import StepResult
from monitor.domain.verdict import Cause
from monitor.store.alert_tables import acknowledge, acks_in_force, ended_episodes, open_episodes
from monitor.store.incidents import Ack
from monitor.store.mutes import mute
from tests.store.results import START, failed, passed
from tests.support.desk import Desk

FLOWS = ("chat", "billing", "search")
OPENED = StepResult(name="goto", verdict="healthy")


@pytest.fixture(autouse=True)
def three_flows(watched):
    watched.write("profiles/acme.yaml", "url: https://chat.example.com\nusername: probe\npassword: secret")
    for flow in FLOWS:
        watched.write(f"flows/{flow}.yaml", "profile: acme\nsteps: [login, chat]")


def refused(minute, flow, cause=Cause.SERVER_ERROR, **fields):
    step = StepResult(name="Sign in", login=True, verdict=cause.verdict, cause=cause)
    return failed(
        minute, cause, flow=flow, steps=[OPENED, step], health_description="POST /login answered 503.", **fields
    )


def unreachable(minute, flow, origin="https://chat.example.com", **fields):
    step = StepResult(name="goto", verdict="unhealthy", cause=Cause.UNREACHABLE, origin=origin)
    return failed(minute, Cause.UNREACHABLE, flow=flow, steps=[step], **fields)


def one_by_one(watched, *results):
    """With a restart before each."""
    return [notice for result in results for notice in watched.notices(result)]


def headlines(notices):
    return [notice.subject.split()[1] for notice in notices]


def test_checks_that_fail_in_one_login_are_one_incident_however_far_apart(watched):
    [down] = one_by_one(watched, refused(0, "chat"), refused(20, "billing"), refused(95, "search"))
    assert down.subject == "[synthmon] DOWN chat/acme: server_error"
    assert "- billing/acme\n- search/acme" in down.body
    assert len({incident.id for incident in open_episodes(watched.home)}) == 1

    assert one_by_one(watched, passed(100, flow="search"), passed(101, flow="chat")) == []
    [recovered] = watched.notices(passed(102, flow="billing"))
    assert recovered.subject == "[synthmon] RECOVERED chat/acme and 2 more: was server_error"
    assert "Passing again:\n- chat/acme\n- billing/acme\n- search/acme" in recovered.body
    assert [one.pages for one in down.updates] == [one.pages for one in recovered.updates]
    assert open_episodes(watched.home) == [] and watched.notices() == []


def test_those_that_fail_together_are_listed_in_the_one_notice(watched):
    [down] = watched.notices(refused(0, "chat"), refused(0, "billing", Cause.LOGIN_FAILED), refused(1, "search"))
    assert "These 3 checks fail in the same account's login" in down.body and len(down.updates) == 1


@pytest.mark.parametrize("order", [FLOWS, FLOWS[::-1], ("billing", "chat", "search")])
def test_a_check_with_a_cause_of_its_own_pages_after_the_recovery(watched, order):
    watched.notices(*(refused(0, flow) for flow in FLOWS))
    later = [(failed if flow == "chat" else passed)(5 + n, flow=flow) for n, flow in enumerate(order)]
    recovered, down = one_by_one(watched, *later)
    assert "Failing for a different reason:\n- chat/acme" in recovered.body
    assert (
        down.subject == "[synthmon] DOWN chat/acme: server_error"
        and down.updates[0].pages != recovered.updates[0].pages
    )
    assert watched.subjects(passed(20)) == ["RECOVERED chat/acme: was server_error"]
    assert len(ended_episodes(watched.home, "chat/acme")) == 2


def test_a_check_that_seldom_runs_does_not_hold_the_recovery_and_its_next_run_decides(watched):
    watched.notices(refused(0, "chat"), refused(0, "billing"))
    assert watched.notices(passed(5)) == []
    watched.wait(minutes=15)
    [recovered] = watched.notices()
    assert "Not run since:\n- billing/acme" in recovered.body and watched.notices() == []
    assert watched.subjects(refused(600, "billing")) == ["DOWN billing/acme: server_error"]


def test_an_incident_that_will_not_close_hides_nothing_else(watched):
    watched.notices(refused(0, "chat"), refused(0, "billing"))
    assert one_by_one(watched, failed(5, flow="billing"), refused(10, "chat")) == []
    assert watched.subjects(refused(21, "chat")) == ["DOWN billing/acme: server_error"]
    watched.notices(passed(22, flow="search"), passed(90, flow="search"), refused(91, "chat"))
    assert watched.subjects(refused(95, "search")) == ["DOWN search/acme: server_error"]
    assert watched.subjects(unreachable(96, "other")) == ["DOWN other/acme: unreachable"]


def test_the_monitors_own_failure_is_no_recovery(watched):
    watched.notices(refused(0, "chat"), refused(0, "billing"))
    broken = [failed(5, Cause.BROWSER_FAILED, flow=flow, steps=[]) for flow in ("chat", "billing")]
    assert watched.subjects(*broken) == ["MONITOR ERROR chat/acme and 1 more: browser_failed"]
    watched.wait(hours=1)
    assert watched.notices() == []


def test_an_unreachable_site_takes_in_every_account_and_only_that_site(watched):
    results = [
        unreachable(0, "chat"),
        unreachable(9, "chat", profile="beta"),
        unreachable(10, "billing", origin="https://pay.example.com"),
    ]
    assert [one.names for one in one_by_one(watched, *results)] == [("chat/acme",), ("billing/acme",)]
    [recovered] = one_by_one(watched, passed(20), passed(21, profile="beta"))
    assert recovered.body.startswith("https://chat.example.com works again.")


def test_an_account_is_its_site_and_username_whatever_the_profile(watched):
    watched.write("profiles/phone.yaml", "url: https://chat.example.com/m\nusername: Probe\npassword: secret")
    watched.write("profiles/admin.yaml", "url: https://chat.example.com\nusername: admin\npassword: secret")
    results = [refused(n, "chat", profile=name) for n, name in enumerate(("acme", "phone", "admin"))]
    assert [one.names for one in one_by_one(watched, *results)] == [("chat/acme",), ("chat/admin",)]


def test_a_graver_verdict_is_told_once(watched):
    limited = [refused(n, flow, Cause.RATE_LIMITED) for n, flow in enumerate(FLOWS)]
    down = [refused(10 + n, flow) for n, flow in enumerate(FLOWS)]
    assert headlines(one_by_one(watched, *limited, *down)) == ["BLOCKED", "DOWN"]


def test_each_destination_hears_once_and_has_its_page_resolved(watched, webhook):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}/all'}}")
    own = f"alerts: {{apprise: ['{webhook.channel}/all', '{webhook.channel}/billing']}}"
    watched.write("flows/billing.yaml", f"profile: acme\nsteps: [login]\n{own}")
    for path in ("all", "billing"):
        webhook.routes[f"/hook/s3cret-token/{path}"] = "ok"
    for result in [refused(n, flow) for n, flow in enumerate(FLOWS)] + [passed(9, flow=flow) for flow in FLOWS]:
        watched.notices(result, watcher=watched.watcher())
    heard = [(one.path.rpartition("/")[2], "RECOVERED" in one.body) for one in webhook.hits]
    assert sorted(heard) == [("all", False), ("all", True), ("billing", False), ("billing", True)]


def test_it_reminds_once_for_all_until_any_of_them_is_acknowledged(watched):
    one_by_one(watched, refused(0, "chat"), refused(60, "billing"), refused(120, "search"))
    reminders = []
    for _ in range(10):
        watched.wait(hours=1)
        reminders += watched.notices()
    assert len(reminders) == 3 and "synthmon ack chat/acme" in reminders[0].body
    acknowledge(watched.home, open_episodes(watched.home)[-1].id, Ack(at=watched.now, by="Sam", reason="Rolling back"))
    watched.wait(hours=9)
    assert watched.notices() == []
    [recovered] = watched.notices(*(passed(2000, flow=flow) for flow in FLOWS))
    assert "Acknowledged by: Sam: Rolling back" in recovered.body


def test_a_check_that_passed_and_failed_again_in_a_mute_pages_after_it(watched):
    watched.notices(refused(0, "chat"), refused(0, "billing"))
    mute(watched.home, "billing", watched.now, watched.now + timedelta(hours=1))
    notices = one_by_one(watched, passed(5, flow="billing"), failed(6, flow="billing"), passed(7))
    watched.wait(hours=1)
    assert headlines(notices + watched.notices()) == ["RECOVERED", "DOWN"]


def at_once(minute, flow, cause=Cause.SERVER_ERROR):
    return failed(minute, cause, flow=flow, steps=[StepResult(name="request", verdict=cause.verdict, cause=cause)])


def ack(watched, check="chat/acme"):
    [id] = [episode.id for episode in open_episodes(watched.home) if episode.check == check]
    acknowledge(watched.home, id, Ack(at=watched.now, by="on call"))
    assert watched.notices() == []


@pytest.mark.parametrize("cause", [Cause.SERVER_ERROR, Cause.TIMEOUT])
def test_a_site_that_answers_5xx_or_hangs_is_one_incident_also_while_muted(watched, cause):
    mute(watched.home, "", START, START + timedelta(minutes=30), "all")
    assert one_by_one(watched, *(at_once(number, flow, cause) for number, flow in enumerate(FLOWS))) == []
    assert len({episode.id for episode in open_episodes(watched.home)}) == 1
    ack(watched)
    watched.wait(hours=1)
    [down] = watched.notices()
    assert "These 3 checks fail at https://chat.example.com" in down.body
    watched.wait(hours=9)
    assert watched.notices() == [] and acks_in_force(watched.home).keys() == {f"{flow}/acme" for flow in FLOWS}


def test_two_thousand_checks_of_one_site_are_one_notice_each_way(tmp_path):
    files = {"profiles/acme.yaml": "url: https://chat.example.com"}
    desk, notices = Desk(tmp_path / "large", files), []
    for make, minute in ((at_once, 0), (lambda at, flow: passed(at, flow=flow), 10)):
        for tenth in range(10):
            results = [make(minute + tenth / 2, f"flow{tenth}-{number}") for number in range(200)]
            notices += desk.watch(results[0].started_at + timedelta(seconds=5), results)
    assert headlines(notices) == ["DOWN", "RECOVERED"] and "and 1999 more" in notices[1].subject


def test_one_broken_address_does_not_hide_the_next_or_the_whole_site(watched):
    results = [at_once(0, "chat"), passed(2, flow="billing"), passed(2, flow="search")]
    notices = one_by_one(watched, *results, at_once(7, "billing"), at_once(7, "search"))
    assert [notice.names for notice in notices] == [("chat/acme",), ("billing/acme",)]


def test_a_flapping_site_does_not_hide_the_total_outage_of_a_check_that_was_steady(watched):
    for minute, mark in enumerate("x.x.x.xxx."):
        watched.notices(at_once(minute, "chat") if mark == "x" else passed(minute), passed(minute, flow="billing"))
    told = [watched.subjects(at_once(20 + minute, "billing")) for minute in range(5)]
    assert told == [[], [], ["DOWN billing/acme and 1 more: server_error"], [], []]


def test_checks_that_were_slow_together_go_down_together_and_every_page_is_resolved(watched):
    slow = [failed(minute, Cause.SLOW, flow=flow) for minute in range(3) for flow in FLOWS]
    down, up = [at_once(5, flow) for flow in FLOWS], [passed(9, flow=flow) for flow in FLOWS]
    notices = one_by_one(watched, *slow, *down, *up)
    assert headlines(notices) == ["DEGRADED", "DOWN", "RECOVERED"]
    assert {page for notice in notices for page in notice.updates[0].pages} == {*notices[-1].updates[0].pages}


def test_an_ack_stays_with_its_check_when_others_join_and_when_its_own_cause_widens(watched):
    watched.notices(failed(0))
    ack(watched)
    assert headlines(one_by_one(watched, at_once(5, "billing"), at_once(6, "chat"))) == ["DOWN"]
    ack(watched, "billing/acme")
    watched.notices(at_once(7, "search"))
    watched.wait(hours=5)
    assert watched.notices() == [] and len(acks_in_force(watched.home)) == 3


def test_the_ack_of_a_slow_check_does_not_cover_its_outage(watched):
    watched.notices(*(failed(minute, Cause.SLOW) for minute in range(3)))
    ack(watched)
    assert headlines(watched.notices(failed(5))) == ["DOWN"]
    watched.wait(hours=5)
    assert "Reminder" in watched.notices()[0].body


@pytest.mark.parametrize("restored", ["the folder", "the database"])
def test_an_ack_from_a_restored_backup_does_not_cover_a_later_outage(watched, tmp_path_factory, restored):
    watched.notices(failed(0))
    ack(watched)
    backup = shutil.copytree(watched.home.path, tmp_path_factory.mktemp("backup") / "state")
    assert headlines(watched.notices(passed(5))) == ["RECOVERED"]
    if restored == "the folder":
        shutil.rmtree(watched.home.path)
        shutil.copytree(backup, watched.home.path)
    else:
        for file in watched.home.path.glob("history.db*"):
            file.unlink()
        for file in backup.glob("history.db*"):
            shutil.copy(file, watched.home.path)
    assert "DOWN" in headlines(watched.notices(failed(10)))
    watched.wait(hours=5)
    assert "Reminder" in watched.notices()[0].body


def test_an_ack_does_not_outlast_a_day_in_which_its_check_was_not_run(watched):
    watched.write("flows/chat.yaml", "profile: acme\nschedule: every 5m\nsteps: [chat]")
    watched.notices(failed(0))
    ack(watched)
    assert headlines(watched.notices(failed(24 * 60))) == ["DOWN"]


def test_in_a_simulated_fortnight_each_cause_is_told_once(tmp_path):
    troubles, counts = simulate(seed=2, sites=2, days=14, folder=tmp_path / "simulated")
    assert len({one.kind for one in troubles if one.met}) >= 6
    assert [one.mistake() for one in troubles if one.mistake()] == [] and not counts["notices with no cause"]


@pytest.mark.parametrize("own", ["r.r.r.r.", "ddd"])
def test_one_check_with_troubles_of_its_own_does_not_hold_up_its_sites_recovery(watched, own):
    causes = {"r": Cause.FLAKY, "d": Cause.PAGE_ERRORS}
    watched.notices(*(failed(n, causes[mark]) if mark in causes else passed(n) for n, mark in enumerate(own)))
    assert headlines(watched.notices(*(at_once(10, flow) for flow in FLOWS[::-1]))) == ["DOWN"]
    after = [failed(15 + n, Cause.PAGE_ERRORS) if "d" in own else passed(15 + n) for n in range(3)]
    assert headlines(one_by_one(watched, passed(15, flow="billing"), passed(15, flow="search"), *after)) == [
        "RECOVERED"
    ]


def test_checks_that_queue_behind_a_hanging_site_are_not_overdue_until_runs_stop(watched):
    for flow in FLOWS:
        watched.write(f"flows/{flow}.yaml", "profile: acme\nschedule: every 5m\ntimeout: 1m\nsteps: [chat]")
    watched.notices(*(passed(0, flow=flow) for flow in FLOWS))
    assert headlines(one_by_one(watched, *(at_once(minute, "chat", Cause.TIMEOUT) for minute in (5, 10, 15)))) == [
        "DOWN"
    ]
    watched.wait(minutes=6)
    assert headlines(watched.notices()) == ["OVERDUE"]


def marked(marks, start=0):
    causes = {"r": Cause.FLAKY, "d": Cause.PAGE_ERRORS, "x": Cause.SERVER_ERROR}
    return [failed(n, causes[mark]) if mark in causes else passed(n) for n, mark in enumerate(marks, start)]


@pytest.mark.parametrize(("before", "meanwhile"), [("x", "ddd"), ("x.x.x", ".x.x.")])
def test_a_new_outage_rings_and_reminds_though_a_milder_incident_is_open_and_acknowledged(watched, before, meanwhile):
    told = watched.notices(*marked(before))
    ack(watched)
    told += watched.notices(*marked(meanwhile, 10))
    [down] = watched.notices(*marked("xxx", 60))
    assert down.updates[0].pages[0] not in {page for notice in told for page in notice.updates[0].pages}
    watched.wait(hours=5)
    assert headlines(watched.notices()) == ["DOWN"]


def test_a_steady_checks_outage_rings_and_reminds_though_it_joins_an_acknowledged_incident(watched):
    for minute, mark in enumerate("x.x.x.xxx."):
        watched.notices(at_once(minute, "chat") if mark == "x" else passed(minute), passed(minute, flow="billing"))
    ack(watched)
    [page] = {episode.id for episode in open_episodes(watched.home)}
    [down] = one_by_one(watched, *(at_once(20 + minute, "billing") for minute in range(4)))
    assert down.updates[0].pages != (page,) and acks_in_force(watched.home).keys() == {"chat/acme"}


def test_a_check_that_leaves_an_incident_which_it_had_reopened_is_told_at_once(watched):
    for flow in FLOWS[:2]:
        watched.write(f"flows/{flow}.yaml", "profile: acme\nschedule: every 5m\nsteps: [chat]")
    told = watched.notices(*marked("x.r."), passed(4, flow="billing"))
    watched.wait(minutes=30)
    told += watched.notices()
    told += one_by_one(watched, passed(40, flow="billing"), failed(41))
    assert headlines(told) == ["DOWN", "RECOVERED", "OVERDUE", "DOWN"]
    [recovered] = watched.notices(*marked("." * 10, 42))
    assert {*told[2].updates[0].pages, *told[3].updates[0].pages} <= {*recovered.updates[0].pages}


def test_a_check_that_left_its_sites_incident_unsteady_does_not_stay_so_for_ever(watched):
    watched.notices(*marked("r.r.r.r."))
    watched.notices(*(at_once(10, flow) for flow in FLOWS[::-1]))
    watched.notices(passed(15, flow="billing"), passed(15, flow="search"), *marked("ddd", 15))
    assert open_episodes(watched.home) == []
    assert watched.notices(*marked("." * 50 + "r", 20)) == []
