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


@pytest.mark.parametrize(("days", "says"), [(5, "ends on"), (-2, "ended on")])
def test_one_that_ends_soon_or_has_ended_gives_the_date(bench, authority, days, says):
    result = check(bench, authority.serving(days=days))
    assert (result.verdict, outcome(result)) == ("unhealthy", "bad_certificate")
    assert f"{says} {day(days)}" in result.health_description


def test_an_intermediate_that_ends_first_counts(bench, authority):
    result = check(bench, Authority(bench.root, "Middle", authority, days=3).serving())
    assert outcome(result) == "bad_certificate" and f'"CN=Middle", which ends on {day(3)}' in result.health_description


def test_the_name_and_the_chain_are_checked(bench, authority):
    assert "Hostname mismatch" in check(bench, authority.serving("other.example")).health_description
    assert "issuer" in check(bench, Authority(bench.root, "Stranger").serving()).health_description


def test_a_server_that_is_gone_is_unreachable(bench, site):
    site.stop()
    assert outcome(bench.run(f"certificate: {{url: '{site.url.replace('http', 'https')}'}}")) == "unreachable"
