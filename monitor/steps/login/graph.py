"""Signing in: by a shared session if that will do, and otherwise by the profile's own methods.

Both run on the `login` subgraph, which fills in the form, judges what comes of it, and compares that with what a guest
gets.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.browser import storage
from monitor.domain import awake
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.session import KnownForm, Landing, Session
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import account_signs, triage
from monitor.engine.choosing import PilotContext, PilotState
from monitor.engine.expectation import is_positive, unmet
from monitor.engine.loop import ENDLESS, Subgraph, go_on, loop_round, open_site, rule_on, run_task
from monitor.engine.navigation import open_page
from monitor.engine.rules import Decision, Ruling, weigh
from monitor.engine.shared_session import refreshed
from monitor.engine.step import Step
from monitor.engine.step_run import StepRun
from monitor.net.mailbox import Inbox, MailboxFailed
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.labels import fit
from monitor.pilots.selector import Selector
from monitor.steps.chat import Chat
from monitor.steps.expect import Expect
from monitor.steps.login import Login, rules
from monitor.steps.login.mail import MailWatch
from monitor.steps.login.passwordless import Passwordless
from monitor.steps.login.plan import SignInForm
from monitor.steps.login.rules import NoForm, SignIn

_TO_PROVE = "Give `login` an `expect` for something that only a signed-in customer sees."
_BEFORE_COMPARING, _BEFORE_GIVING_UP, _FOR_WEAK_EVIDENCE = 0.5, 0.7, 1.5  # seconds of calm


@dataclass
class Shortcut:
    """A way of being signed in without the form: a shared session, or the profile's headers."""

    by_header: bool
    members_only: tuple[str, ...]
    compared: bool = False  # with what a guest gets
    guest: Page | None = None


class LoginState(PilotState, total=False):
    compared: bool  # with what a guest gets


@dataclass(kw_only=True)
class LoginContext(PilotContext[SignInForm]):
    step: Login
    shortcut: Shortcut | None = None
    mail: MailWatch | None = None
    guest: Page | None = None


def run_login(step: Login, step_run: StepRun) -> None:
    attempt = step_run.attempt
    if attempt.password_refused:
        description = "The credentials were refused earlier, so they were not tried again."
        raise StepFailed(Finding(Cause.LOGIN_REJECTED, description))
    # A flow shares a session only if nothing but `goto` comes before its `login`.
    earlier = attempt.interactions[: step_run.first_interaction]
    start = earlier[-1].text if earlier else attempt.site.url
    is_first = not attempt.sign_in_form and not attempt.session
    resumed = is_first and _resumed(step, step_run, start)
    step_run.notes += weigh([rules.shared_session], resumed).evidence
    if not resumed:
        open_site(step_run, start)
        try:
            _sign_in(step, step_run)
        except StepFailed as failed:
            attempt.password_refused |= failed.finding.cause == Cause.LOGIN_REJECTED
            raise
    used_an_account = attempt.resumed or bool(attempt.signed_out_pages)
    if is_first and attempt.shares_session and attempt.sign_in_form and used_an_account:
        _keep_session(step_run, start, attempt.sign_in_form, step_run.members_only)


def _resumed(step: Login, step_run: StepRun, start: str) -> bool:
    """Whether a stored session signed us in. If it fails, a fresh sign-in will tell how the site is."""
    attempt, session = step_run.attempt, step_run.attempt.stored_session
    if not session or not attempt.may_resume:
        return False
    landing = session.landings.get(start) or Landing(url=start)
    try:
        _restore_session(session, landing, step_run)
        form = SignInForm(step_run, None)
        shortcut = Shortcut(by_header=False, members_only=landing.members_only)
        login_graph().invoke({}, ENDLESS, context=LoginContext(plan=form, step=step, shortcut=shortcut))
    except StepFailed as failed:
        attempt.evidence.trace("session lapsed", reason=failed.finding.description)
        attempt.start_afresh()
        step_run.first_interaction = 0
        step_run.saw(Page(at=awake.now()))
        return False
    attempt.resumed, attempt.sign_in_form = True, session.form
    return True


