import gzip
import json
from urllib.parse import parse_qs

import psutil
import pytest

from monitor.config.project import load_project
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from tests.support.bench import PASSWORD, outcome
from tests.support.pages import LOGIN_FORM, page, with_login

KEY = "k3y/with&signs=0123456789"


def answers(status, value, headers=None):
    return lambda request: request.answer_json(status, value, headers)


def redirect(to, status=302):
    return lambda request: request.answer(status, headers={"Location": to})


def test_a_record_is_made_checked_and_removed(bench, site):
    site.routes |= {
        "/tickets": answers(201, {"ticket": {"id": 17, "state": "open"}}),
        "/tickets/17": answers(200, {"id": 17}),
    }
    result = bench.run(
        """
        - request:
            url: /tickets
            method: post
            json: {title: "Test {{ run_id }}", seats: 2, code: "007", zip: 0150, price: 1.10, vip: false, no: no, note: null, tags: [1, "1"]}
            expect: {status: 201, json: {ticket.state: open}}
            capture: {ticket: ticket.id}
        - request: {url: "/tickets/{{ ticket }}", expect: {json: {id: "{{ ticket }}"}}}
        """,
        cleanup=[{"request": {"url": "/tickets/{{ ticket }}", "method": "DELETE"}}],
    )
    assert outcome(result) == "healthy"
    assert [(hit.method, hit.path) for hit in site.hits] == [
        ("POST", "/tickets"),
        ("GET", "/tickets/17"),
        ("DELETE", "/tickets/17"),
    ]
    typed = {
        "seats": 2,
        "code": "007",
        "zip": "0150",
        "price": 1.1,
        "vip": False,
        "no": "no",
        "note": None,
        "tags": [1, "1"],
    }
    assert json.loads(site.hits[0].body) == {"title": f"Test {result.run_id}", **typed}
    assert site.hits[0].headers["Content-Type"] == "application/json"
    assert [(step.name, step.proof) for step in result.steps] == [
        ("request: POST /tickets", "proved"),
        ("request: /tickets/{{ ticket }}", "proved"),
        ("request: DELETE /tickets/{{ ticket }}", "assumed"),
    ]


def test_an_answer_with_no_body_is_not_asked_to_hold_a_text(bench, site):
    site.routes |= {"/health": "fine", "/tickets/17": lambda request: request.answer(204)}
    result = bench.run("- request: /health\n- request: PUT /tickets/17", cleanup=[{"request": "DELETE /tickets/17"}])
    with_body, without, cleanup = result.steps
    assert [step.proof for step in result.steps] == ["assumed"] * 3
    assert "Give it an `expect`" in with_body.to_prove and "another `request`" in without.to_prove
    assert cleanup.to_prove is None


def test_a_summary_gives_a_step_its_name_as_written(bench, site):
    site.routes |= {"/health": "fine"}
    assert bench.run("request: /health").health_description == "request: /health passed."


def test_a_flow_of_requests_starts_no_browser_until_another_needs_one(bench, site):
    site.routes |= {"/health": "fine", "/": page("<h1>Hello</h1>")}
    earlier = set(psutil.Process().children(recursive=True))
    bench.pool = Pool(1)
    try:
        assert outcome(bench.run("request: /health")) == "healthy"
        [worker] = [one for one in psutil.Process().children() if one not in earlier]
        assert worker.children() == []
        assert outcome(bench.run("expect: Hello")) == "healthy"
        assert [bool(one.children()) for one in psutil.Process().children() if one not in {*earlier, worker}] == [True]
        assert worker.children() == []
    finally:
        bench.pool.close()


