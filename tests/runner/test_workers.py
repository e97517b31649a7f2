import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from monitor.browser.devtools import BrowserFailed
from monitor.config.project import load_project
from monitor.engine.attribution import WITH_THE_ACTION
from monitor.runner import in_worker
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from monitor.runner.spawn import Scratch, remove_abandoned_workers
from monitor.store.home import Home
from tests.alerts.processes import eventually
from tests.support.bench import outcome
from tests.support.environments import environments
from tests.support.pages import page, with_login


def test_nothing_is_carried_from_one_run_to_the_next(bench):
    script = """
        say(document.cookie || localStorage.seen || sessionStorage.seen ? "Known" : "Stranger");
        document.cookie = "seen=1; max-age=999"; localStorage.seen = sessionStorage.seen = 1;"""
    assert (
        outcome(bench.run("expect: Stranger", page("<h1>Hi</h1>", script + "console.error('first run')"))) == "healthy"
    )
    second = bench.run(
        "- expect: Stranger\n- expect: Absent",
        page("<h1>Hi</h1>", script + "console.error('second run')"),
        step_timeout="1s",
    )
    evidence = b"".join(path.read_bytes() for path in (bench.root / second.evidence_dir).rglob("console*"))
    assert (second.steps[0].verdict, b"second run" in evidence, b"first run" in evidence) == ("healthy", True, False)


def test_a_browser_that_died_while_idle_does_not_fail_the_next_run(bench):
    bench.run("expect: Hello", page("Hello"))
    [worker] = psutil.Process(bench.pool._idle[0].child._process.pid).children()
    for browser in worker.children():
        browser.kill()
    result = bench.run("expect: Hello")
    assert (outcome(result), result.attempts) == ("healthy", 1)


def test_a_hung_worker_is_killed_and_its_run_recorded(bench, site, history, monkeypatch):
    bench.run("expect: Hello", page("Hello"))
    worker = psutil.Process(bench.pool._idle[0].child._process.pid)
    monkeypatch.setattr("monitor.runner.pool._GRACE", 0)
    site.routes["/"] = lambda _: worker.suspend()
    result = bench.run("expect: Hello", timeout="5s")
    assert (outcome(result), worker.is_running()) == ("browser_failed", False)
    assert "still stuck" in history.get(result.run_id).health_description


def test_closing_records_the_run_in_progress_and_the_one_behind_it(bench, site, missed, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(bench.root))  # too long for Chromium's socket, and so not used
    site.routes["/"] = page("Waiting")
    bench.write("expect: Hello", step_timeout="50s", for_each={"copy": ["a", "b"]})
    project, pool = load_project(bench.root), Pool(1)
    first, second = project.checks()
    with ThreadPoolExecutor(2) as threads, Runner(project, pool=pool) as runner:
        threads.submit(runner.run_scheduled, first, datetime.now(UTC))
        eventually(lambda: site.hits)
        threads.submit(runner.run_scheduled, second, datetime.now(UTC))
        eventually(Home(bench.home).lock("check", second.name).exists)
    assert [[turn.kind for turn in missed(check.name)] for check in (first, second)] == [["interrupted"], ["skipped"]]


