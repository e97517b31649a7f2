"""What counts as seen, and what a box is called."""

import pytest

from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import SIGNED_IN, page

WINDOW = "width: 300px; height: 100px; overflow: hidden; position: relative"
FILLER = "<div style='height: 400px'>Earlier</div>"
OUT_OF_SIGHT = {
    "Across": f"<div style='{WINDOW}; display: flex'><p style='flex: 0 0 100%'>One<p style='flex: 0 0 100%'>Across</div>",
    "Below": f"<div style='{WINDOW}; overflow: clip'>{FILLER}<p>Below</div>",
    "Passed": f"<div style='{WINDOW}'><div style='translate: -100%'>Passed</div></div>",
    "Bare": f"<div style='{WINDOW}'>{FILLER}Bare</div>",
    "Placed": f"<div style='{WINDOW}'><p style='position: absolute; left: 100%'>Placed</div>",
    "Shut": "<div style='height: 0; overflow: hidden'><div style='position: relative'><p style='position: absolute'>Shut</div></div>",
    "Nested": f"<div style='{WINDOW}'>{FILLER}<div style='height: 50px; overflow: auto'>{FILLER}Nested</div></div>",
    "Ahead": f"<div class=moved style='{WINDOW}'>{FILLER}{FILLER}<p>Ahead</div>",
}
IN_REACH = {
    "Scrolled": f"<div style='{WINDOW}'><div style='height: 100%; overflow: auto'>{FILLER}<p>Scrolled</div></div>",
    "Sideways": f"<div style='{WINDOW}; overflow-x: auto'><p style='margin-left: 900px'>Sideways</div>",
    "Logged": f"<div class=moved style='{WINDOW}'><p>Logged</p>{FILLER}</div>",
    "Railed": f"<div style='{WINDOW}'>{FILLER}<p>Railed</p><div style='position: absolute; top: 0; right: 2px; width: 6px; height: 30px'></div></div>",
    "Hovered": f"<style>.side {{ {WINDOW} }} .side:hover {{ overflow-y: auto }}</style><div class=side>{FILLER}<p>Hovered</div>",
    "Ellipsis": f"<div style='{WINDOW}; white-space: nowrap; text-overflow: ellipsis'>{'long ' * 40}<b>Ellipsis</b></div>",
    "Clamped": f"<div style='width: 90px; overflow: hidden; display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2'>{'long ' * 40}<b>Clamped</b></div>",
    "Escaped": "<div style='height: 20px; overflow: hidden'><p style='position: absolute; top: 500px; left: 500px'>Escaped</div>",
    "Pinned": f"<div style='{WINDOW}'><p style='position: fixed; right: 0; top: 0'>Pinned</div>",
    "Far": f"<div style='overflow: hidden'>{FILLER * 5}<p>Far</div>",
}
SCROLL = "document.querySelectorAll('.moved').forEach((one) => one.scrollTop = 200)"


def test_clipped_text_is_not_seen(bench):
    steps = f"expect: {{no_text: [{', '.join(OUT_OF_SIGHT)}]}}"
    assert outcome(bench.run(steps, page("".join(OUT_OF_SIGHT.values()), SCROLL))) == "healthy"


def test_text_that_can_be_scrolled_to_is_seen(bench):
    steps = f"expect: [{', '.join(IN_REACH)}]"
    assert outcome(bench.run(steps, page("".join(IN_REACH.values()), SCROLL))) == "healthy"


@pytest.mark.parametrize(
    ("moves", "expected"), [("track.style.translate = '-300px'", "healthy"), ("", "control_missing")]
)
def test_a_slide_is_used_only_once_it_is_shown(bench, site, moves, expected):
    body = f"""<style>#track > * {{ flex: 0 0 300px }}</style><div style='{WINDOW}'><div id=track style='display: flex'>
        <div><button onclick="did('next'); {moves}">Next</button></div><div><button onclick=did('end')>Finish</button></div></div></div>"""
    result = bench.run("- click: Next\n- click: Finish", page(body), step_timeout="1500ms")
    assert (outcome(result), "end" in site.posted("/did")) == (expected, expected == "healthy")


def inline(body, script=""):
    return page(f"<style>label {{ display: inline }}</style>{body}", script)


@pytest.mark.parametrize(
    "fields",
    [
        "<label>Name</label><input name=n><label>City</label><input name=c><input type=checkbox name=a><label>Post</label><input type=checkbox name=b><label>Call</label>",
        "About you<br>Name: <input name=n> in full<br>City: <input name=c><br>Post <input type=checkbox name=a><br>Call <input type=checkbox name=b><br>Thank you",
        "<span>Name</span><br><input name=n><br><span>City</span><br><input name=c><br>Post <input type=checkbox name=a> Call <input type=checkbox name=b>",
        "<input name=n><label>Name</label><br><input name=c><label>City</label><p><input type=checkbox name=a> Post <input type=checkbox name=b> Call</p>",
    ],
    ids=["one line", "bare text", "above", "after"],
)
def test_inline_labels_go_with_their_own_box(bench, site, fields):
    form = f"<form method=post action=/did>{fields}<button>Save</button></form>"
    result = bench.run("- fill: {City: Oslo, Name: Ada}\n- tick: Call\n- click: Save", inline(form))
    assert (outcome(result), site.posted("/did")) == ("healthy", ["n=Ada&c=Oslo&b=on"])


