"""The rules on a sign-in. Each near miss differs from the case that fires in one thing."""

from monitor.domain.script import StepScript
from monitor.engine.step import Expectation
from monitor.steps.login import rules
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look, request, text

BUTTON = control("Sign in", submits=True, form=1)
PASSWORD = control("Password", "textbox", type="password", editable=True, value="•••", form=1)
FORM = look(text("Welcome"), PASSWORD, BUTTON, at=9)
SUBMIT = click(BUTTON, FORM, submits=True, carried=("{{ password }}",))
MENU = [control(name, "link") for name in ("Home", "Prices", "Guides", "News", "Jobs")]
SIGN_OUT = control("Sign out", "link", region="header")
APP = [SIGN_OUT, *MENU]
ERROR = text("Something went wrong.", alarming=True)
SCRIPT = StepScript(step="login", key="1", members_only=("Sign out", "Home", "Prices"))


def after_form(*shows, status=200, cookie=True, expect=None, **more):
    sent = [request("POST /session", status, body="{{ password }}", sets_cookie=cookie)]
    expectation = Expectation(text=(expect,)) if expect else None
    return rules.SignIn(page=look(*shows), submit=SUBMIT, sent=sent, before=[FORM], expectation=expectation, **more)


def without_form(*shows, **more):
    return rules.NoForm(page=look(*shows), submit=SUBMIT, members_only=SCRIPT.members_only, **more)


CASES = [
    Case(
        rules.credentials_refused,
        fires=after_form(*MENU, status=401),
        quiet=after_form(control("Code", "textbox", editable=True, autocomplete="one-time-code"), status=401),
    ),
    Case(
        rules.form_says_no,
        fires=after_form(PASSWORD, BUTTON, text("Wrong email or password.", alarming=True), still_asking=True),
        quiet=after_form(PASSWORD, BUTTON, ERROR, still_asking=True),
    ),
    Case(rules.not_past_the_gate, fires=after_form(*APP, is_home=False), quiet=after_form(*APP)),
    Case(
        rules.login_expect_unmet,
        fires=after_form(*APP, text("Orders"), expect="Invoices"),
        quiet=after_form(*APP, text("Invoices"), expect="Invoices"),
    ),
    Case(
        rules.login_expect_appeared,
        fires=after_form(*APP, text("Invoices"), expect="Invoices"),
        quiet=after_form(*APP, text("Welcome"), expect="Welcome"),
    ),
    Case(rules.nothing_shows_sign_in, fires=after_form(text("Hello")), quiet=after_form(text("Hello"), SIGN_OUT)),
    Case(
        rules.same_as_guest,
        fires=after_form(*MENU, guest=look(*MENU), cookie=False),
        quiet=after_form(*MENU, guest=look(*MENU), cookie=True),
    ),
    Case(rules.page_a_guest_does_not_get, fires=after_form(*APP, guest=FORM), quiet=after_form(*APP, guest=look(*APP))),
    Case(rules.shows_account, fires=after_form(*APP), quiet=after_form(*MENU)),
    Case(
        rules.only_an_error,
        fires=after_form(SIGN_OUT, ERROR),
        quiet=after_form(SIGN_OUT, text("Orders", heading=True), ERROR),
    ),
    Case(
        rules.app_is_gone,
        fires=after_form(SIGN_OUT, script=SCRIPT),
        quiet=after_form(SIGN_OUT, control("Dashboard", "link"), script=SCRIPT),
    ),
    Case(rules.signed_in_already, fires=without_form(*APP), quiet=without_form(*MENU)),
    Case(rules.not_signed_in, fires=without_form(*MENU), quiet=without_form(*APP)),
    Case(rules.shared_session, fires=True, quiet=False),
]
