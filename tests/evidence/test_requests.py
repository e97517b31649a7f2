"""What is kept of a failing request, how the report shows it, and that it holds no secret."""

import base64
import gzip
import hashlib
import json
from datetime import datetime
from email import message_from_bytes
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from monitor.engine.request_evidence import LONGEST_BODY
from tests.evidence.reading import failed_requests, folder_of, har_of, report_of, send_again
from tests.support.bench import PASSWORD, USERNAME, outcome
from tests.support.pages import page

CSRF, SESSION, API_KEY = "q7Zk+2mXv9/Lp4Rt8Wn3Yb==", "s9Vd3Kq8Xm2Lz7Wp5Tn4", "sk-live-8fK2mQ9xL4vZ7pW3"
HASHED = hashlib.sha256(PASSWORD.encode()).hexdigest()
SHORT_KEY = "plum42"  # known only by its name
REFUSAL = {
    "title": "The request could not be processed. " * 20,
    "documentation": "https://docs.example.org/errors",
    "errors": [{"field": "priority", "message": "must be low or high"}],
}


def answer(status, data, **headers):
    def route(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(data)

    return route


def leaks(bench, *secrets):
    stored = bench.stored().decode(errors="replace")
    return [secret for secret in secrets if secret in stored or quote(secret, safe="") in stored]


def test_a_refusal_names_its_field_and_the_report_lists_every_unmet_expectation(bench, site):
    site.routes["/tickets"] = lambda handler: handler.answer_json(422, REFUSAL, {"X-Request-Id": "7f3a9c1e5b2d4f60"})
    expect = {"status": 201, "json": {"state": "open", "priority": "urgent"}, "matches": ["one", "two"]}
    result = bench.run([{"request": {"url": "/tickets", "json": {"priority": "urgent"}, "expect": expect}}])
    assert outcome(result) == "request_refused"
    assert '"field": "priority"' in result.health_description and '"field": "priority"' in result.steps[0].seen
    top = report_of(bench, result).select_one("#comparison")
    assert [line.b.text for line in top.select(".unmet li")] == [
        "status 201",
        'state = "open"',
        'priority = "urgent"',
        "text matching /one/",
        "text matching /two/",
    ]
    got, got_headers, sent, _, _ = (block.text for block in top.select("pre"))
    assert (got, sent) == (json.dumps(REFUSAL, indent=2), '{\n  "priority": "urgent"\n}')
    assert "X-Request-Id: 7f3a9c1e5b2d4f60" in got_headers


def test_an_unmet_expectation_quotes_no_credential(bench, site):
    body = {"csrf": "fern99", "user": {"name": "Ann", "proof": SESSION}, "build": "7f3a9c1e5b2d4f60"}
    headers = {"Set-Cookie": "sid=plum42; Path=/", "X-Csrf-Token": CSRF}
    site.routes["/me"] = lambda handler: handler.answer_json(200, body, headers)
    expect = {"json": {"csrf": "", "user": {}, "build": "new"}, "headers": dict.fromkeys(headers, "HttpOnly")}
    result = bench.run([{"request": {"url": "/me", "expect": expect}}])
    seen = [line.text.partition("but saw ")[2] for line in report_of(bench, result).select(".unmet li")]
    user = '{"name": "Ann", "proof": "…"}'
    assert seen == ['"…"', user, '"7f3a9c1e5b2d4f60"', "Set-Cookie: sid=…; Path=/", "X-Csrf-Token: …"]
    assert not leaks(bench, "fern99", SESSION, "plum42", CSRF)


def test_every_unmet_expectation_of_a_page_is_listed(bench):
    result = bench.run([{"expect": {"text": ["Paid", "Shown", "Sent"], "no_text": "Oops"}}], page("<p>Shown. Oops"))
    lines = report_of(bench, result).select(".unmet b")
    assert [line.text for line in lines] == ['"Paid"', '"Sent"', 'text without "Oops"']


AWKWARD = "it's $(touch pwned) `touch pwned` \\ [1-3] {a,b} @x\t\x1b[2J ü"


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ({"json": {"user": "{{ username }}", "password": "{{ password }}", "note": AWKWARD}}, json.loads),
        ({"form": {"user": "{{ username }}", "password": "{{ password }}", "note": AWKWARD}}, parse_qsl),
        ({"body": f"@{AWKWARD}\r\n{{{{ password }}}}\n"}, str),
    ],
)
def test_the_curl_line_sends_the_same_request(bench, site, body, read):
    site.routes["/save"] = 500
    bench.profile["secrets"] = {"voucher": "a&b=c d/é9", "key": API_KEY}
    headers = {"Authorization": "Bearer {{ key }}", "Accept": "text/x-it's"}
    url = "/save?voucher={{ voucher }}&list[]=1"
    result = bench.run([{"request": {"url": url, "method": "PUT", "headers": headers, **body}}])
    [first] = site.hits
    values = {"MY_USERNAME": USERNAME, "MY_PASSWORD": PASSWORD, "MY_VOUCHER": "a&b=c d/é9"}
    again = send_again(bench, result, **values, MY_AUTHORIZATION=f"Bearer {API_KEY}")
    assert (again.method, read(again.body)) == ("PUT", read(first.body))
    assert parse_qsl(urlsplit(again.path).query) == parse_qsl(urlsplit(first.path).query)
    for name in ("Authorization", "Accept", "Content-Type"):
        assert again.headers[name] == first.headers[name]
    assert not (bench.root / "pwned").exists()
    assert "\x1b" not in report_of(bench, result).select_one(".curl").text
    assert not leaks(bench, API_KEY, "horse", USERNAME)


