"""Sends the HTTP request of a `request` step or of a chat's `api`, and puts a failure to answer into words."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import urldefrag, urlencode, urlsplit

import httpx2 as httpx
from w3lib.encoding import html_to_unicode

from monitor.browser import storage
from monitor.domain import awake
from monitor.domain.placeholders import in_address, in_json, is_only_a_name, placeholder
from monitor.domain.site import as_header, origin_of
from monitor.domain.text import quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.attempt import Attempt
from monitor.engine.polling import Poll
from monitor.engine.step_run import StepRun
from monitor.net import reach
from monitor.net.client import MAX_BODY, Client, Outgoing, TooLarge, Untrusted
from monitor.net.reach import NoAnswer
from monitor.net.responses import Response
from monitor.steps.request import HttpRequest, rules
from monitor.steps.request.rules import Answered

_TO_PROVE = "Give it an `expect` with `json` or `text` that only a working answer holds."
_TO_PROVE_WITHOUT_BODY = (
    "Its answer has no body, so check the outcome with another `request` that expects `json` or `text`."
)
_NOT_THERE = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_PASSWORD_FIELD = re.compile(r'password"?[=:]', re.IGNORECASE)


def run_request(step: HttpRequest, step_run: StepRun) -> None:
    if step.poll:
        _poll(step, step_run)
    else:
        _ask(step, step_run)


def _poll(step: HttpRequest, step_run: StepRun) -> None:
    poll = Poll(step_run)
    for _ in poll.tries():
        try:
            _ask(step, step_run)
            break
        except StepFailed as failed:
            step_run.attempt.interruption.sleep(poll.pause_after(failed.finding))
    step_run.degraded = poll.outage_on_the_way or step_run.degraded


def _ask(step: HttpRequest, step_run: StepRun) -> None:
    began, step_run.unmet = awake.now(), []
    with sent(step, step_run, step_run.timeout) as response:
        _withhold(step_run, next((variable.name for variable in step.variables if variable.secret), None))
        body = read_body(step, step_run.attempt.client, response)
        took = awake.now() - began
    seen = answered(step, step_run, response, body)
    # Before it is judged, so that a cleanup can remove what was made even if the answer is wrong.
    values = {variable: value for variable, value in seen.captured.items() if isinstance(value, str)}
    for variable, value in values.items():
        step_run.attempt.vault.scrub.add(variable.name, value if variable.secret else None)
    # The id in a refusal may be that of somebody else's record, which a cleanup would then remove.
    for variable, value in values.items() if not rules.is_refusal(seen) else ():
        step_run.capture(variable, value)
    _withhold(step_run, seen.missed_secret)
    try:
        step_run.conclude(rules.RULES, seen)
    except StepFailed as failed:
        step_run.unmet = seen.unmet
        finding = _with_address(failed.finding, step, seen, step_run.attempt)
        raise StepFailed(rules.with_reason(finding, seen)) from None
    if body.strip():
        step_run.to_prove = _TO_PROVE
    else:  # a cleanup leaves nothing that a further step could read
        step_run.to_prove = None if step_run.is_cleanup else _TO_PROVE_WITHOUT_BODY
    if step.slow_after and took > step.slow_after:
        allowed, shown = (f"{amount * 1000:,.0f} ms" for amount in (step.slow_after, took))
        description = f"{seen.asked.line} took {shown}, which is over the {allowed} allowed."
        step_run.degraded = Finding(Cause.SLOW, description, f"at most {allowed}", shown)


def _with_address(finding: Finding, step: HttpRequest, seen: Answered, attempt: Attempt) -> Finding:
    """Gives the whole address if it was not found, and the user may have meant it to extend the profile's `url`."""
    base = attempt.vault.scrub(urlsplit(attempt.site.url).path.rstrip("/"))
    drops_base = step.url.startswith("/") and not f"{seen.asked.path}/".startswith(f"{base}/")
    if finding.cause != Cause.REQUEST_REFUSED or seen.response.status not in _NOT_THERE or not drops_base:
        return finding
    address = attempt.vault.scrub(seen.asked.origin) + seen.asked.path[:100]
    note = f"The address was {address}, because a leading `/` drops the path in the profile's `url`."
    return replace(finding, description=f"{finding.description} {note}")


def _withhold(step_run: StepRun, secret: str | None) -> None:
    """Marks the answers in which a secret has yet to be found, so that the evidence keeps none of their values."""
    for request in step_run.attempt.client.latest_hops:
        if request.transcript:
            request.transcript.withheld = placeholder(secret) if secret else ""


def read_body(step: HttpRequest, client: Client, response: httpx.Response) -> bytes:
    """Reads the answer's body. Raises TooLarge, unless the status has already said that the site is failing."""
    body = bytearray()
    try:
        for chunk in client.body_of(response):
            body += chunk
    except TooLarge:
        if rules.has_status(step.expect, response.status_code):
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
        has_credentials=_has_credentials(step, attempt),
        sent_password=step.sends_password,
    )


