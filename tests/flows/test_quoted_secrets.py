"""A failed run quotes what it saw. Each secret here is looked for in all that is stored, and in the notice."""

import json
import unicodedata
from urllib.parse import quote

import pytest

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.store.home import Home
from tests.support.bench import outcome
from tests.support.pages import LOGIN_FORM, SIGNED_IN, page

TOKEN = "Qx7Lw2Zp9Vt4Kd8Rm3Hs"


@pytest.fixture
def put_out(bench, elsewhere):
    """Call it after a failed run, for the names of the outputs that hold any of the texts."""
    bench.settings["alerts"] = {"apprise": [f"{elsewhere.url.replace('http', 'json')}/hook"]}

    def holding(*texts):
        Watcher(Home(bench.home), ProjectFiles(bench.root)).drain()
        outputs = {str(path): path.read_bytes() for path in bench.home.rglob("*") if path.is_file()}
        outputs["notice"] = "".join(elsewhere.posted("/hook")).encode()
        assert b"DOWN" in outputs["notice"] and any(name.endswith("report.html") for name in outputs)
        return {name.rpartition("/")[2] for name, data in outputs.items() if any(t.encode() in data for t in texts)}

    return holding


@pytest.mark.parametrize(
    ("status", "options"),
    [
        (200, {"capture": {"grant": {"json": "grant", "secret": True}}}),
        (200, {"capture": {"grant": {"json": "data", "secret": True}}}),
        (200, {"capture": {"grant": {"header": "x-grant", "secret": True}}}),
        (200, {"capture": {"grant": {"matches": "grant=(\\w+)", "secret": True}}}),
        (200, {"capture": {"grant": {"json": "grant", "secret": True}}, "expect": {"text": "Welcome"}}),
        (200, {"capture": {"grant": {"json": "grant", "secret": True}}, "expect": {"json": {"data": "ok"}}}),
        (200, {"capture": {"grant": {"json": "grant", "secret": True}}, "expect": {"headers": {"x-pass": "ok"}}}),
        (500, {"capture": {"grant": {"json": "grant", "secret": True}}}),
    ],
)
def test_an_answer_in_which_a_secret_was_not_found_is_not_quoted(bench, site, put_out, status, options):
    answer = {"data": {"pass": "plum orchard", "pin": 73914062, TOKEN: True}}
    site.routes["/grant"] = lambda request: request.answer_json(status, answer, {"X-Pass": "plum orchard"})
    result = bench.run(f"request: {json.dumps({'url': '/grant'} | options)}")
    assert result.verdict == "unhealthy"
    assert put_out("plum", "73914062", TOKEN) == set()


def test_the_names_in_such_an_answer_show_where_the_secret_has_moved(bench, site):
    site.routes["/grant"] = lambda request: request.answer_json(200, {"data": {"grant": TOKEN}})
    result = bench.run("request: {url: /grant, capture: {grant: {json: grant, secret: true}}}")
    assert '{"data": {"grant": "…"}}' in result.health_description


KEYS = page(
    "<h1>Keys</h1><button onclick=make()>Create</button>",
    """const make = () => { add('<p role=status>Keep "plum orchard" safe</p>'); console.error("plum orchard") }""",
)
CAPTURE = "- capture: {key: {matches: 'Your key: (.+)', secret: true}}"


@pytest.mark.parametrize("between", ["", "- expect: Your key\n"])
def test_nothing_is_kept_of_a_page_on_which_a_secret_was_not_found(bench, put_out, between):
    result = bench.run(f"- click: Create\n{between}{CAPTURE}", KEYS, step_timeout="1s", cleanup=[{"expect": "Gone"}])
    assert outcome(result) == "expectation_failed" and "Your key" in result.health_description
    assert put_out("plum", "orchard") == set()
    assert not list(bench.home.rglob("*.png")) and not any(step.screenshot for step in result.steps)
    assert put_out("The screenshot was left out") == {"report.html"}


def test_a_failure_on_the_way_to_a_secret_keeps_its_evidence(bench):
    result = bench.run(f"- expect: Billing\n- click: Create\n{CAPTURE}", KEYS, step_timeout="1s")
    assert "Keys" in result.health_description and result.steps[0].screenshot


