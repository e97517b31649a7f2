import pytest

from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import own_trouble

REFUSED, NO_PROXY = "net::ERR_CONNECTION_REFUSED", "net::ERR_PROXY_CONNECTION_FAILED"


def sent(answer):
    outcome = {"status": answer} if isinstance(answer, int) else {"error": answer}
    return Request(
        method="POST", url="https://example.com/chat", origin="https://example.com", started=1, ended=2, **outcome
    )


@pytest.mark.parametrize(
    ("cause", "got", "elsewhere", "expected"),
    [
        (Cause.UNREACHABLE, [REFUSED], [], None),
        (Cause.UNREACHABLE, [REFUSED], [REFUSED], Cause.MONITOR_OFFLINE),
        (Cause.UNREACHABLE, [REFUSED], [REFUSED, 404], None),
        (Cause.UNREACHABLE, [REFUSED], ["net::ERR_CERT_AUTHORITY_INVALID"], None),
        (Cause.EXPECTATION_FAILED, [200, NO_PROXY], [], Cause.PROXY_FAILED),
        (Cause.EXPECTATION_FAILED, [200, REFUSED], ["no answer"], Cause.MONITOR_OFFLINE),
        (Cause.EXPECTATION_FAILED, [200], [REFUSED], None),
        (Cause.REQUEST_REFUSED, [407], [], Cause.PROXY_FAILED),
        (Cause.SERVER_ERROR, [500, NO_PROXY], [REFUSED], None),
        (Cause.SERVER_ERROR, [502], [REFUSED], None),
        (Cause.SERVER_ERROR, [502], [502], Cause.MONITOR_OFFLINE),
        (Cause.SERVER_ERROR, [502], [200], None),
        (Cause.NO_REPLY, [200], [REFUSED], Cause.MONITOR_OFFLINE),
    ],
)
def test_whose_failure_it_is(cause, got, elsewhere, expected):
    finding, requests = Finding(cause, "It failed."), list(map(sent, got))
    ours = own_trouble.proxy_failure(finding, requests)
    if not ours and own_trouble.could_be_our_network(finding, requests):
        ours = own_trouble.cut_off(finding, requests, elsewhere)
    assert (ours.cause if ours else None) == expected


def test_a_stall_does_not_excuse_what_the_site_itself_said():
    excused = {cause for cause in Cause if own_trouble.could_be_a_pause(Finding(cause, ""), used_code=False)}
    assert {Cause.TIMEOUT, Cause.NO_REPLY, Cause.LOGIN_FAILED} <= excused
    assert not excused & {Cause.SERVER_ERROR, Cause.LOGIN_REJECTED, Cause.RATE_LIMITED, Cause.BOT_CHECK}
