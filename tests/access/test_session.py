import json
import secrets
import time
from urllib.parse import parse_qs

import pytest

from monitor.config.project import load_project
from monitor.domain.session import Cookie, Session, Storage
from monitor.runner.runner import Runner
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import LOGIN_FORM, SIGNED_IN, page

SAVE = """<button onclick="fetch('/save', {method: 'POST'}).then((r) => r.ok && say('Saved'))">Save</button>"""


class Shop:
    """Its form is at /, and leads to /app."""

    def __init__(self, site):
        self.sessions, self.issued, self.site = set(), [], site
        self.for_guests = lambda request: request.answer(302, headers={"Location": "/"})
        site.routes |= {
            "/": page(LOGIN_FORM),
            "/session": self.sign_in,
            "/app": self.app,
            "/billing": self.app,
            "/save": self.save,
        }
        site.routes["/logout"] = lambda request: (self.sessions.clear(), request.answer(302, headers={"Location": "/"}))

    def knows(self, request):
        return any(
            token in request.headers.get("Cookie", "") + request.headers.get("X-Key", "") for token in self.sessions
        )

    def new_token(self):
        self.issued.append(secrets.token_hex(16))
        self.sessions.add(self.issued[-1])
        return self.issued[-1]

    def sign_in(self, request):
        assert parse_qs(request.body)["secret"]
        request.answer(303, headers={"Location": "/app", "Set-Cookie": f"sid={self.new_token()}; HttpOnly"})

    def app(self, request):
        return request.answer(200, page(SIGNED_IN + SAVE)) if self.knows(request) else self.for_guests(request)

    def save(self, request):
        request.answer(200 if self.knows(request) else 401)

    @property
    def sign_ins(self):
        return len(self.site.posted("/session"))


@pytest.fixture
def shop(bench, site):
    bench.profile["session"] = {"reuse": "8h"}
    return Shop(site)


def test_ten_checks_on_one_account_sign_in_once(bench, shop):
    results = bench.run_all("- login\n- expect: Overview", for_each={"n": list(range(10))})
    assert [outcome(result) for result in results] == ["healthy"] * 10
    assert shop.sign_ins == 1 and {result.steps[0].proof for result in results} == {"proved"}
    assert (
        shop.issued[0].encode() not in bench.stored()
        and b"/app" not in next(bench.home.glob("sessions/*")).read_bytes()
    )


def test_a_check_keeps_its_script_while_it_shares(bench, shop):
    assert [bench.run("login").steps[0].pilot for _ in range(2)] == ["builtin", None]
    shop.sessions.clear()
    assert bench.run("login").steps[0].pilot == "replay"


@pytest.mark.parametrize(
    "for_guests",
    [
        lambda request: request.answer(302, headers={"Location": "/"}),
        lambda request: request.answer(401, "<h1>Unauthorized</h1>"),
        lambda request: request.answer(500),
        lambda request: request.answer(
            200, page("<h1>Overview</h1>" + "".join(f"<button>Tool {name}</button>" for name in "abcdef"))
        ),
    ],
)
def test_a_session_that_has_lapsed_is_no_alarm_and_no_pass_without_a_sign_in(bench, shop, for_guests):
    bench.run("login")
    shop.sessions.clear()
    shop.for_guests = for_guests
    result = bench.run("- login\n- click: Save\n- expect: Saved")
    assert (outcome(result), result.attempts, shop.sign_ins) == ("healthy", 1, 2)
    assert outcome(bench.run("login")) == "healthy" and shop.sign_ins == 2


def test_a_session_that_lapses_in_mid_flow_gets_a_free_attempt(bench, shop, site):
    bench.run("login")
    site.routes["/save"] = lambda request: (shop.sessions.discard(shop.issued[0]), shop.save(request))
    result = bench.run("- login\n- click: Save\n- expect: Saved")
    assert (outcome(result), result.attempts, shop.sign_ins) == ("healthy", 2, 2)


def test_with_no_retries_it_does_not_act_twice(bench, shop, site):
    bench.run("login")
    site.routes["/save"] = lambda request: (shop.save(request), shop.sessions.clear())
    result = bench.run("- login\n- click: Save\n- goto: /billing")
    assert (result.verdict, outcome(result), len(site.posted("/save"))) == ("inconclusive", "session_lapsed", 1)
    assert outcome(bench.run("- login\n- click: Save\n- goto: /billing")) == "signed_out"


def test_with_no_retries_an_action_that_is_no_write_is_not_repeated_either(bench, shop, site):
    bench.run("login")
    site.routes["/remind"] = lambda request: (shop.app(request), shop.sessions.clear())
    result = bench.run("- login\n- request: /remind\n- goto: /billing")
    assert (outcome(result), [hit.path for hit in site.hits].count("/remind")) == ("session_lapsed", 1)


def test_a_refusal_that_a_fresh_sign_in_meets_too_is_an_outage(bench, shop, site):
    bench.run("login")
    site.routes["/save"] = 401
    assert outcome(bench.run("- login\n- click: Save")) == "request_refused"


def test_it_signs_in_afresh_when_told_to_or_when_the_stored_one_will_not_do(bench, shop):
    bench.run("login")
    assert outcome(bench.run("login", session=False)) == "healthy" and shop.sign_ins == 2
    assert outcome(bench.run("- expect: Welcome\n- login")) == "healthy" and shop.sign_ins == 3
    bench.profile["password"] = f"new {PASSWORD}"
    assert outcome(bench.run("login")) == "healthy" and shop.sign_ins == 4
    next(bench.home.glob("sessions/*")).write_bytes(b"damaged")
    assert outcome(bench.run("login")) == "healthy" and shop.sign_ins == 5
    bench.profile["session"] = {"reuse": "100ms"}
    time.sleep(0.1)
    assert outcome(bench.run("login")) == "healthy" and shop.sign_ins == 6