ENTER = f"""function enter() {{
  did([...document.querySelectorAll('input')].filter((box) => box.value).map((box) => box.id + '=' + box.value).join(' '));
  document.body.innerHTML = `{SIGNED_IN}`;
}}"""
SECRET = "<label>Password <input id=p type=password></label><button type=button onclick=enter()>Sign in</button>"
LETTER = "<div><input id=letter type=email placeholder=Email><button>Count me in</button></div>"
SEARCH = "<div><input id=search placeholder='Search users'></div>"


@pytest.mark.parametrize(
    "body",
    [
        "<form><label>Company</label><input id=c><label>Username</label><input id=u><label>Branch</label><input id=b><label>Password</label><input id=p type=password><button type=button onclick=enter()>Sign in</button></form>",
        f"<header>{SEARCH}<button>Sign up</button></header><div><label>Email <input id=u></label></div><form>{SECRET}</form>{LETTER}",
        f"{LETTER}<form><label>Username <input id=u></label></form><form>{SECRET}</form>",
        f"<h1>Sign in</h1><section><p>Staff number</p><input id=u></section><section><div>{SECRET}</div></section>",
    ],
    ids=["inline labels", "no form", "its own form", "another container"],
)
def test_the_username_box_is_found(bench, site, body):
    result = bench.run("login", inline(body, ENTER))
    assert (outcome(result), site.posted("/did")) == ("healthy", [f"u={USERNAME} p={PASSWORD}"])


@pytest.mark.parametrize(
    "other",
    [
        LETTER + SEARCH,
        "<div><h2>Our weekly digest</h2><input id=letter type=email placeholder=Email></div><h2>Sign in</h2>",
    ],
    ids=["with a button", "under a heading"],
)
def test_no_other_box_gets_the_username(bench, site, other):
    bench.run("login", inline(f"{other}<form>{SECRET}</form><footer><input id=f type=email></footer>", ENTER))
    assert site.posted("/did") == [f"p={PASSWORD}"]


COMPONENTS = """
const define = (name, mode, html) => customElements.define(name, class extends HTMLElement {
  constructor() { super(); this.attachShadow({ mode }).innerHTML = html; }
});
const answer = (what) => { did(what); $('x-notice').remove(); };
define('x-button', 'closed', '<button><slot></slot></button>');
define('x-fancy', 'open', '<x-button><slot></slot></x-button>');
define('x-named', 'open', '<span role=button><slot></slot></span>');
"""
COVER = "position: fixed; inset: 0; background: #eee"
ASKS = "<p>We use cookies.</p>"


def choices(tag):
    return f"<{tag} onclick=answer('yes')>Accept all</{tag}> <{tag} onclick=answer('no')>Reject all</{tag}>"


@pytest.mark.parametrize(
    ("mode", "shadow", "light"),
    [
        ("closed", f"<style>:host {{ {COVER} }}</style>{ASKS}{choices('button')}", ""),
        ("open", f"<div style='{COVER}'><slot></slot></div>", ASKS + choices("x-fancy")),
        (
            "closed",
            f"<div style='{COVER}'>{ASKS}<div style='position: fixed; bottom: 0'>{choices('x-named')}</div></div>",
            "",
        ),
        (
            "open",
            f"<div><div style='{COVER}; position: absolute; z-index: 999'>{ASKS}{choices('x-button')}</div></div>",
            "",
        ),
        (
            "open",
            f"<style>:host {{ {COVER} }}</style><x-named role=none></x-named><slot></slot><div role=dialog>{choices('button')}</div>",
            ASKS,
        ),
    ],
    ids=["fixed host", "slotted and nested", "buttons pinned apart", "laid over", "text outside the dialog"],
)
def test_a_consent_overlay_in_a_shadow_root_is_declined(bench, site, mode, shadow, light):
    body = f"<button onclick=did('go')>Go</button><x-notice>{light}</x-notice>"
    result = bench.run("click: Go", page(body, f"{COMPONENTS} define('x-notice', '{mode}', `{shadow}`)"))
    assert (outcome(result), site.posted("/did")) == ("healthy", ["no", "go"])


def test_another_question_in_a_shadow_root_is_not_answered(bench, site):
    shadow = f"<div style='{COVER}'><p>Ann invites you.</p>{choices('x-button')}</div>"
    body = f"<button onclick=did('go')>Go</button><x-notice></x-notice><div style='position: fixed; bottom: 0'>{ASKS}</div>"
    result = bench.run(
        "click: Go", page(body, f"{COMPONENTS} define('x-notice', 'open', `{shadow}`)"), step_timeout="1500ms"
    )
    assert (outcome(result), site.posted("/did")) == ("control_dead", [])
