"""The `login` subgraph: fill in the form, judge what comes of it, and hold that against what a guest gets."""

from dataclasses import dataclass, replace
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.checks import login, triage
from monitor.checks.expect import unmet
from monitor.domain.page import Page
from monitor.domain.steps import Login
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.plans import upcoming
from monitor.graph.plans.sign_in import SignInForm
from monitor.graph.subgraphs.loop import go_on, loop_round, rule_on
from monitor.graph.subgraphs.state import ENDLESS, PilotContext, PilotState, Subgraph
from monitor.rules import sign_in
from monitor.rules.ruling import Decision, Ruling
from monitor.rules.sign_in import SignIn

_TO_PROVE = "Give `login` an `expect` for something that only a signed-in customer sees."
_QUIET_FOR_WEAK_EVIDENCE = 1.5  # seconds


class LoginState(PilotState, total=False):
    compared: bool  # with what a guest gets


@dataclass(kw_only=True)
class LoginContext(PilotContext[SignInForm]):
    step: Login
    guest: Page | None = None


def run_login(step: Login, work: Work) -> dict[str, str]:
    if work.attempt.password_refused:
        description = "The credentials were refused earlier, so they were not tried again."
        raise StepFailed(Finding(Cause.LOGIN_REJECTED, description))
    try:
        login_graph().invoke({}, ENDLESS, context=LoginContext(plan=SignInForm(work, step.hint), step=step))
    except StepFailed as failed:
        work.attempt.password_refused |= failed.finding.cause == Cause.LOGIN_REJECTED
        raise
    return {}


@cache
def login_graph() -> Subgraph:
    graph = loop_round(judge_sign_in, ["compare_with_guest", "signed_in"], LoginState)
    graph.add_node(compare_with_guest)
    graph.add_node(signed_in)
    graph.add_edge("compare_with_guest", "observe")
    graph.add_edge("signed_in", END)
    return graph.compile(name="login")


def judge_sign_in(state: LoginState, runtime: Runtime[LoginContext]) -> PilotState:
    context = runtime.context
    form, work, page = context.plan, context.work, context.work.page
    form.notice_self_submit(page)
    form.forgive_lost_submit(page)
    challenge = triage.bot_check(page)
    if work.clock.calm(page, 2, about="challenge", holds=bool(challenge and page.controls)):
        raise StepFailed(triage.challenged(str(challenge)))
    if not form.submit:
        rule_on(work, (), work.observation())
        is_inside = work.clock.calm(page, 0.7, about="still", holds=_is_still_signed_in(context))
        return {"next": "signed_in"} if is_inside else go_on(state, context)
    ruling = rule_on(work, sign_in.RULES, _observation(context))
    is_strong = ruling.decision == Decision.PROVED or ruling.fired(sign_in.shows_account)
    settled = work.clock.calm(page, about="strong", holds=ruling.passes and is_strong) or work.clock.calm(
        page, _QUIET_FOR_WEAK_EVIDENCE, about="weak", holds=ruling.passes and not page.signs
    )
    if not settled:
        refused = ruling.fired(sign_in.credentials_refused)
        onward = go_on(state, context)
        return onward | {"site_failing": onward["site_failing"] or refused}
    return {"next": "compare_with_guest" if _needs_contrast(state, ruling, work) else "signed_in"}


def compare_with_guest(state: LoginState, runtime: Runtime[LoginContext]) -> LoginState:
    context, page = runtime.context, runtime.context.work.page
    has_secret = page.url != page.raw_url  # such as a code that works once
    url = page.raw_url.partition("?")[0].partition("#")[0] if has_secret else page.raw_url
    context.guest = context.work.attempt.tab.look_as_guest(url)
    context.work.attempt.evidence.trace("guest", shows=triage.glimpse(context.guest) if context.guest else None)
    context.work.clock.restart()
    return {"compared": True}


def signed_in(state: LoginState, runtime: Runtime[LoginContext]) -> LoginState:
    form, work, guest = runtime.context.plan, runtime.context.work, runtime.context.guest
    assert work.ruling
    work.rulings.append(work.ruling)
    work.to_prove = _TO_PROVE if form.submit else "It was signed in already, so there was nothing to prove."
    work.attempt.signed_out_pages += form.before
    work.attempt.sign_in_form = form.first_form or work.attempt.sign_in_form
    known = work.ladder.script.members_only if work.ladder.script else None
    if guest and work.ruling.fired(sign_in.page_a_guest_does_not_get):
        known = login.members_only(work.page, [*form.before, guest])
    work.learned["members_only"] = known or (() if state.get("compared") else known)
    return {}


def _needs_contrast(state: LoginState, ruling: Ruling, work: Work) -> bool:
    """Once, when the step is learned, and again when what it learned is no longer there."""
    is_open_to_all = work.ladder.script is not None and work.ladder.script.members_only == ()
    return ruling.decision == Decision.ASSUMED and not state.get("compared") and not is_open_to_all


def _observation(context: LoginContext) -> SignIn:
    form, work, page = context.plan, context.work, context.work.page
    assert form.submit
    return SignIn(
        **vars(replace(work.observation(), expectation=context.step.expect)),
        submit=form.submit,
        sent=work.requests_since(form.submit),
        before=form.before,
        credentials_sent=form.credentials_sent,
        still_asking=form.still_asking(page),
        form_is_back=form.form_is_back(page),
        is_home=work.attempt.site.is_home(page.origin),
        has_totp="totp" in form.has,
        awaited=upcoming.awaited_controls(work.following, page, work.attempt.vault),
        next_text_appeared=upcoming.next_text_appeared(work.following, page, form.before, work.attempt.vault),
        guest=context.guest,
    )


def _is_still_signed_in(context: LoginContext) -> bool:
    """A second `login`, as a used flow or a cleanup may have, has nothing left to do."""
    form, attempt, page = context.plan, context.work.attempt, context.work.page
    earlier, expect = attempt.signed_out_pages, context.step.expect
    if not earlier or form.before or not attempt.site.is_home(page.origin) or form.next_call(page):
        return False
    new = login.new_controls(page, earlier)
    awaited = any(control in new for control in upcoming.awaited_controls(None, page, attempt.vault))
    is_met = not expect or not unmet(expect, page, attempt.vault.reveal)
    return is_met and (login.shows_account(page, earlier, awaited=awaited) or login.looks_like_an_app(page, earlier))
