import pytest

from tests.support.authority import Authority
from tests.support.bench import outcome
from tests.support.pages import page, with_login
from tests.support.proxy import Gateway
from tests.support.server import Server

SECRET = "pr0xy/p@ss#word"
BOTH = pytest.mark.parametrize(
    "step", ["expect: Hello", "request: {url: /, expect: Hello}"], ids=["browser", "request"]
)


@pytest.fixture
def gateway(bench):
    with Gateway(f"robot:{SECRET}") as gateway:
        (bench.root / ".env").write_text(f"PROXY_PASSWORD='{SECRET}'")
        bench.profile["proxy"] = gateway.url.replace("//", "//robot:${PROXY_PASSWORD}@")
        yield gateway


def test_a_site_behind_a_proxy_a_private_ca_and_a_gate(bench, gateway):
    authority = Authority(bench.root)
    with Server(tls=authority.serving("staging.test")) as site:
        gateway.hosts["staging.test"] = site
        with_login(site)
        home = site.routes["/"]
        site.routes["/"] = lambda request: (
            home(request)
            if request.headers["Authorization"] == "Basic dTpnYXRl"
            else request.answer(401, "", {"WWW-Authenticate": "Basic realm=x"})
        )
        bench.profile |= {
            "url": "https://staging.test",
            "ca": authority.path.name,
            "basic_auth": {"username": "u", "password": "gate"},
        }
        result = bench.run("- certificate\n- login\n- request: {url: /, expect: Overview}")
        assert (outcome(result), [step.proof for step in result.steps]) == ("healthy", ["proved"] * 3)
        assert not any(hit.headers["Proxy-Authorization"] for hit in site.hits) and b"p@ss" not in bench.stored()


@BOTH
def test_a_proxy_is_for_its_own_profile_even_on_loopback(bench, site, elsewhere, gateway, step):
    site.routes["/"], elsewhere.routes["/"], gateway.hosts["127.0.0.1"] = page("Goodbye"), page("Hello"), elsewhere
    assert outcome(bench.run(step)) == "healthy" and site.hits == []
    del bench.profile["proxy"]
    assert outcome(bench.run(step, step_timeout="1s")) == "expectation_failed"


@BOTH
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_trouble_with_the_proxy_is_never_blamed_on_the_site(bench, gateway, step, scheme):
    bench.profile["url"] = f"{scheme}://staging.test"
    if scheme == "https":
        assert outcome(bench.run(step)) == "tunnel_failed"
    gateway.account = "robot:another"
    assert outcome(bench.run(step)) == "proxy_failed"
    gateway.stop()
    assert outcome(bench.run(step)) == "proxy_failed"


@BOTH
def test_a_ca_is_trusted_only_by_its_profile_and_names_and_dates_still_count(bench, step):
    authority = Authority(bench.root)

    def verdict(context):
        with Server("localhost", context) as site:
            site.routes["/"], bench.profile["url"] = page("Hello"), site.url
            return outcome(bench.run(step))

    bench.profile["ca"] = authority.path.name
    contexts = authority.serving(), authority.serving("other.test"), authority.serving(days=-1)
    assert list(map(verdict, contexts)) == ["healthy", "unreachable", "unreachable"]
    del bench.profile["ca"]
    assert verdict(contexts[0]) == "unreachable"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "cannot be read"),
        ("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "no sound certificate"),
        ("", "no sound certificate"),
    ],
)
def test_a_ca_that_cannot_be_used_is_named(bench, site, content, says):
    bench.profile["ca"] = "ca.pem"
    if content is not None:
        (bench.root / "ca.pem").write_text(content)
    result = bench.run("request: /")
    assert (result.verdict, site.hits) == ("inconclusive", []) and says in result.health_description


def test_headers_and_the_trace_go_to_header_origins_and_no_further(bench, site, elsewhere):
    with Server() as third_party:
        site.routes["/"] = page(
            "Hello", f"for (const to of ['{elsewhere.url}', '{third_party.url}']) fetch(to + '/x', {{mode: 'no-cors'}})"
        )
        elsewhere.routes["/x"] = third_party.routes["/x"] = 200
        bench.profile |= {"headers": {"X-Run": "{{ run_id }}"}, "header_origins": elsewhere.url, "trace": True}
        result = bench.run(f"- expect: {{no_text: Bye}}\n- request: {elsewhere.url}/x\n- request: {third_party.url}/x")
        assert outcome(result) == "healthy"
        assert [(hit.headers["X-Run"], hit.headers["traceparent"][:35]) for hit in elsewhere.hits] == [
            (result.run_id, f"00-{result.trace_id}")
        ] * 2
        assert [(hit.headers["X-Run"], hit.headers["traceparent"]) for hit in third_party.hits] == [(None, None)] * 2
