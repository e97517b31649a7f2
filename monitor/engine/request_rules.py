"""The rules on an action's requests, which hold for every step with a browser. They need no language."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus

from monitor.domain import statuses
from monitor.domain.page import Page
from monitor.domain.text import quoted
from monitor.domain.traffic import SOCKET, Hold, Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import account_signs, triage
from monitor.engine.attribution import is_probe, is_retry, is_telemetry, same_site
from monitor.engine.rules import Observation, Pending, Rule, hint, veto
from monitor.pilots import notices

RETRY_WITHIN = 3  # seconds that a page gets to try again by itself
_ANSWER_WITHIN = 1.5  # a socket need not answer at all, nor a body be readable
_STREAM_WITHIN = 8  # a stream may stay open for good
_CHALLENGE_WITHIN = 0.2  # seconds from its answer to its text on the page
_NETWORK_ERRORS = {
    "NAME_NOT_RESOLVED": "its name does not resolve",
    "CONNECTION_REFUSED": "the connection was refused",
    "TIMED_OUT": "the connection timed out",
    "EMPTY_RESPONSE": "the server hung up without answering",
    "CONNECTION_RESET": "the connection was reset",
    "CERT_DATE": "its TLS certificate has expired",
    "CERT_": "its TLS certificate is not trusted",
    "TOO_MANY_REDIRECTS": "it redirects in a loop",
}


@veto
def stand_in_does_something_else(seen: Observation) -> Finding | Pending | None:
    """A control was tried in place of a missing control, but it did not send the same requests, or sent more."""
    if not (hold := seen.hold) or not hold.on_trial:
        return None
    opening = f"The control is missing, and {quoted(hold.control)} does something else:"
    if held := next((request for request in hold.held if not _only_counts_visits(request, hold)), None):
        tried = "a message over a WebSocket" if held.method == SOCKET else held.line
        description = f"{opening} it tried {tried}, which was held back."
        return Finding(Cause.CONTROL_MISSING, description, "a control with the same job", tried)
    if not hold.is_on:
        return None
    if hold.has_sent or not hold.must_send:  # it may yet try something more
        description = f"Time ran out while {quoted(hold.control)} was being tried in the missing control's place."
        return Pending(Finding(Cause.TIMEOUT, description))
    wanted, shown = hold.must_send[0], triage.glimpse(seen.page)
    return Pending(Finding(Cause.CONTROL_MISSING, f"{opening} it did not send {wanted}.", wanted, shown))


@veto
def request_failed(seen: Observation) -> Finding | Pending | None:
    """The action's own request got a 5xx or a 429, or could not connect, and no retry by the page succeeded."""
    failed = [request for request in seen.requests if _is_outage(request) and not _may_be_challenge(request, seen)]
    if not (request := not_made_good(failed, seen.requests)):
        return None
    return outage(request) if request.top else after_grace(outage(request), request, seen.requests, seen.page)


@veto
def request_refused(seen: Observation) -> Finding | Pending | None:
    """The action's own request got a 4xx or only errors, and no retry by the page succeeded."""
    refused = [request for request in seen.own if is_refused(request) and not _is_probe(request, seen)]
    request = not_made_good(refused, seen.own)
    return after_grace(refusal(request), request, seen.own, seen.page) if request else None


@veto
def error_page(seen: Observation) -> Finding | Pending | None:
    """The page itself was served with a 4xx status, whatever it says."""
    document, page = _refused_document(seen), seen.page
    if not document or document.is_shell:
        return None
    asks_for_credentials = document.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    if asks_for_credentials and account_signs.asks_to_sign_in(page) and not seen.sign_in_form:
        return None
    return after_grace(_not_the_page(document, page), document, (), page)


@hint
def app_shows_missing_page(seen: Observation) -> Finding | None:
    """A single-page app was served with a 4xx status, and then says that the page is missing.

    Some hosts serve every page of such an app as 404, so there the status alone cannot tell.
    """
    document, page = _refused_document(seen), seen.page
    is_sparse = len(page.blocks) < triage.FEW_BLOCKS
    headlines = [page.title, *(block.text for block in page.blocks if block.heading or is_sparse)]
    if document and document.is_shell and any(map(notices.is_missing_page, headlines)):
        return _not_the_page(document, page)
    return None


@veto
def request_unanswered(seen: Observation) -> Pending | None:
    """The action's own request had no answer when the step's time ran out."""
    waiting = [request for request in seen.requests if not request.answered or _outcome_is_due(request, seen.page.at)]
    return Pending(triage.no_answer(waiting[0], seen.timeout)) if waiting else None


# While one of these is pending, no pilot acts: an outage must not set off a search for another route.
SITE_FAILURES: tuple[Rule[Observation], ...] = (
    stand_in_does_something_else,
    request_failed,
    request_refused,
    error_page,
)


