from urllib.parse import parse_qs

import pyotp
import pytest

from tests.support.bench import outcome, pilots
from tests.support.pages import LOGIN_FORM, SIGNED_IN, chat, page, with_login

KEY = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
SIGN_UP = """<form onsubmit="did('signed up'); return false"><h2>New here?</h2><label>Email <input></label>
<label>Password <input type=password></label><button>Register</button></form>"""
FORMS = {
    "plain": LOGIN_FORM,
    "beside a sign-up form": SIGN_UP + LOGIN_FORM,
    "beside a form that also sets a new password": LOGIN_FORM
    + """<form onsubmit="did('changed'); return false"><input type=password aria-label=Token>
        <input type=password aria-label=New><button>Log in and replace it</button></form>""",
    "under a tour that is not fixed": LOGIN_FORM
    + """<div id=tour><div style="position: absolute; inset: 0; z-index: 2000"></div>
        <div style="position: absolute; z-index: 2001; top: 300px; left: 400px; width: 300px; height: 150px">
        <button style="float: right" onclick=tour.remove()><i class=glyph>&nbsp;</i></button>
        <p>Take a look around</p><button onclick="did('toured')">Start</button></div></div>""",
    "with no labels": "<form method=post action=/session><input name=user><input name=secret type=password><button>→</button></form>",
    "with no button": "<form method=post action=/session onkeydown=\"event.key == 'Enter' && submit()\">"
    "<input name=user placeholder=User><input name=secret type=password></form>",
    "whose button is a link with no address": LOGIN_FORM.replace("<button>Sign in</button>", "<a class=btn>Sign in</a>")
    + "<script>$('a').addEventListener('click', () => $('form').submit())</script>",
    "in a dialog": f"<button onclick=\"$('dialog').showModal()\">Log in</button><dialog>{LOGIN_FORM}</dialog>",
    "on two pages": """<h1>Log in</h1><form method=post action=/session><input name=user aria-label=Email>
        <input name=secret type=password hidden><button onclick="if (secret.hidden) {
        user.hidden = true; secret.hidden = false; return false }">Next</button></form>""",
    "in a closed shadow root": f"<div id=host></div><script>host.attachShadow({{mode: 'closed'}}).innerHTML = `{LOGIN_FORM}`</script>",
    "behind a cookie notice": LOGIN_FORM
    + """<div class=sheet><div>We use cookies <button onclick="did('accepted')">Accept all</button>
        <button onclick="$('.sheet').remove()">Only necessary</button></div></div>""",
    "that is read-only until focused": LOGIN_FORM.replace("<input", "<input readonly")
    + "<script>addEventListener('focusin', ({target}) => setTimeout(() => target.readOnly = false, 100))</script>",
    "with a username of the type search": LOGIN_FORM.replace("name=user", "name=user type=search"),
    "that calls the username a code": LOGIN_FORM.replace("Email", "Staff code"),
    "with a trap for bots": LOGIN_FORM.replace(
        "<label>", "<input name=email oninput=did('trap') style='opacity:0'><label>", 1
    ),
    "that wipes itself on waking": LOGIN_FORM
    + """<script>$('form').onsubmit = () => false;
        setTimeout(() => { $('form').reset(); $('form').onsubmit = null }, 1200)</script>""",
    "that wipes itself just before its button is pressed": LOGIN_FORM
    + "<script>$('button').addEventListener('pointerover', () => $('form').reset(), {once: true})</script>",
}


@pytest.mark.parametrize("form", FORMS)
def test_signs_in_once_through_a_form(bench, site, form):
    with_login(site, FORMS[form])
    assert outcome(bench.run("login", step_timeout="6s")) == "healthy"
    assert (len(site.posted("/session")), site.posted("/did")) == (1, [])


def test_a_landing_page_is_left_by_its_link_and_the_way_is_replayed(bench, site):
    newsletter = (
        "<form onsubmit=\"did('news'); return false\"><label>Email <input></label><button>Subscribe</button></form>"
    )
    with_login(site, f"<a href=/signup>Sign up</a> <a href=/login>Log in</a>{newsletter}")
    site.routes["/login"] = page(LOGIN_FORM)
    assert [pilots(bench.run("login")) for _ in range(2)] == [["builtin"], ["replay"]]
    assert site.posted("/did") == []


@pytest.mark.parametrize(
    "inside",
    [
        chat(),
        "<button aria-label='Account menu'>A</button>",
        "<label>API key <input type=password></label>" + SIGNED_IN,
    ],
    ids=["a message box", "an account control", "a password box that is no sign-in"],
)
def test_is_signed_in_on_seeing(bench, site, inside):
    with_login(site, inside=inside)
    assert outcome(bench.run("login")) == "healthy"


@pytest.mark.parametrize(
    "inside",
    [
        "",
        "<h1>Loading</h1>",
        "<h1>Something went wrong</h1><a href=/me>My account</a><button>Leave feedback</button>",
        LOGIN_FORM,
    ],
    ids=["a blank page", "a page that never loads", "an error", "the form again"],
)
def test_a_cookie_is_not_enough_when_it_leads_to(bench, site, inside):
    with_login(site, inside=inside)
    assert outcome(bench.run("login")) == "login_failed"


