"""Handing on the session that an account's checks share, and noticing that it has lapsed."""

import contextlib

from monitor.browser import storage
from monitor.browser.devtools import BrowserFailed, CommandFailed, Unresponsive
from monitor.domain.result import Outcome
from monitor.domain.session import Session
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.engine import account_signs
from monitor.engine.attempt import Attempt
from monitor.engine.step_run import StepRun

_UNAUTHENTICATED = (401, 403, 419, 440)


def hand_on(attempt: Attempt, outcome: Outcome) -> None:
    """Puts the session in the outcome, with its latest cookies, unless the attempt took it up and then failed."""
    if not attempt.session:
        return
    if not attempt.sign_in_form or any(step.cause == Cause.SESSION_LAPSED for step in outcome.steps):
        outcome.session_ended = True
    elif not attempt.resumed or outcome.passed:
        outcome.session = attempt.session if attempt.frozen else refreshed(attempt.session, attempt)


def lapse(finding: Finding, step_run: StepRun) -> Finding | None:
    """Finds that a failure may only be the shared session's end. A fresh sign-in must tell if the site is at fault."""
    attempt = step_run.attempt
    if not attempt.resumed or not attempt.sign_in_form or finding.cause.verdict != Verdict.UNHEALTHY:
        return None
    requests = [*step_run.observation().requests, *step_run.http_requests]
    was_refused = any(request.status in _UNAUTHENTICATED for request in requests)
    if finding.cause != Cause.SIGNED_OUT and not was_refused and not account_signs.asks_to_sign_in(step_run.page):
        return None
    return Finding(Cause.SESSION_LAPSED, f"The shared session expired, so the site may be fine. {finding.description}")


def refreshed(session: Session, attempt: Attempt) -> Session:
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        cookies, kept = storage.cookies_of(attempt.tab), storage.storage_of(attempt.tab)
        is_the_sites = kept is not None and attempt.site.is_home(kept.origin)
        changes = {"cookies": tuple(cookies), "storage": kept if is_the_sites else session.storage}
        session = session.model_copy(update=changes)
        attempt.vault.hide_session(session.tokens())
    return session
