"""Pages that load and are broken, and trouble that no customer notices."""

import json
import time

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from tests.support.bench import LOOPBACK_ONLY, outcome
from tests.support.pages import page, with_login

ORDERS = "- click: Orders\n- expect: Your orders"
JSON, CSS, JS = ({"Content-Type": media} for media in ("application/json", "text/css", "text/javascript"))


def answering(status, body="{}", headers=JSON, after=0):
    def route(request):
        time.sleep(after)
        request.answer(status, body, headers)

    return route


def hanging(request):
    request.server.closing.wait(30)


def hanging_up(request):
    request.close_connection = True


def with_orders(site, body="", script=""):
    site.routes |= {"/": page("<a href=/orders>Orders</a>"), "/orders": page(f"<h1>Your orders</h1>{body}", script)}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (answering(200, '["Kettle"]', after=0.5), "healthy"),
        (answering(500, after=2.5), "server_error"),
        (answering(200, '{"errors": [{"message": "no"}]}'), "request_refused"),
        (hanging_up, "unreachable"),
        (hanging, "timeout"),
    ],
    ids=["loads", "a slow 500", "only errors", "breaks", "hangs"],
)
def test_a_heading_does_not_prove_a_page_whose_data_fails(bench, site, answer, expected):
    with_orders(site, "<p>Loading</p>", "fetch('/api/orders/17').then(() => $('p').remove())")
    site.routes["/api/orders/17"] = answer
    result = bench.run(ORDERS, step_timeout="4s")
    assert outcome(result) == expected
    if expected != "healthy":
        assert result.failed_step == "click: Orders" and "GET /api/orders/17" in result.health_description
        assert '`ignore_requests: ["/api/orders/*"]`' in result.health_description


def test_the_line_that_a_message_offers_ignores_the_request(bench, site):
    with_orders(site, script="fetch('/api/ads/17'); fetch('/api/ads/18', {method: 'POST'})")
    site.routes |= {"/api/ads/17": 500, "/api/ads/18": hanging}
    bench.profile["ignore_requests"] = ["/api/ads/*"]
    assert outcome(bench.run(ORDERS)) == "healthy"


def test_data_that_a_retry_brings_passes(bench, site):
    statuses = [503, 200]
    with_orders(site, script="fetch('/api/orders').then(() => pause(700)).then(() => fetch('/api/orders'))")
    site.routes["/api/orders"] = lambda request: request.answer(statuses.pop(0), "[]", JSON)
    assert (outcome(bench.run(ORDERS)), statuses) == ("healthy", [])


def test_a_long_poll_is_waited_for_once(bench, site):
    with_orders(site, script="fetch('/api/news')")
    site.routes["/api/news"] = hanging
    assert [outcome(bench.run(ORDERS)) for _ in range(2)] == ["healthy"] * 2
    assert "long_polls:\n  - GET /api/news" in next(bench.home.glob("scripts/*/baseline.yaml")).read_text()


def test_a_notice_that_fades_while_data_loads_is_still_seen(bench, site):
    site.routes["/api/list"] = answering(200, after=3.5)
    click = "did('save'); fetch('/api/list'); say('Note kept'); setTimeout(() => $('p').remove(), 2800)"
    body = f'<button onclick="{click}">Save</button>'
    assert outcome(bench.run("- click: Save\n- expect: Note kept", page(body), step_timeout="6s")) == "healthy"


def built(site, build, broken=None):
    files = {
        f"/assets/site-{build}.css": answering(200, "h1 {color: navy}", CSS),
        f"/assets/vendor-{build}.js": answering(200, "", JS),
        f"/assets/app-{build}.js": answering(200, "", JS),
    }
    tags = [
        f"<link rel=stylesheet href={path}>" if "css" in path else f"<script defer src={path}></script>"
        for path in files
    ]
    with_orders(site, "".join(tags))
    site.routes |= files | {path: answer for name, answer in (broken or {}).items() for path in files if name in path}


@pytest.mark.parametrize("answer", [404, page("<h1>Home</h1>")], ids=["is missing", "is a web page"])
def test_a_new_build_may_not_lose_a_script(bench, site, answer):
    built(site, "Bx7k_q9Z")
    assert outcome(bench.run(ORDERS)) == "healthy"
    built(site, "qWerTyUi")
    assert outcome(bench.run(ORDERS)) == "healthy"
    built(site, "a1-b2c3d", {"app": answer})
    result = bench.run(ORDERS)
    assert (outcome(result), "GET /assets/app-a1-b2c3d.js" in result.health_description) == ("broken_page", True)


def test_a_page_with_no_style_sheet_left_fails_at_first_sight(bench, site):
    built(site, "Bx7k_q9Z", {"css": 404})
    assert outcome(bench.run(ORDERS)) == "broken_page"


def test_a_style_sheet_from_the_cache_has_not_failed(bench, site):
    main = "<link rel=stylesheet href=/site.css>"
    with_orders(site, f"{main}<link rel=stylesheet href=/theme.css>")
    site.routes["/"] += main
    site.routes["/site.css"] = answering(200, "h1 {color: navy}", CSS | {"Cache-Control": "max-age=600"})
    assert (outcome(bench.run(ORDERS)), sum(hit.path == "/site.css" for hit in site.hits)) == ("healthy", 1)


@pytest.mark.parametrize(
    "crash",
    [
        "document.body.innerHTML = '<h2>Sivua ei voi näyttää</h2>'; throw new TypeError('no rows')",
        "document.body.innerHTML = '<h2>Something went wrong</h2>'; console.error('caught')",
    ],
    ids=["thrown", "caught"],
)
def test_a_page_that_its_script_replaces_with_an_error_fails(bench, site, crash):
    with_orders(site, "<p>Kettle</p><p>Teapot</p>", f"fetch('/api/orders').then(() => {{ {crash} }})")
    site.routes["/api/orders"] = answering(200, after=0.8)
    assert outcome(bench.run("goto: /orders")) == "broken_page"


