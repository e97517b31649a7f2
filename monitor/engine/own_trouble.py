"""Whether a failure is the monitor's own: it was paused, starved or cut off. A step that passes pays nothing for it.

Every failed step is looked at here before the site is blamed, because such a monitor sees just what an outage looks
like.
"""

import contextlib
import hashlib
import time
from collections.abc import Sequence

import psutil

from monitor.browser.devtools import BrowserFailed, CommandFailed, Unresponsive
from monitor.domain import awake, statuses
from monitor.domain.text import seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import OF_A_JOB, Cause, Finding, Verdict
from monitor.engine import shared_session
from monitor.engine.step_run import StepRun
from monitor.net import reach

# Less than a fifteenth of a core is starvation, if it lasts: a moment's crowding must not hide an outage.
_WORK, _TIME_FOR_IT = 0.1, 1.5  # seconds
Answer = int | str  # an HTTP status, or the browser's error
_OF_A_PROXY = ("ERR_PROXY_", "ERR_SOCKS_CONNECTION_FAILED", "ERR_NO_SUPPORTED_PROXIES", "ERR_MANDATORY_PROXY_")
_OF_A_TUNNEL = ("ERR_TUNNEL_CONNECTION_FAILED", "ERR_SOCKS_CONNECTION_HOST_UNREACHABLE")
_OF_A_PEER = ("ERR_CERT_", "ERR_SSL_", "ERR_INVALID_HTTP_RESPONSE", "ERR_UNSAFE_REDIRECT")  # so something was reached
_GATEWAY = (502, 503, 504)  # which is also how a proxy says that it has no way out
_PROXY_AUTH = 407
_OF_SILENCE = (Cause.UNREACHABLE, Cause.TIMEOUT, Cause.NO_REPLY)
_ANSWERED_BY_THE_SITE = (Cause.SERVER_ERROR, Cause.LOGIN_REJECTED)


def unless_own_trouble(finding: Finding, step_run: StepRun) -> Finding:
    """Returns a step's failure as it is, or as the monitor's own if that could explain it."""
    if finding.cause in OF_A_JOB:
        return finding
    attempt = step_run.attempt
    lost = awake.lost() - attempt.lost_before
    if lost >= awake.STALL and could_be_a_pause(finding, used_code=bool(attempt.vault.code_spent_until)):
        return _instead(finding, Cause.MONITOR_STALLED, f"The monitor was paused for {seconds(lost)}")
    if finding.cause.verdict != Verdict.UNHEALTHY:
        return finding
    if ours := shared_session.lapse(finding, step_run) or _network_trouble(finding, step_run):
        return ours
    if _could_be_a_stall(finding) and (how := _how_stalled()):
        return _instead(finding, Cause.MONITOR_STALLED, f"The monitor {how}")
    return finding


def _network_trouble(finding: Finding, step_run: StepRun) -> Finding | None:
    requests = _sites_requests(step_run)
    if failure := proxy_failure(finding, requests):
        return failure
    if not could_be_our_network(finding, requests):
        return None
    attempt = step_run.attempt
    if attempt.reference_hosts and not _met_gateway(requests):  # a gateway's error is an answer
        answering = reach.answering(attempt.reference_hosts, one_is_enough=True)
        attempt.evidence.trace("connectivity", asked=len(attempt.reference_hosts), answered=bool(answering))
        if not answering:
            why = "The monitor's own network is down: the services that it alerts through have stopped answering too"
            return _instead(finding, Cause.MONITOR_OFFLINE, why)
    return cut_off(finding, requests, _check_connectivity(step_run))


def _sites_requests(step_run: StepRun) -> list[Request]:
    """Returns the step's requests to the site. A blocked third party says nothing of the way there."""
    attempt = step_run.attempt
    if not step_run.step.needs_browser or not attempt.has_browser:
        return step_run.http_requests
    caused = step_run.caused_by(step_run.recent_interactions)
    own = [request for request in caused if request.top or request.writes or attempt.site.is_home(request.origin)]
    return [*step_run.pages_requested, *own]


