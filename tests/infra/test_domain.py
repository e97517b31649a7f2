"""Every step here names the loopback registry as its `server`, so that IANA is never asked."""

import json
import os

import pytest

from monitor.domain import awake
from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.net import rdap
from monitor.net.client import Client
from tests.support.authority import Authority
from tests.support.bench import outcome
from tests.support.registry import RDAP, register
from tests.support.server import Server

HOUR, DAY = 3600, 86400


@pytest.fixture
def check(bench, site):
    bench.profile["url"] = "https://app.shop.example.com/start"
    return lambda **options: bench.run([{"domain": {"server": site.url} | options}])


def let_pass(cache, seconds):
    for path in cache.iterdir():
        kept, tried = json.loads(path.read_text()), path.stat().st_mtime
        path.write_text(json.dumps(kept | {"at": kept["at"] - seconds}))
        os.utime(path, (tried - seconds, tried - seconds))


def test_the_profiles_domain_passes_with_its_date_and_the_registry_gets_no_header_of_the_sites(bench, site, check):
    bench.profile["headers"] = {"X-Gate": "open"}
    day, result = register(site), check()
    assert (outcome(result), result.steps[0].proof) == ("healthy", "proved") and day in result.steps[0].rules[0].detail
    assert [(hit.path, hit.headers["X-Gate"]) for hit in site.hits] == [("/domain/example.com", None)]


@pytest.mark.parametrize(
    ("written", "name"),
    [("WWW.Example.co.uk.", "example.co.uk"), ("https://a.bücher.example/x", "xn--bcher-kva.example")],
)
def test_a_name_stands_for_the_domain_that_is_registered(site, check, written, name):
    register(site, name)
    assert outcome(check(name=written)) == "healthy"


def test_one_that_ends_soon_is_told_at_once_and_once_even_after_another_warning(bench, site, check, notices):
    site.routes["/domain/example.com"] = 503
    assert len(notices(check(), check(), check())) == 1
    day = register(site, days=29)
    [notice] = notices(check(), check())
    assert notice.subject.endswith("DEGRADED check/site: domain_ending") and f"ends on {day}" in notice.body
    assert "RECOVERED" in notices(check(valid_for="28d"))[0].subject


def test_the_first_run_that_finds_an_end_sends_the_notice(site, check, notices):
    register(site, days=3)
    assert "domain_ending" in notices(check())[0].subject


def test_it_outranks_a_milder_finding_but_not_a_certificates_end(bench, site):
    register(site, days=20)
    authority, step = Authority(bench.root), {"domain": {"name": "example.com", "server": site.url}}
    unknown = {"domain": {"name": "example.org", "server": site.url}}
    assert outcome(bench.run([unknown, step])) == "domain_ending"
    with Server("localhost", authority.serving(days=2)) as secure:
        bench.profile |= {"url": secure.url, "ca": authority.path.name}
        assert {outcome(bench.run(steps)) for steps in ([step, "certificate"], ["certificate", step])} == {
            "certificate_ending"
        }


@pytest.mark.parametrize(
    ("fields", "said"), [({"days": -1}, "ended on"), ({"status": ["Client Hold"]}, "client hold"), (None, "not regis")]
)
def test_one_that_has_lapsed_is_an_outage(site, check, fields, said):
    site.routes["/domain/example.com"] = lambda request: request.answer(404, "", RDAP)
    if fields:
        register(site, **fields)
    result = check()
    assert (result.verdict, outcome(result)) == ("unhealthy", "domain_lapsed") and said in result.health_description


@pytest.mark.parametrize(
    "answer", [429, 503, 404, "<h1>Welcome</h1>", "[]", "null", {"ldhName": "other.com"}, {"events": []}, {"events": 1}]
)
def test_a_registry_that_tells_nothing_is_no_outage_and_no_proof(site, check, answer):
    if isinstance(answer, dict):
        register(site, **answer)
    else:
        site.routes["/domain/example.com"] = answer
    result = check()
    assert (result.verdict, outcome(result), result.steps[0].proof) == ("degraded", "expiry_unknown", "assumed")


def test_a_registry_is_asked_once_an_hour_and_its_answer_stands_in_for_three_days(bench, site, check, notices):
    register(site)
    results = [check(), check()]
    site.routes["/domain/example.com"] = 429
    let_pass(bench.home / "cache", 2 * DAY)
    results += [check(), check()]
    assert list(map(outcome, results)) == ["healthy"] * 4 and len(site.hits) == 2
    let_pass(bench.home / "cache", DAY)
    site.stop()
    assert notices(*results, check(), check()) == []
    [notice] = notices(check())
    assert "DEGRADED check/site: expiry_unknown" in notice.subject and "the connection was refused" in notice.body


def test_a_renewal_is_seen_after_an_hour(bench, site, check):
    register(site, days=3)
    assert outcome(check()) == "domain_ending"
    register(site)
    let_pass(bench.home / "cache", HOUR)
    assert outcome(check()) == "healthy"


@pytest.mark.parametrize(("at_registrar", "cause"), [(-5, "domain_ending"), (360, "healthy"), (None, "healthy")])
def test_a_year_that_the_registry_has_just_added_is_put_to_the_registrar(site, elsewhere, check, at_registrar, cause):
    link = {"rel": "related", "type": "application/rdap+json", "href": f"{elsewhere.url}/domain/example.com"}
    register(site, days=360, links=[{"rel": "self"}, link])
    if at_registrar:
        register(elsewhere, days=at_registrar)
    assert (outcome(check()), len(elsewhere.hits)) == (cause, 1)


def test_the_list_of_registries_is_kept_for_a_week_and_outlasts_its_server(site, tmp_path, monkeypatch):
    def server_for(domain):
        client = Client(Site(url=""), Vault(Site(url="")), lambda: None)
        return rdap.Registries(client, tmp_path, awake.now() + 20).server_for(domain)

    monkeypatch.setattr(rdap, "BOOTSTRAP", f"{site.url}/dns.json")
    services = [[["com", "uk"], ["http://a.example/", "https://a.example/"]], [["co.uk"], ["https://b.example/"]]]
    site.routes["/dns.json"] = json.dumps({"version": "1.0", "services": services})
    assert [server_for("example.com"), server_for("example.co.uk")] == ["https://a.example/", "https://b.example/"]
    with pytest.raises(rdap.Unavailable, match="no RDAP server for .de"):
        server_for("example.de")
    assert len(site.hits) == 1
    let_pass(tmp_path, 8 * DAY)
    site.routes["/dns.json"] = "<h1>Sign in to this network</h1>"
    assert (server_for("example.com"), len(site.hits)) == ("https://a.example/", 2)
