"""Choosing the way in: a shared session if that will do, and otherwise the profile's own ways of signing in."""

import time
from contextlib import ExitStack, closing

from monitor.browser import storage
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.session import KnownForm, Landing, Session
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import account_signs
from monitor.engine.loop import ENDLESS, open_site, run_task
from monitor.engine.navigation import open_page
from monitor.engine.rules import Fired
from monitor.engine.shared_session import refreshed
from monitor.engine.step_run import StepRun
from monitor.net.mailbox import Inbox, MailboxFailed
from monitor.steps.login import Login
from monitor.steps.login.graph import LoginContext, WayIn, login_graph
from monitor.steps.login.mail import MailWatch
from monitor.steps.login.passwordless import Passwordless
from monitor.steps.login.plan import SignInForm


def run_login(step: Login, step_run: StepRun) -> None:
    attempt = step_run.attempt
    if attempt.password_refused:
        description = "The credentials were refused earlier, so they were not tried again."
        raise StepFailed(Finding(Cause.LOGIN_REJECTED, description))
    start, is_first = start_of(step_run), not attempt.sign_in_form and not attempt.session
    if not (is_first and _resumed(step, step_run, start)):
        open_site(step_run, start)
        try:
            _sign_in(step, step_run)
        except StepFailed as failed:
            attempt.password_refused |= failed.finding.cause == Cause.LOGIN_REJECTED
            raise
    used_an_account = attempt.resumed or bool(attempt.signed_out_pages)
    if is_first and attempt.shares_session and attempt.sign_in_form and used_an_account:
        note_sign_in(step_run, start, attempt.sign_in_form, step_run.members_only)


def _resumed(step: Login, step_run: StepRun, start: str) -> bool:
    """Whatever goes wrong with a stored session is no news: a fresh sign-in will tell how the site is."""
    attempt, session = step_run.attempt, step_run.attempt.stored_session
    if not session or not attempt.may_resume:
        return False
    landing = session.landings.get(start) or Landing(url=start)
    try:
        take_up(session, landing, step_run)
        form = SignInForm(step_run, None)
        way_in = WayIn(by_header=False, members_only=landing.members_only)
        login_graph().invoke({}, ENDLESS, context=LoginContext(plan=form, step=step, way_in=way_in))
    except StepFailed as failed:
        attempt.evidence.trace("session lapsed", reason=failed.finding.description)
        attempt.start_afresh()
        step_run.first_interaction = 0
        step_run.saw(Page(at=awake.now()))
        return False
    attempt.resumed, attempt.sign_in_form = True, session.form
    step_run.notes.append(
        Fired("shared_session", "hint", "It took up the account's session, and did not use the form.")
    )
    return True


def _sign_in(step: Login, step_run: StepRun) -> None:
    attempt, site, script = step_run.attempt, step_run.attempt.site, step_run.ladder.script
    way_in = None
    if site.headers and not attempt.sign_in_form:
        way_in = WayIn(by_header=True, members_only=script and script.members_only or ())
    try:
        with ExitStack() as afterwards:
            inbox = afterwards.enter_context(closing(Inbox(site.mailbox, site.ca))) if site.mailbox else None
            afterwards.callback(attempt.vault.forget, "totp")  # a mailed code is for this sign-in alone
            context = LoginContext(plan=SignInForm(step_run, step.hint), step=step, way_in=way_in)
            if inbox or site.passkey:
                context.plan = form = Passwordless(step_run, step.hint, inbox)
                context.mail = MailWatch(inbox, site.mailbox, form) if inbox and site.mailbox else None
            if site.passkey and attempt.tab.authenticator:
                attempt.tab.authenticator.hold(site.passkey)
            login_graph().invoke({}, ENDLESS, context=context)
    except MailboxFailed as error:
        description = (
            f"The monitor could not read its mailbox: {attempt.vault.scrub(str(error))}. The site may be fine."
        )
        raise StepFailed(Finding(Cause.MAILBOX_FAILED, description)) from None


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
    landing = Landing(url=url, members_only=account_signs.still_shown(members_only, step_run.page))
    session = earlier if earlier and attempt.resumed else Session(signed_in_at=time.time(), form=form)
    landings = (earlier.landings if earlier else {}) | {start: landing}
    attempt.session = refreshed(session.model_copy(update={"landings": landings}), attempt)
