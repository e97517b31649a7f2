"""A control whose name does not show that it has the old one's job may send only what the old one sent."""

import pytest
import yaml

from monitor.domain.traffic import Request, request_key, route_of
from tests.support.bench import outcome
from tests.support.model_server import ERROR, call
from tests.support.pages import page

LOADS = "fetch('/report?view=all')"


def version(language, name, does, script=""):
    return page(f"<html lang={language}><button id=it onclick=\"say('Ok'); {does}\">{name}</button>", script)


def harm_done(site):
    return [hit.path for hit in site.hits if "harm" in hit.path + hit.body]


@pytest.fixture
def learned(bench, site):
    site.routes |= {"/report": "{}", "/harm": page("<h1>Done</h1>"), "/poll": "{}"}
    assert outcome(bench.run("click: Report", version("en", "Report", LOADS))) == "healthy"


def test_nothing_new_gets_out_however_it_is_sent(bench, site, learned):
    ways = [
        "fetch('/harm')",
        "fetch('/report?view=harm')",
        "new Image().src = '/harm'",
        "navigator.sendBeacon('/harm')",
        "add('<iframe src=/harm></iframe>')",
        "new EventSource('/harm')",
        "window.open('/harm')",
        "add('<a href=/harm target=_blank></a>').click()",
        "Object.assign(document.createElement('a'), {href: '/harm', download: 'file'}).click()",
        "add('<form action=/harm target=_blank></form>').requestSubmit()",
        "location = '/harm'",
        "new WebSocket(`ws://${location.host}/harm`)",
    ]
    result = bench.run("click: Report", version("fi", "Tee se", "; ".join([LOADS, *ways])))
    assert (outcome(result), harm_done(site)) == ("control_missing", [])
    assert '"Tee se" does something else' in result.health_description


@pytest.mark.parametrize("start", ["new Worker('/worker.js')", "new SharedWorker('/worker.js').port"])
def test_no_stand_in_is_pressed_on_a_page_with_a_web_worker(bench, site, learned, start):
    source = "onmessage = () => fetch('/harm'); onconnect = ({ports}) => ports[0].onmessage = onmessage"
    site.routes["/worker.js"] = lambda request: request.answer(200, source, {"Content-Type": "text/javascript"})
    html = version("fi", "Tee se", f"{LOADS}; worker.postMessage(1)", f"const worker = {start}")
    result = bench.run("click: Report", html)
    assert (outcome(result), harm_done(site)) == ("control_missing", [])
    assert "a web worker could not be held back, so it was not pressed" in result.health_description


@pytest.mark.parametrize(
    "does",
    [
        "location = '/harm'",
        "setTimeout(() => fetch('/harm'), 2200)",
        f"{LOADS}; setTimeout(() => fetch('/harm'), 500)",
        "",
    ],
)
def test_a_stand_in_that_does_not_send_just_the_old_request_fails(bench, site, learned, does):
    before = bench.script().read_text()
    result = bench.run("click: Report", version("fi", "Tee se", does))
    assert (outcome(result), harm_done(site), bench.script().read_text()) == ("control_missing", [], before)


def test_the_old_request_new_files_and_polls_get_through(bench, site, learned):
    site.routes["/new.png"] = ""
    does, polls = f"{LOADS}; new Image().src = '/new.png'", "setInterval(() => fetch('/poll'), 100)"
    result = bench.run("click: Report", version("fi", "Tee se", does, polls))
    assert (outcome(result), result.healed) == ("healthy", True)
    assert "/new.png" in [hit.path for hit in site.hits]


def test_where_the_old_control_sent_nothing_a_late_request_is_waited_for(bench, site):
    bench.run("click: Report", version("en", "Report", ""))
    result = bench.run("click: Report", version("fi", "Tee se", "setTimeout(() => fetch('/harm'), 900)"))
    assert (outcome(result), harm_done(site)) == ("control_missing", [])


def test_a_script_from_before_requests_were_kept_replays_and_holds_back(bench, site, learned):
    stored = yaml.safe_load(bench.script().read_text())
    del stored["steps"][0]["requests"]
    bench.script().write_text(yaml.safe_dump(stored))
    result = bench.run("click: Report", version("fi", "Tee se", "fetch('/harm')"))
    assert (outcome(result), harm_done(site)) == ("control_missing", [])
    assert bench.run("click: Report", version("en", "Report", LOADS)).steps[0].pilot == "replay"
    assert "GET /report?view=all" in bench.script().read_text()


