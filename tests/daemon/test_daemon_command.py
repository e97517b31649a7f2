"""`synthmon daemon` as a process, with a real browser."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from monitor.store.history import History
from tests.alerts.processes import eventually, started
from tests.support.pages import page

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@pytest.fixture
def scratch(monkeypatch):
    """Not under tmp_path, which is too long for Chromium's socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def running(processes):
    return [one for one in processes if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]


def test_a_daemon_clears_up_after_a_killed_one_and_follows_edits(bench, site, scratch):
    site.routes["/"] = page("Waiting")
    bench.write("expect: Hello", step_timeout="50s", schedule="every 1d")
    with started("daemon", bench.root) as killed:
        eventually(lambda: site.hits, killed)
        [worker], family = psutil.Process(killed.pid).children(), psutil.Process(killed.pid).children(recursive=True)
        worker.suspend()  # or it would clear up by itself
        killed.kill()
        killed.wait()
        os.kill(worker.pid, signal.SIGKILL)
    [abandoned] = scratch.iterdir()
    assert len(running(family)) > 1

    bench.write("expect: Waiting")
    (bench.root / "flows/broken.yaml").write_text("steps: [unclosed")
    log = bench.root / "daemon.log"
    with started("daemon", bench.root) as daemon, History(bench.home / "history.db") as history:
        eventually(lambda: not abandoned.exists() and not running(family), daemon)
        second = subprocess.run([sys.executable, "-m", "monitor", "daemon"], cwd=bench.root, capture_output=True)
        assert (second.returncode, b"already running" in second.stderr) == (2, True)

        bench.write("expect: Waiting", schedule="every 1d")
        [result] = eventually(lambda: history.newest("check/site"), daemon)
        eventually(lambda: result.run_id in log.read_text(), daemon)
        assert result.verdict == "healthy"
        assert [turn.kind for turn in history.missed(["check/site"], LONG_AGO)] == ["interrupted"]
    assert (daemon.returncode, list(scratch.iterdir())) == (0, [])
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert {line["file"] for line in lines if "file" in line} == {"flows/broken.yaml"}
    assert [line["verdict"] for line in lines if line.get("run_id") == result.run_id] == ["healthy"]
    assert [path for path in bench.home.rglob("*") if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(("flow", "message"), [(None, "there are no flows"), ("steps: [", "flows/chat.yaml:1")])
def test_a_daemon_with_no_sound_flow_refuses(tmp_path, write, flow, message):
    if flow:
        write("flows/chat.yaml", flow)
    with started("daemon", tmp_path) as daemon:
        assert daemon.wait(120) == 2
    assert message in (tmp_path / "daemon.log").read_text()
