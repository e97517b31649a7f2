"""Every path ends in one recorded result, and leaves nothing behind."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from monitor.store.history import History
from tests.support.bench import outcome
from tests.support.pages import page

on_linux = pytest.mark.skipif(not Path("/proc").is_dir(), reason="finds processes through /proc")


class Command:
    """`synthmon run` with a temporary folder of its own, by which its processes can be told."""

    def __init__(self, bench, folder):
        self.folder = Path(folder)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "monitor", "run", "--json"],
            cwd=bench.root,
            env=os.environ | {"TMPDIR": folder},
            stdout=subprocess.PIPE,
        )

    def processes(self, named=b""):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                command = (entry / "cmdline").read_bytes()
                if bytes(self.folder) in (entry / "environ").read_bytes() + command and named in command:
                    found.append(int(entry.name))
        return found

    def result(self):
        [line] = self.process.communicate(timeout=90)[0].splitlines()
        return json.loads(line)

    def leaves_nothing(self):
        return eventually(lambda: not self.processes() and not list(self.folder.iterdir()))


def eventually(condition):
    give_up = time.monotonic() + 60
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.1)
    return condition()


@pytest.fixture
def start(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield lambda: Command(bench, folder)


@on_linux
def test_json_prints_the_stored_result_and_exits_by_verdict(bench, site, start):
    site.routes["/"] = 500
    bench.write("expect: Hello")
    command = start()
    result = command.result()
    folder = bench.root / result["evidence_dir"]
    assert (command.process.returncode, result["health"], result["format"]) == (1, "ERROR", 1)
    assert json.loads((folder / "result.json").read_text()) == result
    kept = {path.name for path in (folder / "attempt-1").iterdir()}
    of_requests = {"requests.jsonl", "requests.har", "failed_requests.jsonl"}
    assert kept == {"01-expect-hello.png", "page.html.txt", "trace.jsonl", "console.jsonl", *of_requests}
    with History(bench.home / "history.db") as history:
        assert history.get(result["run_id"]).cause == "server_error"
    assert command.leaves_nothing()


@pytest.mark.parametrize("tracing", [True, False])
def test_a_flow_with_no_browser_is_traced_if_that_is_asked_for(bench, site, elsewhere, start, monkeypatch, tracing):
    monkeypatch.setenv("LANGSMITH_ENDPOINT", elsewhere.url)
    monkeypatch.setenv("LANGSMITH_API_KEY", "unused")
    site.routes["/health"], bench.settings["model"] = 200, {"tracing": tracing}
    bench.write("request: /health")
    assert start().result()["verdict"] == "healthy"
    assert bool(elsewhere.hits) is tracing


@on_linux
@pytest.mark.parametrize("victim", [b"--remote-debugging", b"monitor.runner.worker"])
def test_a_killed_process_is_inconclusive(bench, site, start, victim):
    site.routes["/"] = page("Waiting")
    bench.write("expect: Hello", step_timeout="50s")
    command = start()
    assert eventually(lambda: site.hits)
    for pid in command.processes(victim):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert (command.result()["cause"], command.process.returncode) == ("browser_failed", 4)
    assert command.leaves_nothing()


@on_linux
def test_a_run_outlives_its_driver_and_leaves_no_browser(bench, site, start):
    site.routes["/"] = page("Waiting", "setInterval(async () => say(await (await fetch('/word')).text()), 200)")
    site.routes["/word"] = "Not yet"
    bench.write("expect: Hello", step_timeout="50s")
    command = start()
    assert eventually(lambda: site.hits)
    [driver] = command.processes(b"chromedriver")
    os.kill(driver, signal.SIGKILL)
    site.routes["/word"] = "Hello"
    assert (command.result()["verdict"], command.process.returncode) == ("healthy", 0)
    assert command.leaves_nothing()


@on_linux
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_workers_do_not_outlive_the_command(bench, site, start, how):
    site.routes["/"] = page("Waiting")
    bench.write("expect: Hello", step_timeout="50s")
    command = start()
    assert eventually(lambda: site.hits)
    command.process.send_signal(how)
    command.process.communicate()
    assert command.leaves_nothing()


def test_a_browser_that_cannot_start_is_inconclusive(bench):
    bench.settings["browser"] = {"binary": str(bench.root / "no-browser")}
    assert outcome(bench.run("expect: Hello", page("Hello"))) == "browser_failed"


def test_a_site_that_is_down_is_unreachable(bench, site):
    site.stop()
    result = bench.run("login")
    assert (outcome(result), result.failed_step) == ("unreachable", "login")
    assert "the connection was refused" in result.health_description


@pytest.mark.parametrize("fault", ["frozen", "silent"])
def test_a_stuck_site_is_a_timeout(bench, site, fault):
    stuck = page("Hi", "setTimeout(() => { while (true); })") if fault == "frozen" else lambda _: site.closing.wait(30)
    assert outcome(bench.run("expect: Hello", stuck)) == "timeout"


def test_the_flow_timeout_bounds_its_steps(bench):
    assert outcome(bench.run("expect: Hello", page("Hi"), timeout="2s", step_timeout="50s")) == "timeout"


def test_a_pass_on_a_retry_is_flaky_and_both_attempts_are_kept(bench, site):
    answers = [(500, ""), (200, page("Hello"))]
    result = bench.run("expect: Hello", lambda request: request.answer(*answers.pop(0)), retries=1)
    assert (outcome(result), result.attempts) == ("flaky", 2)
    assert len(list((bench.root / result.evidence_dir).glob("attempt-*/*.png"))) == 2


def test_a_later_inconclusive_does_not_replace_an_outage(bench, site):
    answers = [(500, ""), (200, page("<button>Go</button><button>Go</button>"))]
    result = bench.run("click: Go", lambda request: request.answer(*answers.pop(0)), retries=1)
    assert (outcome(result), result.attempts) == ("server_error", 2)


def test_nothing_is_carried_into_the_next_run(bench):
    script = "say(document.cookie || localStorage.seen || 'Fresh'); document.cookie = localStorage.seen = 'seen'; console.log('once')"
    results = [bench.run("expect: Fresh", page("<h1>Home</h1>", script)) for _ in range(2)]
    assert [outcome(result) for result in results] == ["healthy", "healthy"]
    assert (bench.root / results[1].evidence_dir / "attempt-1/console.jsonl").read_text().count("once") == 1
