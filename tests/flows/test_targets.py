"""Pop-ups, frames in other processes and workers are each watched from their first moment."""

import json
import time

import pytest

from tests.support.bench import outcome
from tests.support.pages import page, with_login

SCRIPT = {"Content-Type": "text/javascript"}
OPENERS = [
    "window.open('/next')",
    "window.open('/next', '', 'noopener')",
    "const made = window.open(''); setTimeout(() => made.location = '/next', 700)",
    "const made = window.open(''); made.document.write('Loading'); setTimeout(() => made.location = '/next', 700)",
]


@pytest.mark.parametrize("opener", OPENERS)
def test_a_pop_up_is_used_and_its_failures_are_seen(bench, site, opener):
    site.routes["/"] = page(f'<button onclick="{opener}">Open</button>')
    site.routes["/next"] = page("<h1>Arrived</h1><button onclick=\"did('saved'); say('Saved')\">Save</button>")
    steps = "- click: Open\n- expect: Arrived\n- click: Save\n- expect: Saved"
    assert outcome(bench.run(steps)) == "healthy"
    site.routes["/did"] = 500
    assert outcome(bench.run(steps)) == "server_error"


@pytest.mark.parametrize("opener", OPENERS)
def test_a_pop_up_whose_own_page_is_an_error_fails(bench, site, opener):
    site.routes["/"] = page(f'<button onclick="{opener}">Open</button>')
    site.routes["/next"] = lambda request: request.answer(500, page("<h1>Arrived</h1>"))
    assert outcome(bench.run("- click: Open\n- expect: Arrived")) == "server_error"


@pytest.mark.parametrize("target", ["_self", "_blank"])
def test_a_link_whose_server_hangs_up_fails(bench, site, target):
    site.routes["/next"] = lambda request: setattr(request, "close_connection", True)
    assert outcome(bench.run("click: Open", page(f"<a href=/next target={target}>Open</a>"))) == "unreachable"


def test_a_request_that_a_worker_sends_for_a_click_is_judged(bench, site):
    worker = "onmessage = async () => { await fetch('/save', {method: 'POST'}); postMessage('') }"
    site.routes["/worker.js"] = lambda request: request.answer(200, worker, SCRIPT)
    script = "const worker = new Worker('/worker.js'); worker.onmessage = () => say('Saved')"
    site.routes["/"] = page("<button onclick='worker.postMessage(0)'>Save</button>", script)
    site.routes["/save"] = 200
    assert outcome(bench.run("- click: Save\n- expect: Saved")) == "healthy"
    site.routes["/save"] = 500
    assert outcome(bench.run("- click: Save\n- expect: Saved")) == "server_error"


def test_a_request_ends_with_the_worker_that_sent_it(bench, site):
    worker = "fetch('/search', {method: 'POST'}); setTimeout(() => postMessage(''), 200)"
    site.routes["/worker.js"] = lambda request: request.answer(200, worker, SCRIPT)
    site.routes["/search"] = lambda _: time.sleep(8)
    script = """function search() {
        const worker = new Worker('/worker.js');
        worker.onmessage = () => { worker.terminate(); say('Found in the cache') } }"""
    site.routes["/"] = page("<button onclick='window.search()'>Search</button>", script)
    assert outcome(bench.run("- click: Search\n- expect: Found in the cache", step_timeout="4s")) == "healthy"


def answer_late(status):
    return lambda request: (time.sleep(0.4), request.answer(status))


@pytest.mark.parametrize("leaves_the_site", [False, True])
@pytest.mark.parametrize(
    ("keepalive", "status", "expected"),
    [("true", 500, "server_error"), ("true", 200, "healthy"), ("false", 500, "timeout")],
)
def test_a_write_whose_page_is_left_passes_only_if_it_is_answered_well(
    bench, site, elsewhere, leaves_the_site, keepalive, status, expected
):
    onward = elsewhere if leaves_the_site else site
    onward.routes["/next"], site.routes["/save"] = page("<h1>Arrived</h1>"), answer_late(status)
    bench.profile["allowed_origins"] = [elsewhere.url]
    does = f"fetch('/save', {{method: 'POST', keepalive: {keepalive}}}); location = '{onward.url}/next'"
    html = page(f'<button onclick="{does}">Save</button>')
    assert outcome(bench.run("- click: Save\n- expect: Arrived", html, step_timeout="5s")) == expected


@pytest.mark.parametrize("goes", ["frame.remove()", "frame.src = '/empty'"])
def test_a_read_ends_with_the_frame_that_sent_it(bench, site, elsewhere, goes):
    script = "fetch('/wait'); setTimeout(() => parent.postMessage('', '*'), 200)"
    elsewhere.routes |= {"/frame": page("Checking", script), "/wait": lambda _: time.sleep(8)}
    site.routes["/empty"] = page("")
    bench.profile["allowed_origins"] = [elsewhere.url]
    script = f"""function check() {{
        const frame = add('<iframe src={elsewhere.url}/frame></iframe>');
        onmessage = () => {{ {goes}; say('Checked') }} }}"""
    html = page("<button onclick=check()>Check</button>", script)
    assert outcome(bench.run("- click: Check\n- expect: Checked", html, step_timeout="5s")) == "healthy"


