import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.authority import Authority
from tests.support.bench import outcome
from tests.support.server import Server


@pytest.fixture
def authority(bench):
    authority = Authority(bench.root)
    bench.profile["ca"] = authority.path.name
    return authority


def check(bench, context, step="certificate"):
    with Server("localhost", context) as server:
        bench.profile["url"] = server.url
        result = bench.run(step)
        assert server.hits == []
        return result


def day(from_now):
    return f"{datetime.now(UTC) + timedelta(days=from_now):%Y-%m-%d}"


def test_a_sound_one_passes_with_its_date(bench, authority):
    result = check(bench, authority.serving(days=40), "certificate: {valid_for: 30 days}")
    assert (outcome(result), result.steps[0].proof) == ("healthy", "proved")
    assert day(40) in result.steps[0].rules[0].detail and result.steps[0].timings.tls_ms is not None


def test_one_that_has_ended_is_an_outage(bench, authority):
    result = check(bench, authority.serving(days=-2))
    assert (result.verdict, outcome(result)) == ("unhealthy", "bad_certificate")
    assert f"ended on {day(-2)}" in result.health_description


@pytest.mark.parametrize(("days", "step"), [(5, "certificate"), (29, "certificate: {valid_for: 30d}")])
def test_one_that_ends_soon_is_only_degraded(bench, authority, days, step):
    result = check(bench, authority.serving(days=days), step)
    assert (result.verdict, outcome(result)) == ("degraded", "certificate_ending")
    assert f"ends on {day(days)}" in result.health_description


@pytest.mark.parametrize(("lifetime", "fine", "late"), [(6, 1.9, 0.9), (45, 14, 7), (90, 15, 13), (398, 15, 13)])
def test_the_default_scales_with_the_lifetime(bench, authority, lifetime, fine, late):
    results = [check(bench, authority.serving(days=left, age=lifetime - left)) for left in (fine, late)]
    assert list(map(outcome, results)) == ["healthy", "certificate_ending"]


def test_one_that_ends_soon_hides_no_outage_and_no_slow_step_hides_it(bench, authority, site):
    site.routes |= {"/slow": lambda request: (time.sleep(0.05), request.answer(200, "Hello")), "/down": 503}
    slow = f"- request: {{url: '{site.url}/slow', slow_after: 1ms}}\n- certificate"
    assert outcome(check(bench, authority.serving(days=2), slow)) == "certificate_ending"
    down = f"- certificate\n- request: {site.url}/down"
    assert outcome(check(bench, authority.serving(days=2), down)) == "server_error"


def test_an_intermediate_that_ends_first_counts(bench, authority):
    result = check(bench, Authority(bench.root, "Middle", authority, days=3).serving())
    assert outcome(result) == "certificate_ending"
    assert f'"CN=Middle", which ends on {day(3)}' in result.health_description


def test_the_name_and_the_chain_are_checked(bench, authority):
    assert "Hostname mismatch" in check(bench, authority.serving("other.example")).health_description
    assert "issuer" in check(bench, Authority(bench.root, "Stranger").serving()).health_description


def test_a_server_that_is_gone_is_unreachable(bench, site):
    site.stop()
    assert outcome(bench.run(f"certificate: {{url: '{site.url.replace('http', 'https')}'}}")) == "unreachable"
