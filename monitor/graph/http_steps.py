"""`request` and `certificate`, which need no browser."""

import contextlib
from datetime import UTC, datetime

import httpx2 as httpx
from w3lib.encoding import html_to_unicode

from monitor.checks.responses import Response
from monitor.domain import awake
from monitor.domain.result import Timings
from monitor.domain.steps import Certificate, HttpRequest
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph import sending
from monitor.graph.context import StepRun
from monitor.net import errors, tls
from monitor.net.client import chunks_of
from monitor.net.errors import NoAnswer, TooLarge
from monitor.rules import certificates, responses
from monitor.rules.certificates import Chain
from monitor.rules.responses import Answered

_TO_PROVE = "Give it an `expect` with `json` or `text` that only a working answer holds."


def run_request(step: HttpRequest, step_run: StepRun) -> None:
    began = awake.now()
    with sending.sent(step, step_run, step_run.timeout) as response:
        body = read_body(step, response)
        took = awake.now() - began
    seen = answered(step, step_run, response, body)
    # Before it is judged, so that a cleanup can remove what was made even if the answer is wrong.
    values = {variable: value for variable, value in seen.captured.items() if isinstance(value, str)}
    for variable, value in values.items():
        step_run.attempt.vault.scrub.add(variable.name, value if variable.secret else None)
    for variable, value in values.items() if not responses.is_refusal(seen) else ():
        step_run.capture(variable, value)
    step_run.rulings.append(step_run.judge(responses.RULES, seen))
    step_run.to_prove = _TO_PROVE
    if step.slow_after and took > step.slow_after:
        allowed, shown = (f"{amount * 1000:,.0f} ms" for amount in (step.slow_after, took))
        description = f"{seen.asked.line} took {shown}, which is over the {allowed} allowed."
        step_run.degraded = Finding(Cause.SLOW, description, f"at most {allowed}", shown)


def read_body(step: HttpRequest, response: httpx.Response) -> bytes:
    """Raises TooLarge, unless the status has already said that the site is failing."""
    body = bytearray()
    try:
        for chunk in chunks_of(response):
            body += chunk
    except TooLarge:
        if responses.has_status(step.expect, response.status_code):
            raise
    return bytes(body)


def answered(step: HttpRequest, step_run: StepRun, response: httpx.Response, body: bytes) -> Answered:
    attempt = step_run.attempt
    _, text = html_to_unicode(response.headers.get("Content-Type"), body)
    attempt.vault.scrub.learn_from([text])
    return Answered(
        asked=attempt.client.latest,
        last=attempt.client.requests[-1],
        response=Response(response.status_code, dict(response.headers), text),
        vault=attempt.vault,
        expect=step.expect,
        variables=step.variables,
        has_credentials=sending.has_credentials(step, attempt),
        sent_password=step.sends_password,
    )


def run_certificate(step: Certificate, step_run: StepRun) -> None:
    attempt, client = step_run.attempt, step_run.attempt.client
    url, limit = (
        httpx.URL(sending.absolute(step.url or "/", attempt)),
        sending.within_the_flow(step_run.timeout, attempt),
    )
    host = attempt.vault.scrub(url.host)
    if url.scheme != "https":
        description = f"The monitor stopped: http://{host} has no certificate. Give the step an https:// `url`."
        raise StepFailed(Finding(Cause.BAD_STEP, description))

    def chain(issued: list[tls.Issued]) -> Chain:
        return Chain(host=host, certificates=issued, valid_for=step.valid_for, now=datetime.now(UTC))

    try:
        with client.recorded("TLS", str(url)):
            step_run.timings = client.timings
            verified = client.connect(url, limit, client.timings).certificates()
    except NoAnswer as error:
        if error.code != errors.BAD_CERTIFICATE:
            raise StepFailed(sending.unanswered(error, client.requests[-1], limit, attempt)) from None
        description = f"At {host}, {attempt.vault.scrub(str(error))}."
        with contextlib.suppress(NoAnswer):
            refused = client.connect(url, limit, Timings()).certificates(tls.checking_nothing())
            description += f" It {chain(refused).ending}."
        raise StepFailed(Finding(Cause.BAD_CERTIFICATE, description, "a valid certificate", str(error))) from None
    step_run.rulings.append(step_run.judge(certificates.RULES, chain(verified)))
    step_run.degraded = certificates.ends_soon(chain(verified))
