"""The rules on how a sign-in went, whether by a form, a stored session or a header."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.domain.page import Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.text import quoted
from monitor.domain.traffic import Interaction, Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import account_signs, attribution, request_rules, triage
from monitor.engine.expectation import only_in_an_error, unmet
from monitor.engine.rules import Observation, Pending, Rule, hint, hint_answered_by, proof, veto
from monitor.pilots import forms, notices

_WANTED = "a signed-in page"
_A_MENU = 3  # controls
_SAYS_NO = (400, 401, 403, 422)


@dataclass(frozen=True, kw_only=True)
class SignIn(Observation):
    submit: Interaction  # the last press of a form's button
    sent: Sequence[Request] = ()  # what that caused
    before: Sequence[Page] = ()  # the pages seen while signed out
    credentials_sent: bool = True
    still_asking: bool = False  # the form that was submitted is there, with nothing further to fill in
    form_is_back: bool = False
    is_home: bool = True
    has_totp: bool = False
    methods: frozenset[str] = frozenset()  # the other ways of signing in that the profile has
    awaited: Sequence[Control] = ()  # a message box, or the control that the next step needs
    next_text_appeared: bool = False  # the next step is an `expect`, and has newly come true
    guest: Page | None = None  # what a guest got at this address, if we have looked

    @property
    def signed_out(self) -> list[Page]:
        return [*self.before, self.guest] if self.guest else list(self.before)

    @property
    def has_session(self) -> bool:
        return any(request.sets_cookie for request in self.sent)


@veto
def credentials_refused(seen: SignIn) -> Finding | Pending | None:
    """The site refused the request that carried the credentials, whatever page it showed next."""
    carriers = [request for request in seen.sent if attribution.carries(request, seen.submit)]
    carriers = (
        carriers or [request for request in seen.sent if request.writes and request.body][:1]
    )  # a page may hash the password
    if not carriers or not request_rules.is_refused(request := carriers[-1]) or _asks_for_more(seen):
        return None
    if any(attribution.is_retry(other, request) and not other.failed for other in seen.sent):
        return None
    finding = request_rules.refusal(request)
    if request.error_inside or request.status in _SAYS_NO:
        said = _said_by_the_form(seen)
        finding = _rejected(seen, f"it says {quoted(said)}" if said else str(finding.seen), said or str(finding.seen))
        if said and seen.page.settled:
            return finding
    return request_rules.after_grace(finding, request, seen.sent, seen.page)


@veto
def form_says_no(seen: SignIn) -> Finding | None:
    """The site answered the sign-in form with an error message, such as "wrong password"."""
    said, is_bare = _said_by_the_form(seen), len(seen.page.controls) < triage.APP_CONTROLS
    if not said or not seen.page.settled:
        return None
    if notices.is_refusal(said):
        is_final = seen.still_asking or (is_bare and not account_signs.offers_sign_out(seen.page, seen.before))
    else:
        is_final = seen.still_asking and not notices.is_failure(said) and seen.page.quiet >= 1
    return _rejected(seen, f"it says {quoted(said)}", said) if is_final else None


@veto
def not_past_the_gate(seen: SignIn) -> Pending | None:
    """Signing in stopped at the form, at a prompt for a code or at a bot check, or it ended on another site."""
    page = seen.page
    if seen.credentials_sent and seen.is_home and account_signs.is_past_sign_in(page, seen.submit):
        return None
    shown = triage.glimpse(page)
    if seen.still_asking and not attribution.delivered(seen.sent):
        button = quoted(seen.submit.control.name) if seen.submit.control else "Enter"
        description = f"The sign-in form does nothing when {button} is pressed."
        return Pending(Finding(Cause.CONTROL_DEAD, description, _WANTED, shown))
    # Taking words that we cannot read for a no keeps the account from being locked.
    if seen.still_asking and (said := account_signs.remark_beside_the_form(page, seen.submit)):
        return Pending(_rejected(seen, f"it says {quoted(said)}", said))
    if forms.code_boxes(page) and not seen.has_totp and account_signs.EMAILED_CODE not in seen.methods:
        method = account_signs.other_method(page) or "a one-time code, and the profile has no totp_secret"
        return Pending(account_signs.unsupported(method, page))
    if not seen.credentials_sent:
        return _failed(seen, f"the site never asked for the password, and shows {shown}")
    if seen.form_is_back:
        return _failed(seen, "the site still shows its sign-in form after the credentials were sent")
    if not seen.is_home:
        return _failed(seen, f"the browser ended up on {page.origin}, which shows {shown}")
    return _failed(seen, f"the site shows {shown}")


@veto
def login_expect_unmet(seen: SignIn) -> Pending | None:
    """After signing in, the page does not show what the step's `expect` asks for."""
    if not seen.expectation:
        return None
    if not (wanted := unmet(seen.expectation, seen.page, seen.reveal)):
        return only_in_an_error(seen, seen.expectation, seen.submit, Cause.LOGIN_FAILED)
    shown = triage.glimpse(seen.page)
    description = f"After signing in, {wanted} did not appear. The site shows {shown}."
    return Pending(Finding(Cause.LOGIN_FAILED, description, wanted, shown))


