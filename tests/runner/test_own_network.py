"""The monitor's own proxy and network. No request leaves loopback: the proxy answers for the made-up hosts."""

import socket

import pytest

from monitor.runner.pool import Pool
from tests.support.bench import LOOPBACK_ONLY, outcome
from tests.support.pages import page
from tests.support.proxy import Proxy


@pytest.fixture
def nowhere():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_connectivity_tells_a_site_that_is_away_from_a_network_that_is(bench, site, elsewhere, nowhere):
    def verdict(url, *addresses):
        bench.profile["url"], bench.settings["connectivity"] = url, addresses
        return outcome(bench.run("expect: Hello"))

    assert verdict(nowhere) == "unreachable"
    assert verdict(nowhere, nowhere, elsewhere.url) == "unreachable"
    assert verdict(nowhere, nowhere) == "monitor_offline"
    site.routes["/"] = 503
    assert verdict(site.url, nowhere) == "server_error"
    site.routes["/"], elsewhere.hits = page("Hello"), []
    assert (verdict(site.url, elsewhere.url), elsewhere.hits) == ("healthy", [])


def test_a_proxys_trouble_is_not_the_sites_and_it_gets_no_password(bench):
    def verdict(url, *addresses):
        bench.profile["url"], bench.settings["connectivity"] = url, addresses
        return outcome(bench.run("expect: Hello"))

    bench.pool = Pool(1)
    try:
        with Proxy() as proxy:
            bench.settings["browser"] = {"args": [*LOOPBACK_ONLY, f"--proxy-server={proxy.url}"]}
            proxy.statuses = {"locked.test": 407, "up.test": 200}
            assert verdict("https://locked.test") == "proxy_failed"
            bench.profile["basic_auth"] = {"username": "staging", "password": "gatekeeper"}
            assert verdict("https://locked.test") == "proxy_failed"
            assert verdict("http://locked.test/#top") == "proxy_failed"
            assert proxy.asked and not any("authorization" in headers.lower() for _, headers in proxy.asked)
            assert verdict("https://away.test") == "tunnel_failed"
            assert verdict("https://away.test", "http://up.test") == "unreachable"
            assert verdict("https://away.test", "http://away-too.test") == "monitor_offline"
        assert verdict("https://up.test") == "proxy_failed"
    finally:
        bench.pool.close()
