"""Exported tests, in a real browser."""

import re

import psutil

from tests.support.bench import PASSWORD
from tests.support.environments import environments
from tests.support.pages import LOGIN_FORM, SIGNED_IN, chat, page, with_login

FORM = page(
    """<div id=host></div><label>Size <select id=size><option>Small<option>Large</select></label>
    <label><input type=checkbox id=terms> Terms</label><label>Photo <input type=file id=photo></label>
    <a href=/file download=receipt.txt>Receipt</a><button onclick=save()>Save</button>
    <table id=notes><tr><td>Older</td><td><button onclick="did('wrong row')">Delete</button></td></tr></table>
    <div class=sheet><div>Cookies <button onclick="did('accepted')">Accept all</button>
    <button onclick="$('.sheet').remove()">Reject all</button></div></div>""",
    """
    const root = $("#host").attachShadow({ mode: "open" });
    root.innerHTML = "<label>Title <input></label>";
    function save() {
      const title = root.querySelector("input").value;
      did([title.split(" ")[0], $("#size").value, $("#terms").checked, $("#photo").files[0].name].join());
      add(`<tr><td>${title}</td><td><button onclick="did('deleted'); this.remove()">Delete</button></td></tr>`,
        $("#notes tbody"));
      say("Saved");
    }
    """,
)
STEPS = """
- fill: {Title: "Note {{ run_id }}"}
- select: {Size: Large}
- tick: Terms
- upload: {Photo: cat.png}
- download: Receipt
- press: Escape
- click: Save
- expect: {text: Saved, matches: 'Note \\S+', title: Test}
cleanup:
- click: {text: Delete, within: "Note {{ run_id }}"}
"""


def test_each_control_is_used_and_a_failed_write_fails_whatever_the_page_says(exported, site, bench):
    (bench.root / "cat.png").write_text("cat")
    site.routes["/file"] = "Paid"
    test = exported(STEPS, FORM)
    site.hits.clear()
    assert test.run() is None
    assert site.posted("/did") == ["Note,Large,true,cat.png", "deleted"]

    site.hits.clear()
    site.routes["/did"] = lambda request: request.answer(200 if request.body == "deleted" else 500)
    assert test.run() == "POST /did failed: 500"
    assert site.posted("/did")[1:] == ["deleted"]


def test_controls_are_found_by_the_names_that_the_engine_learned(exported, site):
    controls = """<p>Size</p><div role=combobox onclick="did('size'); say('Open')">Small</div>
        <form onsubmit="did('sent'); say('Sent'); return false"><input type=submit></form>"""
    test = exported("- click: Size\n- click: Submit", page(controls))
    site.hits.clear()
    assert test.run() is None
    assert site.posted("/did") == ["size", "sent"]


def test_a_one_time_code_is_sent_with_a_button_that_is_only_an_icon(exported, site, bench):
    icon = "<svg width=20 height=20><path d='M0 0h9v9'/></svg>"
    box = "<label>Verification code <input name=code autocomplete=one-time-code></label>"
    with_login(site, inside=f"<form method=post action=/verify>{box}<button>{icon}</button></form>")
    site.routes["/verify"] = page(SIGNED_IN)
    bench.profile["totp_secret"] = "otpauth://totp/test?secret=KX4WH7MZ3TRY6NPK7XHW4ZMTKX4WH7MZ&period=8"
    test = exported("login")
    site.hits.clear()
    assert 'Locator("button", "icon ' in test.source and test.run() is None
    [sent] = site.posted("/verify")
    assert re.fullmatch(r"code=\d{6}", sent)


def test_the_browser_inherits_no_secret(exported, site, browsers):
    with_login(site)
    assert exported("login").run() is None
    driver = psutil.Process(browsers[0][1].service.process.pid)
    seen = environments([driver, *driver.children(recursive=True)])
    # The browser is shared, so its start may not have seen this password; it saw the tests' own variables.
    assert len(seen) > 1 and [name for name, text in seen if "c0rrect" in text or "AWS_" in text] == []


def test_only_a_new_reply_that_holds_the_sum_passes(exported, site):
    site.routes["/chat"] = chat()
    test = exported("chat: {rounds: 1}", page("<h1>Help</h1><iframe src=/chat width=900 height=600></iframe>"))
    assert test.run() is None
    for reply in ("await write(bubble(), text)", "await write(bubble(), 'Error 500'); say(answer)"):
        site.routes["/chat"] = chat(reply)
        assert "expected the sum" in test.run(impatient=True)


def test_a_free_reply_is_neither_an_echo_nor_a_notice(exported, site):
    test = exported("chat: {messages: ['How are you today?']}", chat())
    assert test.run() is None
    site.routes["/"] = chat("await write(bubble(), 'Something went wrong.')")
    assert "a failure notice came" in test.run()
    site.routes["/"] = chat("await write(bubble(), 'Es tut uns leid.')")
    assert "get the same reply" in test.run()
    site.routes["/"] = chat("await write(bubble(), 'You said: ' + text)")
    assert "expected an answer" in test.run(impatient=True)
    site.routes["/"] = chat("bubble().textContent = 'Thanks for asking. I am'")
    assert "expected a whole sentence" in test.run(impatient=True)


def test_a_secret_is_typed_only_on_the_site_and_never_shown(exported, site, elsewhere):
    echo = "<p>Nobody has the password " + PASSWORD.upper().replace("<", "&lt;")
    with_login(site, refusal=echo)
    test = exported("login")
    assert "c0rrect" not in test.source and "probe@" not in test.source
    assert test.run() is None

    site.routes["/session"] = page(LOGIN_FORM + echo)
    failure = test.run(impatient=True)
    assert "nothing shows that signing in worked" in failure and "the password {{ password }}" in failure

    elsewhere.routes["/"] = page(LOGIN_FORM, "addEventListener('input', () => did('typed'))")
    site.routes["/"] = lambda request: request.answer(302, headers={"Location": elsewhere.url})
    assert test.run() == f"the form is on {elsewhere.url}, where secrets may not be typed"
    assert not elsewhere.posted("/did")
