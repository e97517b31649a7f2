"""Failures that look like success, and the reverse."""

import pytest

from tests.support.bench import outcome
from tests.support.pages import LOGIN_FORM, chat, page, with_login

JSON = {"Content-Type": "application/json"}
SAVE = "- click: Save\n- expect: Saved"
MENU = "".join(f"<a href=/{name}>{name}</a> " for name in ("Home", "Prices", "Guides", "News", "Jobs"))
ICONS = "".join(f"<button><svg width=16 height=16><path d='M0 0 16 {n} 0 16z'/></svg></button>" for n in range(4))


def optimistic(then=""):
    return page(
        f"<button onclick=\"say('Saved'); fetch('/save', {{method: 'POST', body: 'note'}}){then}\">Save</button>"
    )


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, '{"data": {"id": 4}}', "healthy"),
        (204, "", "healthy"),
        (200, '{"data": null, "errors": [{"message": "classified"}]}', "request_refused"),
        (409, '{"why": "classified"}', "request_refused"),
    ],
)
def test_an_optimistic_update_must_be_accepted(bench, site, status, body, expected):
    site.routes["/save"] = lambda request: request.answer(status, body, JSON)
    assert outcome(bench.run(SAVE, optimistic(), step_timeout="8s")) == expected
    assert (b"classified" in bench.stored()) == (expected != "healthy")  # a refusal's body is evidence


def test_a_refusal_that_the_page_makes_good_passes(bench, site):
    statuses = [401, 200]
    site.routes["/save"] = lambda request: request.answer(statuses.pop(0), "{}", JSON)
    retry = ".then(() => pause(500)).then(() => fetch('/save', {method: 'POST', body: 'note'}))"
    assert (outcome(bench.run(SAVE, optimistic(retry))), statuses) == ("healthy", [])


def test_a_500_is_seen_after_thousands_of_frames(bench, site):
    def listen(request):
        request.accept_socket()
        while request.receive() != "last":
            pass
        request.frame("heard")
        request.receive()

    site.routes |= {"/live": listen, "/save": 500}
    flood = """const line = new WebSocket(`ws://${location.host}/live`);
        line.onopen = () => { for (let n = 0; n < 4500; n++) line.send('tick'); line.send('last'); };
        line.onmessage = () => say('Ready');"""
    result = bench.run(f"- expect: Ready\n{SAVE}", optimistic() + f"<script>{flood}</script>", step_timeout="30s")
    assert outcome(result) == "server_error"
    assert b"requests thinned out" in bench.stored()


@pytest.mark.parametrize(("status", "expected"), [(200, "healthy"), (401, "server_error"), (404, "server_error")])
def test_a_json_page_is_judged_by_its_status(bench, site, status, expected):
    site.routes["/plan"] = lambda request: request.answer(status, '{"plan": "Gold"}', JSON)
    assert outcome(bench.run("- goto: /plan\n- expect: Gold", page("<p>Home</p>"))) == expected


@pytest.mark.parametrize("step", ["goto: /ping", "click: Ping", "click: Send"])
def test_a_204_leaves_the_page_as_it_is(bench, site, step):
    site.routes["/ping"] = lambda request: request.answer(204)
    body = "<a href=/ping>Ping</a><form method=post action=/ping><button>Send</button></form>"
    assert outcome(bench.run(step, page(body))) == "healthy"


def test_a_button_that_only_sends_analytics_is_dead(bench):
    tracked = "<input aria-label=Title><button onclick=\"fetch('/analytics', {method: 'POST'})\">Save</button>"
    assert (
        outcome(bench.run("- fill: {Title: Plan}\n- click: Save", page(tracked), step_timeout="1500ms"))
        == "control_dead"
    )


@pytest.mark.parametrize(
    ("mask", "expected"),
    [("'+47 ' + this.value.replace('+47 ', '')", "healthy"), ("this.value.slice(0, 4)", "control_dead")],
    ids=["adds a prefix", "drops digits"],
)
def test_an_input_mask(bench, mask, expected):
    body = f'<label>Phone <input oninput="this.value = {mask}"></label>'
    assert outcome(bench.run("fill: {Phone: '22334455'}", page(body), step_timeout="1s")) == expected


def test_a_guest_page_after_a_401_is_no_sign_in(bench, site):
    site.routes |= {"/": page(LOGIN_FORM), "/session": lambda request: request.answer(401, page(MENU + ICONS))}
    assert outcome(bench.run("login")) == "login_rejected"


