"""The part of `login` that asks whether a stored session or a header has left it nothing to do."""

from dataclasses import dataclass, replace

from monitor.checks import login, triage
from monitor.domain.page import Page
from monitor.domain.steps import Login
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.plans import upcoming
from monitor.graph.plans.sign_in import SignInForm
from monitor.graph.subgraphs.loop import go_on, rule_on
from monitor.graph.subgraphs.state import PilotContext, PilotState
from monitor.rules import no_form
from monitor.rules.no_form import NoForm

_BEFORE_COMPARING, _BEFORE_GIVING_UP = 0.5, 0.7  # seconds of calm


@dataclass
class WayIn:
    by_header: bool  # and not by a session
    members_only: tuple[str, ...]
    compared: bool = False
    guest: Page | None = None


def judge(way: WayIn, step: Login, state: PilotState, context: PilotContext[SignInForm]) -> PilotState:
    """Raises StepFailed, at once if it is a session that has lapsed."""
    form, step_run, page = context.plan, context.step_run, context.step_run.page
    has_way_out = login.has_way_out(page, ())
    is_signed_out = (login.offers_sign_in(page) or form.shows_form(page)) and not has_way_out
    passes = not is_signed_out and rule_on(step_run, no_form.RULES, _observation(way, step, form)).passes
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


def _observation(way: WayIn, step: Login, form: SignInForm) -> NoForm:
    step_run, page = form.step_run, form.step_run.page
    return NoForm(
        **vars(replace(step_run.observation(), expectation=step.expect)),
        submit=step_run.attempt.interactions[-1],
        before=[way.guest] if way.guest else [],
        is_home=step_run.attempt.site.is_home(page.origin),
        awaited=upcoming.awaited_controls(step_run.following, page, step_run.attempt.vault),
        guest=way.guest,
        members_only=way.members_only,
        may_be_only_a_gate=way.by_header and form.has_credentials,
    )