@pytest.mark.parametrize(
    ("route", "expect", "cause", "wanted", "seen"),
    [
        (answers(500, {"error": "db down"}), None, "server_error", "status 2xx", '500: {"error": "db down"}'),
        (404, None, "request_refused", "status 2xx", "404: 404"),
        (429, None, "rate_limited", None, None),
        (answers(200, {}), "{status: [201, 4xx]}", "expectation_failed", "status 201 or 4xx", "200: {}"),
        (
            answers(200, {"errors": ["no ticket"]}),
            None,
            "request_refused",
            "a successful answer",
            '{"errors": ["no ticket"]}',
        ),
        (
            answers(200, {"errors": ["no ticket"]}),
            "ticket",
            "request_refused",
            "a successful answer",
            '{"errors": ["no ticket"]}',
        ),
        (answers(200, {"a": {"b": "shut"}}), "{json: {a.b: open}}", "expectation_failed", 'a.b = "open"', '"shut"'),
        (answers(200, {"n": "2"}), "{json: {n: 2}}", "expectation_failed", "n = 2", '"2"'),
        (answers(200, {"n": 7}), '{json: {n: "7"}}', "expectation_failed", 'n = "7"', "7"),
        (answers(200, {"n": 1}), "{json: {n: true}}", "expectation_failed", "n = true", "1"),
        (
            answers(200, {"n": 1}),
            "{json: {length(items): 2}}",
            "expectation_failed",
            "length(items) = 2",
            'nothing there, in {"n": 1}',
        ),
        ("<h1>App</h1>", "{json: {error: null}}", "expectation_failed", "JSON with error = null", "no JSON: App"),
        ("Unpaid", "Paid", "expectation_failed", '"Paid"', "Unpaid"),
        ("v2", "{matches: 'v3'}", "expectation_failed", "text matching /v3/", "v2"),
        (
            "x",
            "{headers: {content-type: json}}",
            "expectation_failed",
            "content-type: json",
            "content-type: text/html; charset=utf-8",
        ),
        (
            answers(200, {"access_token": "abcdef123456"}),
            "{json: {ok: true}}",
            "expectation_failed",
            "ok = true",
            'nothing there, in {"access_token": "…"}',
        ),
        (redirect("/it"), None, "unreachable", "an answer", "it redirects in a loop"),
    ],
)
def test_a_failure_shows_what_was_seen_beside_what_was_wanted(bench, site, route, expect, cause, wanted, seen):
    site.routes["/it"] = route
    result = bench.run(f"request: {{url: /it, expect: {expect}}}" if expect else "request: /it")
    assert (outcome(result), result.steps[0].expected, result.steps[0].seen) == (cause, wanted, seen)
    assert all(phase in result.health_description for phase in ("DNS", "connect", "first byte"))


@pytest.mark.parametrize(
    ("route", "expect"),
    [
        (404, "{status: 404}"),
        (redirect("/gone", 301), "{status: 301, headers: {Location: /gone}}"),
        (
            answers(200, {"city": "Tromsø", "items": [1, 2]}),
            "{text: tromsø, no_text: error, json: {'length(items) > `1`': true, items: [1, 2.0]}}",
        ),
        (answers(200, {"errors": [{"code": 7}]}), "{json: {'errors[0].code': 7}}"),
        (lambda request: request.answer(204), "{status: 2xx}"),
    ],
)
def test_other_answers_pass_when_they_are_the_wanted_ones(bench, site, route, expect):
    site.routes["/it"] = route
    assert outcome(bench.run(f"request: {{url: /it, expect: {expect}}}")) == "healthy"


def test_a_method_may_stand_before_the_address(bench, site):
    site.routes |= dict.fromkeys(["/a", "/b", "/c", "/robots.txt", "/v1.2/up"], 200)
    lines = ["GET /a", "{URL: delete /b}", f"PUT {site.url}/c HTTP/1.1", "robots.txt", "v1.2/up"]
    assert outcome(bench.run("\n".join(f"- request: {line}" for line in lines))) == "healthy"
    assert [f"{hit.method} {hit.path}" for hit in site.hits] == [
        "GET /a",
        "DELETE /b",
        "PUT /c",
        "GET /robots.txt",
        "GET /v1.2/up",
    ]


def test_a_form_and_a_plain_body(bench, site):
    bench.run(
        "- request: {url: /a, form: {who: a&b, pass: '{{ password }}'}}\n- request: {url: /b, body: å, headers: {Content-Type: text/csv}}"
    )
    assert parse_qs(site.posted("/a")[0]) == {"who": ["a&b"], "pass": [PASSWORD]}
    assert (site.hits[1].body, site.hits[1].headers.get_all("Content-Type")) == ("å", ["text/csv"])