@contextlib.contextmanager
def sent(step: HttpRequest, step_run: StepRun, limit: float) -> Iterator[httpx.Response]:
    """Sends the request, and yields the answer with its body still to be read. Raises StepFailed."""
    attempt, client = step_run.attempt, step_run.attempt.client
    outgoing, limit = _outgoing(step, attempt), time_allowed(limit, attempt)
    try:
        with _sharing_cookies(attempt), client.open(outgoing, limit) as response:
            yield response
    except NoAnswer as error:
        raise StepFailed(unanswered(error, client.requests[-1], limit, attempt)) from None
    except Untrusted as error:
        raise _untrusted(f"{client.latest.line} was redirected to {attempt.vault.scrub(str(error))}") from None
    except TooLarge:
        description = (
            f"The answer to {client.requests[-1].line} is larger than the {MAX_BODY // 10**6} MB that the monitor "
            "reads. Ask for less, or use `method: HEAD`. The site may be fine."
        )
        raise StepFailed(Finding(Cause.TOO_LARGE, description)) from None
    finally:
        step_run.timings, step_run.last_hops = client.timings, client.latest_hops


def time_allowed(limit: float, attempt: Attempt) -> float:
    return min(limit, math.ceil(attempt.deadline - awake.now()))


def absolute_url(written: str, attempt: Attempt) -> str:
    """Returns the whole address, with its secrets filled in. Raises StepFailed if it is no web address."""
    revealed = attempt.vault.reveal_with_code(written, str if is_only_a_name(written) else in_address)
    with contextlib.suppress(ValueError, httpx.InvalidURL):
        url = httpx.URL(urldefrag(attempt.site.absolute(revealed.strip())).url)
        if url.scheme in ("http", "https") and origin_of(str(url)) and not urlsplit(str(url)).username:
            return str(url)
    description = f"The monitor stopped: {quoted(attempt.vault.scrub(written))} is not a web address."
    raise StepFailed(Finding(Cause.BAD_STEP, description))


def unanswered(error: NoAnswer, request: Request, limit: float, attempt: Attempt) -> Finding:
    why = attempt.vault.scrub(str(error))
    if error.code == reach.PROXY_FAILED:
        return Finding(Cause.PROXY_FAILED, f"The monitor's proxy failed, so the site may be fine: {why}.")
    if error.code == reach.TIMED_OUT:
        what = "no whole answer" if request.status else "no response"
        return Finding(Cause.TIMEOUT, f"{request.line} got {what} in {seconds(limit)}.", "an answer", what)
    if request.status and request.error:
        return Finding(Cause.SERVER_ERROR, f"{request.line} broke off in mid-answer: {why}.", "a whole answer", why)
    origin = attempt.vault.scrub(request.origin)
    return Finding(Cause.UNREACHABLE, f"Could not reach {origin}: {why}.", "an answer", why, origin)


def _has_credentials(step: HttpRequest, attempt: Attempt) -> bool:
    site, has_session = attempt.site, any(cookie.tokens() for cookie in attempt.client.jar.cookies())
    has_headers = step.headers or site.headers or site.basic_auth
    sent = " ".join([step.url, step.json or "", step.body or "", *(f"{name}={text}" for name, text in step.form or ())])
    has_secret = attempt.vault.named_in(sent) or _PASSWORD_FIELD.search(sent)
    return bool(has_headers or has_secret or attempt.sign_in_form or has_session)


def _outgoing(step: HttpRequest, attempt: Attempt) -> Outgoing:
    vault, url = attempt.vault, absolute_url(step.url, attempt)
    written = [step.json or "", step.body or "", *(text for pair in step.form or () for text in pair)]
    in_body = vault.named_in("\n".join(written))
    secrets = in_body | vault.named_in("\n".join([step.url, *(value for _, value in step.headers)]))
    if secrets and not attempt.site.trusts(origin_of(url)):
        raise _untrusted(f"{placeholder(min(secrets))} would go to {vault.scrub(origin_of(url))}")
    vault.hide_headers(step.headers)
    body, media = _body(step, attempt)
    return Outgoing(
        method=step.method,
        url=url,
        headers={name: as_header(vault.reveal_with_code(value)).strip() for name, value in step.headers},
        body=None if body is None else body.encode(errors="replace"),
        media=media,
        has_secret_body=bool(in_body),
        follows_redirects=not any(status.startswith("3") for status in step.expect.status),
    )


def _body(step: HttpRequest, attempt: Attempt) -> tuple[str | None, str | None]:
    reveal = attempt.vault.reveal_with_code
    if step.json is not None:
        return reveal(step.json, in_json), "application/json"
    if step.form is not None:
        fields = [(reveal(name), reveal(value)) for name, value in step.form]
        return urlencode(fields, errors="replace"), "application/x-www-form-urlencoded"
    return (None, None) if step.body is None else (reveal(step.body), "text/plain; charset=utf-8")


def _untrusted(what: str) -> StepFailed:
    advice = "If it is yours, add it to the profile's allowed_origins."
    description = f"The monitor stopped: {what}, where secrets may not go. {advice}"
    return StepFailed(Finding(Cause.UNTRUSTED_ORIGIN, description))


@contextlib.contextmanager
def _sharing_cookies(attempt: Attempt) -> Iterator[None]:
    """Lends the browser's cookies to a request and takes them back, since an answer may replace the session's."""
    jar = attempt.client.jar
    if not attempt.has_browser or attempt.frozen:
        yield
        return
    jar.replace(storage.cookies_of(attempt.tab))
    before = jar.cookies()
    attempt.vault.hide_session(token for cookie in before for token in cookie.tokens())
    yield
    after = jar.cookies()
    storage.delete_cookies(attempt.tab, [cookie for cookie in before if cookie not in after])
    storage.set_cookies(attempt.tab, [cookie for cookie in after if cookie not in before])
