"""`monitor.api.Session`, with a real worker and browser."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image

from monitor.api import ConfigError, Degraded, Session, StepFailed
from monitor.config.step_parser import VERBS
from monitor.store.accounts import Account
from monitor.store.files import locked, locked_if_free
from monitor.store.home import Home
from tests.support.bench import PASSWORD, USERNAME
from tests.support.ocr import read
from tests.support.pages import SIGNED_IN, chat, page, with_login

KEY = "sk-48151623424815"
KEYS = page(f"<h1>Your keys</h1><button onclick=\"say('Your key is {KEY}')\">New key</button>")


def test_steps_return_their_results_and_nothing_is_recorded(bench, site):
    with_login(site, inside=f"{SIGNED_IN}<p>Hello {USERNAME}</p> <a href=/billing>Billing</a>")
    site.routes["/billing"] = chat(extra=f"<h2>Invoices</h2><p>Order T-17</p><button disabled>{USERNAME}</button>")
    with Session("site") as session:
        assert session.login().proof == "proved"
        session.step({"click": "Billing"})
        session.expect("Invoices", no_text="Error", name="the invoices", timeout=5)
        session.capture({"order": r"T-(\d+)"})
        controls = [(control.role, control.name, control.disabled) for control in session.controls()]
        rounds = session.chat(rounds=2).rounds
    assert controls == [("textbox", "Message", False), ("button", "Send", False), ("button", "{{ username }}", True)]
    assert len(rounds) == 2 and rounds[-1].reply.startswith("They add up to")
    assert session.variables == {"order": "17"}
    assert PASSWORD.encode() not in bench.stored()
    assert not list(bench.home.glob("runs/*")) and not list(bench.home.glob("scripts/*/script.yaml"))


def test_a_failure_has_its_cause_and_evidence_and_can_be_caught(site):
    site.routes["/"] = page("<button onclick=\"fetch('/save', {method: 'POST'}); say('Saved')\">Save</button>")
    site.routes["/save"] = 422
    with Session(url=site.url, step_timeout="1s") as session:
        assert [control.name for control in session.controls()] == ["Save"]
        with pytest.raises(StepFailed) as missing:
            session.click("Accept cookies")
        with pytest.raises(AssertionError, match="POST /save answered 422") as refused:
            session.click("Save")
        session.expect("Saved")
    assert (missing.value.cause, refused.value.cause) == ("control_missing", "request_refused")
    assert (refused.value.evidence / refused.value.result.screenshot).is_file()


def test_a_secret_goes_only_to_the_site(site, elsewhere):
    with Session("site") as session, pytest.raises(StepFailed) as failed:
        session.request(f"{elsewhere.url}/in", json={"password": "{{ password }}"})
    assert failed.value.cause == "untrusted_origin" and not elsewhere.hits


def test_python_values_keep_their_types_in_json(site):
    site.routes["/echo"] = lambda request: request.answer(200, request.body)
    body = {"number": 17, "text": "17", "yes": True, "word": "true", "nothing": None}
    with Session("site") as session:
        session.request("/echo", json=body, expect={"json": {"number": 17, "text": "17"}})
    assert site.hits[-1].body == '{"number": 17, "text": "17", "yes": true, "word": "true", "nothing": null}'


def test_cleanup_runs_after_a_failure_and_never_without_its_variable(site):
    site.routes |= {"/": page("Hello"), "/new": '{"id": 7}', "/notes/7": "{}"}
    with pytest.raises(StepFailed, match="Goodbye"), Session("site", step_timeout=1) as session:
        session.cleanup.request("DELETE /notes/{{ id }}")
        session.cleanup.request("DELETE /notes/{{ other }}")
        session.request("POST /new", capture={"id": "id"})
        session.expect("Goodbye")
        session.request("POST /new", capture={"other": "id"})
    assert [hit.path for hit in site.hits if hit.method == "DELETE"] == ["/notes/7"]


def test_a_cleanup_that_fails_fails_the_session(site):
    site.routes["/notes"] = 500
    with pytest.raises(StepFailed, match="500"), Session("site") as session:
        session.cleanup.request("DELETE /notes")


def test_a_variable_whose_capture_failed_is_not_sent(site):
    site.routes["/new"] = "{}"
    with pytest.warns(Degraded, match="cleanup was skipped"), Session("site") as session:
        session.cleanup.request("DELETE /notes/{{ id }}")
        with contextlib.suppress(StepFailed):
            session.request("/new", capture={"id": "id"})
        with pytest.raises(StepFailed, match="has no value"):
            session.request("DELETE /notes/{{ id }}")
    assert [hit.path for hit in site.hits] == ["/new"]


@pytest.mark.parametrize("flow", [None, "check"])
def test_no_picture_shows_a_secret_that_is_captured_later(bench, site, flow):
    site.routes["/"] = KEYS
    capture = {"key": {"matches": r"sk-\d+", "secret": True}}
    bench.write([{"click": "New key"}, {"capture": capture}])
    with Session("site", flow=flow) as session:
        session.click("New key")
        session.capture(capture)
    pictures = read([Image.open(path).convert("L") for path in session.evidence.rglob("*.png")])
    assert "Your key" in pictures[0] and not any("151623" in text for text in pictures)
    assert KEY.encode() not in bench.stored() and session.variables == {}


def test_a_refused_password_is_sent_once_and_counted(bench, site):
    with_login(site)
    bench.profile["password"] = "not-the-password"
    bench.write("login")
    with Session("site") as session:
        for _ in range(2):
            with pytest.raises(StepFailed) as failed:
                session.login()
    assert failed.value.cause == "login_rejected" and len(site.posted("/session")) == 1
    assert Account(Home(bench.home), site.url, USERNAME).read().refusals.count == 1


def test_it_takes_turns_with_runs_on_its_account(bench, site, caplog):
    site.routes["/"] = page("Hello")
    Home(bench.home).create()
    lock, found_free = Account(Home(bench.home), site.url, USERNAME).lock, []

    def use():
        with Session("site") as session, locked_if_free(lock) as is_free:
            session.expect("Hello")
            found_free.append(is_free)

    with locked(lock):
        (thread := threading.Thread(target=use)).start()
        while "Waiting" not in caplog.text and thread.is_alive():
            time.sleep(0.05)
        assert not site.hits
    thread.join()
    assert found_free == [False]


def test_a_second_session_on_the_same_account_is_refused_where_it_would_wait_for_ever():
    with Session("site"), pytest.raises(RuntimeError, match="same account"), Session("site"):
        pass


def test_the_deadline_is_the_whole_sessions(site):
    site.routes["/"] = page("Hello")
    with Session("site", timeout="2s", step_timeout="60s") as session, pytest.raises(StepFailed, match="2 s ran out"):
        session.expect("Goodbye")


def test_a_slow_step_passes_with_a_warning(site):
    site.routes["/slow"] = lambda request: time.sleep(0.2) or request.answer(200, "ok")
    with Session("site") as session, pytest.warns(Degraded, match="over the 10 ms"):
        assert session.request("/slow", slow_after="10ms").verdict == "degraded"


def test_mistakes_are_named_before_the_site_is_opened(site):
    with Session("site") as session:
        for call, error, message in [
            (lambda: session.click("Go", witin="Row"), ConfigError, "^click.witin: unknown key; did you mean `within`"),
            (lambda: session.step({"clik": "Go"}), ConfigError, "did you mean `click`"),
            (lambda: session.expect("{{ plan }}"), ConfigError, "{{ plan }} has no value"),
            (lambda: session.use("other"), ConfigError, "no flow is named `other`"),
            (lambda: session.fill(City="Oslo", name="Ada"), TypeError, "one text or dict"),
        ]:
            with pytest.raises(error, match=message):
                call()
    with pytest.raises(RuntimeError, match="inside its `with` block"):
        session.reload()
    with pytest.raises(ConfigError, match="did you mean `site`"):
        Session("sitte")
    with pytest.raises(ConfigError, match="cannot resolve"), Session(url="${NOT_SET}"):
        pass
    assert not site.hits


def test_every_verb_is_a_documented_method():
    assert all(getattr(Session, verb).__doc__ for verb in VERBS)


def test_a_program_that_is_killed_leaves_no_browser(site):
    site.routes["/"] = page("Hello")
    code = "from monitor.api import Session\nwith Session('site') as s: s.expect('Hello'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        children = psutil.Process(program.pid).children(recursive=True)
        program.kill()
    _, alive = psutil.wait_procs(children, timeout=30)
    assert len(children) > 2 and [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@contextlib.contextmanager
def ctrl_c_once(requested: threading.Event):
    main = threading.main_thread().ident
    threading.Thread(target=lambda: requested.wait(60) and signal.pthread_kill(main, signal.SIGINT)).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_the_step_and_the_cleanup_is_still_taken(site):
    requested, over = threading.Event(), threading.Event()
    site.routes |= {"/slow": lambda request: requested.set() or over.wait(120), "/x": "{}"}
    with ctrl_c_once(requested), Session("site") as session:
        session.cleanup.request("DELETE /x")
        session.request("/slow", timeout="60s")
    over.set()
    trace = (session.evidence / "attempt-1/trace.jsonl").read_text()
    assert "told to stop" in trace and site.hits[-1].method == "DELETE"


def test_a_step_is_never_given_the_result_of_one_that_was_interrupted(site):
    requested = threading.Event()
    site.routes |= {"/slow": lambda request: requested.set() or time.sleep(1) or request.answer(200, "ok"), "/x": 500}
    with Session("site") as session:
        with ctrl_c_once(requested):
            session.request("/slow")
        with pytest.raises(StepFailed, match="interrupted"):
            session.request("/x")


def test_each_thread_gets_the_result_of_its_own_step(site):
    site.routes |= {"/good": "{}", "/bad": 500}

    def passes(path):
        with contextlib.suppress(StepFailed):
            return path in session.request(path).name
        return False

    with Session("site") as session, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(passes, ["/good", "/bad"] * 20)) == [True, False] * 20


def test_a_session_is_used_once_so_that_its_cleanup_is_not_repeated(site):
    site.routes["/notes/last"] = "{}"
    with (session := Session("site")):
        session.cleanup.request("DELETE /notes/last")
    with pytest.raises(RuntimeError, match="new `Session`"), session:
        pass
    assert len(site.hits) == 1


def test_a_keyword_does_not_replace_the_first_argument():
    with pytest.raises(TypeError, match="`text` twice"):
        Session("site").cleanup.expect("Invoices", text="Paid")


def test_listing_the_controls_of_a_frozen_page_leaves_the_cleanup_to_be_taken(site):
    may_freeze, frozen = threading.Event(), threading.Event()
    site.routes |= {
        "/": page(
            "Hello <button onclick=\"say('Hi')\">Hi</button><script>(async () => {"
            "while (await (await fetch('/now')).text() != 'yes') await new Promise(go => setTimeout(go, 700));"
            "navigator.sendBeacon('/frozen'); for (;;); })()</script>"
        ),
        "/now": lambda request: request.answer(200, "yes" if may_freeze.is_set() else "no"),
        "/frozen": lambda request: frozen.set() or request.answer(200, "ok"),
        "/x": "{}",
    }
    with Session("site") as session:
        session.cleanup.request("DELETE /x")
        session.expect("Hello")
        may_freeze.set()
        frozen.wait(3)
        with pytest.raises(StepFailed) as failed:
            session.controls()
    assert failed.value.cause == "timeout" and site.hits[-1].method == "DELETE"


def test_pytest_shows_no_secret_among_the_locals(bench, site):
    bench.profile["url"] = site.url + "/?token=${TOKEN}"
    bench.write("login")
    source = "from monitor.api import Session\ndef test_it():\n    with Session('site'), Session('site'): pass"
    (bench.root / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--showlocals", "-vv", "test_it.py"]
    shown = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TOKEN": KEY}).stdout
    assert "Site(" in shown and KEY not in shown


def test_optional_steps_and_an_optional_use_are_skipped_and_the_cleanup_is_not(bench, site):
    site.routes["/"] = page("<p>Total: 1,234.50</p><button onclick=did('next')>Next</button>")
    bench.write("- click: Tour\n- click: Next")
    with Session("site") as session:
        session.cleanup.request("/did", body="cleanup")
        assert session.click("Close", optional=True, timeout=1).verdict == "skipped"
        assert session.use("check", optional=True, timeout=1).verdict == "skipped"
        session.capture({"total": "Total: (.+)"})
        assert session.compare({"total": "> 1000"}).proof == "proved"
        session.click(any=["Onward", "Next"], slow_after="1m")
    assert site.posted("/did") == ["next", "cleanup"]
