"""What an answer is taken to say."""

import json

import brotli
import pytest
from backports import zstd

from tests.support.bench import outcome
from tests.support.pages import LOGIN_FORM, page

HTML, JSON = "text/html", "application/json"
WRONG, REFUSED = "expectation_failed", "request_refused"


def raw(body, media=HTML, status=200, **headers):
    body = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
    lines = {"Content-Type": media, "Content-Length": len(body)} | {k.replace("_", "-"): v for k, v in headers.items()}
    head = f"HTTP/1.1 {status} X\r\n" + "".join(f"{name}: {value}\r\n" for name, value in lines.items())
    return lambda request: request.wfile.write(f"{head}\r\n".encode() + body)


@pytest.fixture
def judge(bench, site):
    def run(route, expect=None, **options):
        site.routes["/it"] = route
        return bench.run([{"request": {"url": "/it", **({"expect": expect} if expect else {}), **options}}])

    return run


@pytest.mark.parametrize(
    ("markup", "expect", "wanted"),
    [
        ("<p>We&#39;re sorry", {"no_text": "We're sorry"}, WRONG),
        ("<p>Some<wbr>thing went\n<em>wrong</em>", {"no_text": "Something went wrong"}, WRONG),
        ("<title>Error</title><p>Try later", {"no_text": "error"}, WRONG),
        ("<title>App</title><div id=root></div>", {"no_text": "error"}, WRONG),
        ("<p>Hi<script>console.error(1)</script><p class=error hidden>Error", {"no_text": "error"}, "healthy"),
        ("<!-- Dashboard --><p>Back soon", "Dashboard", WRONG),
        ("<title>Dashboard</title><a href=/dashboard>Back soon</a>", "Dashboard", WRONG),
        ("<template><p>Dashboard</template><noscript>Dashboard</noscript>Back soon", "Dashboard", WRONG),
        ("<div style='color: red; DISPLAY: none'><h1 hidden>Dashboard</h1>Dashboard</div>Soon", "Dashboard", WRONG),
        ("<p>Un<b>paid</b>", "paid", WRONG),
        ("<p>It could not be\n<b>saved</b>", "saved", WRONG),
        ("<p>Welcome <b>back</b>,&nbsp;Ada", "Welcome back, Ada", "healthy"),
        ("<table><tr><td>Total<td>12</table><a>Home</a><a>Pricing</a>", ["Total 12", "Pricing"], "healthy"),
        ("<p>Code <span>4</span><span>2</span>", "Code 42", "healthy"),
        ("<body hidden><input type=submit value='Sign up'>", "Sign up", "healthy"),
        ("<meta name=build content=v7><p>Hi", {"matches": "content=v7"}, "healthy"),
    ],
)
def test_html_is_judged_by_the_text_that_it_shows(judge, markup, expect, wanted):
    assert outcome(judge(raw(markup), expect)) == wanted


def test_text_that_is_only_in_the_markup_is_pointed_out(judge):
    [step] = judge(raw("<title>Acme</title><div id=root></div>"), "Acme").steps
    assert (step.expected, step.seen) == (
        '"Acme" to be shown (`matches` would search the markup)',
        'a page with no text, titled "Acme"',
    )


@pytest.mark.parametrize(
    ("value", "expect", "wanted"),
    [
        ({"healthy": False}, "healthy", WRONG),
        ({"db": {"healthy": "false"}}, "healthy", WRONG),
        ({"healthy": 0, "unhealthy": 3}, "healthy", WRONG),
        ({"a": "all", "b": "good", "c": "all"}, {"no_text": ["all good", "good all"]}, "healthy"),
        ({"healthy": True}, "healthy", "healthy"),
        ({"state": "healthy"}, "healthy", "healthy"),
        ({"healthy": False, "items": []}, ['"healthy": false', "[]"], "healthy"),
        ({"id": 1, "error": None}, {"no_text": "error"}, "healthy"),
        ({"note": 'Say "hi"\nthere'}, {"no_text": "there"}, WRONG),
        ([], {"no_text": "error"}, "healthy"),
        ("", {"no_text": "error"}, WRONG),
        (" \r\n", {"no_text": "error"}, WRONG),
    ],
)
def test_json_is_judged_by_its_values_and_the_names_that_have_one(judge, value, expect, wanted):
    assert outcome(judge(raw(value, JSON), expect)) == wanted


@pytest.mark.parametrize("values", [{"error": None}, {"length(errors || `[]`)": 0}])
def test_a_value_that_any_answer_would_give_proves_nothing(judge, values):
    [step] = judge(raw({"maintenance": True}, JSON), {"json": values}).steps
    assert (step.verdict, step.proof) == ("healthy", "assumed")
    assert outcome(judge(raw({"exception": "down"}, JSON), {"json": values})) == REFUSED


@pytest.mark.parametrize(
    "route",
    [
        raw(brotli.compress("Привет".encode()), Content_Encoding="br"),
        raw(zstd.compress("Привет".encode()), Content_Encoding="zstd"),
        raw("<meta charset=windows-1251>Привет".encode("cp1251")),
        raw("<?xml version='1.0' encoding='koi8-r'?><a>Приве&#1090;</a>".encode("koi8-r"), "text/xml"),
        raw("Привет".encode("cp1251"), "text/plain; charset=windows-1251"),
        raw('{"a": "Привет"}'.encode("utf-16"), JSON),
    ],
)
def test_a_body_is_unpacked_and_read_in_the_charset_that_it_declares(judge, route):
    assert outcome(judge(route, "Привет")) == "healthy"
    assert outcome(judge(route, {"no_text": "Привет"})) == WRONG


