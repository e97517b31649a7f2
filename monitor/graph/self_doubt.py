"""Gathering what `rules.own_trouble` needs, once a step has failed. A step that passes pays nothing for it."""

import contextlib
import hashlib
import time

import psutil

from monitor.browser.errors import BrowserFailed, CommandFailed, Unresponsive
from monitor.domain import awake
from monitor.domain.traffic import Request
from monitor.domain.verdict import Finding, Verdict
from monitor.graph import sessions
from monitor.graph.context import StepRun
from monitor.net import reach
from monitor.rules import own_trouble
from monitor.rules.own_trouble import Answer

# Less than a fifteenth of a core is starvation, if it lasts: a moment's crowding must not excuse an outage.
_WORK, _TIME_FOR_IT = 0.1, 1.5  # seconds


def doubted(finding: Finding, step_run: StepRun) -> Finding:
    attempt = step_run.attempt
    lost = awake.lost() - attempt.lost_before
    if lost >= awake.STALL and own_trouble.could_be_a_pause(finding, used_code=bool(attempt.vault.code_spent_until)):
        return own_trouble.paused(finding, lost)
    if finding.cause.verdict != Verdict.UNHEALTHY:
        return finding
    if ours := sessions.lapse(finding, step_run) or _network_trouble(finding, step_run):
        return ours
    if own_trouble.could_be_a_stall(finding) and (how := _held_back()):
        return own_trouble.stalled(finding, how)
    return finding


def _network_trouble(finding: Finding, step_run: StepRun) -> Finding | None:
    requests = _sites_requests(step_run)
    if failure := own_trouble.proxy_failure(finding, requests):
        return failure
    if not own_trouble.could_be_our_network(finding, requests):
        return None
    attempt = step_run.attempt
    if attempt.witnesses and not own_trouble.met_gateway(requests):  # a gateway's error is an answer
        answering = reach.answering(attempt.witnesses, one_is_enough=True)
        attempt.evidence.trace("connectivity", asked=len(attempt.witnesses), answered=bool(answering))
        if not answering:
            return own_trouble.no_witness_answers(finding)
    return own_trouble.cut_off(finding, requests, _ask_around(step_run))


def _sites_requests(step_run: StepRun) -> list[Request]:
    """A third party that our network blocks says nothing of the way to the site."""
    attempt = step_run.attempt
    if not step_run.step.needs_browser or not attempt.has_browser:
        return step_run.http_requests
    caused = step_run.caused_by(attempt.interactions[max(step_run.first_interaction - 1, 0) :])
    pages = [one for one in attempt.tab.requests if one.top and one.started >= step_run.previous_look]
    return [*pages, *(one for one in caused if one.top or one.writes or attempt.site.is_home(one.origin))]


def _ask_around(step_run: StepRun) -> list[Answer]:
    """As the step did, since that proxy and resolver are the ones in question. A browser that fails proves nothing."""
    attempt = step_run.attempt
    answers: list[Answer] = []
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        for number, url in enumerate(attempt.connectivity, start=1):
            answers.append((attempt.tab if step_run.step.needs_browser else attempt.client).answer_of(url))
            attempt.evidence.trace("connectivity", address=number, answer=answers[-1])
            if own_trouble.is_way_out(answers[-1]):
                break
    return answers


def _held_back() -> str | None:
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
