"""Read-only boxes, tick boxes, the username's box, and consent walls."""

from contextlib import closing

import pytest

from monitor.browser.launch import Browser
from monitor.browser.tab import Tab
from monitor.domain.script import Purpose
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Selector
from tests.support.bench import LOOPBACK_ONLY, outcome
from tests.support.pages import LOGIN_FORM, page, with_login

PICKER = """<label>Size <input readonly onclick="sizes.hidden = false"></label>
<div id=sizes hidden style="cursor: default" onclick="did($('input').value = event.target.innerText); hidden = true">
<p style="cursor: pointer">Small<p style="cursor: pointer">Large</div>"""
HIDDEN_TICK = "<input type=checkbox id=box style='display: none' onchange=did('ticked')>"
TERMS = "<a href=/terms>terms and conditions of membership</a>"
SCRIPTED_TERMS = "<span onclick=\"event.preventDefault(); document.body.innerHTML = '<h1>Be kind</h1>'\">{}</span>"
GO = "<button onclick=did('go')>Go</button>"


@pytest.fixture(scope="module")
def browser():
    with closing(Browser(args=tuple(LOOPBACK_ONLY))) as started:
        yield started


@pytest.fixture
def look(browser, site, tmp_path):
    def at(body):
        site.routes["/page"] = page(body)
        with closing(Tab(browser, Site(url=site.url), Scrubber(), tmp_path)) as tab:
            tab.navigate(f"{site.url}/page")
            while not (seen := tab.look()).url.endswith("/page") or seen.loading:
                tab.wait(0.05)
            return seen

    return at


def test_a_box_is_filled_though_it_is_read_only_whenever_it_lacks_the_focus(bench, site):
    script = """const box = $('input');
        setTimeout(() => { box.onfocus = () => box.readOnly = false; box.onblur = () => box.readOnly = true }, 1000)"""
    body = "<label>Card <input readonly></label><button onclick=\"did($('input').value)\">Go</button>"
    result = bench.run("- fill: {Card: MARSH7}\n- click: Go", page(body, script), step_timeout="8s")
    assert (outcome(result), site.posted("/did")) == ("healthy", ["MARSH7"])


@pytest.mark.parametrize("step", ["fill: {Size: Large}", "click: Size"])
def test_a_read_only_box_that_does_nothing_fails(bench, step):
    result = bench.run(step, page("<label>Size <input readonly></label>"), step_timeout="1s")
    assert (outcome(result), "disabled" in result.health_description) == ("control_dead", False)


@pytest.mark.parametrize("steps", ["- click: Size\n- click: Large", "select: {Size: Large}", "fill: {Size: Large}"])
def test_a_read_only_box_opens_its_picker(bench, site, steps):
    assert (outcome(bench.run(steps, page(PICKER))), site.posted("/did")) == ("healthy", ["Large"])


def test_filling_a_picker_with_what_it_does_not_offer_is_the_flows_mistake(bench, site):
    assert (outcome(bench.run("fill: {Size: 2 kg}", page(PICKER))), site.posted("/did")) == ("bad_step", [])


TICKS = {
    "link in the middle": f"{HIDDEN_TICK}<label for=box style='width: fit-content'>Accept {TERMS} now</label>",
    "link first": f"{HIDDEN_TICK}<label for=box style='width: fit-content'>{TERMS} I accept</label>",
    "scripted link": f"{HIDDEN_TICK}<label for=box style='width: fit-content'>Accept {SCRIPTED_TERMS.format('the terms ' * 7)}</label>",
    "role": f"<span role=checkbox onclick=\"ariaChecked = true; did('ticked')\">Accept {TERMS} now</span>",
    "gone once ticked": f"<p>{HIDDEN_TICK}<label for=box>Accept</label></p><h1>Tasks</h1>"
    "<script>box.onclick = () => setTimeout(() => $('p').remove())</script>",
}


@pytest.mark.parametrize("kind", TICKS)
def test_tick_ticks_and_follows_no_link(bench, site, kind):
    assert (outcome(bench.run("tick: Accept", page(TICKS[kind]))), site.posted("/did")) == ("healthy", ["ticked"])
    assert "/terms" not in {hit.path for hit in site.hits}