@pytest.mark.parametrize(
    ("value", "expect", "wanted"),
    [
        ({"error_code": 0, "error_msg": "success"}, None, "healthy"),
        ({"errorCode": "0", "errorMessage": "Alles gut"}, None, "healthy"),
        ({"status": "ok", "error": "none"}, None, "healthy"),
        ({"error_code": 17, "error_msg": "no stock"}, None, REFUSED),
        ({"status": 0, "error_msg": "no stock"}, None, REFUSED),
        ({"status": "ok", "error": "the database is gone"}, None, REFUSED),
        ({"status": "fine", "error": "n/a"}, "fine", "healthy"),
        ({"error": "No such user here"}, "no such user", "healthy"),
        ({"error": "E17"}, {"matches": r"E\d+"}, "healthy"),
        ({"error": "E17"}, {"status": 200, "no_text": "fatal"}, REFUSED),
        ({"errors": [{"message": "Cannot load the ticket"}]}, "ticket", REFUSED),
    ],
)
def test_an_answer_is_a_refusal_only_if_it_reports_an_error_that_was_not_expected(judge, value, expect, wanted):
    assert outcome(judge(raw(value, JSON), expect)) == wanted


ENDLESS_PATTERN, ENDLESS_PATH = "^(a|aa)+$", "[@]" + " | [*].[@, @] | []" * 40


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("a" * 200 + "!", {"expect": {"matches": ENDLESS_PATTERN}}),
        ("a" * 200 + "!", {"capture": {"key": {"matches": ENDLESS_PATTERN, "secret": True}}}),
        ("1", {"expect": {"json": {ENDLESS_PATH: 1}}}),
        ("1", {"capture": {"id": ENDLESS_PATH}}),
    ],
    ids=["pattern", "captured pattern", "path", "captured path"],
)
def test_a_search_that_would_never_end_is_given_up_and_is_no_pass(judge, body, options):
    result = judge(raw(body, "text/plain"), **options)
    assert outcome(result) == WRONG and "the search was given up after 2 s" in result.health_description


@pytest.mark.parametrize("step", [{"expect": {"matches": ENDLESS_PATTERN}}, {"capture": {"id": ENDLESS_PATTERN}}])
def test_a_search_of_a_page_is_given_up_too(bench, step):
    result = bench.run([step], page=page(f"<p>{'a' * 200}!</p>"), step_timeout="1s")
    assert outcome(result) == WRONG and "the search was given up after 2 s" in result.health_description


def redirect(to):
    return lambda request: request.answer(302, headers={"Location": to})


IN_A_FORM = {"form": {"user": "{{ username }}", "pass": "{{ password }}"}}


@pytest.mark.parametrize(
    ("route", "options"),
    [
        (redirect("/enter"), IN_A_FORM),
        (redirect("/enter"), {"json": {"pass": "{{ password }}"}}),
        (redirect("/enter"), {"url": "/session?pass={{ password }}"}),
        (redirect("/app/sign-in?failed"), IN_A_FORM),
        (redirect("/app/sign-in?failed"), IN_A_FORM | {"expect": {"status": 302}}),
        (page(f"<h1>Welcome</h1>{LOGIN_FORM}"), IN_A_FORM | {"expect": "Welcome"}),
        (401, IN_A_FORM),
        (raw({"error": "invalid_grant"}, JSON, 400), IN_A_FORM),
        (raw({"errors": ["wrong password"]}, JSON), IN_A_FORM),
    ],
)
def test_a_refused_password_fails_and_is_not_sent_again(bench, site, route, options):
    site.routes |= {"/session": route, "/enter": page(LOGIN_FORM), "/app/sign-in": page("<div id=root></div>")}
    result = bench.run([{"request": {"url": "/session", **options}}], retries=2)
    assert outcome(result) == "login_rejected"
    assert [hit.path.partition("?")[0] for hit in site.hits].count("/session") == 1


@pytest.mark.parametrize(
    ("route", "expect", "wanted"),
    [
        (redirect("/home"), None, "healthy"),
        (redirect("/login/code"), None, "healthy"),
        (redirect("/home"), {"status": 302}, "healthy"),
        (redirect("/settings"), "Your account", "healthy"),
        (401, {"status": 401}, "healthy"),
        (503, None, "server_error"),
        (404, None, REFUSED),
    ],
)
def test_other_answers_to_a_password_are_no_refusal_of_it(bench, site, route, expect, wanted):
    site.routes |= {
        "/login": route,
        "/home": page("Hello <dialog><input type=password></dialog>"),
        "/login/code": page("<input name=code>"),
        "/settings": page("Your account <input type=password>"),
    }
    step = {"url": "/login", **IN_A_FORM, **({"expect": expect} if expect else {})}
    assert outcome(bench.run([{"request": step}])) == wanted


@pytest.mark.parametrize("options", [{"url": "/it?key={{ key }}"}, {"form": {"password": "written out"}}])
def test_another_credential_that_leads_to_the_sign_in_page_fails_too(bench, site, judge, options):
    bench.profile["secrets"] = {"key": "k3y-0123456789"}
    site.routes["/enter"] = page(LOGIN_FORM)
    assert outcome(judge(redirect("/enter"), **options)) == "signed_out"