@pytest.fixture
def short_temp(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def test_a_sweep_spares_folders_in_use_and_processes_that_only_share_a_number(short_temp):
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as bystander:
        in_use, abandoned = Scratch(), Scratch()
        for scratch in (in_use, abandoned):
            scratch.record_group(bystander.pid)
        abandoned._lock.close()
        try:
            assert (remove_abandoned_workers(), list(short_temp.iterdir())) == (1, [in_use.path])
        finally:
            bystander.terminate()
            in_use.remove()
    assert bystander.returncode == -signal.SIGTERM


@pytest.fixture
def remote():
    """chromedriver speaks the protocol that a Selenium Grid does."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        command = [shutil.which("chromedriver"), f"--port={port}"]
        environment = os.environ | {"TMPDIR": folder}
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, env=environment) as server:
            try:
                assert any(b"successfully" in line for line in server.stdout)
                yield f"http://127.0.0.1:{port}"
            finally:
                os.killpg(server.pid, signal.SIGKILL)


def as_a_grid_gives(capabilities):
    """A Grid names a DevTools socket of its own, and the driver's address is of no use outside its machine."""
    address = capabilities.pop("goog:chromeOptions")["debuggerAddress"]
    with build_opener(ProxyHandler({})).open(f"http://{address}/json/version") as answer:
        return capabilities | {"se:cdp": json.load(answer)["webSocketDebuggerUrl"]}


def sessions(remote):
    with build_opener(ProxyHandler({})).open(f"{remote}/sessions") as answer:
        return json.load(answer)["value"]


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromedriver on the PATH")
def test_a_remote_browser_signs_in_and_is_handed_back(bench, site, remote):
    with_login(site)
    bench.pool, browser = Pool(1), bench.settings["browser"]
    bench.settings["browser"] = {"remote_url": remote, "args": [*browser["args"], "--no-sandbox"]}
    bench.profile["headers"] = {"X-Monitor": "remote"}
    try:
        assert [outcome(bench.run("login")) for _ in range(2)] == ["healthy", "healthy"]
        assert {hit.headers["X-Monitor"] for hit in site.hits if hit.path == "/session"} == {"remote"}
        assert len(sessions(remote)) == 1
    finally:
        bench.pool.close()
    assert eventually(lambda: sessions(remote) == [])


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromedriver on the PATH")
def test_a_remote_browser_is_sent_the_file_to_upload(bench, site, elsewhere, remote):
    def relay(request):
        if request.path.endswith("/file"):
            time.sleep(WITH_THE_ACTION)  # a slow link
        onward = Request(remote + request.path.replace("/se/", "/"), request.body.encode())  # as a Grid does
        with build_opener(ProxyHandler({})).open(onward) as answer:
            body = answer.read().decode()
        if request.path == "/session":
            session = json.loads(body)["value"]
            elsewhere.routes[f"/session/{session['sessionId']}/se/file"] = relay
            body = json.dumps({"value": session | {"capabilities": as_a_grid_gives(session["capabilities"])}})
        request.answer(200, body, {"Content-Type": "application/json"})

    def upload(contents):
        file.write_text(contents)
        os.utime(file, (0, 0))  # as in a reproducible image, and before the first date that a ZIP can hold
        return outcome(bench.run(f"upload: {{Attach: {file.name}}}"))

    file = bench.root / "my nöte.txt"
    script = "file.onchange = async () => { say('Thanks'); did(file.files[0].name + await file.files[0].text()) }"
    site.routes["/"] = page("<label>Attach <input id=file type=file></label>", script)
    elsewhere.routes["/session"] = relay
    bench.pool, browser = Pool(1), bench.settings["browser"]
    bench.settings["browser"] = {"remote_url": elsewhere.url, "args": [*browser["args"], "--no-sandbox"]}
    try:
        assert upload(" one") == "healthy"
        [sent] = [hit for hit in elsewhere.hits if hit.path.endswith("/se/file")]
        site.routes["/did"] = 500
        assert upload(" two") == "server_error"
        elsewhere.routes[sent.path] = 500
        assert upload(" three") == "browser_failed"
        site.routes["/did"], bench.settings["browser"]["remote_url"] = 200, remote
        assert upload(" four") == "healthy"
    finally:
        bench.pool.close()
    assert site.posted("/did") == ["my nöte.txt one", "my nöte.txt two", "my nöte.txt four"]


def test_the_browser_and_its_driver_inherit_no_secret(bench, monkeypatch):
    for name in ("SHOP_PASSWORD", "AWS_SECRET_ACCESS_KEY", "OPENAI_API_KEY", "CHROME_STORE_TOKEN"):
        monkeypatch.setenv(name, "s3cret")
    monkeypatch.setenv("https_proxy", f"http://me:s3cret@{bench.site.url.removeprefix('http://')}")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    bench.pool, bench.settings["model"] = Pool(1), {"enabled": False}
    try:
        result = bench.run("expect: Tokyo", page("Zone", "say(Intl.DateTimeFormat().resolvedOptions().timeZone)"))
        worker = psutil.Process(bench.pool._idle[0].child._process.pid)
        [driver], own = worker.children(), worker.environ()
        given, seen = driver.environ(), environments(worker.children(recursive=True))
    finally:
        bench.pool.close()
    assert (outcome(result), own["SHOP_PASSWORD"]) == ("healthy", "s3cret")
    assert (given["TMPDIR"], given["https_proxy"]) == (own["TMPDIR"], bench.site.url)
    assert len(seen) > 1 and [name for name, text in seen if "s3cret" in text] == []


def test_a_browser_that_never_finishes_starting_is_given_up(monkeypatch):
    monkeypatch.setattr(in_worker, "_TO_START", 0.1)
    with pytest.raises(BrowserFailed, match="did not start"):
        in_worker.started(Future())
