"""Handing on the session that an account's checks share, and noticing that it has lapsed."""

import contextlib

from monitor.browser import storage
from monitor.browser.bidi import BrowserFailed, CommandFailed, Unresponsive
from monitor.domain.result import Outcome
from monitor.domain.session import Session
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.engine import account_signs
from monitor.engine.attempt import Attempt
from monitor.engine.step_run import StepRun

_SAYS_WHO_ARE_YOU = (401, 403, 419, 440)


def hand_on(attempt: Attempt, outcome: Outcome) -> None:
    """Sites replace their cookies as they go. What a failing attempt did to a session that it shared is not kept."""
    if not attempt.session:
        return
    if not attempt.sign_in_form or any(step.cause == Cause.SESSION_LAPSED for step in outcome.steps):
        outcome.session_ended = True
    elif not attempt.resumed or outcome.passed:
        outcome.session = attempt.session if attempt.frozen else refreshed(attempt.session, attempt)


def lapse(finding: Finding, step_run: StepRun) -> Finding | None:
    """A shared session can end at any moment. Only a fresh sign-in can tell whether the site is at fault."""
    attempt = step_run.attempt
    if not attempt.resumed or not attempt.sign_in_form or finding.cause.verdict != Verdict.UNHEALTHY:
        return None
    requests = [*step_run.observation().requests, *step_run.http_requests]
    was_asked_who = any(one.status in _SAYS_WHO_ARE_YOU for one in requests) or account_signs.asks_who(step_run.page)
    if finding.cause != Cause.SIGNED_OUT and not was_asked_who:
        return None
    return Finding(Cause.SESSION_LAPSED, f"The shared session lapsed, so the site may be fine. {finding.description}")


def refreshed(session: Session, attempt: Attempt) -> Session:
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        cookies, kept = storage.cookies_of(attempt.tab), storage.storage_of(attempt.tab)
        is_the_sites = kept is not None and attempt.site.is_home(kept.origin)
        session = session.model_copy(
            update={"cookies": tuple(cookies), "storage": kept if is_the_sites else session.storage}
        )
        attempt.vault.hide_session(session.tokens())
    return session
