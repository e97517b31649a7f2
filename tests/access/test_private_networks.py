import socket

import pytest

from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.net.client import Client
from monitor.runner.pool import Pool
from tests.support.authority import Authority
from tests.support.bench import outcome
from tests.support.pages import page, with_login
from tests.support.proxy import Gateway, Proxy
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
        ("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "no valid certificate"),
        ("", "no valid certificate"),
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


NO_PROXY = (
    "plain.test, .dot.test *.star.test,port.test:8080,10.1.0.0/16,10.3.*,fd00::1,[fd00:1::]/32,straße.test,<local>,/"
)
DIRECT = (
    "plain.test a.plain.test dot.test a.dot.test star.test a.b.star.test port.test:8080 10.1.2.3 10.3.0.1 [fd00::1] "
    "[fd00:1::5] straße.test wiki a.localhost:8 127.0.0.2:8"
)
PROXIED = "notplain.test plain.test.other.test port.test 10.2.0.1 110.3.0.1 [fd00::2] strasse.test"


def test_the_browser_and_requests_read_the_environments_proxies_alike(bench, monkeypatch):
    """What goes directly goes nowhere, since neither the browser nor the client can resolve any of these hosts."""
    resolve = socket.getaddrinfo

    def only_the_proxy(host, *more, **options):
        if host != "127.0.0.1":
            raise socket.gaierror
        return resolve(host, *more, **options)

    with Proxy() as proxy, Proxy() as unused:
        for name, value in {"http_proxy": proxy.url, "all_proxy": unused.url, "no_proxy": NO_PROXY}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(socket, "getaddrinfo", only_the_proxy)
        hosts, profile = [*DIRECT.split(), *PROXIED.split()], Site(url=bench.site.url)
        client = Client(profile, Vault(profile), lambda: None)
        by_request = [host for host in hosts if client.answer_of(f"http://{host}/") == 502]
        script = f"""
            const asked = {hosts}.map(host => fetch(`http://${{host}}/`, {{mode: 'no-cors'}}).then(() => host, () => ''));
            Promise.all(asked).then(answered => did(answered.join(' '))).then(() => say('Finished'))"""
        bench.pool = Pool(1)
        try:
            result = bench.run("expect: Finished", page("Hello", script), step_timeout="10s")
        finally:
            bench.pool.close()
    assert result.verdict.ok, result.health_description
    assert not {"localhost", "127.0.0.1"} & {host for host, _ in proxy.asked}  # the driver is there
    assert (by_request, bench.site.posted("/did")[0].split()) == (PROXIED.split(), PROXIED.split())


@BOTH
def test_an_international_name_gets_its_headers_and_a_lookalike_does_not(bench, site, elsewhere, gateway, step):
    gateway.hosts |= {"xn--strae-oqa.test": site, "strasse.test": elsewhere}
    site.routes["/"] = lambda request: request.answer(302, headers={"Location": "http://strasse.test/"})
    elsewhere.routes["/"] = page("Hello")
    bench.profile |= {"url": "http://straße.test", "headers": {"X-Key": "open-sesame"}}
    bench.run(step)
    assert (site.hits[0].headers["X-Key"], elsewhere.hits[0].headers["X-Key"]) == ("open-sesame", None)


@pytest.mark.parametrize(
    ("host", "attribute"), [("wiki", ""), ("wiki", "; Domain=wiki"), ("wiki.local", ""), ("[::1]", "")]
)
def test_cookies_are_shared_whatever_the_hosts_name(bench, site, gateway, host, attribute):
    gateway.hosts[host.strip("[]")], bench.profile["url"] = site, f"http://{host}"
    site.routes |= {
        "/set": lambda request: request.answer(200, "Set", {"Set-Cookie": f"first=1{attribute}"}),
        "/": lambda request: request.answer(200, page("Hello"), {"Set-Cookie": f"second=2{attribute}"}),
        "/early": "Echo",
        "/echo": "Echo",
    }
    assert outcome(bench.run("- request: /set\n- request: /early\n- goto: /\n- request: /echo")) == "healthy"
    sent = {hit.path: sorted((hit.headers["Cookie"] or "").split("; ")) for hit in reversed(site.hits)}
    assert (sent["/early"], sent["/"], sent["/echo"]) == (["first=1"], ["first=1"], ["first=1", "second=2"])


@pytest.mark.parametrize(("scheme", "asked"), [("http", "http://[::1]:8443/"), ("https", "[::1]:8443")])
def test_an_ipv6_address_keeps_its_brackets_at_a_proxy(bench, gateway, scheme, asked):
    authority = Authority(bench.root)
    with Server(tls=authority.serving("::1") if scheme == "https" else None) as site:
        site.routes["/"], gateway.hosts["::1"] = "Hello", site
        bench.profile |= {"url": f"{scheme}://[::1]:8443", "ca": authority.path.name}
        assert (outcome(bench.run("request: /")), gateway.asked) == ("healthy", [asked])