def echo(handler):
    """A careless error page, which repeats all that it got, compressed, and adds secrets of its own."""
    dump = {
        "error": "the database is gone",
        "got": handler.body,
        "packed": base64.b64encode(handler.data).decode(),
        "headers": [f"{value}" for value in handler.headers.values()],
        "url": handler.path,
        "config": {"dsn": "postgres://app:tulip7@db/app", "mailKey": "fern99", "other": "Zx8Qw3Er7Ty2Ui9Op4As"},
    }
    headers = {"Content_Encoding": "gzip", "Set_Cookie": "sid=maple123456", "X_Debug": "birch77"}
    answer(500, gzip.compress(json.dumps(dump).encode()), **headers)(handler)


OF_THE_SITE = ("tulip7", "fern99", "Zx8Qw3Er7Ty2Ui9Op4As", "maple123456", "birch77")
FIELDS = {"_csrf": CSRF, "proof": HASHED, "apiKey": SHORT_KEY, "title": "Printer on fire"}
BODIES = {
    "json": "JSON.stringify(fields)",
    "form": "new URLSearchParams(fields)",
    "multipart": "Object.entries(fields).reduce((form, pair) => (form.append(...pair), form), new FormData())",
}


def fields_of(hit):
    if hit.body.startswith("--"):
        form = message_from_bytes(f"Content-Type: {hit.headers['Content-Type']}\n\n".encode() + hit.data)
        parts = form.get_payload()
        return {part.get_param("name", "", "content-disposition"): part.get_payload(decode=True) for part in parts}
    return json.loads(hit.body) if hit.body.startswith("{") else dict(parse_qsl(hit.body))


