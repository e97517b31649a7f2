import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from threading import Event, Thread

import psutil
import pytest
import requests

from monitor.cli import up
from tests.alerts.processes import eventually
from tests.deploy.projects import write
from tests.deploy.template import REPOSITORY


def is_named(process, name):
    return process.name() == f"synthmon {name}" or name in process.cmdline()


@pytest.fixture
def any_program(monkeypatch):
    monkeypatch.setattr(up, "CAN_FORK", False)
    monkeypatch.setattr(up, "_SYNTHMON", ())


def test_up_restarts_a_process_that_dies_and_stops_them_all_on_a_signal(tmp_path):
    supervisor, log = started(tmp_path), tmp_path / "up.log"

    def child(name):
        with suppress(psutil.Error):
            return next((one for one in psutil.Process(supervisor.pid).children() if is_named(one, name)), None)

    try:
        url = eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), supervisor)[0]
        path = re.search(r"'(/healthz\S+)'", (REPOSITORY / "Dockerfile").read_text())[1]
        eventually(lambda: requests.get(url + path, timeout=60).ok, supervisor)
        daemon, watcher = child("daemon"), child("watch")
        watcher.kill()
        eventually(lambda: child("watch") not in (None, watcher), supervisor)
        assert child("daemon") == daemon
        children = psutil.Process(supervisor.pid).children()
    finally:
        supervisor.terminate()
        supervisor.wait(120)
    assert supervisor.returncode == 0
    assert [one.is_running() for one in children] == [False] * 3
    assert "the watcher was killed by signal 9" in log.read_text()


def started(folder, port=0):
    write(folder, {"flows/chat.yaml": "profile: acme\nsteps: [chat]"})  # no schedule, so no site is visited
    with (folder / "up.log").open("w") as output:
        command = [sys.executable, "-u", "-m", "monitor", "up", "--port", str(port), "--project", folder]
        return subprocess.Popen(command, stdout=output, stderr=output)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a process whose parent has died")
def test_the_processes_end_when_up_is_killed(tmp_path):
    supervisor = started(tmp_path)
    try:
        eventually(lambda: "dashboard is at" in (tmp_path / "up.log").read_text(), supervisor)
        children = psutil.Process(supervisor.pid).children()
        assert {os.getsid(child.pid) for child in children} == {child.pid for child in children}
        assert sorted(child.name() for child in children) == ["synthmon daemon", "synthmon serve", "synthmon watch"]
    finally:
        supervisor.kill()
        supervisor.wait()

    def has_ended(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    eventually(lambda: all(map(has_ended, children)))


def test_up_exits_2_when_its_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert started(tmp_path, taken.getsockname()[1]).wait(120) == 2
    assert "the dashboard refused to start" in (tmp_path / "up.log").read_text()


def test_the_shared_code_starts_no_thread_and_opens_no_file():
    code = """if True:
        import psutil
        from monitor.cli.forking import load_shared_code

        process = psutil.Process()
        before = process.num_threads(), process.num_fds()
        load_shared_code()
        assert (process.num_threads(), process.num_fds()) == before
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_first_start_that_is_refused_ends_the_others(any_program):
    commands = {"patient": ["sleep", "600.5"], "refusing": ["sh", "-c", "exit 2"]}
    assert up.supervise(commands, Event()) == 2
    assert not [one for one in psutil.Process().children() if one.name() == "sleep"]


def test_a_later_refusal_is_tried_again_and_a_deaf_process_is_killed(tmp_path, monkeypatch, any_program):
    monkeypatch.setattr(up, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(up, "_GRACE", 0.1)
    starts, deaf, stop = tmp_path / "starts", tmp_path / "deaf", Event()
    starts.touch()
    commands = {
        "failing": ["sh", "-c", 'echo >>"$0"; exit $(($(wc -l <"$0") > 1 ? 2 : 1))', starts],
        "deaf": ["sh", "-c", 'trap "" TERM; echo $$ >"$0"; exec sleep 600', deaf],
    }
    codes = []
    thread = Thread(target=lambda: codes.append(up.supervise(commands, stop)))
    thread.start()
    try:
        eventually(lambda: len(starts.read_text()) >= 3 and deaf.exists() and deaf.read_text())
    finally:
        stop.set()
        thread.join()
    assert codes == [0] and not psutil.pid_exists(int(deaf.read_text()))