def _restore_session(session: Session, landing: Landing, step_run: StepRun) -> None:
    """Puts a session's cookies and storage in the browser, and opens its page. Raises StepFailed."""
    attempt = step_run.attempt
    attempt.vault.hide_session(session.tokens())
    storage.set_cookies(attempt.tab, session.cookies)
    if attempt.interactions:  # otherwise an address that differs only after its # would load no page
        attempt.tab.navigate("about:blank")
    with storage.restoring(attempt.tab, session.storage):
        run_task(open_page(step_run, landing.url))
    step_run.rulings.clear()


def _sign_in(step: Login, step_run: StepRun) -> None:
    attempt, site, script = step_run.attempt, step_run.attempt.site, step_run.ladder.script
    shortcut = None
    if site.headers and not attempt.sign_in_form:
        shortcut = Shortcut(by_header=True, members_only=script and script.members_only or ())
    try:
        with ExitStack() as afterwards:
            inbox = afterwards.enter_context(closing(Inbox(site.mailbox, site.ca))) if site.mailbox else None
            afterwards.callback(attempt.vault.forget, "totp")  # a mailed code is for this sign-in alone
            context = LoginContext(plan=SignInForm(step_run, step.hint), step=step, shortcut=shortcut)
            if inbox or site.passkey:
                context.plan = form = Passwordless(step_run, step.hint, inbox)
                context.mail = MailWatch(inbox, site.mailbox, form) if inbox and site.mailbox else None
            if site.passkey and attempt.tab.authenticator:
                attempt.tab.authenticator.hold(site.passkey)
            login_graph().invoke({}, ENDLESS, context=context)
    except MailboxFailed as error:
        why = attempt.vault.scrub(str(error))
        description = f"The monitor could not read its mailbox: {why}. The site may be fine."
        raise StepFailed(Finding(Cause.MAILBOX_FAILED, description)) from None


def _keep_session(step_run: StepRun, start: str, form: KnownForm, members_only: tuple[str, ...]) -> None:
    """Keeps the session to be shared. Flows that start elsewhere keep their landing pages, with the new cookies."""
    attempt, earlier = step_run.attempt, step_run.attempt.stored_session
    is_plain = step_run.page.url == step_run.page.raw_url  # and holds no secret, or code that works once
    url = step_run.page.raw_url if is_plain else attempt.site.url
    landing = Landing(url=url, members_only=account_signs.still_shown(members_only, step_run.page))
    session = earlier if earlier and attempt.resumed else Session(signed_in_at=time.time(), form=form)
    landings = (earlier.landings if earlier else {}) | {start: landing}
    attempt.session = refreshed(session.model_copy(update={"landings": landings}), attempt)


@cache
def login_graph() -> Subgraph:
    graph = loop_round(judge_sign_in, ["compare_with_guest", "read_mail", "signed_in"], LoginState)
    graph.add_node(compare_with_guest)
    graph.add_node(read_mail)
    graph.add_node(signed_in)
    graph.add_edge("read_mail", "choose")
    graph.add_edge("compare_with_guest", "observe")
    graph.add_edge("signed_in", END)
    return graph.compile(name="login")


def judge_sign_in(state: LoginState, runtime: Runtime[LoginContext]) -> PilotState:
    context = runtime.context
    form, step_run, page, clock = context.plan, context.step_run, context.step_run.page, context.step_run.clock
    form.notice_self_submit(page)
    form.forget_lost_submit(page)
    challenge = triage.bot_check(page)
    if clock.calm(page, 2, about="challenge", holds=bool(challenge and page.controls)):
        raise StepFailed(triage.challenged(str(challenge)))
    if not form.submit:
        return _before_the_form(state, context)
    ruling = rule_on(step_run, rules.RULES, _observation(context))
    if form.is_unfinished(page):
        return go_on(state, context)
    is_strong = ruling.decision == Decision.PROVED or ruling.fired(rules.shows_account)
    settled = clock.calm(page, about="strong", holds=ruling.passes and is_strong)
    settled = settled or clock.calm(page, _FOR_WEAK_EVIDENCE, about="weak", holds=ruling.passes and not page.signs)
    if not settled:
        refused = ruling.fired(rules.credentials_refused)
        if context.mail and not (ruling.passes or refused) and context.mail.is_due():
            return {"next": "read_mail"}
        onward = go_on(state, context)
        return onward | {"site_failing": onward["site_failing"] or refused}
    return {"next": "compare_with_guest" if _needs_guest(state, ruling, step_run) else "signed_in"}


