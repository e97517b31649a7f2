"""The part of `login` that asks whether a stored session or a header has left it nothing to do."""

from dataclasses import dataclass, replace

from monitor.checks import login
from monitor.domain.page import Page
from monitor.domain.steps import Login
from monitor.graph.plans import upcoming
from monitor.graph.plans.sign_in import SignInForm
from monitor.graph.subgraphs.loop import rule_on
from monitor.rules import no_form
from monitor.rules.no_form import NoForm

_BEFORE_COMPARING = 0.5  # seconds of calm


@dataclass(frozen=True)
class WayIn:
    by_header: bool  # and not by a session
    members_only: tuple[str, ...]


def next_node(way: WayIn, form: SignInForm, step: Login, guest: Page | None, *, compared: bool) -> str | None:
    """`signed_in`, `compare_with_guest`, or None while there is no proof. Raises StepFailed."""
    work, page = form.work, form.work.page
    if is_signed_out(form, page):
        rule_on(work, (), work.observation())
        return None
    seen = NoForm(
        **vars(replace(work.observation(), expectation=step.expect)),
        submit=work.attempt.deeds[-1],
        before=[guest] if guest else [],
        is_home=work.attempt.site.is_home(page.origin),
        awaited=upcoming.awaited_controls(work.following, page, work.attempt.vault),
        guest=guest,
        members_only=way.members_only,
        may_be_only_a_gate=way.by_header and form.has_credentials,
    )
    passes = rule_on(work, no_form.RULES, seen).passes
    if work.clock.calm(page, about="inside", holds=passes):
        return "signed_in"
    may_compare = not compared and not passes and not page.blank and not page.signs and seen.is_home
    return "compare_with_guest" if work.clock.calm(page, _BEFORE_COMPARING, about="guest", holds=may_compare) else None


def is_signed_out(form: SignInForm, page: Page) -> bool:
    asks_who = login.offers_sign_in(page) or form.shows_form(page)
    return asks_who and not login.has_way_out(page, ())
