import pytest

from monitor.domain.result import LocationResult
from monitor.domain.verdict import Cause, Verdict
from tests.store.results import START, failed, passed

SILENT = "MONITOR ERROR location north: location_silent"
BACK = "RECOVERED location north: was location_silent"


@pytest.fixture(autouse=True)
def project(watched):
    watched.write("synthmon.yaml", "temporal: {address: temporal.example, encryption_key: '${KEY}'}")
    watched.write("flows/chat.yaml", "profile: acme\nlocations: [north, south]\nsteps: [chat]")


def at(name, cause=None):
    verdict, attempts = cause.verdict if cause else Verdict.HEALTHY, int(cause != Cause.LOCATION_SILENT)
    return LocationResult(
        name=name, verdict=verdict, cause=cause, description="Why.", started_at=START, attempts=attempts
    )


def without_north(minute, cause=Cause.LOCATION_SILENT, **fields):
    return passed(minute, locations=[at("north", cause), at("south")], **fields)


def unanswered(minute, **fields):
    return failed(minute, Cause.LOCATION_SILENT, locations=[at("north", Cause.LOCATION_SILENT)], **fields)


def answered(minute, **fields):
    return passed(minute, locations=[at("north"), at("south")], **fields)


@pytest.mark.parametrize("cause", [Cause.LOCATION_SILENT, Cause.WORKER_MISMATCH, Cause.BROWSER_FAILED])
def test_a_location_that_stays_silent_is_told_once_and_so_is_its_return(watched, cause):
    assert watched.subjects(without_north(0, cause)) == []
    assert watched.subjects(without_north(5, cause)) == [SILENT]
    assert watched.subjects(without_north(10, cause), without_north(11, cause, flow="other")) == []
    assert watched.subjects(answered(15)) == [BACK]


def test_a_worker_that_restarts_is_no_news(watched):
    watcher = watched.listener()
    for results in ([without_north(0)], [answered(5)], [without_north(10), without_north(10)], [answered(10.5)]):
        assert watched.subjects(*results, watcher=watcher, can_wait=True) == []


def test_many_checks_with_no_other_location_are_one_notice(watched):
    assert watched.subjects(*(unanswered(0, flow=f"flow{number}") for number in range(30))) == [SILENT]
    assert watched.subjects(*(unanswered(5, flow=f"flow{number}") for number in range(30))) == []


def test_silence_neither_ends_an_outage_nor_renames_it(watched):
    [down] = watched.notices(failed(0, locations=[at("north", Cause.SERVER_ERROR), at("south", Cause.NO_REPLY)]))
    assert "From north: unhealthy (server_error)\nFrom south: unhealthy (no_reply)" in down.body
    assert watched.subjects(unanswered(5)) == [SILENT]
    assert sorted(watched.subjects(answered(10))) == ["RECOVERED chat/acme: was server_error", BACK]


def test_a_check_that_a_working_location_never_gets_to_has_its_own_incident(watched):
    assert watched.subjects(unanswered(0), answered(1, flow="other")) == []
    assert watched.subjects(unanswered(5), answered(6, flow="other")) == ["MONITOR ERROR chat/acme: location_silent"]


def test_a_location_that_is_no_longer_used_is_no_longer_a_fault(watched):
    assert watched.subjects(unanswered(0)) == [SILENT]
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]")
    assert watched.subjects() == [BACK]
