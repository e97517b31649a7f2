import pytest

from monitor.domain.script import StepScript
from monitor.engine.rules import weigh
from monitor.steps.login import rules
from tests.rules.recorded import click, control, look, request, text, verdict

BUTTON = control("Sign in", submits=True, form=1)
FORM = look(control("Password", "textbox", type="password", editable=True, value="•••", form=1), BUTTON, at=9)
MENU = [control(name, "link") for name in ("Home", "Prices", "Guides", "News", "Jobs")]
ICONS = [control("", icon=drawing) for drawing in "abc"]
WAY_OUT = control("Sign out", "link", region="header")


def signing_in(*shows, status=200, cookie=True, **more):
    sent = [request("POST /session", status, body="{{ password }}", sets_cookie=cookie)]
    submit = click(BUTTON, FORM, submits=True, carried=("{{ password }}",))
    seen = rules.SignIn(page=look(*shows), submit=submit, sent=sent, requests=sent, before=[FORM], **more)
    return weigh(rules.RULES, seen)


@pytest.mark.parametrize(
    ("shows", "more", "expected"),
    [
        ([WAY_OUT, *MENU], {}, "assumed"),
        ([WAY_OUT, *MENU], {"guest": FORM}, "proved"),
        (ICONS, {"guest": FORM}, "proved"),
        (MENU, {"status": 401}, "failed: login_rejected"),
        (MENU, {"guest": look(*MENU), "cookie": False}, "waiting: login_failed"),
        ([WAY_OUT, text("Kaputt", heading=True, alarming=True)], {"guest": FORM}, "doubted: login_failed"),
        ([WAY_OUT, text("Orders", heading=True), text("An export failed.", alarming=True)], {}, "assumed"),
        ([text("Welcome")], {}, "waiting: login_failed"),
        ([text("Touch your security key")], {}, "waiting: unsupported_login"),
    ],
)
def test_a_sign_in_is_held_against_what_a_guest_gets(shows, more, expected):
    assert verdict(signing_in(*shows, **more)) == expected


def test_the_script_keeps_what_a_guest_does_not_get():
    script = StepScript(step="login", key="1", members_only=("Sign out", "Home"))
    assert verdict(signing_in(WAY_OUT, *MENU, script=script)) == "proved"
    assert verdict(signing_in(*MENU, script=script)) == "assumed"


def test_a_page_that_has_lost_all_but_its_way_out_is_a_crash_in_any_language():
    script = StepScript(step="login", key="1", members_only=("Sign out", "Home", "Prices"))
    assert verdict(signing_in(WAY_OUT, text("Bir sorun oluştu"), script=script, guest=FORM)) == "doubted: login_failed"
    assert verdict(signing_in(WAY_OUT, *ICONS, script=script, guest=FORM)) == "proved"