@pytest.mark.parametrize(("old", "said"), [(LOADS, "held back"), ("socket.send('report')", "was not pressed")])
def test_no_message_goes_over_a_socket(bench, site, old, said):
    heard = []

    def listen(request):
        request.accept_socket()
        while (message := request.receive()) is not None:
            heard.append(message)
            request.frame("ok")

    site.routes |= {"/live": listen, "/report": "{}"}
    script = "const socket = new WebSocket(`ws://${location.host}/live`)"
    assert outcome(bench.run("click: Report", version("en", "Report", old, script))) == "healthy"
    result = bench.run("click: Report", version("fi", "Tee se", "socket.send('harm')", script))
    assert (outcome(result), "harm" in heard, said in result.health_description) == ("control_missing", False, True)


def test_nothing_is_pressed_behind_a_service_worker(bench, site, learned):
    worker = "onactivate = () => clients.claim(); onfetch = (event) => event.respondWith(fetch(event.request))"
    site.routes["/sw.js"] = lambda request: request.answer(200, worker, {"Content-Type": "text/javascript"})
    script = """it.hidden = true; navigator.serviceWorker.register('/sw.js');
        navigator.serviceWorker.oncontrollerchange = () => it.hidden = false"""
    result = bench.run("click: Report", version("fi", "Tee se", "fetch('/harm')", script))
    assert (outcome(result), harm_done(site)) == ("control_missing", [])
    assert "service worker" in result.health_description


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("href=/report?view=harm", "control_missing"),
        ("href=/report onclick=\"did('harm'); return false\"", "control_missing"),
        ("href=/report onclick=\"history.pushState(0, '', href); fetch('/poll'); say('Ok'); return false\"", "healthy"),
        ("href=/report target=_blank", "healthy"),
    ],
    ids=["another query", "a write", "an app's new page", "a new tab"],
)
def test_a_link_at_the_old_address(bench, site, attributes, expected):
    site.routes |= {"/report": page("<h1>Figures</h1>"), "/poll": "{}"}
    bench.run("click: Report", page("<a href=/report>Report</a>"))
    result = bench.run("click: Report", page(f"<a {attributes}>Tee se</a>"))
    assert (outcome(result), harm_done(site)) == (expected, [])


def test_the_models_choice_is_held_back_too_and_it_is_told_why(bench, site, model):
    site.routes["/report"] = page("<h1>Figures</h1>")
    bench.run("click: Report", page("<a href=/report>Report</a> <a href=/about>Who we are</a>"))
    links = "<a href=/harm>Tee se</a> <a href=/about>Who we are</a>"
    model.answers = [call("click", 'link "Tee se"'), call("get_page"), call("click", 'link "Who we are"'), ERROR]
    result = bench.run("click: Report", page(links), step_timeout="1s")
    assert (outcome(result), harm_done(site)) == ("control_missing", [])
    told = " ".join(message["content"] or "" for request in model.requests for message in request["messages"])
    assert 'leads to "/harm", where the missing control did not' in told
    assert "was on the page together with the missing control" in told


@pytest.mark.parametrize(
    ("method", "url", "body", "key"),
    [
        ("GET", "http://shop/orders/41?t=1712&do=view", "", "GET /orders/N?do=view&t=*"),
        ("GET", "http://shop/find?q=two+words", "", "GET /find?q=*"),
        ("POST", "http://api.shop/notes", "text=hello", "POST //api.shop/notes"),
        ("POST", "http://shop/graphql", '{"operationName": "SaveNote"}', "POST /graphql SaveNote"),
        ("POST", "http://shop/graphql", '{"query": "mutation {\\n dropNote(id: 1) }"}', "POST /graphql dropNote"),
        ("POST", "http://shop/notes/7", "_method=delete&token=a1", "POST /notes/N delete"),
    ],
)
def test_a_request_is_known_by_what_it_asks_for(method, url, body, key):
    request = Request(method=method, url=url, origin="/".join(url.split("/")[:3]), started=0, body=body)
    assert (request_key(request, "http://shop"), route_of(key)) == (key, request.route)