def _check_connectivity(step_run: StepRun) -> list[Answer]:
    """Asks the `connectivity` addresses through the step's proxy and resolver. A failing browser gives no answer."""
    attempt = step_run.attempt
    answers: list[Answer] = []
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        for number, url in enumerate(attempt.connectivity, start=1):
            answers.append((attempt.tab if step_run.step.needs_browser else attempt.client).answer_of(url))
            attempt.evidence.trace("connectivity", address=number, answer=answers[-1])
            if _got_through(answers[-1]):
                break
    return answers


def _how_stalled() -> str | None:
    started, used = time.monotonic(), time.process_time()
    while time.process_time() - used < _WORK:
        hashlib.sha256(bytes(500_000))  # work that leaves the interpreter to the other attempts in this process
        if time.monotonic() - started > _TIME_FOR_IT:
            return "is starved of processor time"
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.status() == psutil.STATUS_STOPPED:
                return "has a browser process that is paused"
    return None


def _could_be_a_stall(finding: Finding) -> bool:
    return finding.cause.verdict == Verdict.UNHEALTHY and finding.cause not in _ANSWERED_BY_THE_SITE


def could_be_a_pause(finding: Finding, *, used_code: bool) -> bool:
    """Whether a pause could explain it. A one-time code runs out meanwhile, as do a library's time limits."""
    code_ran_out = used_code and finding.cause == Cause.LOGIN_REJECTED
    return _could_be_a_stall(finding) or code_ran_out or finding.cause in (Cause.BROWSER_FAILED, Cause.MODEL_FAILED)


def proxy_failure(finding: Finding, requests: Sequence[Request]) -> Finding | None:
    """Blames the monitor's proxy if that failed. `requests` are the site's own, in the step that failed."""
    if finding.cause == Cause.SERVER_ERROR and any(_is_sites_error(request) for request in requests):
        return None
    for request in requests:
        if request.status == _PROXY_AUTH:
            return _instead(finding, Cause.PROXY_FAILED, "The monitor's proxy asks for a password (407)")
        if _is_one_of(request.error, _OF_A_PROXY):
            return _instead(finding, Cause.PROXY_FAILED, f"The monitor's proxy failed ({request.error})")
    return None


def could_be_our_network(finding: Finding, requests: Sequence[Request]) -> bool:
    if finding.cause == Cause.BAD_CERTIFICATE or any(_is_sites_error(request) for request in requests):
        return False
    got_no_answer = any(request.broken or not request.answered for request in requests)
    return finding.cause in _OF_SILENCE or got_no_answer or _met_gateway(requests)


def _got_through(answer: Answer) -> bool:
    """Whether the address itself answered, even if with a 404."""
    return answer not in (_PROXY_AUTH, *_GATEWAY) if isinstance(answer, int) else _is_one_of(answer, _OF_A_PEER)


def cut_off(finding: Finding, requests: Sequence[Request], answers: Sequence[Answer]) -> Finding | None:
    """Blames the monitor's network if the `answers` of the `connectivity` addresses, which may be none, show that."""
    if any(map(_got_through, answers)):
        return None
    if _met_gateway(requests) and not any(answer in _GATEWAY for answer in answers):
        return None  # that came from the site's side, so we reached it
    if answers:
        why = f"The monitor's own network is down: no `connectivity` address answers either ({answers[0]})"
        return _instead(finding, Cause.MONITOR_OFFLINE, why)
    if tunnel := next((request for request in requests if _is_one_of(request.error, _OF_A_TUNNEL)), None):
        description = (
            f"The monitor's proxy would not connect to {tunnel.origin}. The proxy or the site may be down: set "
            "`connectivity` in synthmon.yaml, so that synthmon can tell which."
        )
        return Finding(Cause.TUNNEL_FAILED, description, "an answer", tunnel.error)
    return None


def _instead(finding: Finding, cause: Cause, why: str) -> Finding:
    return Finding(cause, f"{why}, so the site may be fine. What it saw: {finding.description}")


def _is_sites_error(request: Request) -> bool:
    return statuses.is_server_error(request.status) and request.status not in _GATEWAY


def _met_gateway(requests: Sequence[Request]) -> bool:
    return any(request.status in _GATEWAY for request in requests)


def _is_one_of(error: str | None, codes: Sequence[str]) -> bool:
    return any(code in (error or "") for code in codes)
