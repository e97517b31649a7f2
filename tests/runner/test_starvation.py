"""A site that hangs holds up no other. Its requests are answered only once the test has seen what it needs."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest

from monitor.config.project import load_project
from monitor.runner import pool
from monitor.runner.job import Stopped
from monitor.runner.pool import Pool
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from tests.alerts.processes import eventually
from tests.support.bench import outcome
from tests.support.pages import page


@pytest.fixture
def released(bench, site, elsewhere):
    """`site` hangs until this is set. The flow `other` is for another site, which fails."""
    released = threading.Event()
    site.routes["/"] = lambda request: (released.wait(100), request.answer(200, page("Hello")))
    site.routes["/quick"], elsewhere.routes["/"] = "fine", 500
    bench.profile = {"url": site.url}
    bench.write("request: /")
    (bench.root / "profiles/other.yaml").write_text(f"url: {elsewhere.url}")
    (bench.root / "flows/other.yaml").write_text("profile: other\nsteps: [request: /]")
    yield released
    released.set()


def copies(count):
    return {"for_each": {"n": list(map(str, range(count)))}, "step_timeout": "100s", "timeout": "100s"}


@pytest.mark.parametrize("options", [[], ["--scheduled"]])
def test_forty_hanging_requests_wait_together_in_one_process_and_delay_nobody(bench, site, released, options):
    bench.write("request: /", **copies(40))
    command = [sys.executable, "-m", "monitor", "run", "--json", *options]
    with subprocess.Popen(command, cwd=bench.root, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert eventually(lambda: len(site.hits) == 40)
            first = json.loads(run.stdout.readline())
            assert (first["flow"], first["cause"]) == ("other", "server_error")
            assert len(psutil.Process(run.pid).children(recursive=True)) == 1
        finally:
            released.set()
        assert [json.loads(line)["verdict"] for line in run.stdout] == ["healthy"] * 40


def test_a_site_whose_pages_hang_leaves_a_browser_for_another_and_requests_need_none(bench, site, released):
    bench.write("expect: Hello", **copies(30))
    (bench.root / "flows/other.yaml").write_text("profile: other\nsteps: [expect: Hello]")
    (bench.root / "flows/quick.yaml").write_text("profile: site\nsteps: [request: /quick]")
    project = load_project(bench.root)
    with Runner(project, pool=Pool(1)) as runner, RunQueue(runner) as queue:
        *hanging, other, quick = [queue.add(check, datetime.now(UTC)) for check in project.checks()]
        assert (outcome(quick.result(60)), outcome(other.result(60))) == ("healthy", "server_error")
        assert not any(turn.done() for turn in hanging)
        assert eventually(lambda: [hit.path for hit in site.hits].count("/") == 1)


def test_stopping_cuts_a_hanging_request_short_and_runs_its_cleanup(bench, site, released, missed):
    bench.write("request: /", step_timeout="100s", cleanup=[{"request": "/quick"}])
    project, earlier = load_project(bench.root), set(psutil.Process().children())
    with ThreadPoolExecutor(1) as thread:
        with Runner(project, pool=Pool(1)) as runner:
            run = thread.submit(runner.run_scheduled, *project.checks(["check"]), datetime.now(UTC))
            eventually(lambda: site.hits)
        assert isinstance(run.exception(60), Stopped)
    assert [hit.path for hit in site.hits] == ["/", "/quick"] and "and ran the cleanup" in missed()[0].reason
    assert set(psutil.Process().children()) <= earlier


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_shared_worker_that_died_or_froze_while_idle_fails_no_run(bench, released, monkeypatch, fault):
    monkeypatch.setattr(pool, "_TO_ANSWER", 1)
    earlier = set(psutil.Process().children())
    with closing(Pool(1)) as bench.pool:
        bench.write("request: /quick")
        bench.run_as_written()
        [worker] = set(psutil.Process().children()) - earlier
        worker.send_signal(fault)
        assert list(map(outcome, bench.run_as_written())) == ["healthy", "server_error"]
        assert not worker.is_running()


def test_runs_on_one_thread_of_the_shared_worker_share_no_connection_or_cookie(bench, site, monkeypatch):
    monkeypatch.setattr(pool, "_MAX_SHARED_ATTEMPTS", 4)  # the worker's greeting, and three runs
    seen, workers, earlier = [], [], set(psutil.Process().children())

    def sign_in(request):
        seen.append((request.client_address, request.headers.get("Cookie")))
        workers.extend(set(psutil.Process().children()) - earlier)
        request.answer(200, "Welcome", headers={"Set-Cookie": "session=0123456789abcdef"})

    site.routes["/"], bench.profile = sign_in, {"url": site.url}
    with closing(Pool(1)) as bench.pool:
        assert [outcome(bench.run("request: /")) for _ in range(4)] == ["healthy"] * 4
    addresses, cookies = zip(*seen, strict=True)
    assert (len(set(addresses)), set(cookies)) == (4, {None})
    assert [worker == workers[0] for worker in workers] == [True, True, True, False]


def test_a_check_that_froze_the_shared_worker_is_ended_and_then_kept_apart(bench, site, released, monkeypatch):
    monkeypatch.setattr(pool, "_GRACE", 0)
    earlier = set(psutil.Process().children())

    def workers():
        return set(psutil.Process().children()) - earlier

    def freeze(_):
        site.routes["/freeze"] = "fine"
        for worker in workers():
            worker.suspend()

    site.routes["/freeze"] = freeze
    with closing(Pool(1)) as bench.pool:
        stuck, other = bench.run_all("request: /freeze", timeout="2s", retries=1)
        assert "still stuck" in stuck.health_description and (outcome(other), len(workers())) == ("server_error", 1)
        # Only now: a retry holds none of the `workers`, so forty stuck checks would start forty processes.
        assert (outcome(bench.run_all("request: /quick")[0]), len(workers())) == ("healthy", 2)
