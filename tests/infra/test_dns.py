import socket
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import dns.message
import dns.query
import dns.rcode
import dns.rrset
import pytest

from monitor.domain.site import Site
from monitor.domain.vault import Vault
from monitor.domain.verdict import StepFailed
from monitor.engine.step_run import StepRun
from monitor.net import lookup
from monitor.net.client import Client
from monitor.steps.dns import Dns
from tests.support.bench import outcome
from tests.support.dnsmasq import PROGRAM, dnsmasq

pytestmark = pytest.mark.skipif(not PROGRAM, reason="dnsmasq is not installed")
KEY = "MIIBIjANBg" * 20
RECORDS = [
    "--local=/example.com/",
    "--host-record=example.com,192.0.2.1,2001:db8::1",
    "--host-record=xn--bcher-kva.example.com,192.0.2.2",
    "--cname=www.example.com,example.com",
    "--mx-host=example.com,mail.example.com,10",
    "--mx-host=example.com,backup.example.com,20",
    "--txt-record=example.com,v=spf1 mx -all",
    "--txt-record=_dmarc.example.com,v=DMARC1; ,p=reject",
    *(f"--txt-record=big.example.com,{number}{KEY},{KEY}" for number in range(5)),
    "--srv-host=_sip._tcp.example.com,sip.example.com,5060,1,5",
    "--caa-record=example.com,0,issue,ca.example.net",
]


@contextmanager
def upstream(code, alias=None):
    """A name server for dnsmasq to ask, which answers with this code, or with None never does."""

    def serve():
        with suppress(OSError, dns.exception.DNSException):
            while code is not None:
                question, _, sender = dns.query.receive_udp(listener)
                answer = dns.message.make_response(question)
                answer.set_rcode(code)
                if alias:
                    answer.answer.append(dns.rrset.from_text(question.question[0].name, 60, "IN", "CNAME", alias))
                listener.sendto(answer.to_wire(), sender)

    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1#{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def server():
    with (
        upstream(dns.rcode.SERVFAIL) as broken,
        upstream(None) as dead,
        dnsmasq(*RECORDS, f"--server=/broken.example/{broken}", f"--server=/dead.example/{dead}") as address,
    ):
        yield address


def steps(server, *written):
    return [{"dns": {"name": "example.com", "server": server} | options} for options in written]


def test_records_match_as_people_write_them(bench, server):
    result = bench.run(
        steps(
            server,
            {},
            {"name": "WWW.Example.com.", "expect": "192.0.2.1"},
            {"name": "bücher.example.com", "expect": "192.0.2.2"},
            {"type": "aaaa", "expect": "2001:0DB8:0:0::1"},
            {"name": "www.example.com", "type": "CNAME", "expect": "Example.COM."},
            {"type": "mx", "expect": ["MAIL.example.com", "20  backup.example.com."]},
            {"type": "TXT", "expect": "v=spf1 mx -all"},
            {"name": "_dmarc.example.com", "type": "TXT", "expect": ["v=DMARC1; p=reject", '"v=DMARC1; p=" "reject"']},
            {"name": "big.example.com", "type": "TXT", "expect": f"4{KEY}{KEY}"},  # too long for one packet
            {"name": "_sip._tcp.example.com", "type": "SRV", "expect": ["sip.example.com", "5060 sip.example.com"]},
            {"type": "CAA", "expect": ["ca.example.net", '0 issue "ca.example.net"']},
            {"name": "192.0.2.1", "expect": "example.com"},
            {"server": server.replace("127.0.0.1", "localhost")},
        )
    )
    assert outcome(result) == "healthy" and {step.proof for step in result.steps} == {"proved"}


@pytest.mark.parametrize(
    ("options", "cause", "said"),
    [
        ({"name": "gone.example.com"}, "no_such_name", "gone.example.com does not exist"),
        ({"name": "_dmarc.example.com", "type": "MX"}, "no_such_record", "has no MX record"),
        ({"name": "broken.example"}, "dns_failed", "answered SERVFAIL"),
        ({"name": "other.example"}, "dns_failed", "answered REFUSED"),
        ({"name": "dead.example"}, "timeout", "No answer for dead.example A came from the DNS server 127.0.0.1"),
        ({"expect": "192.0.2.10"}, "expectation_failed", 'it has "192.0.2.1"'),
        ({"type": "MX", "expect": "20 mail.example.com"}, "expectation_failed", '"10 mail.example.com"'),
        ({"type": "MX", "expect": ["mail.example.com", "example.com"]}, "expectation_failed", 'lacks MX "example.com"'),
        ({"type": "TXT", "expect": "v=spf1 mx"}, "expectation_failed", '"v=spf1 mx -all"'),
        ({"name": "big.example.com", "type": "TXT", "expect": f"4{KEY}{KEY}".lower()}, "expectation_failed", "lacks"),
    ],
)
def test_each_way_of_failing_is_told_apart(bench, server, notices, options, cause, said):
    result = bench.run(steps(server, options), step_timeout="300ms" if cause == "timeout" else "20s")
    assert (result.verdict, outcome(result)) == ("unhealthy", cause)
    assert said in notices(result)[0].body


def test_a_lost_network_explains_silence_but_not_an_answer(bench, server, closed_port):
    bench.settings["connectivity"] = [f"http://{closed_port}"]
    silent = bench.run(steps(server, {"name": "dead.example"}), step_timeout="300ms")
    gone = bench.run(steps(server, {"name": "gone.example.com"}))
    assert (outcome(silent), outcome(gone)) == ("monitor_offline", "no_such_name")


def test_an_answer_that_cannot_be_used_is_not_taken_for_silence(bench):
    with upstream(dns.rcode.NOERROR, alias="example.com.") as address:
        result = bench.run(steps(address.replace("#", ":"), {}))
    assert outcome(result) == "dns_failed" and "aliases that never end" in result.health_description


@pytest.mark.parametrize(
    ("of_the_root", "cause"),
    [(dns.rcode.NOERROR, "dns_failed"), (dns.rcode.SERVFAIL, "monitor_offline"), (None, "monitor_offline")],
)
def test_the_monitors_own_resolver_is_blamed_if_it_fails_for_the_root_too(monkeypatch, of_the_root, cause):
    """This takes the step in this process, since a worker would ask the machine's real resolver."""
    site = Site(url="")
    attempt = SimpleNamespace(vault=Vault(site), client=Client(site, Vault(site), lambda: None), deadline=10**12)
    step = Dns(name="dns", timeout=1, host="broken.example", type=None, expect=(), server=None)
    step_run = StepRun(attempt=attempt, step=step, following=None, ladder=None, first_interaction=0, previous_look=0)
    with (
        upstream(of_the_root) as root,
        upstream(dns.rcode.SERVFAIL) as broken,
        dnsmasq(f"--server={root}", f"--server=/broken.example/{broken}") as address,
        pytest.raises(StepFailed) as failed,
    ):
        monkeypatch.setattr(lookup, "own_resolver", lambda: lookup.resolver_at(["127.0.0.1"], int(address[10:])))
        step.run(step_run)
    assert failed.value.finding.cause == cause
