import pytest

from monitor.config.errors import ConfigError
from monitor.config.project import load_project
from monitor.domain.verdict import Cause
from tests.store.results import failed, passed


@pytest.fixture(autouse=True)
def chat_needs_the_api(watched):
    watched.write("flows/chat.yaml", "profile: acme\ndepends_on: api\nsteps: [chat]")
    watched.write("flows/api.yaml", "profile: acme\nschedule: every 1h\nsteps: [chat]")


def api(make, minute, **fields):
    return make(minute, flow="api", **fields)


def test_a_check_is_quiet_while_its_dependency_is_down_and_then_its_next_run_decides(watched):
    assert watched.subjects(api(failed, 0)) == ["DOWN api/acme: server_error"]
    assert watched.subjects(failed(1, Cause.NO_REPLY)) == []
    assert watched.subjects(api(passed, 5)) == ["RECOVERED api/acme: was server_error"]
    assert watched.subjects(failed(6, Cause.NO_REPLY)) == ["DOWN chat/acme: no_reply"]


def test_one_that_recovers_with_its_dependency_is_never_told(watched):
    watched.notices(api(failed, 0), failed(1, Cause.NO_REPLY))
    assert watched.subjects(api(passed, 5)) + watched.subjects(passed(6)) == ["RECOVERED api/acme: was server_error"]


@pytest.mark.parametrize(
    ("verdict", "told"), [(failed, "DOWN api/acme: server_error"), (passed, "DOWN chat/acme: no_reply")]
)
def test_a_check_that_fails_first_waits_for_its_dependencys_verdict(watched, verdict, told):
    watched.notices(api(passed, 0))
    assert watched.subjects(failed(5, Cause.NO_REPLY), can_wait=True) == []
    watched.wait(seconds=50)
    assert watched.subjects(can_wait=True) == []
    subjects = watched.subjects(api(verdict, 6), can_wait=True)
    watched.wait(seconds=30)
    assert subjects + watched.subjects(can_wait=True) == [told]


def test_it_waits_two_minutes_at_most(watched):
    watched.notices(failed(5), can_wait=True)
    watched.wait(minutes=2)
    assert watched.subjects(can_wait=True) == ["DOWN chat/acme: server_error"]


def test_only_an_outage_holds_anything_and_never_a_recovery(watched):
    watched.notices(api(failed, 0, cause=Cause.BOT_CHECK))
    assert watched.subjects(failed(1)) == ["DOWN chat/acme: server_error"]
    watched.notices(api(failed, 2))
    assert watched.subjects(passed(3)) == ["RECOVERED chat/acme: was server_error"]


def test_it_holds_through_a_chain_but_not_for_another_profile(watched):
    watched.write("profiles/beta.yaml", "url: https://beta.example.com")
    watched.write("flows/api.yaml", "profile: [acme, beta]\nsteps: [chat]")
    watched.write("flows/export.yaml", "profile: [acme, beta]\ndepends_on: [flows/chat.yaml]\nsteps: [chat]")
    watched.write("flows/chat.yaml", "profile: [acme, beta]\ndepends_on: api\nsteps: [chat]")
    watched.notices(api(failed, 0))
    exports = [failed(1, flow="export", profile=profile) for profile in ("acme", "beta")]
    assert watched.subjects(*exports) == ["DOWN export/beta: server_error"]


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        ("chat", "makes a cycle: api → chat → api"),
        ("api", "makes a cycle: api → api"),
        ("chta", "did you mean `chat`?"),
    ],
)
def test_cycles_and_unknown_names_are_refused_and_silence_nothing(watched, needs, message):
    watched.write("flows/api.yaml", f"profile: acme\ndepends_on: {needs}\nsteps: [chat]")
    with pytest.raises(ConfigError) as refusal:
        load_project(watched.root)
    assert "flows/api.yaml:2: depends_on: " in str(refusal.value) and message in str(refusal.value)
    assert "DOWN api/acme" in " ".join(watched.subjects(api(failed, 0), failed(0, Cause.NO_REPLY)))