@pytest.mark.parametrize("start", ["new SharedWorker('/w.js')", "navigator.serviceWorker.register('/w.js')"])
def test_a_worker_is_given_the_profiles_basic_auth(bench, site, start):
    worker = "fetch('/private').then(({status}) => new BroadcastChannel('news').postMessage(`Got ${status}`))"
    site.routes["/w.js"] = lambda request: request.answer(200, worker, SCRIPT)
    site.routes["/private"] = lambda request: request.answer(
        200 if request.headers["Authorization"] else 401, "", {"WWW-Authenticate": 'Basic realm="staging"'}
    )
    bench.profile["basic_auth"] = {"username": "staging", "password": "gatekeeper"}
    script = f"new BroadcastChannel('news').onmessage = ({{data}}) => say(data); {start}"
    assert outcome(bench.run("expect: Got 200", page("<h1>Shop</h1>", script))) == "healthy"


@pytest.mark.parametrize(
    "does",
    [
        "new SharedWorker('/w.js')",
        "add('<iframe sandbox=allow-scripts srcdoc=\"<img src=/harm>\"></iframe>')",
        """document.body.append(Object.assign(document.createElement('script'),
            {type: 'speculationrules', text: JSON.stringify({prefetch: [{urls: ['/harm']}]})}))""",
    ],
)
def test_a_healed_control_sends_nothing_new_from_outside_its_page(bench, site, does):
    site.routes |= {"/report": "{}", "/w.js": lambda request: request.answer(200, "fetch('/harm')", SCRIPT)}
    for language, name, more in (("en", "Report", ""), ("fi", "Tee se", does)):
        script = f"function run() {{ say('Ok'); fetch('/report'); {more} }}"
        bench.run("click: Report", page(f"<html lang={language}><button onclick=run()>{name}</button>", script))
    paths = [hit.path for hit in site.hits]
    assert (paths.count("/report"), paths.count("/harm")) == (2, 0)


@pytest.mark.parametrize(
    "start",
    [
        "new Worker('/w.js')",
        "new Worker('/w.js', {type: 'module'})",
        "new Worker('/missing.js')",
        "new SharedWorker('/w.js')",
        "new SharedWorker('/w.js', {type: 'module'})",
        "new SharedWorker('/missing.js')",
        "[new SharedWorker('/w.js'), new SharedWorker('/w.js')]",
        "navigator.serviceWorker.register('/w.js')",
        "CSS.paintWorklet.addModule('/w.js')",
        "new AudioContext().audioWorklet.addModule('/w.js')",
    ],
)
def test_a_script_that_runs_outside_the_page_is_not_left_loading(bench, site, start):
    bench.profile["ignore_requests"] = ["/missing.js"]
    site.routes["/w.js"] = lambda request: request.answer(200, "0", SCRIPT)
    site.routes["/"] = page(f"<button onclick=\"Promise.resolve({start}).then(() => say('Started'))\">Start</button>")
    result = bench.run("- click: Start\n- expect: Started", step_timeout="5s")
    lines = (bench.root / result.evidence_dir / "attempt-1/requests.jsonl").read_text().splitlines()
    still_open = [sent["url"] for sent in map(json.loads, lines) if sent["duration_ms"] is None]
    assert (outcome(result), still_open) == ("healthy", [])


def test_a_frame_is_followed_from_one_process_to_another_and_back(bench, site, elsewhere):
    site.routes["/first"] = page(f"<a href={elsewhere.url}/second>Away</a>")
    elsewhere.routes["/second"] = page(f"<a href={site.url}/third>Home</a>")
    site.routes["/third"] = page("Back again")
    bench.profile["allowed_origins"] = [elsewhere.url]
    result = bench.run("- click: Away\n- click: Home\n- expect: Back again", page("<iframe src=/first></iframe>"))
    assert outcome(result) == "healthy"


def test_a_page_cannot_see_the_function_that_our_scripts_report_through(bench):
    script = "say(Object.keys(window).some((name) => /synthmon/i.test(name)) ? 'Watched' : 'Alone')"
    assert outcome(bench.run("expect: Alone", page("<h1>Shop</h1>", script))) == "healthy"


def test_a_download_is_seen_after_a_guest_has_looked(bench, site):
    with_login(site, inside="<h1>Reports</h1><a href=/report.csv download>Export</a>")
    site.routes["/report.csv"] = lambda request: request.answer(200, "a,b\n1,2\n", {"Content-Type": "text/csv"})
    assert outcome(bench.run("- login\n- download: Export", step_timeout="5s")) == "healthy"
    assert len([hit for hit in site.hits if "Cookie" not in hit.headers and hit.path == "/"]) > 1, "no guest looked"


@pytest.mark.parametrize(
    ("key", "seen"),
    [
        ("Ctrl+K", "k KeyK 75 control, typed []"),
        ("Shift+A", "A KeyA 65 shift, typed [A]"),
        ("/", "/ Slash 191 plain, typed [/]"),
        ("F2", "F2 F2 113 plain, typed []"),
        ("é", "é  0 plain, typed [é]"),
    ],
)
def test_a_key_arrives_as_a_keyboard_would_send_it(bench, site, key, seen):
    script = """box.onkeyup = (event) => /^(Control|Shift)$/.test(event.key) || did(`${event.key} ${event.code} `
        + `${event.keyCode} ${event.ctrlKey ? 'control' : event.shiftKey ? 'shift' : 'plain'}, typed [${box.value}]`)"""
    assert (
        outcome(bench.run(f"- click: Note\n- press: {key}", page("<input id=box aria-label=Note>", script)))
        == "healthy"
    )
    assert site.posted("/did") == [seen]