@proof
def login_expect_appeared(seen: SignIn) -> str | None:
    """The page shows what the step's `expect` asks for, and did not while signed out."""
    wanted = seen.expectation
    is_new = wanted and all(unmet(wanted, earlier, seen.reveal) for earlier in seen.before)
    if wanted and is_new and not unmet(wanted, seen.page, seen.reveal):
        return "The page shows what was expected, and did not before."
    return None


@veto
def nothing_shows_sign_in(seen: SignIn) -> Pending | None:
    """The form is gone, but nothing on the page shows that the monitor is signed in."""
    if login_expect_appeared.test(seen) or _looks_signed_in(seen, seen.before):
        return None
    advice = "If that is the signed-in page, give `login` an `expect`"
    return _failed(seen, f"nothing shows that it worked, only {triage.glimpse(seen.page)}. {advice}")


@veto
def same_as_guest(seen: SignIn) -> Pending | None:
    """A guest gets the same page at this address as the monitor got after signing in.

    Some pages are open to all, so this also needs the session to have left no trace, or the page to have differed in
    earlier runs.
    """
    if not seen.guest or account_signs.members_only(seen.page, [seen.guest]):
        return None
    if account_signs.names_account(seen.page, seen.before):
        return None
    used_to_differ = seen.script is not None and bool(seen.script.members_only)
    if seen.has_session and not used_to_differ:
        return None
    return _failed(seen, "a guest gets the same page at that address")


@proof
def page_a_guest_does_not_get(seen: SignIn) -> str | None:
    """After signing in, the page has controls that a guest does not get."""
    if seen.guest:
        marks = (
            account_signs.members_only(seen.page, seen.signed_out) if _looks_signed_in(seen, seen.signed_out) else ()
        )
    else:
        marks = account_signs.still_shown(seen.script and seen.script.members_only or (), seen.page)
    return _kept_from_guests(marks) if marks else None


@hint
def shows_account(seen: SignIn) -> str | None:
    """The page has controls for a signed-in user, such as "Sign out", or has what the next step needs."""
    return "The page has an account's controls, or what comes next." if _shows_account(seen, seen.before) else None


@hint_answered_by(login_expect_appeared)
def only_an_error(seen: SignIn) -> Finding | None:
    """The signed-in page holds nothing but an error message.

    A crashed app still draws its header, and the sign-out control in it.
    """
    is_usable = seen.next_text_appeared or any(not control.region for control in seen.awaited)
    error = None if is_usable else account_signs.lone_error(seen.page)
    return _failed(seen, f"the page holds nothing but {quoted(error)}").finding if error else None


@hint_answered_by(login_expect_appeared)
def app_is_gone(seen: SignIn) -> Finding | None:
    """The signed-in page has lost all the controls that it used to have, apart from a way to sign out.

    This finds a crash in any language, once we know how much a signed-in page offers. A redesign would offer something.
    """
    had_a_menu = seen.script and len(seen.script.members_only or ()) >= _A_MENU
    if not had_a_menu or seen.next_text_appeared or not account_signs.offers_only_sign_out(seen.page, seen.before):
        return None
    return _failed(seen, f"the app's controls are gone, and the page shows {triage.glimpse(seen.page)}").finding


RULES: tuple[Rule[SignIn], ...] = (
    credentials_refused,
    form_says_no,
    request_rules.request_unanswered,
    not_past_the_gate,
    login_expect_unmet,
    nothing_shows_sign_in,
    same_as_guest,
    login_expect_appeared,
    page_a_guest_does_not_get,
    shows_account,
    only_an_error,
    app_is_gone,
)


@dataclass(frozen=True, kw_only=True)
class NoForm(SignIn):
    """A sign-in by a shared session or a header."""

    members_only: tuple[str, ...] = ()  # as an earlier run found them
    may_be_only_a_gate: bool = False  # the header may only open the site, since the profile has an account as well


