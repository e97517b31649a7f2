"""Whether a failure is the monitor's own: it was paused, starved or cut off. Asked before a site is blamed."""

from collections.abc import Sequence

from monitor.domain import statuses
from monitor.domain.text import seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding, Verdict

Answer = int | str  # an HTTP status, or the browser's error

_OF_A_PROXY = ("ERR_PROXY_", "ERR_SOCKS_CONNECTION_FAILED", "ERR_NO_SUPPORTED_PROXIES", "ERR_MANDATORY_PROXY_")
_OF_A_TUNNEL = ("ERR_TUNNEL_CONNECTION_FAILED", "ERR_SOCKS_CONNECTION_HOST_UNREACHABLE")
_OF_A_PEER = ("ERR_CERT_", "ERR_SSL_", "ERR_INVALID_HTTP_RESPONSE", "ERR_UNSAFE_REDIRECT")  # so something was reached
_GATEWAY = (502, 503, 504)  # which is also how a proxy says that it has no way out
_PROXY_AUTH = 407
_OF_SILENCE = (Cause.UNREACHABLE, Cause.TIMEOUT, Cause.NO_REPLY)
_SAID_BY_THE_SITE = (Cause.SERVER_ERROR, Cause.LOGIN_REJECTED)


def could_be_a_stall(finding: Finding) -> bool:
    return finding.cause.verdict == Verdict.UNHEALTHY and finding.cause not in _SAID_BY_THE_SITE


def could_be_a_pause(finding: Finding, *, used_code: bool) -> bool:
    """A one-time code runs out while we are paused, and so do a library's own time limits."""
    code_ran_out = used_code and finding.cause == Cause.LOGIN_REJECTED
    return could_be_a_stall(finding) or code_ran_out or finding.cause in (Cause.BROWSER_FAILED, Cause.MODEL_FAILED)


def paused(finding: Finding, lost: float) -> Finding:
    return _instead(finding, Cause.MONITOR_STALLED, f"The monitor was paused for {seconds(lost)}")


def stalled(finding: Finding, how: str) -> Finding:
    return _instead(finding, Cause.MONITOR_STALLED, f"The monitor {how}")


def proxy_failure(finding: Finding, requests: Sequence[Request]) -> Finding | None:
    """`requests` are the site's own, in the step that failed."""
    if finding.cause == Cause.SERVER_ERROR and any(_is_sites_error(one) for one in requests):
        return None
    for request in requests:
        if request.status == _PROXY_AUTH:
            return _instead(finding, Cause.PROXY_FAILED, "The monitor's proxy asks for a password (407)")
        if _is_one_of(request.error, _OF_A_PROXY):
            return _instead(finding, Cause.PROXY_FAILED, f"The monitor's proxy failed ({request.error})")
    return None


def could_be_our_network(finding: Finding, requests: Sequence[Request]) -> bool:
    if finding.cause == Cause.BAD_CERTIFICATE or any(_is_sites_error(one) for one in requests):
        return False
    return finding.cause in _OF_SILENCE or any(map(_got_no_answer, requests)) or met_gateway(requests)


def is_way_out(answer: Answer) -> bool:
    """Any answer from the address itself will do, a 404 too."""
    return answer not in (_PROXY_AUTH, *_GATEWAY) if isinstance(answer, int) else _is_one_of(answer, _OF_A_PEER)


def cut_off(finding: Finding, requests: Sequence[Request], answers: Sequence[Answer]) -> Finding | None:
    """`answers` are those of the `connectivity` addresses, which may be none."""
    if any(map(is_way_out, answers)):
        return None
    if met_gateway(requests) and not any(answer in _GATEWAY for answer in answers):
        return None  # that came from the site's side, so we reached it
    if answers:
        why = f"The monitor's own network is down: no `connectivity` address answers either ({answers[0]})"
        return _instead(finding, Cause.MONITOR_OFFLINE, why)
    if tunnel := next((one for one in requests if _is_one_of(one.error, _OF_A_TUNNEL)), None):
        description = (
            f"The monitor's proxy would not connect to {tunnel.origin}. Either of them may be down: set "
            "`connectivity` in synthmon.yaml, so that synthmon can tell which."
        )
        return Finding(Cause.TUNNEL_FAILED, description, "an answer", tunnel.error)
    return None


def no_witness_answers(finding: Finding) -> Finding:
    why = "The monitor's own network is down: the services that it alerts through have stopped answering too"
    return _instead(finding, Cause.MONITOR_OFFLINE, why)


def _instead(finding: Finding, cause: Cause, why: str) -> Finding:
    return Finding(cause, f"{why}, so the site may be fine. What it saw: {finding.description}")


def _is_sites_error(request: Request) -> bool:
    return statuses.is_server_error(request.status) and request.status not in _GATEWAY


def met_gateway(requests: Sequence[Request]) -> bool:
    return any(request.status in _GATEWAY for request in requests)


def _got_no_answer(request: Request) -> bool:
    return request.broken or not request.answered


def _is_one_of(error: str | None, codes: Sequence[str]) -> bool:
    return any(code in (error or "") for code in codes)
