"""Requests to the operator's own services follow the environment's proxies and authorities."""

import logging

import httpx2 as httpx
import pytest

from monitor.net.reach import NoAnswer
from monitor.net.services import status_of
from tests.store.results import failed
from tests.support.authority import Authority
from tests.support.proxy import Gateway
from tests.support.server import Server


def get(url, **options):
    return status_of(httpx.Request("GET", url), httpx.Timeout(20), **options)


def test_a_private_authority_is_trusted_only_where_apprise_would_trust_it(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    with Server("localhost", tls=authority.serving()) as server:
        server.routes["/s3cret"] = 200
        with pytest.raises(NoAnswer, match=r"^it could not be reached \(ConnectError\)$"):
            get(f"{server.url}/s3cret")
        assert get(f"{server.url}/s3cret", verify=False) == 200
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.path))
        assert get(f"{server.url}/s3cret") == 200


@pytest.mark.parametrize(
    "settings", ["alerts: {apprise: ['URL/hook']}", "alerts: {apprise: []}\nheartbeat: {url: 'URL/hook'}"]
)
def test_webhooks_and_the_heartbeat_trust_the_authority_that_the_env_file_names(watched, settings):
    authority = Authority(watched.root)
    with Server("localhost", tls=authority.serving()) as server:
        server.routes["/hook"] = 200
        watched.write("synthmon.yaml", settings.replace("URL", server.url))
        watched.commit(failed())
        watched.watcher().drain()
        assert server.hits == []
        watched.write(".env", f"REQUESTS_CA_BUNDLE={authority.path.relative_to(watched.root)}")
        watched.wait(minutes=1)
        watched.watcher().drain()
        assert len(server.hits) == 1


def test_a_missing_file_of_authorities_is_logged_and_the_usual_ones_still_hold(tmp_path, monkeypatch, caplog):
    authority = Authority(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.path))
    with Server("localhost", tls=authority.serving()) as server:
        server.routes["/"] = 200
        assert get(server.url, ca=tmp_path / "gone.pem") == 200
    assert "gone.pem cannot be used" in caplog.text


def test_each_redirect_takes_its_own_route(site, monkeypatch):
    site.routes["/"] = lambda request: request.answer(302, headers={"Location": "http://hooks.test/ping"})
    site.routes["/ping"] = 200
    with Gateway("robot:password") as gateway:
        gateway.hosts["hooks.test"] = site
        monkeypatch.setenv("http_proxy", gateway.url.replace("//", "//robot:password@"))
        assert (get(site.url), get(site.url, redirects=1)) == (302, 200)
        assert gateway.asked == ["http://hooks.test/ping"]


def test_an_account_in_the_address_is_sent_and_nothing_is_logged(site, caplog):
    caplog.set_level(logging.DEBUG)
    get(site.url.replace("//", "//u:gate@") + "/s3cret")
    assert site.hits[0].headers["Authorization"] == "Basic dTpnYXRl" and "s3cret" not in caplog.text


def test_it_says_what_it_accepts_since_a_firewall_may_refuse_a_request_that_does_not(site):
    get(site.url)
    assert site.hits[0].headers.get("Accept") == "*/*"
