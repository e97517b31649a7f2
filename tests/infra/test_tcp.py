import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.bench import outcome
from tests.support.server import Server


@contextmanager
def closing_at_once(greeting=b""):
    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connection.sendall(greeting)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("written", ["127.0.0.1:{}", "tcp://LocalHost:{}", "' 127.0.0.1 : {} '"])
def test_an_open_port_passes_and_is_sent_nothing(bench, site, written):
    result = bench.run(f"tcp: {written.format(site.server_port)}")
    assert (outcome(result), result.steps[0].proof, site.hits) == ("healthy", "proved", [])
    assert result.steps[0].timings.connect_ms is not None and result.requests[0].endswith(" answered")


def test_a_closed_port_is_an_outage_of_its_own_and_not_the_sites(bench, closed_port, notices):
    result = bench.run(f"tcp: {closed_port}")
    assert (outcome(result), result.steps[0].origin) == ("unreachable", closed_port)
    [notice] = notices(result)
    assert "DOWN" in notice.subject and f"Could not reach {closed_port}: the connection was refused." in notice.body


def test_a_port_that_never_accepts_times_out(bench):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        result = bench.run(f"tcp: 127.0.0.1:{full.getsockname()[1]}", step_timeout="300ms")
    assert outcome(result) == "unreachable" and "timed out" in result.health_description


def test_a_proxy_with_nothing_behind_it_is_no_pass(bench):
    with closing_at_once() as address:
        assert outcome(bench.run(f"tcp: {address}")) == "server_error"
        assert outcome(bench.run(f"tcp: {{address: '{address}', may_close: true}}")) == "healthy"
    with closing_at_once(b"220 ready\r\n") as address:
        assert outcome(bench.run(f"tcp: {address}")) == "healthy"


def test_each_value_is_a_check_and_one_that_is_no_address_blames_no_site(bench, site, closed_port):
    places = [f"127.0.0.1:{site.server_port}", closed_port, "127.0.0.1"]
    results = bench.run_all("tcp: '{{ place }}'", for_each={"place": places})
    assert list(map(outcome, results)) == ["healthy", "unreachable", "bad_step"]


def test_a_lost_network_is_the_monitors_own_trouble(bench, closed_port):
    bench.settings["connectivity"] = [f"http://{closed_port}"]
    assert outcome(bench.run(f"tcp: {closed_port}")) == "monitor_offline"


def test_with_no_profile_the_alert_services_show_that_too_whatever_else_passes_meanwhile(bench, site):
    def run(flow):
        project = load_project(bench.root)
        runner = Runner(project, pool=bench.pool)
        result = runner.run(*project.checks([flow]))
        runner.reference_hosts.close()
        return outcome(result)

    with Server() as database, Server() as webhook:
        bench.settings["alerts"] = {"apprise": [webhook.url]}
        bench.write(f"tcp: 127.0.0.1:{database.server_port}", profile=None)
        (bench.root / "flows/near.yaml").write_text(f"steps: [tcp: '127.0.0.1:{site.server_port}']")
        assert run("check") == "healthy"
    assert (run("near"), run("check")) == ("healthy", "monitor_offline")