@pytest.mark.parametrize(
    "label",
    [TERMS, "<u>terms</u><script>$('u').onmouseup = () => document.body.innerHTML = '<h1>Be kind</h1>'</script>"],
    ids=["link", "script"],
)
def test_tick_fails_where_the_whole_label_leads_away(bench, site, label):
    site.routes["/terms"] = page("<h1>Be kind</h1>")
    body = f"{HIDDEN_TICK}<label for=box style='width: fit-content'>{label}</label>"
    assert (outcome(bench.run("tick: terms", page(body), step_timeout="1s")), site.posted("/did")) == (
        "control_dead",
        [],
    )


def sign_in(boxes, outside=""):
    return f"{outside}<form>{boxes}<input type=password aria-label=Password><button>Sign in</button></form>"


USERNAMES = {
    "type search": sign_in("<input type=search name=it aria-label='User ID'>", "<input type=search>"),
    "type search, any name": sign_in("<input type=search name=it aria-label=Matricule>"),
    "a code": sign_in("<input name=it placeholder='Person Code'>"),
    "a card": sign_in("<input name=it aria-label='Library card number'>"),
    "a code after the company's": sign_in("<input aria-label='Company code'><input name=it aria-label='Staff code'>"),
    "before a company": sign_in("<input name=it aria-label=Email><input aria-label='Company code'>"),
    "on a page of its own": "<h1>Sign in</h1><form><input name=it aria-label='Person Code'><button>Next</button></form>",
    "type search, on a page of its own": "<form><input type=search name=it aria-label=Username><button>Log in</button>",
    "none: a search in the form": sign_in("<input type=search placeholder='Search users'>"),
    "none: a search in the header": sign_in("<header><input type=search placeholder='What do you need?'></header>"),
    "none: a one-time code": "<h1>Sign in</h1><form><input aria-label='Verification code'><button>Next</button></form>",
    "none: a workspace": "<h1>Sign in</h1><form><input aria-label=Workspace><button>Next</button></form>",
}


@pytest.mark.parametrize("form", USERNAMES)
def test_the_usernames_box(look, form):
    seen = look(USERNAMES[form])
    password = next((box for box in seen.controls if box.is_password), None)
    found = Ladder(None).find(Selector(Purpose.USERNAME, anchor=password), seen)
    assert (found and found.control.field_name) == (None if form.startswith("none") else "it")


def test_a_username_that_is_called_a_code_gets_no_one_time_code(bench, site):
    bench.profile["totp_secret"] = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
    with_login(site, LOGIN_FORM.replace("Email", "Staff code"))
    assert (outcome(bench.run("login", step_timeout="6s")), len(site.posted("/session"))) == ("healthy", 1)


WALLS = {
    "Before you go on, read our house rules. [I agree]": "I agree",
    "We value your privacy, and share data with partners. [More options] [I agree]": "I agree",
    "We have new terms. <a href=/terms>Read them</a> <a href=/out>Sign out</a> [Accept]": "Accept",
    "We use cookies. <a href=/policy>Policy</a> <a href=/agreed>I agree</a>": "I agree",
    "We value your privacy. [I agree] [I do not agree]": "I do not agree",
    "Our house rules. [I agree] [Close]": "Close",
    "We have new terms. [Accept] [Decline]": None,
    "Bo wants you in his team. [Accept] [Ignore]": None,
    "Your plan will renew for $90. [I agree]": None,
    "Share this report with everyone? [Yes]": None,
    "Sign the contract. <input aria-label=Name> [I agree]": None,
}


@pytest.mark.parametrize("wall", WALLS)
def test_a_wall_is_agreed_to_only_where_that_is_the_only_way_on(look, wall):
    seen = look(f"{GO}<div class=sheet><div>{wall.replace('[', '<button>').replace(']', '</button>')}</div></div>")
    found = Ladder(None).find(Selector(Purpose.DISMISS, anchor=seen.controls[0]), seen)
    assert (found and found.control.name) == WALLS[wall]


@pytest.mark.parametrize(
    ("wall", "pressed"),
    [
        ("Our house rules", ["agreed"]),
        ("Our house rules<script>onkeydown = () => $('.sheet').remove()</script>", []),
        ("We use cookies <button onclick=did('declined')>Reject</button>", ["declined", "declined", "agreed"]),
    ],
    ids=["the only way", "Escape closes it", "declining does not"],
)
def test_agreeing_comes_last(bench, site, wall, pressed):
    agree = "<button onclick=\"did('agreed'); $('.sheet').remove()\">I agree</button>"
    result = bench.run("click: Go", page(f"{GO}<div class=sheet><div>{wall}{agree}</div></div>"), step_timeout="8s")
    assert (outcome(result), site.posted("/did")) == ("healthy", [*pressed, "go"])