def read_mail(state: LoginState, runtime: Runtime[LoginContext]) -> PilotState:
    assert runtime.context.mail
    runtime.context.mail.look()
    if runtime.context.plan.next_call(runtime.context.step_run.page):
        return {"site_failing": False}
    return go_on(state, runtime.context)


def compare_with_guest(state: LoginState, runtime: Runtime[LoginContext]) -> LoginState:
    context, page = runtime.context, runtime.context.step_run.page
    has_secret = page.url != page.raw_url  # such as a code that works once
    url = page.raw_url.partition("?")[0].partition("#")[0] if has_secret else page.raw_url
    shortcut = None if context.plan.submit else context.shortcut
    guest = context.step_run.attempt.tab.look_as_guest(url, with_headers=not (shortcut and shortcut.by_header))
    context.step_run.attempt.evidence.trace("guest", shows=triage.glimpse(guest) if guest else None)
    context.step_run.clock.restart()
    if shortcut:  # it says nothing of where a form would lead
        shortcut.guest, shortcut.compared = guest, True
        return {}
    context.guest = guest
    return {"compared": True}


def signed_in(state: LoginState, runtime: Runtime[LoginContext]) -> LoginState:
    context = runtime.context
    form, step_run, guest, attempt = context.plan, context.step_run, context.guest, context.step_run.attempt
    assert step_run.ruling
    step_run.rulings.append(step_run.ruling)
    step_run.to_prove = _TO_PROVE if form.submit else "It was signed in already, so there was nothing to prove."
    attempt.signed_out_pages += form.before
    known = step_run.ladder.script.members_only if step_run.ladder.script else None
    if form.submit:
        attempt.sign_in_form = form.first_form
        if guest and step_run.ruling.fired(rules.page_a_guest_does_not_get):
            known = account_signs.members_only(step_run.page, [*form.before, guest])
        step_run.learned["members_only"] = known or (() if state.get("compared") else known)
    elif shortcut := context.shortcut:
        attempt.sign_in_form = account_signs.known_form(shortcut.guest or Page())
        known = account_signs.members_only(step_run.page, [shortcut.guest]) if shortcut.guest else shortcut.members_only
        step_run.learned |= {"members_only": known} if shortcut.by_header else {}
    step_run.members_only = known or ()
    return {}


def _needs_guest(state: LoginState, ruling: Ruling, step_run: StepRun) -> bool:
    """Whether to compare with a guest: when the step is learned, and again when what it learned is gone."""
    is_open_to_all = step_run.ladder.script is not None and step_run.ladder.script.members_only == ()
    return ruling.decision == Decision.ASSUMED and not state.get("compared") and not is_open_to_all


def _observation(context: LoginContext) -> SignIn:
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    assert form.submit
    return SignIn(
        **vars(replace(step_run.observation(), expectation=context.step.expect)),
        submit=form.submit,
        sent=step_run.requests_since(form.submit),
        before=form.before,
        credentials_sent=form.credentials_sent,
        still_asking=form.still_asking(page),
        form_is_back=form.form_is_back(page),
        is_home=step_run.attempt.site.is_home(page.origin),
        has_totp="totp" in form.secrets,
        methods=form.methods,
        awaited=_awaited_controls(step_run.following, page, step_run.attempt.vault),
        next_text_appeared=_next_text_appeared(step_run.following, page, form.before, step_run.attempt.vault),
        guest=context.guest,
    )


def _before_the_form(state: LoginState, context: LoginContext) -> PilotState:
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    if context.shortcut and not form.before:
        return _judge_without_form(context.shortcut, state, context)
    rule_on(step_run, (), step_run.observation())
    is_inside = step_run.clock.calm(page, 0.7, about="still", holds=_is_still_signed_in(context))
    return {"next": "signed_in"} if is_inside else go_on(state, context)


