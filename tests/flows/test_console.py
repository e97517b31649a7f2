import json

from tests.support.bench import PASSWORD, outcome
from tests.support.pages import page

TOKEN = "tk8Qz3LmV0xR7bNw2Yc5"
LOGGED = {
    'console.error(new TypeError("no basket"))': "TypeError: no basket at http://",
    'console.error("Saving:", new Error("refused", {cause: new RangeError("too many")}))': (
        "Saving: Error: refused {cause: RangeError: too many} at "
    ),
    'console.error({status: 422, body: {fields: ["zip"]}, error: new Error("invalid")})': (
        '{status: 422, body: {fields: ["zip"]}, error: Error: invalid}'
    ),
    'console.error("%c%s of %d at 5%%: %o", "color: red", "one", 2, [3], null, true)': "one of 2 at 5%: [3] null true",
    'console.error("too few: %s %s", undefined)': "too few: undefined %s",
    'console.error(new DOMException("gone", "AbortError"))': "AbortError: gone",
    'console.error(new Response("", {status: 503}))': 'Response {type: "default", status: 503}',
    'const loop = {name: "loop"}; loop.self = loop; console.warn(loop)': '{name: "loop", self: …}',
    "console.log({get costly() { return 2; }, cheap: 1})": "{cheap: 1}",
    'Promise.reject({reason: "quota"})': 'Uncaught (in promise) {reason: "quota"}',
    'new Worker("/worker.js")': "in a worker",
    'add("<iframe src=ELSEWHERE></iframe>")': "Error: in a frame",
}


def console_of(bench, result):
    lines = (bench.root / result.evidence_dir / "attempt-1/console.jsonl").read_text().splitlines()
    return [json.loads(line)["text"] for line in lines]


def test_errors_objects_and_format_strings_are_recorded_as_a_console_shows_them(bench, site, elsewhere):
    worker = 'console.error("in a worker"); postMessage("")'
    site.routes["/worker.js"] = lambda request: request.answer(200, worker, {"Content-Type": "text/javascript"})
    elsewhere.routes["/"] = '<script>console.error(new Error("in a frame"))</script>'
    script = ";\n".join(LOGGED).replace("ELSEWHERE", elsewhere.url)
    script = script.replace('.js")', '.js").onmessage = () => say("Worked")') + ".onload = () => say('Framed')"
    result = bench.run("expect: {text: [Worked, Framed]}", page("<h1>Shop</h1>", script))
    assert outcome(result) == "healthy"
    lines = console_of(bench, result)
    assert [start for start in LOGGED.values() if sum(line.startswith(start) for line in lines) != 1] == [], lines


def test_what_is_logged_is_scrubbed_however_deep_or_long_it_is(bench):
    script = f"""
        const secret = {json.dumps(PASSWORD)}, error = new Error("refused " + secret);
        error.config = {{headers: {{Authorization: "Bearer {TOKEN}"}}, data: "so ".repeat(14) + secret + " on".repeat(70)}};
        console.error(error);
        console.error("%o", [new Map([["typed", secret]])],
            {{accessToken: "{TOKEN}", t: "{TOKEN}", url: "/cb?code={TOKEN}"}});"""
    result = bench.run("expect: Missing", page("<h1>Shop</h1>", script), step_timeout="1s")
    first, second = console_of(bench, result)
    assert first.startswith('Error: refused {{ password }} {config: {headers: {Authorization: …}, data: "so so')
    assert second == '[Map {typed: "{{ password }}"}] {accessToken: …, t: "…", url: "/cb?code=…"}'
    assert b"horse" not in bench.stored() and TOKEN.encode() not in bench.stored()


def test_a_logged_error_loses_the_credentials_of_the_request_that_it_carries(bench):
    script = f"""const error = new Error("refused csrf=fern99");
        error.stack += "\\n    at save (/main.8f3a9c1e5b2d4f60.js:1:2)";
        error.config = {{headers: {{"X-Tenant": "{TOKEN}"}}, data: JSON.stringify({{_csrf: "plum42", title: "Hi"}})}};
        console.error(error, {{otp: "481516"}});
        document.body.innerHTML = "<h1>Something went wrong</h1>";"""
    result = bench.run("expect: {no_text: Sold out}", page("<h1>Shop</h1>", script))
    [line] = console_of(bench, result)
    assert "Error: refused" in result.health_description and "Hi" in line and "main.8f3a9c1e5b2d4f60.js" in line
    assert [secret for secret in (TOKEN, "fern99", "plum42") if secret.encode() in bench.stored()] == []
    assert "481516" not in line


def test_a_page_that_logs_without_end_is_asked_for_only_so_many_objects_and_still_for_its_error(bench):
    script = "for (let n = 0; n < 200; n++) console.log({n}); console.error({status: 503})"
    result = bench.run("expect: Missing", page("<h1>Shop</h1>", script), step_timeout="2s")
    assert console_of(bench, result) == [*(f"{{n: {n}}}" for n in range(50)), *["Object"] * 150, "{status: 503}"]


def test_a_baseline_knows_uncaught_errors_by_the_names_that_it_always_had(bench):
    script = 'Promise.reject({id: Math.random()}); console.error(new Error("logged")); throw new TypeError("thrown")'
    assert outcome(bench.run("expect: Shop", page("<h1>Shop</h1>", script))) == "healthy"
    [baseline] = bench.home.glob("scripts/*/baseline.yaml")
    assert "  harmless:\n  - 'TypeError: thrown'\n  - '[object Object]'\n" in baseline.read_text()


def test_a_page_that_crashes_is_described_by_the_error_that_it_logged(bench):
    script = """console.error(new TypeError("plans is undefined"));
        document.body.innerHTML = "<h1>Something went wrong</h1>";"""
    result = bench.run("expect: {no_text: Sold out}", page("<h1>Shop</h1>", script))
    assert outcome(result) == "broken_page"
    assert 'Its script failed with "TypeError: plans is undefined' in result.health_description