def test_a_flow_that_starts_at_a_page_of_its_own_shares_too(bench, shop):
    bench.run("login")
    result = bench.run("- goto: /billing\n- login\n- expect: {url: /billing}\n- login\n- click: Sign out")
    assert (outcome(result), shop.sign_ins, list(bench.home.glob("sessions/*"))) == ("healthy", 1, [])


def test_a_cookie_that_the_site_replaces_is_handed_on(bench, shop, site):
    def rotate(request):
        is_known = shop.knows(request)
        shop.sessions.clear()
        request.answer(200 if is_known else 401, headers={"Set-Cookie": f"sid={shop.new_token()}; HttpOnly"})

    site.routes["/save"] = rotate
    assert [outcome(bench.run("- login\n- click: Save\n- expect: Saved")) for _ in range(3)] == ["healthy"] * 3
    assert shop.sign_ins == 1


STORES = {
    "local": "const keep = async (t) => localStorage.setItem('token', t), kept = async () => localStorage.token;",
    "session": "const keep = async (t) => sessionStorage.setItem('token', t), kept = async () => sessionStorage.token;",
    "indexed": """
        const done = (r) => new Promise((ok) => (r.onsuccess = () => ok(r.result)));
        const opening = indexedDB.open("app", 1); opening.onupgradeneeded = () => opening.result.createObjectStore("users", {keyPath: "id"});
        const opened = done(opening), users = async () => (await opened).transaction("users", "readwrite").objectStore("users");
        const keep = async (t) => done((await users()).put({id: 1, t})), kept = async () => (await done((await users()).get(1)))?.t;""",
}


@pytest.mark.parametrize("store", STORES)
def test_storage_is_shared_too(bench, shop, site, store):
    script = f"""{STORES[store]}
        const inside = () => (document.body.innerHTML = `{SIGNED_IN}`);
        kept().then(async (t) => {{
          if ((await fetch("/save", {{headers: {{"X-Key": t}}}})).ok) return inside();
          add(`<div>{LOGIN_FORM}</div>`).onsubmit = async (event) => {{
            event.preventDefault();
            await keep(await (await fetch("/session", {{method: "POST", body: new URLSearchParams(new FormData(event.target))}})).text());
            inside();
          }};
        }});"""
    site.routes |= {"/": page("<p>Shop</p>", script), "/session": lambda request: request.answer(200, shop.new_token())}
    assert [outcome(bench.run("login")) for _ in range(3)] == ["healthy"] * 3
    assert shop.sign_ins == 1 and shop.issued[0].encode() not in bench.stored()


def test_two_profiles_on_one_account_share(bench, shop):
    bench.write("login", profile=["site", "twin"])
    (bench.root / "profiles/twin.yaml").write_text((bench.root / "profiles/site.yaml").read_text())
    project = load_project(bench.root)
    assert [outcome(Runner(project, pool=bench.pool).run(check)) for check in project.checks()] == ["healthy"] * 2
    assert shop.sign_ins == 1


@pytest.mark.parametrize("has_password", [True, False])
def test_login_has_nothing_to_do_when_a_header_has_signed_it_in(bench, shop, site, has_password):
    bench.profile = (bench.profile if has_password else {}) | {
        "url": f"{site.url}/app",
        "headers": {"X-Key": shop.new_token()},
    }
    results = [bench.run("- login\n- click: Save\n- expect: Saved") for _ in range(2)]
    assert [(outcome(one), one.steps[0].proof) for one in results] == [("healthy", "proved")] * 2 and shop.sign_ins == 0
    assert len([hit for hit in site.hits if hit.path == "/app" and not hit.headers["X-Key"]]) == 1  # the guest
    shop.sessions.clear()
    assert (outcome(bench.run("login")), shop.sign_ins) == (("healthy", 1) if has_password else ("login_failed", 0))


def test_a_header_that_only_opens_a_gate_is_no_sign_in(bench, site):
    public = page(
        "<h1>Shop</h1><a href=/account>My account</a>"
        + "".join(f"<a href=/{name}>Aisle {name}</a>" for name in "abcdef")
    )
    site.routes["/"] = lambda request: (
        request.answer(200, public) if request.headers["X-Gate"] else request.answer(403, "<h1>Forbidden</h1>")
    )
    bench.profile["headers"] = {"X-Gate": "open"}
    assert bench.run("login").verdict == "unhealthy"


def test_a_form_beside_a_way_out_is_still_used_when_the_header_only_marks_requests(bench, shop, site):
    site.routes["/"] = page(LOGIN_FORM + "<a href=/bye>Exit</a>")
    bench.profile["headers"] = {"X-Run": "{{ run_id }}"}
    assert (outcome(bench.run("login", step_timeout="6s")), shop.sign_ins) == ("healthy", 1)
    site.routes["/"] = page("<h1>Shop</h1><a href=/a>Aisles</a>")
    assert outcome(bench.run("login", session=False)) == "control_missing"


def test_only_a_sessions_tokens_are_hidden_and_not_its_names_or_addresses():
    token, account = "eyJhbGciOi.J9x7Qw2Lm4-Zp8", "5f0c1e9a-77b2-4c1d-9e3f-0a1b2c3d4e5f"
    values = [token, "https://app1.example.com/home", "https%3A%2F%2Fapp1.example.com", "northern-lights-studio"]
    session = Session(
        signed_in_at=0,
        cookies=[Cookie(name="a", value=value, domain="x", http_only=True) for value in values],
        storage=Storage(origin="x", local={"auth": json.dumps({"user": {"id": account}, "accessToken": token[::-1]})}),
    )
    assert list(session.tokens()) == [token, token[::-1]]
