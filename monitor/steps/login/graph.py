"""The `login` subgraph: fill in the form, judge what comes of it, and hold that against what a guest gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from langgraph.graph import END
from langgraph.runtime import Runtime

from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import account_signs, triage
from monitor.engine.choosing import PilotContext, PilotState
from monitor.engine.expectation import is_positive, unmet
from monitor.engine.loop import Subgraph, go_on, loop_round, rule_on
from monitor.engine.rules import Decision, Ruling
from monitor.engine.step import Step
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.labels import fit
from monitor.pilots.selector import Selector
from monitor.steps.chat import Chat
from monitor.steps.expect import Expect
from monitor.steps.login import Login, rules
from monitor.steps.login.mail import MailWatch
from monitor.steps.login.plan import SignInForm
from monitor.steps.login.rules import NoForm, SignIn

_TO_PROVE = "Give `login` an `expect` for something that only a signed-in customer sees."
_QUIET_FOR_WEAK_EVIDENCE = 1.5  # seconds
_BEFORE_COMPARING, _BEFORE_GIVING_UP = 0.5, 0.7  # seconds of calm


@dataclass
class WayIn:
    by_header: bool  # and not by a session
    members_only: tuple[str, ...]
    compared: bool = False
    guest: Page | None = None


class LoginState(PilotState, total=False):
    compared: bool  # with what a guest gets


@dataclass(kw_only=True)
class LoginContext(PilotContext[SignInForm]):
    step: Login
    way_in: WayIn | None = None  # that may leave the form nothing to do
    mail: MailWatch | None = None
    guest: Page | None = None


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
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    form.notice_self_submit(page)
    form.forgive_lost_submit(page)
    challenge = triage.bot_check(page)
    if step_run.clock.calm(page, 2, about="challenge", holds=bool(challenge and page.controls)):
        raise StepFailed(triage.challenged(str(challenge)))
    if not form.submit:
        return _before_the_form(state, context)
    ruling = rule_on(step_run, rules.RULES, _observation(context))
    if form.is_unfinished(page):
        return go_on(state, context)
    is_strong = ruling.decision == Decision.PROVED or ruling.fired(rules.shows_account)
    settled = step_run.clock.calm(page, about="strong", holds=ruling.passes and is_strong) or step_run.clock.calm(
        page, _QUIET_FOR_WEAK_EVIDENCE, about="weak", holds=ruling.passes and not page.signs
    )
    if not settled:
        refused = ruling.fired(rules.credentials_refused)
        if context.mail and not (ruling.passes or refused) and context.mail.is_due():
            return {"next": "read_mail"}
        onward = go_on(state, context)
        return onward | {"site_failing": onward["site_failing"] or refused}
    return {"next": "compare_with_guest" if _needs_contrast(state, ruling, step_run) else "signed_in"}


def _before_the_form(state: LoginState, context: LoginContext) -> PilotState:
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    if context.way_in and not form.before:
        return _judge_without_form(context.way_in, context.step, state, context)
    rule_on(step_run, (), step_run.observation())
    is_inside = step_run.clock.calm(page, 0.7, about="still", holds=_is_still_signed_in(context))
    return {"next": "signed_in"} if is_inside else go_on(state, context)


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
    way_in = None if context.plan.submit else context.way_in
    guest = context.step_run.attempt.tab.look_as_guest(url, with_headers=not (way_in and way_in.by_header))
    context.step_run.attempt.evidence.trace("guest", shows=triage.glimpse(guest) if guest else None)
    context.step_run.clock.restart()
    if way_in:  # it says nothing of where a form would lead
        way_in.guest, way_in.compared = guest, True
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
    elif way_in := context.way_in:
        attempt.sign_in_form = account_signs.known_form(way_in.guest or Page())
        known = account_signs.members_only(step_run.page, [way_in.guest]) if way_in.guest else way_in.members_only
        step_run.learned |= {"members_only": known} if way_in.by_header else {}
    step_run.members_only = known or ()
    return {}


def _needs_contrast(state: LoginState, ruling: Ruling, step_run: StepRun) -> bool:
    """Once, when the step is learned, and again when what it learned is no longer there."""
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
        has_totp="totp" in form.has,
        methods=form.methods,
        awaited=_awaited_controls(step_run.following, page, step_run.attempt.vault),
        next_text_appeared=_next_text_appeared(step_run.following, page, form.before, step_run.attempt.vault),
        guest=context.guest,
    )


def _is_still_signed_in(context: LoginContext) -> bool:
    """A second `login`, as a used flow or a cleanup may have, has nothing left to do."""
    form, attempt, page = context.plan, context.step_run.attempt, context.step_run.page
    earlier, expect = attempt.signed_out_pages or [Page()], context.step.expect
    was_signed_in = attempt.signed_out_pages or attempt.sign_in_form
    if not was_signed_in or form.before or not attempt.site.is_home(page.origin) or form.next_call(page):
        return False
    new = account_signs.new_controls(page, earlier)
    awaited = any(control in new for control in _awaited_controls(None, page, attempt.vault))
    is_met = not expect or not unmet(expect, page, attempt.vault.reveal)
    return is_met and (
        account_signs.shows_account(page, earlier, awaited=awaited) or account_signs.looks_like_an_app(page, earlier)
    )


def _judge_without_form(way: WayIn, step: Login, state: PilotState, context: PilotContext[SignInForm]) -> PilotState:
    """Raises StepFailed, at once if it is a session that has lapsed."""
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    has_way_out = account_signs.has_way_out(page, ())
    is_signed_out = (account_signs.offers_sign_in(page) or form.shows_form(page)) and not has_way_out
    passes = (
        not is_signed_out and rule_on(step_run, rules.NO_FORM_RULES, _observation_without_form(way, step, form)).passes
    )
    if step_run.clock.calm(page, about="inside", holds=passes):
        return {"next": "signed_in"}
    has_failed = is_signed_out or (way.compared and not passes)
    may_compare = not (passes or has_failed or page.blank or page.signs)
    if step_run.clock.calm(page, _BEFORE_COMPARING, about="guest", holds=may_compare):
        return {"next": "compare_with_guest"}
    if not way.by_header and step_run.clock.calm(page, _BEFORE_GIVING_UP, about="lapsed", holds=has_failed):
        raise StepFailed(Finding(Cause.SESSION_LAPSED, f"The site shows {triage.glimpse(page)}."))
    if not passes and (is_signed_out or form.has_credentials):
        rule_on(step_run, (), step_run.observation())  # if the step fails, it is the form that is missing
    # A page that is signed in has links and boxes too, which must not be taken for the way in.
    seems_signed_in = passes or (has_way_out and not has_failed)
    form.only_looks = not way.by_header or not form.has_credentials or seems_signed_in
    return go_on(state, context)


def _observation_without_form(way: WayIn, step: Login, form: SignInForm) -> NoForm:
    step_run, page = form.step_run, form.step_run.page
    return NoForm(
        **vars(replace(step_run.observation(), expectation=step.expect)),
        submit=step_run.attempt.interactions[-1],
        before=[way.guest] if way.guest else [],
        is_home=step_run.attempt.site.is_home(page.origin),
        awaited=_awaited_controls(step_run.following, page, step_run.attempt.vault),
        guest=way.guest,
        members_only=way.members_only,
        may_be_only_a_gate=way.by_header and form.has_credentials,
    )


def _awaited_controls(step: Step | None, page: Page, vault: Vault) -> list[Control]:
    """A message box counts whatever comes next."""
    wants = (
        [Selector(Purpose.MESSAGE), Selector(Purpose.LAUNCHER)]
        if isinstance(step, Chat)
        else [Selector(Purpose.MESSAGE)]
    )
    found = [control for selector in wants if (control := builtin.locate(selector, eligible(selector, page), page))]
    if not (label := step and step.first_label):
        return found
    return [*found, *(control for control in page.controls if fit(control, vault.scrub(label)))]


def _next_text_appeared(step: Step | None, page: Page, before: Sequence[Page], vault: Vault) -> bool:
    if not isinstance(step, Expect) or not is_positive(wanted := step.expectation):
        return False
    return not unmet(wanted, page, vault.reveal) and all(unmet(wanted, one, vault.reveal) for one in before)