def _is_still_signed_in(context: LoginContext) -> bool:
    """Whether this is a second `login`, as a used flow or a cleanup may have, with nothing left to do."""
    form, attempt, page = context.plan, context.step_run.attempt, context.step_run.page
    earlier, expect = attempt.signed_out_pages or [Page()], context.step.expect
    was_signed_in = attempt.signed_out_pages or attempt.sign_in_form
    if not was_signed_in or form.before or not attempt.site.is_home(page.origin) or form.next_call(page):
        return False
    new = account_signs.new_controls(page, earlier)
    awaited = any(control in new for control in _awaited_controls(None, page, attempt.vault))
    is_met = not expect or not unmet(expect, page, attempt.vault.reveal)
    shows_account = account_signs.shows_account(page, earlier, awaited=awaited)
    return is_met and (shows_account or account_signs.looks_like_an_app(page, earlier))


def _judge_without_form(shortcut: Shortcut, state: PilotState, context: LoginContext) -> PilotState:
    """Judges a sign-in by session or header. Raises StepFailed, at once if it is a session that has lapsed."""
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    can_sign_out = account_signs.offers_sign_out(page, ())
    is_signed_out = (account_signs.offers_sign_in(page) or form.shows_form(page)) and not can_sign_out
    passes = not is_signed_out and rule_on(step_run, rules.NO_FORM_RULES, _observation_without_form(context)).passes
    if step_run.clock.calm(page, about="inside", holds=passes):
        return {"next": "signed_in"}
    has_failed = is_signed_out or (shortcut.compared and not passes)
    may_compare = not (passes or has_failed or page.blank or page.signs)
    if step_run.clock.calm(page, _BEFORE_COMPARING, about="guest", holds=may_compare):
        return {"next": "compare_with_guest"}
    if not shortcut.by_header and step_run.clock.calm(page, _BEFORE_GIVING_UP, about="lapsed", holds=has_failed):
        raise StepFailed(Finding(Cause.SESSION_LAPSED, f"The site shows {triage.glimpse(page)}."))
    if not passes and (is_signed_out or form.has_credentials):
        rule_on(step_run, (), step_run.observation())  # if the step fails, it is the form that is missing
    # A page that is signed in has links and boxes too, which must not be taken for the way in.
    seems_signed_in = passes or (can_sign_out and not has_failed)
    form.only_looks = not shortcut.by_header or not form.has_credentials or seems_signed_in
    return go_on(state, context)


def _observation_without_form(context: LoginContext) -> NoForm:
    shortcut, step_run, page = context.shortcut, context.step_run, context.step_run.page
    assert shortcut
    return NoForm(
        **vars(replace(step_run.observation(), expectation=context.step.expect)),
        submit=step_run.attempt.interactions[-1],
        before=[shortcut.guest] if shortcut.guest else [],
        is_home=step_run.attempt.site.is_home(page.origin),
        awaited=_awaited_controls(step_run.following, page, step_run.attempt.vault),
        guest=shortcut.guest,
        members_only=shortcut.members_only,
        may_be_only_a_gate=shortcut.by_header and context.plan.has_credentials,
    )


def _awaited_controls(step: Step | None, page: Page, vault: Vault) -> list[Control]:
    """Returns the controls that the next step needs. A message box counts whatever comes next."""
    wants = map(Selector, (Purpose.MESSAGE, Purpose.LAUNCHER) if isinstance(step, Chat) else (Purpose.MESSAGE,))
    found = [control for selector in wants if (control := builtin.locate(selector, eligible(selector, page), page))]
    if not (label := step and step.first_label):
        return found
    return [*found, *(control for control in page.controls if fit(control, vault.scrub(label)))]


def _next_text_appeared(step: Step | None, page: Page, before: Sequence[Page], vault: Vault) -> bool:
    if not isinstance(step, Expect) or not is_positive(wanted := step.expectation):
        return False
    return not unmet(wanted, page, vault.reveal) and all(unmet(wanted, earlier, vault.reveal) for earlier in before)