@proof
def signed_in_already(seen: NoForm) -> str | None:
    """With a shared session or the profile's headers, the page shows something that a guest does not get."""
    if marks := account_signs.still_shown(seen.members_only, seen.page):
        return _kept_from_guests(marks)
    if not seen.guest:
        return None
    if seen.expectation and unmet(seen.expectation, seen.guest, seen.reveal):
        return "The page shows what was expected, and a guest's does not."
    marks = account_signs.members_only(seen.page, [seen.guest])
    return _kept_from_guests(marks) if marks and _is_account_page(seen, seen.guest) else None


@hint
def shared_session(resumed: bool) -> str | None:
    """The step reused the session that the account's checks share, so it did not test the sign-in form."""
    return "It reused the account's session, and did not use the form." if resumed else None


@veto
def not_signed_in(seen: NoForm) -> Pending | None:
    """Nothing shows that the shared session or the profile's headers signed the monitor in."""
    return None if seen.is_home and signed_in_already.test(seen) else Pending(not_let_in(seen.page))


NO_FORM_RULES: tuple[Rule[NoForm], ...] = (
    request_rules.request_unanswered,
    login_expect_unmet,
    not_signed_in,
    signed_in_already,
    only_an_error,
    app_is_gone,
)


def not_let_in(page: Page) -> Finding:
    shown = triage.glimpse(page)
    description = f"Signing in failed: the profile's headers did not do it, and the site shows {shown}."
    return Finding(Cause.LOGIN_FAILED, description, _WANTED, shown)


def _shows_account(seen: SignIn, signed_out: Sequence[Page]) -> bool:
    new = account_signs.new_controls(seen.page, signed_out)
    awaited = seen.next_text_appeared or any(control in new for control in seen.awaited)
    return account_signs.shows_account(seen.page, signed_out, awaited=awaited, has_session=seen.has_session)


def _looks_signed_in(seen: SignIn, signed_out: Sequence[Page]) -> bool:
    return _shows_account(seen, signed_out) or account_signs.looks_like_an_app(seen.page, signed_out)


def _kept_from_guests(marks: Sequence[str]) -> str:
    named = [quoted(mark, 30) for mark in marks if not mark.startswith("icon ")] or ["its controls"]
    return f"A guest does not get {', '.join(named[:3])}."


def _asks_for_more(seen: SignIn) -> bool:
    """Whether the site answered 401 only to mean "and now the second factor", or "and now the password"."""
    if seen.still_asking:
        return False
    wants_password = not seen.credentials_sent and any(control.is_password for control in seen.page.controls)
    return wants_password or bool(forms.code_boxes(seen.page))


def _said_by_the_form(seen: SignIn) -> str | None:
    new = [block for block in seen.page.blocks_new_since(seen.submit.before) if not block.in_control]
    refusals = [block.text for block in new if notices.is_refusal(block.text)]
    return next(iter(refusals or [block.text for block in new if block.alarming]), None)


def _rejected(seen: SignIn, why: str, shown: str) -> Finding:
    what = "one-time code" if placeholder("totp") in seen.submit.carried else "credentials"
    what = {"passkey": "passkey", "open_link": "emailed link"}.get(seen.submit.tool, what)
    description = f"The site refused the monitor's {what}: {why}. Check the account and its profile."
    return Finding(Cause.LOGIN_REJECTED, description, _WANTED, shown)


def _failed(seen: SignIn, why: str) -> Pending:
    """Says why signing in failed. A site that takes our password and still wants a link followed may be broken."""
    method = None if seen.form_is_back or seen.still_asking else account_signs.other_method(seen.page)
    method = None if method in seen.methods else method
    took_password = placeholder("password") in seen.submit.carried
    if method and not (took_password and method == account_signs.EMAILED_LINK):
        return Pending(account_signs.unsupported(method, seen.page))
    why = f"the site took the password, and then asked for {method}" if method else why
    return Pending(Finding(Cause.LOGIN_FAILED, f"Signing in failed: {why}.", _WANTED, triage.glimpse(seen.page)))


def _is_account_page(seen: NoForm, guest: Page) -> bool:
    """Whether the page is an account's. Behind a gate, even the public pages are more than a guest gets."""
    shows_username = any(placeholder("username") in control.name for control in seen.page.controls)
    if account_signs.offers_sign_out(seen.page, [guest]) or shows_username:
        return True
    return _looks_signed_in(seen, [guest]) and (account_signs.asks_to_sign_in(guest) or not seen.may_be_only_a_gate)
