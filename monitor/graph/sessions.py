"""Taking up a session that an account's checks share, handing it on, and noticing that it has lapsed."""

import contextlib
import time

from monitor.browser import storage
from monitor.browser.errors import BrowserFailed, CommandFailed, Unresponsive
from monitor.checks import login
from monitor.domain.result import Outcome
from monitor.domain.session import KnownForm, Landing, Session
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.graph.context import Attempt, StepRun
from monitor.graph.subgraphs.task import run_task
from monitor.graph.tasks import open_page

_SAYS_WHO_ARE_YOU = (401, 403, 419, 440)


def start_of(step_run: StepRun) -> str:
    """Where a `login` begins. A flow shares a session only if nothing but `goto` comes before that step."""
    attempt = step_run.attempt
    return attempt.interactions[step_run.first_interaction - 1].text if step_run.first_interaction else attempt.site.url


def take_up(session: Session, landing: Landing, step_run: StepRun) -> None:
    """Raises StepFailed."""
    attempt = step_run.attempt
    attempt.vault.hide_session(session.tokens())
    storage.set_cookies(attempt.tab, session.cookies)
    if attempt.interactions:  # otherwise an address that differs only after its # would load no page
        attempt.tab.navigate("about:blank")
    with storage.restoring(attempt.tab, session.storage):
        run_task(open_page(step_run, landing.url))
    step_run.rulings.clear()


def note_sign_in(step_run: StepRun, start: str, form: KnownForm, members_only: tuple[str, ...]) -> None:
    """Those who start elsewhere will still find their way with the new cookies."""
    attempt, earlier = step_run.attempt, step_run.attempt.stored_session
    is_plain = step_run.page.url == step_run.page.raw_url  # and holds no secret, or code that works once
    url = step_run.page.raw_url if is_plain else attempt.site.url
    landing = Landing(url=url, members_only=login.still_shown(members_only, step_run.page))
    session = earlier if earlier and attempt.resumed else Session(signed_in_at=time.time(), form=form)
    landings = (earlier.landings if earlier else {}) | {start: landing}
    attempt.session = _as_it_is_now(session.model_copy(update={"landings": landings}), attempt)


def hand_on(attempt: Attempt, outcome: Outcome) -> None:
    """Sites replace their cookies as they go. What a failing attempt did to a session that it shared is not kept."""
    if not attempt.session:
        return
    if not attempt.sign_in_form or any(step.cause == Cause.SESSION_LAPSED for step in outcome.steps):
        outcome.session_ended = True
    elif not attempt.resumed or outcome.passed:
        outcome.session = attempt.session if attempt.frozen else _as_it_is_now(attempt.session, attempt)


def lapse(finding: Finding, step_run: StepRun) -> Finding | None:
    """A shared session can end at any moment. Only a fresh sign-in can tell whether the site is at fault."""
    attempt = step_run.attempt
    if not attempt.resumed or not attempt.sign_in_form or finding.cause.verdict != Verdict.UNHEALTHY:
        return None
    requests = [*step_run.observation().requests, *step_run.http_requests]
    was_asked_who = any(one.status in _SAYS_WHO_ARE_YOU for one in requests) or login.asks_who(step_run.page)
    if finding.cause != Cause.SIGNED_OUT and not was_asked_who:
        return None
    return Finding(Cause.SESSION_LAPSED, f"The shared session lapsed, so the site may be fine. {finding.description}")


def _as_it_is_now(session: Session, attempt: Attempt) -> Session:
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        cookies, kept = storage.cookies_of(attempt.tab), storage.storage_of(attempt.tab)
        is_the_sites = kept is not None and attempt.site.is_home(kept.origin)
        session = session.model_copy(
            update={"cookies": tuple(cookies), "storage": kept if is_the_sites else session.storage}
        )
        attempt.vault.hide_session(session.tokens())
    return session