def test_new_trouble_is_degraded_until_it_is_accepted(bench, site, elsewhere):
    usual = "<p>Kettle</p><img src=/logo.png><script>fetch('/api/me'); window.counter.count()</script>"
    with_orders(site, usual)
    assert outcome(bench.run(ORDERS)) == "healthy"
    with_orders(site, f"{usual}<img src={elsewhere.url}/ad.png><script src={elsewhere.url}/tag.js></script>")
    elsewhere.routes["/tag.js"] = answering(200, "throw new Error('theirs')", JS)
    assert outcome(bench.run(ORDERS)) == "healthy"

    with_orders(site, f"{usual}<img src=/kettle.png><script>fetch('/api/points'); throw new Error('ours')</script>")
    for _ in range(2):
        result = bench.run(ORDERS)
        assert (result.verdict, outcome(result)) == ("degraded", "page_errors")
    for words in (
        "GET /kettle.png answered 404",
        "GET /api/points answered 404",
        "ours",
        "`synthmon accept check/site`",
    ):
        assert words in result.health_description
    accepted = CliRunner().invoke(app, ["accept", "check/site", "--project", str(bench.root)])
    assert (accepted.exit_code, "GET /kettle.png" in accepted.output) == (0, True)
    assert outcome(bench.run(ORDERS)) == "healthy"
    assert "nothing new" in CliRunner().invoke(app, ["accept", "check", "--project", str(bench.root)]).output
    assert CliRunner().invoke(app, ["accept", "other", "--project", str(bench.root)]).exit_code == 2


def test_a_write_to_another_site_counts_once_it_has_worked(bench, site, elsewhere):
    def run(status):
        elsewhere.routes["/bucket"] = answering(status, headers=JSON | {"Access-Control-Allow-Origin": "*"})
        click = f"did('sign').then(() => fetch('{elsewhere.url}/bucket', {{method: 'POST'}})); say('Stored')"
        return outcome(
            bench.run("- click: Upload\n- expect: Stored", page(f'<button onclick="{click}">Upload</button>'))
        )

    assert [run(503), run(200), run(503)] == ["healthy", "healthy", "server_error"]


@pytest.mark.parametrize(
    ("wanted", "expected"), [("saved", "expectation_failed"), ("The note was unable to be saved", "healthy")]
)
def test_text_inside_a_new_error_proves_nothing(bench, wanted, expected):
    body = """<button onclick="add('<p style=color:red>The note was unable to be saved.</p>')">Keep</button>"""
    assert outcome(bench.run(f"- click: Keep\n- expect: {wanted}", page(body), step_timeout="1s")) == expected


def test_a_public_page_may_call_a_private_address(bench, site, elsewhere):
    public = f"--ip-address-space-overrides=127.0.0.1:{site.server_port}=public"
    bench.settings["browser"] = {"args": [*LOOPBACK_ONLY, public]}
    elsewhere.routes["/stock"] = answering(200, json.dumps("Nine left"), JSON | {"Access-Control-Allow-Origin": "*"})
    script = f"fetch('{elsewhere.url}/stock').then((answer) => answer.json()).then(say)"
    assert outcome(bench.run("expect: Nine left", page("<h1>Stock</h1>", script))) == "healthy"


def test_a_feature_that_the_site_never_had_is_no_outage(bench, site):
    def run(path, status):
        with_orders(site, script=f"fetch('/api/orders'); fetch('{path}')")
        site.routes |= {"/api/orders": answering(200), path: answering(status)}
        return outcome(bench.run(ORDERS))

    assert [run("/api/upgrade", 501), run("/api/upgrade", 501)] == ["healthy", "healthy"]
    assert run("/api/orders", 501) == "server_error"


def test_a_probe_may_answer_404_but_the_work_may_not(bench, site):
    ask = "(path) => fetch(path, {method: 'POST'})"
    click = "ask('/sharing').then(() => ask('/calendars')).then(() => say('Two calendars'))"
    site.routes |= {"/": page(f'<button onclick="{click}">Calendars</button>', f"ask = {ask}"), "/sharing": 404}
    steps = "- click: Calendars\n- expect: Two calendars"
    assert outcome(bench.run(steps)) == "healthy"
    site.routes |= {"/sharing": 200, "/calendars": 404}
    assert outcome(bench.run(steps)) == "request_refused"


def test_text_inside_an_error_does_not_prove_a_sign_in(bench, site):
    with_login(site, inside="<p style=color:red>We were unable to open your dashboard.</p><a href=/help>Help</a>")
    assert outcome(bench.run("login: {expect: dashboard}", step_timeout="2s")) == "login_failed"


def test_a_web_page_in_place_of_data_is_degraded(bench, site):
    with_orders(site, script="fetch('/api/orders').then((answer) => answer.json()).catch(() => {})")
    site.routes["/api/orders"] = answering(200, "[]")
    assert outcome(bench.run(ORDERS)) == "healthy"
    site.routes["/api/orders"] = site.routes["/"]
    assert outcome(bench.run(ORDERS)) == "page_errors"


@pytest.mark.parametrize("steps", [ORDERS, "- click: Orders\n- click: Reorder"], ids=["loads", "lacks its button"])
def test_a_lost_file_is_the_cause_whatever_the_page_then_shows(bench, site, steps):
    with_orders(site, "<link rel=stylesheet href=/site.css><p>Device rate limits</p>")
    result = bench.run(steps)
    assert (outcome(result), "GET /site.css answered 404" in result.health_description) == ("broken_page", True)