@pytest.mark.parametrize("kind", BODIES)
def test_a_failing_request_of_the_browser_is_kept_without_secrets(bench, site, elsewhere, kind):
    script = f"""const fields = {{...{json.dumps(FIELDS)}, word: {json.dumps(PASSWORD)}}};
        fields.basic = btoa(unescape(encodeURIComponent(fields.word)));
        fetch("{elsewhere.url}/ad", {{method: "POST", body: "not ours", mode: "no-cors"}});
        const save = () => fetch("/save?pin=8127&page=2",
            {{method: "POST", headers: {{"X-Tenant": "{API_KEY}"}}, body: {BODIES[kind]}}});"""
    shown = page("<button onclick=save()>Save</button>", script)
    site.routes |= {"/": lambda handler: handler.answer(200, shown, {"Set-Cookie": f"s={SESSION}"}), "/save": echo}
    elsewhere.routes["/ad"] = 500
    result = bench.run("click: Save")
    assert outcome(result) == "server_error"
    assert not leaks(bench, CSRF, HASHED, SHORT_KEY, SESSION, API_KEY, "pin=8127", "horse", "not ours", *OF_THE_SITE)
    [kept] = [request for request in failed_requests(bench, result) if request["step"]]
    assert "the database is gone" in kept["answer"]["text"] and "Printer" in json.dumps(kept["sent"])

    first = next(hit for hit in site.hits if hit.method == "POST")
    values = {"MY_CSRF": CSRF, "MY_PROOF": HASHED, "MY_API_KEY": SHORT_KEY, "MY_PASSWORD": PASSWORD, "MY_PIN": "8127"}
    values |= {"MY_BASIC": base64.b64encode(PASSWORD.encode()).decode(), "MY_X_TENANT": API_KEY}
    again = send_again(bench, result, **values, MY_COOKIE=f"s={SESSION}")
    assert (fields_of(again), again.headers["Cookie"]) == (fields_of(first), first.headers["Cookie"])
    assert again.headers.get_all("X-Tenant") == [API_KEY] and len(again.headers.get_all("Content-Type")) == 1

    log = har_of(bench, result)
    assert log["version"] == "1.2" and log["creator"].keys() == {"name", "version"}
    both = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    for entry in log["entries"]:
        assert datetime.fromisoformat(entry["startedDateTime"]).tzinfo and entry["cache"] == {}
        assert entry["time"] == sum(entry["timings"][phase] for phase in ("send", "wait", "receive"))
        assert entry["request"].keys() >= {"method", "url", "queryString", *both}
        assert entry["response"].keys() >= {"status", "statusText", "content", "redirectURL", *both}
        assert entry["response"]["content"].keys() >= {"size", "mimeType"}
    by_path = {urlsplit(entry["request"]["url"]).path: entry for entry in log["entries"]}
    assert by_path["/save"]["response"]["content"]["text"] == kept["answer"]["text"]
    assert not by_path["/"]["response"]["headers"] and "postData" not in by_path["/ad"]["request"]


def test_a_request_step_keeps_no_secret_in_its_description_either(bench, site):
    site.routes["/save"] = echo
    sent = {"url": "/save", "headers": {"X-Tenant": API_KEY}, "json": FIELDS | {"word": "{{ password }}"}}
    bench.run([{"request": sent}])
    assert not leaks(bench, CSRF, HASHED, SHORT_KEY, API_KEY, "horse", *OF_THE_SITE)


def test_a_secret_that_a_later_step_captures_is_not_in_an_earlier_request(bench, site):
    site.routes["/early"] = lambda handler: handler.answer_json(404, {"hint": "blue whale song", "next": "red fox"})
    site.routes["/phrase"] = lambda handler: handler.answer_json(200, {"phrase": "blue whale song"})
    steps = [
        {"expect": "Hello"},
        {"request": {"url": "/phrase", "capture": {"phrase": {"json": "phrase", "secret": True}}}},
        {"request": "/missing"},
        {"request": {"url": "/never", "capture": {"other": {"json": "next", "secret": True}}}},
    ]
    result = bench.run(steps, page("<p>Hello", "fetch('/early')"))
    [early] = [request for request in failed_requests(bench, result) if request["url"].endswith("/early")]
    assert json.loads(early["answer"]["text"]) == {"hint": "{{ phrase }}", "next": "{{ other }}"}