def is_refused(request: Request) -> bool:
    is_page = request.top and not request.writes  # `error_page` judges those
    says_no = request.status in statuses.CLIENT_ERRORS and request.status != HTTPStatus.TOO_MANY_REQUESTS
    return request.error_inside or (says_no and not is_page)


def refusal(request: Request) -> Finding:
    if request.socket:
        seen = f"the socket at {request.socket.path[:100]} answered with an error event"
    elif not request.error_inside:
        seen = f"{request.line} answered {request.status}"
    elif request.is_stream:
        seen = f"the stream of {request.line} ended in an error event"
    else:
        seen = f"{request.line} answered {request.status} with nothing but errors"
    return Finding(Cause.REQUEST_REFUSED, f"The site refused: {seen}.", "a successful answer", seen)


def outage(request: Request) -> Finding:
    status, error = request.status or 0, str(request.error)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        description = f"The site is rate-limiting the monitor: {request.line} answered 429."
        return Finding(Cause.RATE_LIMITED, description, retry_after=request.retry_after)
    if statuses.is_server_error(status):
        description = f"{request.line} answered {status}."
        return Finding(Cause.SERVER_ERROR, description, "a successful answer", f"{status} from {request.line}")
    if status:
        description = f"{request.line} broke off in mid-answer ({error})."
        return Finding(Cause.SERVER_ERROR, description, "a whole answer", error)
    why = next((reason for code, reason in _NETWORK_ERRORS.items() if code in error), "the connection failed")
    origin = request.origin if request.top else None
    description = f"Could not reach {origin or request.line}: {why} ({error})."
    return Finding(Cause.UNREACHABLE, description, "an answer", error, origin)


def not_made_good(failed: Iterable[Request], requests: Sequence[Request]) -> Request | None:
    """Returns the last try of the first failure that no later try has made good."""
    failures = list(failed)
    for request in failures:
        tries = [other for other in requests if is_retry(other, request)]
        if not any(retry.answered and not retry.failed and not retry.reading for retry in tries):
            return [request, *(other for other in failures if is_retry(other, request))][-1]
    return None


def after_grace(finding: Finding, request: Request, requests: Sequence[Request], page: Page) -> Finding | Pending:
    """Keeps the finding pending while the page may still try the request again."""
    failed_at = request.channel.error_inside_at or request.ended or request.started
    is_trying = any(is_retry(other, request) and not other.answered for other in requests)
    return Pending(finding) if is_trying or page.at < failed_at + RETRY_WITHIN else finding


def _only_counts_visits(request: Request, hold: Hold) -> bool:
    return is_telemetry(request) or (request.kind in ("ping", "image") and not same_site(request.origin, hold.home))


def _is_probe(request: Request, seen: Observation) -> bool:
    action = next((action for action in reversed(seen.interactions) if action.at <= request.started), None)
    if not action or any(block.alarming for block in seen.page.blocks_new_since(action.before)):
        return False
    return is_probe(request, action, seen.traffic, (seen.script and seen.script.sends) or ())


def _is_outage(request: Request) -> bool:
    status = request.status or 0
    broke = request.broken and not statuses.is_error(status) and bool(request.top or request.writes or status)
    return statuses.is_server_error(status) or status == HTTPStatus.TOO_MANY_REQUESTS or broke


def _may_be_challenge(request: Request, seen: Observation) -> bool:
    """Whether a page that was served as 503 may be a bot check that will let us through."""
    if not request.top or request.status != HTTPStatus.SERVICE_UNAVAILABLE:
        return False
    page, latest = seen.page, [other for other in seen.requests if other.top][-1]
    if request is not latest:
        return latest.url.partition("?")[0] == request.url.partition("?")[0]
    return bool(triage.bot_check(page)) or page.loading or page.at < (request.ended or page.at) + _CHALLENGE_WITHIN


def _refused_document(seen: Observation) -> Request | None:
    document = next((request for request in reversed(seen.requests) if request.top), None)
    if not document or document.status not in statuses.CLIENT_ERRORS or document.writes or triage.bot_check(seen.page):
        return None
    return document


def _not_the_page(document: Request, page: Page) -> Finding:
    return Finding(Cause.SERVER_ERROR, f"{document.line} answered {document.status}.", "the page", triage.glimpse(page))


def _outcome_is_due(request: Request, now: float) -> bool:
    """Whether an answered request may still turn out to be a refusal."""
    if request.socket:
        return (request.socket.received_at or 0) < request.started and now < request.started + _ANSWER_WITHIN
    if request.reading:
        return now < (request.ended or request.started) + _ANSWER_WITHIN
    is_writing = request.writes and request.is_stream and not (request.ended or request.end_marker_at)
    return is_writing and now < request.started + _STREAM_WITHIN