@pytest.mark.parametrize(
    ("written", "value", "step"),
    [
        ("{site}/bot${{PART}}/status", f"4711:{TOKEN}", "expect: Ready"),
        ("{site}/bot${{PART}}/status", "plum", "request: status"),
        ("{site}/status?team=${{PART}}", "plum", "expect: Ready"),
        ("${{PART}}", f"{{site}}/hooks/{TOKEN}", "expect: Ready"),
    ],
)
def test_what_a_reference_puts_in_the_url_is_hidden(bench, site, put_out, written, value, step):
    bench.profile["url"], value = written.format(site=site.url), value.format(site=site.url)
    (bench.root / ".env").write_text(f"PART={value}")
    for path in (f"/bot{value}/status", "/status", f"/hooks/{TOKEN}"):
        site.routes[path] = lambda request: request.answer(500, page(f"<h1>Cannot GET {request.path}</h1>"))
    result = bench.run(step)
    assert outcome(result) == "server_error"
    assert put_out("plum", TOKEN) == set()


@pytest.mark.parametrize("team", ["plum", TOKEN])
def test_a_site_under_a_reference_is_used_as_any_other(bench, site, team):
    def home(request):
        inside = SIGNED_IN + f"<a href=/{team}/billing>Plum billing</a>"
        request.answer(200, page(inside if "in=yes" in request.headers.get("Cookie", "") else LOGIN_FORM))

    site.routes |= {
        f"/{team}/": home,
        "/session": lambda request: request.answer(303, headers={"Location": f"/{team}/", "Set-Cookie": "in=yes"}),
        f"/{team}/billing": page("<h1>Invoices</h1>"),
    }
    bench.profile |= {"url": f"{site.url}/${{TEAM}}/", "session": {"reuse": "1h"}}
    (bench.root / ".env").write_text(f"TEAM={team}")
    steps = "- goto: '#'\n- login\n- click: Plum billing\n- expect: {text: Invoices, url: /billing}"
    assert [outcome(bench.run(steps)) for _ in range(2)] == ["healthy"] * 2
    assert len(site.posted("/session")) == 1


PASSWORD = "Zwölf-Boxkämpfer9"


def test_a_password_that_comes_back_in_another_encoding_is_hidden(bench, site, put_out):
    forms = [
        PASSWORD.encode().decode("cp1252"),
        PASSWORD.encode("latin-1").decode(errors="replace"),
        unicodedata.normalize("NFD", PASSWORD),
        repr(PASSWORD.encode()),
        quote(PASSWORD, encoding="cp850"),
    ]
    bench.profile["password"] = PASSWORD
    result = bench.run("expect: Ready", page("".join(f"<p>Not {form}</p>" for form in forms)), step_timeout="1s")
    assert result.health_description.count("{{ password }}") >= 4
    assert put_out("Boxk", "mpfer9") == set()


def test_an_answer_that_is_not_http_is_not_quoted(bench, site, put_out):
    bench.profile["password"] = PASSWORD
    site.routes["/in"] = lambda request: request.wfile.write(b"what is " + request.data + b"\r\n\r\n")
    result = bench.run("request: {url: /in, method: POST, body: '{{ password }}'}")
    assert "illegal status line" in result.health_description
    assert put_out("Boxk", "bytearray") == set()


def test_a_token_in_a_path_is_blanked_in_the_description(bench, site, put_out):
    site.routes |= {"/in": lambda request: request.answer(302, headers={"Location": f"/s/{TOKEN}/home"})}
    site.routes[f"/s/{TOKEN}/home"] = 500
    assert "redirected to /s/…/home" in bench.run("request: /in").health_description
    assert put_out(TOKEN) == set()


def test_typed_text_that_looks_like_a_token_is_still_seen_in_its_request(bench, site):
    search = (
        """<input aria-label=Parcel id=q><button onclick="fetch('/find?q=' + q.value); say('Asked')">Find</button>"""
    )
    site.routes["/find"] = 500
    result = bench.run(f"- fill: {{Parcel: {TOKEN}}}\n- click: Find", page(search), step_timeout="2s")
    assert outcome(result) == "server_error"


def test_the_sites_own_tokens_in_addresses_are_blanked(bench, site, put_out):
    script = f"""history.replaceState(null, "", "/in/{TOKEN}?u={TOKEN}&sort=newest-first#{TOKEN}");
        fetch("/feed?auth={TOKEN}"); console.error("Lost " + location.href); say("No page at /go?to={TOKEN}")"""
    result = bench.run("expect: {url: /home}", page(f"<a href='/out?sid={TOKEN}'>Leave</a>", script), step_timeout="1s")
    assert "sort=newest-first" in result.health_description
    assert put_out(TOKEN) == set()
