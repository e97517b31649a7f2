import re
import subprocess
import sys
from contextlib import suppress
from threading import Event, Thread

import psutil
import requests

from monitor.cli import up
from tests.alerts.processes import eventually
from tests.deploy.projects import write
from tests.deploy.template import REPOSITORY


def test_up_restarts_a_process_that_dies_and_stops_them_all_on_a_signal(tmp_path):
    write(tmp_path, {"flows/chat.yaml": "profile: acme\nsteps: [chat]"})  # no schedule, so no site is visited
    log = tmp_path / "up.log"
    with log.open("w") as output:
        command = [sys.executable, "-u", "-m", "monitor", "up", "--port", "0", "--project", tmp_path]
        supervisor = subprocess.Popen(command, stdout=output, stderr=output)

    def child(name):
        with suppress(psutil.Error):
            return next((one for one in psutil.Process(supervisor.pid).children() if name in one.cmdline()), None)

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


def test_a_first_start_that_is_refused_ends_the_others():
    commands = {"patient": ["sleep", "600.5"], "refusing": ["sh", "-c", "exit 2"]}
    assert up.supervise(commands, Event()) == 2
    assert not [one for one in psutil.Process().children() if one.name() == "sleep"]


def test_a_later_refusal_is_tried_again_and_a_deaf_process_is_killed(tmp_path, monkeypatch):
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