def test_an_app_of_icons_is_proved_against_a_guest_once(bench, site):
    with_login(site, inside=ICONS)
    first = bench.run("login", step_timeout="8s")
    visits = sum(hit.path == "/" for hit in site.hits)
    second = bench.run("login", step_timeout="8s")
    assert [(outcome(one), one.steps[0].proof) for one in (first, second)] == [("healthy", "proved")] * 2
    assert (visits, sum(hit.path == "/" for hit in site.hits)) == (3, 5)


def test_a_page_that_any_guest_gets_is_no_sign_in(bench, site):
    onward = {"Location": "/start"}
    site.routes |= {
        "/": page(LOGIN_FORM),
        "/start": page(MENU),
        "/session": lambda one: one.answer(303, headers=onward),
    }
    assert outcome(bench.run("login")) == "login_failed"


def test_a_lost_session_fails(bench, site):
    with_login(site)
    site.routes["/reports"] = page(LOGIN_FORM)
    assert outcome(bench.run("- login\n- goto: /reports", step_timeout="2s")) == "signed_out"


@pytest.mark.parametrize(
    ("body", "method"),
    [
        ("<h1>Sign in</h1><button>Sign in with a passkey</button>", "passkey"),
        (
            "<h1>Sign in</h1><form><input type=email aria-label=Email><button>Email me a link</button></form>",
            "by email",
        ),
        (
            "<h1>Sign in</h1><button>Continue with Acme</button><button>Continue with Zenith</button>",
            "another provider",
        ),
    ],
)
def test_a_way_in_that_we_lack_is_named(bench, body, method):
    result = bench.run("login", page(body), step_timeout="2s")
    assert (outcome(result), result.verdict, method in result.health_description) == (
        "unsupported_login",
        "inconclusive",
        True,
    )


@pytest.mark.parametrize(
    ("link", "media", "body", "expected"),
    [
        ("download", "text/html", page(LOGIN_FORM), "expectation_failed"),
        ("target=_blank", "application/pdf", "%PDF-1.4\n%%EOF", "healthy"),
    ],
    ids=["the sign-in page", "opens in a tab"],
)
def test_a_download(bench, site, link, media, body, expected):
    site.routes["/may.pdf"] = lambda request: request.answer(200, body, {"Content-Type": media})
    assert (
        outcome(bench.run("- download: May\n- expect: Bills", page(f"<h1>Bills</h1><a href=/may.pdf {link}>May</a>")))
        == expected
    )


@pytest.mark.parametrize(
    ("sends", "expected"),
    [("post('/save')", "healthy"), ("post('/wipe')", "control_missing"), ("", "control_missing")],
)
def test_a_name_that_we_cannot_read_must_send_what_the_old_control_did(bench, site, sends, expected):
    def button(language, name, sends):
        script = "const post = (route) => fetch(route, {method: 'POST'})"
        return page(f"<html lang={language}><button onclick=\"{sends}; say('Ok')\">{name}</button>", script)

    assert outcome(bench.run("click: Save", button("en", "Save", "post('/save')"))) == "healthy"
    result = bench.run("click: Save", button("fi", "Tee se", sends))
    assert (outcome(result), site.posted("/wipe")) == (expected, [])


@pytest.mark.parametrize(
    ("nearest", "expected"), [("submit()", "healthy"), ("fetch('/wipe', {method: 'POST'})", "control_")]
)
def test_a_send_button_that_we_cannot_read_is_known_by_its_box_and_its_write(bench, site, nearest, expected):
    def version(language, names, click, direction):
        clicks = zip(names, [click, "did('wipe')"], strict=True)
        parts = [f'<button onclick="{script}">{name}</button>' for name, script in clicks]
        box = "<textarea id=box name=message></textarea>"
        return chat(box=f"<html lang={language}>", send="".join([box, *parts][::direction]))

    assert outcome(bench.run("chat", version("en", ["Send", "Clear chat"], "submit()", 1))) == "healthy"
    site.hits.clear()
    assert str(outcome(bench.run("chat", version("hu", ["Küldés", "Ürítés"], nearest, -1)))).startswith(expected)
    assert site.posted("/wipe") == [] and "wipe" not in site.posted("/did")


def test_an_expect_proves_the_click_before_it(bench):
    [click] = bench.run("click: Save", optimistic()).steps
    assert (click.proof, "`expect`" in click.to_prove) == ("assumed", True)
    assert [step.proof for step in bench.run(SAVE).steps] == ["proved", "proved"]
