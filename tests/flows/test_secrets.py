import base64
import io

from PIL import Image

from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import LOGIN_FORM, page, with_login


def test_what_a_page_repeats_is_scrubbed_from_all_evidence(bench):
    leak = """$('form').onsubmit = () => {
        const value = $('[name=secret]').value, all = JSON.stringify({user: $('[name=user]').value, value});
        console.log(all, btoa(unescape(encodeURIComponent(value))));
        fetch('/log?' + new URLSearchParams({value}));
        say('x'.repeat(95) + ' wrong password ' + value.toUpperCase());
        add('<p></p>').append(...[...value].map((letter) => Object.assign(document.createElement('b'), {textContent: letter})));
        document.title = $('h1').title = all;
        return false }"""
    assert outcome(bench.run("login", page(LOGIN_FORM, leak))) == "login_rejected"
    stored = bench.stored().lower()
    assert b"{{ password }}" in stored
    for mark in (
        b"c0rrect",
        b"horse",
        b"<b>h</b><b>o</b>",
        USERNAME.encode(),
        base64.b64encode(PASSWORD.encode())[:12],
    ):
        assert mark.lower() not in stored


def test_screenshots_show_no_secret(bench):
    def has_green(text):
        result = bench.run(
            "expect: Hello",
            page(f"<p>Hello</p><h1 style='color: #0f0'>{text}</h1><input style='color: #0f0' value='{text}'>"),
        )
        image = Image.open(io.BytesIO((bench.root / result.evidence_dir / result.steps[0].screenshot).read_bytes()))
        return any(green > red + 60 for _, (red, green, _) in image.convert("RGB").getcolors(10**6))

    assert (has_green("someone else"), has_green(USERNAME)) == (True, False)


def test_the_password_goes_only_into_a_password_box(bench, site):
    result = bench.run("fill: {Note: '{{ password }}'}", page("<label>Note <input oninput=did(value)></label>"))
    assert (result.health, site.posted("/did")) == ("ERROR", [])


def test_a_secret_that_is_also_a_word_breaks_nothing(bench, site):
    bench.profile["secrets"] = {"role": "admin"}
    body = "<h1>Administration</h1><button onclick=\"say('Hello admin')\">Admin</button>"
    assert outcome(bench.run("- click: Admin\n- expect: [Administration, Hello admin]", page(body))) == "healthy"


def test_headers_and_basic_auth_stay_with_the_site(bench, site, elsewhere):
    gate = "Basic " + base64.b64encode(b"staging:gatekeeper").decode()
    challenge = {"WWW-Authenticate": 'Basic realm="x"'}
    home = page(f"<h1>Home</h1><img src=/hop><img src={elsewhere.url}/locked>", "onload = () => say('Hello')")
    site.routes["/"] = lambda ask: (
        ask.answer(200, home) if ask.headers["Authorization"] == gate else ask.answer(401, "", challenge)
    )
    site.routes["/hop"] = lambda ask: ask.answer(302, headers={"Location": f"{elsewhere.url}/back"})
    elsewhere.routes["/back"] = lambda ask: ask.answer(302, headers={"Location": f"{site.url}/end"})
    elsewhere.routes["/locked"] = lambda ask: ask.answer(401, "", challenge)
    bench.profile |= {
        "headers": {"X-Monitor": "token"},
        "basic_auth": {"username": "staging", "password": "gatekeeper"},
    }
    assert outcome(bench.run("expect: Hello", step_timeout="10s")) == "healthy"
    assert {hit.path for hit in site.hits if hit.headers["X-Monitor"]} >= {"/", "/hop", "/end"}
    assert {(hit.headers["X-Monitor"], hit.headers["Authorization"]) for hit in elsewhere.hits} == {(None, None)}


def test_a_header_carries_the_runs_id(bench, site):
    bench.profile["headers"] = {"X-Run": "synthmon-{{ run_id }}"}
    result = bench.run("expect: Hello", page("<h1>Hello</h1>"))
    assert {hit.headers["X-Run"] for hit in site.hits if hit.path == "/"} == {f"synthmon-{result.run_id}"}


def test_a_missing_secret_is_recorded_without_a_browser(bench, site):
    with_login(site)
    bench.profile["password"] = "${NOT_SET_ANYWHERE}"
    result = bench.run("login")
    assert (outcome(result), site.hits) == ("secret_unavailable", [])
    assert "NOT_SET_ANYWHERE" in result.health_description
