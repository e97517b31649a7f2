"""Rules on being signed in with no form, by a stored session or a header. Nothing less than a proof will do."""

from dataclasses import dataclass

from monitor.checks import login, triage
from monitor.checks.expect import unmet
from monitor.domain.page import Page
from monitor.domain.placeholders import placeholder
from monitor.domain.verdict import Cause, Finding
from monitor.rules import requests, sign_in
from monitor.rules.ruling import Pending, Rule, proof, veto
from monitor.rules.sign_in import SignIn


@dataclass(frozen=True, kw_only=True)
class NoForm(SignIn):
    members_only: tuple[str, ...] = ()  # as an earlier run found them
    may_be_only_a_gate: bool = False  # the header, since the profile has an account as well


@proof
def signed_in_already(seen: NoForm) -> str | None:
    if marks := login.still_shown(seen.members_only, seen.page):
        return sign_in.kept_from_guests(marks)
    if not seen.guest:
        return None
    if seen.expectation and unmet(seen.expectation, seen.guest, seen.reveal):
        return "The page shows what was expected, and a guest's does not."
    marks = login.members_only(seen.page, [seen.guest])
    return sign_in.kept_from_guests(marks) if marks and _is_an_accounts(seen, seen.guest) else None


@veto
def not_signed_in(seen: NoForm) -> Pending | None:
    return None if seen.is_home and signed_in_already.test(seen) else Pending(not_let_in(seen.page))


def not_let_in(page: Page) -> Finding:
    shown = triage.glimpse(page)
    description = f"Signing in failed: the profile's headers did not do it, and the site shows {shown}."
    return Finding(Cause.LOGIN_FAILED, description, "a signed-in page", shown)


RULES: tuple[Rule[NoForm], ...] = (
    requests.request_unanswered,
    sign_in.login_expect_unmet,
    not_signed_in,
    signed_in_already,
    sign_in.only_an_error,
    sign_in.app_is_gone,
)


def _is_an_accounts(seen: NoForm, guest: Page) -> bool:
    """Behind a gate, even the public pages are more than a guest gets."""
    if login.has_way_out(seen.page, [guest]) or any(placeholder("username") in one.name for one in seen.page.controls):
        return True
    return sign_in.looks_signed_in(seen, [guest]) and (login.asks_who(guest) or not seen.may_be_only_a_gate)
