import pytest

from monitor.domain.verdict import Cause
from monitor.store.store import backlog
from tests.store.results import failed, passed

A, B, C = ({"model": name} for name in "ABC")


@pytest.fixture(autouse=True)
def three_checks(watched):
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nfor_each: {model: [A, B, C]}")


def test_checks_with_the_same_site_and_cause_share_their_notices(watched):
    results = [failed(vars=A), failed(vars=B), failed(0, Cause.NO_REPLY, vars=C)]
    shared, *others = watched.notices(*results, failed(profile="beta", site="https://beta.example.com"))
    assert shared.subject == "[synthmon] DOWN chat/acme[model=A] and 1 more: server_error" and len(others) == 2
    assert "chat/acme[model=B]" in shared.body and results[1].run_id in shared.body
    assert watched.subjects(passed(1, vars=A), passed(1, vars=B)) == [
        "RECOVERED chat/acme[model=A] and 1 more: was server_error"
    ]


def test_a_notice_waits_half_a_minute_for_the_sites_other_checks(watched):
    assert watched.subjects(failed(vars=A), can_wait=True) == []
    watched.wait(seconds=20)
    assert watched.subjects(failed(vars=B), can_wait=True) == []
    watched.wait(seconds=10)
    assert watched.subjects(can_wait=True) == ["DOWN chat/acme[model=A] and 1 more: server_error"]


def test_it_does_not_wait_when_no_other_check_could_join(watched):
    subjects = watched.subjects(failed(vars=A), failed(vars=B), failed(vars=C), can_wait=True)
    assert subjects == ["DOWN chat/acme[model=A] and 2 more: server_error"]


def test_sharing_never_puts_a_checks_news_out_of_order(watched):
    subjects = watched.subjects(failed(0, vars=A), passed(1, vars=A), failed(2, vars=A))
    assert [subject.split()[0] for subject in subjects] == ["DOWN", "RECOVERED", "DOWN"]


def test_a_backlog_is_one_digest_that_leads_with_what_is_still_down(watched):
    watched.write("synthmon.yaml", "alerts: {flapping: false}")
    flapping = [(passed if minute % 2 else failed)(minute, vars=A) for minute in range(20)]
    [notice] = watched.notices(*flapping, down := failed(30, vars=B))
    assert notice.subject == "[synthmon] DOWN chat/acme[model=B]: digest of 21 alerts"
    assert notice.body.startswith(
        "This digest replaces 21 alerts. Still failing: 1. Recovered: 1.\n\nDOWN\nCheck: chat/"
    )
    assert all(result.run_id in notice.body for result in [*flapping, down])
    assert notice.screenshot and backlog(watched.home)[0] == 0