def test_a_box_that_kept_only_its_id_is_not_given_the_username(bench, site):
    form = LOGIN_FORM.replace("name=user", "id=email name=user")
    with_login(site, form)
    assert outcome(bench.run("login")) == "healthy"
    with_login(site, form.replace("Email", "Referred by").replace("name=user", "name=source oninput=did('typed')"))
    assert (outcome(bench.run("login")), site.posted("/did")) == ("control_missing", [])


def test_a_page_that_is_still_busy_as_time_runs_out_is_signed_in(bench, site):
    churn = (
        "<div id=feed></div><script>setInterval(() => feed.innerHTML = `<p><b>${Math.random()}</b></p>`, 20)</script>"
    )
    with_login(site, inside=SIGNED_IN + churn)
    assert outcome(bench.run("login", step_timeout="2s")) == "healthy"


def test_a_second_login_has_nothing_to_do(bench, site):
    with_login(site)
    assert (outcome(bench.run("- login\n- login")), len(site.posted("/session"))) == ("healthy", 1)


def test_its_own_expect_must_be_met(bench, site):
    with_login(site)
    assert outcome(bench.run("login: {expect: Overview}")) == "healthy"
    assert outcome(bench.run("login: {expect: Dashboard}")) == "login_failed"


def test_a_refused_password_is_not_tried_again(bench, site):
    with_login(site)
    bench.profile["password"] = "yesterday's"
    result = bench.run("login", retries=2, cleanup=["login"])
    assert (outcome(result), result.attempts, len(site.posted("/session"))) == ("login_rejected", 1, 1)
    assert "Wrong password" in result.health_description


def test_a_dead_button_is_not_gone_round_with_enter(bench, site):
    with_login(site, LOGIN_FORM.replace("<button>", "<button onclick='return false'>"))
    assert (outcome(bench.run("login")), site.posted("/session")) == ("control_dead", [])


@pytest.mark.parametrize(("status", "cause"), [(500, "server_error"), (429, "rate_limited")])
def test_the_answer_to_the_form_decides(bench, site, status, cause):
    with_login(site)
    site.routes["/session"] = status
    assert outcome(bench.run("login")) == cause


def test_a_bot_check_is_left_alone(bench, site):
    with_login(site, LOGIN_FORM + "<label><input type=checkbox onclick=did('ticked')> I'm not a robot</label>")
    result = bench.run("login", retries=2)
    assert (outcome(result), result.attempts, site.posted("/did"), site.posted("/session")) == ("bot_check", 1, [], [])


@pytest.mark.parametrize(
    "boxes",
    ["<label>Verification code <input name=code></label>", "<input name=code maxlength=1 size=1>" * 6],
    ids=["one box", "a box a digit"],
)
def test_types_a_one_time_code(bench, site, boxes):
    def verify(request):
        is_right = pyotp.TOTP(KEY, interval=6).verify("".join(parse_qs(request.body)["code"]), valid_window=2)
        request.answer(200, page(SIGNED_IN if is_right else "Invalid code"))

    with_login(site, inside=f"<form method=post action=/verify>{boxes}<button>Verify</button></form>")
    site.routes["/verify"] = verify
    assert "no totp_secret" in bench.run("login").health_description
    bench.profile["totp_secret"] = f"otpauth://totp/test?secret={KEY}&period=6"  # the second run waits for a new code
    results = [bench.run("login") for _ in range(2)]
    assert [(outcome(one), pilots(one)) for one in results] == [("healthy", ["builtin"]), ("healthy", ["replay"])]
    assert KEY.encode() not in bench.stored()


def test_a_retry_waits_for_a_new_code(bench, site):
    with_login(
        site,
        inside="<form method=post action=/verify><label>Code <input name=code></label><button>Verify</button></form>",
    )
    site.routes["/verify"] = 500
    bench.profile["totp_secret"] = f"otpauth://totp/test?secret={KEY}&period=6"
    bench.run("login", retries=1)
    assert len(set(site.posted("/verify"))) == 2


@pytest.mark.parametrize("way", ["redirect", "pop-up", "frame"])
def test_a_provider_gets_the_password_only_if_it_is_allowed(bench, site, elsewhere, way):
    done = (
        f"(opener ?? parent) == self ? location = '{site.url}/in' : ((opener ?? parent).postMessage('', '*'), close())"
    )
    elsewhere.routes["/"] = page(
        LOGIN_FORM, f"$('form').oninput = () => did('typed'); $('form').onsubmit = () => ({done}, false)"
    )
    start = {
        "redirect": f"<script>location = '{elsewhere.url}'</script>",
        "pop-up": f"<button onclick=\"open('{elsewhere.url}', 'id', 'width=500,height=500')\">Continue with Example ID</button>",
        "frame": f"<iframe src={elsewhere.url} width=500 height=300 style='margin: 80px'></iframe>",
    }
    site.routes |= {"/": page(start[way], "onmessage = () => location = '/in'"), "/in": page(SIGNED_IN)}
    assert (outcome(bench.run("login")), elsewhere.posted("/did")) == ("untrusted_origin", [])
    bench.profile["allowed_origins"] = [elsewhere.url]
    assert outcome(bench.run("login")) == "healthy"