def test_a_slow_answer_is_degraded_and_one_that_drips_runs_out_of_time(bench, site):
    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not site.closing.wait(0.2):
            request.wfile.write(b"x")

    site.routes |= {"/slow": lambda request: (site.closing.wait(0.2), request.answer(200)), "/drip": drip}
    assert outcome(bench.run("request: {url: /slow, slow_after: 100ms}")) == "slow"
    assert outcome(bench.run("request: /drip", step_timeout="1s")) == "timeout"


def test_a_site_that_is_gone_or_breaks_off(bench, site, elsewhere):
    def half(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf")
        request.close_connection = True

    site.routes["/half"] = half
    assert outcome(bench.run("request: /half")) == "server_error"
    site.stop()
    elsewhere.routes["/"] = 404
    bench.settings["connectivity"] = elsewhere.url
    result = bench.run("request: /")
    assert outcome(result) == "unreachable" and "the connection was refused" in result.health_description
    elsewhere.stop()
    assert outcome(bench.run("request: /")) == "monitor_offline"


@pytest.mark.parametrize("how", ["stated", "endless", "packed"])
def test_a_body_past_the_limit_is_not_blamed_on_the_site(bench, site, how):
    def huge(request):
        headers = {"stated": "Content-Length: 1000000000\r\n", "packed": "Content-Encoding: gzip\r\n"}.get(how, "")
        request.wfile.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n".encode())
        request.wfile.write(gzip.compress(bytes(30_000_000)) if how == "packed" else b"")
        for _ in range(1000 * (how != "packed")):
            request.wfile.write(bytes(1_000_000))

    site.routes["/it"] = huge
    result = bench.run("request: /it", step_timeout="20s")
    assert (result.verdict, outcome(result)) == ("inconclusive", "too_large") and "10 MB" in result.health_description


def test_a_captured_value_stays_text(bench, site):
    odd = 'a/../b?c="d"&e={{ password }}\r\nX-Evil: 1'
    site.routes["/it"] = answers(200, {"id": odd})
    steps = """
        - request: {url: /it, capture: {id: id}}
        - request: {url: "/to/{{ id }}?q={{ id }}", json: {id: "{{ id }}"}, headers: {X-Id: "{{ id }}"}}
    """
    assert outcome(bench.run(steps)) == "healthy"
    hit, quoted = site.hits[-1], "a%2F..%2Fb%3Fc%3D%22d%22%26e%3D%7B%7B%20password%20%7D%7D%0D%0AX-Evil%3A%201"
    assert (hit.path, json.loads(hit.body)) == (f"/to/{quoted}?q={quoted}", {"id": odd})
    assert (hit.headers["X-Id"], hit.headers["X-Evil"]) == (odd.replace("\r\n", "%0D%0A"), None)


@pytest.mark.parametrize(
    ("status", "made", "removed"),
    [
        (201, {"id": 5, "state": "lost"}, ["/t/5"]),
        (201, {"id": ".."}, []),
        (201, {"id": ""}, []),
        (409, {"id": 4}, []),
        (500, {}, []),
    ],
)
def test_a_cleanup_removes_only_what_was_made(bench, site, status, made, removed):
    site.routes |= {"/t": answers(status, made), "/t/5": 200, "/drafts": 200}
    cleanup = [{"request": {"url": url, "method": "DELETE"}} for url in ("/t/{{ id }}", "/drafts")] + [
        {"click": "Delete"}
    ] * (not removed)
    result = bench.run(
        "request: {url: /t, json: {}, expect: {json: {state: open}}, capture: {id: id}}", cleanup=cleanup
    )
    assert result.verdict == "unhealthy" and "Cleanup" not in result.health_description
    assert [hit.path for hit in site.hits[1:]] == [*removed, "/drafts"]


def test_a_captured_secret_is_sent_and_never_kept(bench, site):
    site.routes |= {
        "/token": answers(200, {"grant": KEY}, {"X-Next": "/me"}),
        "/me": lambda request: request.answer(500, str(request.headers) + request.path),
    }
    steps = """
        - request: {url: /token, capture: {grant: {json: grant, secret: true}, next: {header: x-next}}}
        - request: {url: "{{ next }}", headers: {X-Grant: "Bearer {{ grant }}"}}
    """
    result = bench.run(steps)
    assert site.hits[-1].headers["X-Grant"] == f"Bearer {KEY}" and "Bearer {{ grant }}" in result.steps[1].seen
    assert b"0123456789" not in bench.stored()


@pytest.mark.parametrize(
    "how",
    [
        "url: 'THERE/in?key={{ key }}'",
        "url: THERE/in, headers: {X-Key: '{{ key }}'}",
        "url: /307, json: {key: '{{ key }}'}",
        "url: '/echo?key={{ key }}'",
    ],
)
def test_a_secret_goes_only_to_an_allowed_origin(bench, site, elsewhere, how):
    site.routes |= {
        "/307": redirect(f"{elsewhere.url}/in", 307),
        "/echo": lambda request: redirect(elsewhere.url + request.path.replace("echo", "in"))(request),
    }
    elsewhere.routes["/in"] = 200
    bench.profile["secrets"] = {"key": KEY}
    step = f"request: {{{how.replace('THERE', elsewhere.url)}}}"
    assert (outcome(bench.run(step)), elsewhere.hits) == ("untrusted_origin", [])
    bench.profile["allowed_origins"] = elsewhere.url
    assert outcome(bench.run(step)) == "healthy" and len(elsewhere.hits) == 1
    assert b"0123456789" not in bench.stored()


def test_headers_and_cookies_stay_behind_at_a_redirect_to_another_port(bench, site):
    with type(site)() as other:
        site.routes["/out"] = lambda request: request.answer(
            302, headers={"Location": other.url, "Set-Cookie": "sid=1"}
        )
        other.routes["/"] = 200
        bench.profile |= {
            "headers": {"X-Site": "a"},
            "basic_auth": {"username": "u", "password": "gate"},
            "trace": True,
        }
        assert outcome(bench.run("request: {url: /out, headers: {X-Step: '{{ password }}'}}")) == "healthy"
        private = {"X-Site", "Authorization", "X-Step", "traceparent"}
        assert private <= set(site.hits[0].headers) and not {*private, "Cookie"} & set(other.hits[0].headers)


@pytest.mark.parametrize("host", ["site", "elsewhere"])
def test_cookies_pass_between_the_browser_and_requests_both_ways(bench, host, request):
    site = request.getfixturevalue(host)
    bench.profile["url"] = site.url
    with_login(site)
    site.routes["/early"] = answers(200, {}, {"Set-Cookie": "early=1"})
    site.routes["/me"] = lambda hit: hit.answer_json(
        200, {"has": hit.headers["Cookie"]}, {"Set-Cookie": "sid=rotated-7f3a9c01b2e84d56; HttpOnly"}
    )
    site.routes["/echo"] = lambda hit: hit.answer(200, page(hit.headers["Cookie"]))
    steps = "- request: /early\n- login\n- request: {url: /me, expect: [in=yes, early=1]}\n- goto: /echo\n- expect: [in=yes, sid=rotated]"
    assert outcome(bench.run(steps)) == "healthy"
    assert b"7f3a9c01b2e84d56" not in bench.stored()


def test_a_redirect_to_the_sign_in_page_is_no_answer_for_an_account(bench, site):
    site.routes |= {"/me": redirect("/enter"), "/enter": page(LOGIN_FORM)}
    assert outcome(bench.run("request: /me")) == "healthy"
    assert outcome(bench.run("request: {url: /me, headers: {Authorization: Bearer old-token}}")) == "signed_out"


def test_requests_that_send_no_password_do_not_wait_for_the_account(bench, site):
    site.routes["/it"] = 200
    bench.write("request: /it")
    project = load_project(bench.root)
    Runner(project, pool=bench.pool).run(project.checks()[0])
    assert list(bench.home.glob("locks/account-*")) == []
    bench.run("request: {url: /it, form: {password: '{{ password }}'}}")
    assert list(bench.home.glob("locks/account-*"))


@pytest.mark.parametrize(
    ("base", "path", "is_explained"),
    [("/api/v1", "/repos", True), ("/api/v1", "/api/v1/repos", False), ("/", "/repos", False)],
)
def test_a_404_gives_the_address_if_a_leading_slash_dropped_the_profiles_path(bench, site, base, path, is_explained):
    site.routes[path] = answers(404, {})
    bench.profile["url"] = site.url + base
    result = bench.run(f"- request: {path}?key=s3cret")
    assert outcome(result) == "request_refused" and "s3cret" not in result.health_description
    assert (f"The address was {site.url}{path}, because a leading `/`" in result.health_description) == is_explained
