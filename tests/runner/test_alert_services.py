"""With no `connectivity`, the services that alerts go through tell a lost network from a site that is away.

Only loopback addresses are ever connected to. The others here are read, and never tried.
"""

import socket
from contextlib import suppress

import pytest

from monitor.config.project import load_project
from monitor.net import reach
from monitor.runner import reference_hosts
from monitor.runner.reference_hosts import addresses_of
from monitor.runner.runner import Runner
from tests.support.bench import outcome
from tests.support.pages import page

TOPIC = "arn:aws:sns:eu-west-1:123456789012:alerts"


@pytest.fixture
def service():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture
def run(bench, site, service):
    site.routes["/"] = page("Hello")
    bench.settings["alerts"] = {"apprise": [f"json://127.0.0.1:{service.getsockname()[1]}/s3cret-path"]}

    def run(step="request: /"):
        bench.write(step)
        project = load_project(bench.root)
        runner = Runner(project, pool=bench.pool)
        result = runner.run(*project.checks())
        runner.reference_hosts.close()
        return outcome(result)

    return run


@pytest.mark.parametrize("step", ["request: /", "expect: Hello"])
def test_a_site_and_an_alert_service_that_fall_silent_together_are_our_own_network(bench, site, service, run, step):
    assert run(step) == "healthy"
    site.stop()
    assert run(step) == "unreachable"
    service.setblocking(False)
    sent = []
    with suppress(BlockingIOError):
        while True:
            with service.accept()[0] as connection:
                sent.append(connection.recv(100))
    service.close()
    assert (run(step), sent, b"s3cret" in bench.stored()) == ("monitor_offline", [b"", b""], False)


def test_the_endpoint_of_sns_is_asked_too(bench, site, service, run):
    bench.settings["alerts"] = {}
    endpoint = f"http://127.0.0.1:{service.getsockname()[1]}"
    (bench.root / ".env").write_text(f"SNS_TOPIC_ARN={TOPIC}\nAWS_ENDPOINT_URL={endpoint}")
    assert run() == "healthy"
    site.stop()
    service.close()
    assert run() == "monitor_offline"
    bench.settings["connectivity"] = []
    assert run() == "unreachable"


@pytest.mark.parametrize("passes_before", [0, 1], ids=["it never worked", "it went down earlier"])
def test_a_service_that_was_down_at_the_sites_last_pass_hides_no_outage(site, service, run, passes_before):
    assert [run() for _ in range(passes_before)] == ["healthy"] * passes_before
    service.close()
    assert run() == "healthy"
    site.stop()
    assert run() == "unreachable"


def test_a_service_on_a_monitored_site_hides_no_outage(bench, site, run):
    bench.settings["alerts"] = {"apprise": [site.url.replace("http://127.0.0.1", "json://localhost") + "/hook"]}
    assert run() == "healthy"
    site.stop()
    assert run() == "unreachable"


def test_an_outage_stands_while_another_site_answers(bench, site, elsewhere, service, run):
    bench.write("request: /")
    (bench.root / "profiles/other.yaml").write_text(f"url: {elsewhere.url}")
    assert run() == "healthy"
    site.stop()
    service.close()
    assert run() == "unreachable"
    elsewhere.stop()
    assert run() == "monitor_offline"


def test_an_answer_from_the_site_stands_whatever_the_services_do(site, service, run):
    assert run() == "healthy"
    service.close()
    for status in (500, 503):
        site.routes["/"] = status
        assert run() == "server_error"


def test_addresses_come_from_every_alerts_block_and_a_token_is_never_taken_for_a_host(bench):
    bench.settings["alerts"] = {"sns_topic_arn": TOPIC, "apprise": ["slack://T0KEN/A/B", "${MISSING}", "new://T0KEN"]}
    bench.settings["heartbeat"] = {"url": "https://beat.example/s3cret"}
    bench.profile["alerts"] = {"apprise": ["mailtos://me:pw@acme.example?smtp=mx.example", "ntfy://s3cret-topic"]}
    bench.write("request: /", alerts={"apprise": ["jsons://hook.example:8443/s3cret", "json://bad:port"]})
    assert set(addresses_of(load_project(bench.root))) == {
        ("sns.eu-west-1.amazonaws.com", 443),
        ("hooks.slack.com", 443),
        ("beat.example", 443),
        ("mx.example", 587),
        ("hook.example", 8443),
    }


@pytest.mark.parametrize(
    ("site_host", "asked"),
    [
        ("127.0.0.1", ["localhost"]),
        ("shop.example.com", ["chat.example.net"]),
        ("10.0.0.5", ["chat.example.net", "10.0.0.9"]),
    ],
)
def test_only_a_service_that_is_as_far_away_as_the_site_counts(monkeypatch, site_host, asked):
    known = {"shop.example.com": "1.0.0.1", "chat.example.net": "1.0.0.2", "localhost": "127.0.0.1"}
    monkeypatch.setattr(reach, "_resolve", lambda host: [known.get(host, host)])
    services = [(host, 25) for host in ("localhost", "chat.example.net", "hooks.example.com", "10.0.0.9")]
    sites = [(site_host, 443), ("shop.example.com", 443)]
    assert [host for host, _ in reference_hosts.informative(services, sites[0], sites)] == asked