def test_an_answer_whose_secret_was_missed_keeps_only_its_names(bench, site):
    site.routes["/in"] = lambda handler: handler.answer_json(200, {"moved": "blue whale"}, {"Server": "red fox"})
    result = bench.run([{"request": {"url": "/in", "capture": {"phrase": {"json": "phrase", "secret": True}}}}])
    assert failed_requests(bench, result)[0]["answer"]["text"] == '{"moved": "…"}'
    assert not leaks(bench, "whale", "red fox")


def test_a_page_that_may_show_a_missed_secret_keeps_no_bodies(bench, site):
    site.routes["/make"] = lambda handler: handler.answer_json(500, {"made": "blue whale"})
    steps = [{"click": "Make"}, {"capture": {"key": {"matches": r"key-\d+", "secret": True}}}]
    result = bench.run(steps, page("<button onclick=\"fetch('/make', {method: 'POST'})\">Make</button>"))
    assert outcome(result) == "server_error" and har_of(bench, result)["entries"]
    assert not leaks(bench, "whale")


@pytest.mark.parametrize(
    ("filler", "edge"), [("word ", LONGEST_BODY), (f"{'Zx8Qw3Er7' * 400} ", LONGEST_BODY + 4000)], ids=["kept", "read"]
)
def test_a_cut_leaves_no_half_of_a_secret(bench, site, filler, edge):
    bench.profile["password"] = "marmalade sandwiches"
    site.routes["/long"] = answer(500, ((filler * edge)[: edge - 13] + " marmalade sandwiches and more").encode())
    result = bench.run("request: /long")
    [kept] = failed_requests(bench, result)
    assert len(kept["answer"]["text"]) <= LONGEST_BODY + 1 and "Only the start" in kept["answer"]["note"]
    assert not leaks(bench, "marmal")


@pytest.mark.parametrize(
    ("data", "text", "note"),
    [
        (gzip.compress(PASSWORD.encode()), "", "not text"),
        (b"<html><script>k='oak'</script><input type=hidden value=oak><h1>&lt;b>Sorry", "<b>Sorry", "page's text"),
    ],
    ids=["binary", "page"],
)
def test_a_binary_body_is_described_and_of_a_page_the_text_is_kept(bench, site, data, text, note):
    site.routes["/it"] = answer(500, data)
    result = bench.run("request: /it")
    [kept] = failed_requests(bench, result)
    assert kept["answer"]["text"] == text and note in kept["answer"]["note"]
    assert text in report_of(bench, result).select_one(".exchange").text


def test_a_stream_keeps_its_error_and_not_the_pieces_of_a_secret(bench, site):
    def stream(handler):
        handler.start_stream()
        for piece in ("marma", "lade sand", "wiches"):
            handler.chunk(f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n")
        handler.chunk('data: {"error": {"message": "the model is overloaded"}}\n\n')
        handler.chunk("")

    bench.profile["password"], site.routes["/v1/chat/completions"] = "marmalade sandwiches", stream
    result = bench.run([{"chat": {"api": "/v1/chat/completions", "model": "small"}}])
    [kept] = failed_requests(bench, result)
    assert "overloaded" in kept["answer"]["text"] and '"model": "small"' in kept["sent"]["text"]
    assert not leaks(bench, "marma", "wiches")


def test_a_redirected_request_shows_both_ends_and_an_unanswered_one_what_was_sent(bench, site):
    site.routes["/old"] = answer(307, b"", Location="/new")
    site.routes["/new"] = lambda handler: handler.connection.close()
    first, last = failed_requests(bench, bench.run([{"request": {"url": "/old", "body": "hello"}}]))
    assert (first["status"], last["status"], last["sent"]["text"]) == (307, None, "hello")
    assert last["redirected_from"] == f"POST {site.url}/old"


def test_a_healthy_run_keeps_no_details(bench):
    result = bench.run("expect: Hello", page("<p>Hello", "fetch('/missing')"))
    kept = {path.name for path in folder_of(bench, result).glob("*/*")}
    assert outcome(result) == "healthy" and not kept & {"requests.har", "failed_requests.jsonl"}
