"""One cause, one incident."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from benchmarks.on_call import FLAPPING, LOGIN, OWN, SITE, simulate
from monitor.domain.result import StepResult
from monitor.domain.verdict import Cause
from monitor.store import alerts_db
from monitor.store.acks import Ack, acknowledge
from monitor.store.incidents import closed_incidents, open_incidents
from monitor.store.mutes import in_force, mute
from tests.store.results import START, failed, passed

FLOWS = ("chat", "billing", "search")


@pytest.fixture(autouse=True)
def three_flows(watched):
    watched.write("profiles/acme.yaml", "url: https://chat.example.com\nusername: probe\npassword: secret")
    for flow in FLOWS:
        watched.write(f"flows/{flow}.yaml", "profile: acme\nsteps: [login, chat]")


def refused(minute, flow, cause=Cause.SERVER_ERROR, **fields):
    step = StepResult(name="Sign in", login=True, verdict=cause.verdict, cause=cause)
    return failed(minute, cause, flow=flow, steps=[step], health_description="POST /login answered 503.", **fields)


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
    assert len({incident.id for incident in open_incidents(watched.home)}) == 1

    assert one_by_one(watched, passed(100, flow="search"), passed(101, flow="chat")) == []
    [recovered] = watched.notices(passed(102, flow="billing"))
    assert recovered.subject == "[synthmon] RECOVERED chat/acme and 2 more: was server_error"
    assert "Passing again:\n- chat/acme\n- billing/acme\n- search/acme" in recovered.body
    [page] = down.subjects
    assert (down.subjects, recovered.subjects) == ({page: True}, {page: False})
    assert open_incidents(watched.home) == [] and watched.notices() == []


def test_those_that_fail_together_are_listed_in_the_one_notice(watched):
    [down] = watched.notices(refused(0, "chat"), refused(0, "billing", Cause.LOGIN_FAILED), refused(1, "search"))
    assert "These 3 checks fail in the same account's login" in down.body and len(down.subjects) == 1


@pytest.mark.parametrize("order", [FLOWS, FLOWS[::-1], ("billing", "chat", "search")])
def test_a_check_with_a_cause_of_its_own_pages_after_the_recovery(watched, order):
    watched.notices(*(refused(0, flow) for flow in FLOWS))
    later = [(failed if flow == "chat" else passed)(5 + n, flow=flow) for n, flow in enumerate(order)]
    recovered, down = one_by_one(watched, *later)
    assert "Failing for a cause of its own:\n- chat/acme" in recovered.body
    assert down.subject == "[synthmon] DOWN chat/acme: server_error" and down.subjects == {"chat/acme": True}
    assert watched.subjects(passed(20)) == ["RECOVERED chat/acme: was server_error"]
    assert len(closed_incidents(watched.home, "chat/acme")) == 2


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
    assert recovered.body.startswith("https://chat.example.com can be reached again.")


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
    acknowledge(watched.home, open_incidents(watched.home)[-1].id, Ack(at=watched.now, by="Sam", reason="Rolling back"))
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


def test_its_page_is_resolved_though_alerts_db_was_lost(watched):
    [down] = watched.notices(refused(0, "chat"), refused(1, "billing"))
    alerts_db.path_in(watched.home).unlink()
    [page] = down.subjects
    assert watched.notices(passed(5), passed(5, flow="billing"))[0].subjects[page] is False


def test_the_first_schema_keeps_its_mutes_and_its_open_incident(watched):
    since = START.isoformat()
    incident = f'{{"check": "chat/acme", "verdict": "unhealthy", "cause": "server_error", "since": "{since}"}}'
    told = f'"told": {{"incident": {incident}, "at": "{since}"}}'
    check_state = f'{{"check": "chat/acme", "flow": "chat", "profile": "acme", "incident": {incident}, {told}}}'
    watched.home.create()
    with closing(sqlite3.connect(alerts_db.path_in(watched.home))) as db, db:
        db.executescript(";".join([*alerts_db.MIGRATIONS[0], "PRAGMA user_version = 1"]))
        db.execute("INSERT INTO standings VALUES ('chat/acme', ?)", [check_state])
        db.execute("INSERT INTO mutes VALUES ('billing', ?, ?)", [START.timestamp(), START.timestamp() + 3600])
    assert watched.notices(refused(1, "chat"), failed(2, flow="billing")) == []
    assert [(one.kind, one.name) for one in in_force(watched.home, watched.now)] == [("flow", "billing")]
    assert [notice.subjects for notice in watched.notices(passed(5))] == [{"chat/acme": False}]


def test_in_a_simulated_week_each_cause_is_told_once(tmp_path):
    troubles, counts = simulate(seed=2, sites=2, days=7, folder=tmp_path)
    assert {one.kind for one in troubles if one.failed} == {SITE, LOGIN, OWN, FLAPPING}
    assert [one.mistake() for one in troubles if one.mistake()] == [] and not counts["notices with no cause"]
