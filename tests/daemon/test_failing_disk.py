"""The daemon and the watcher as processes, on a disk that is really full or read-only."""

import json
import shutil
import subprocess
import sys

import pytest

from monitor.store.files import spare_for
from tests.support.disk import OWN_MOUNTS, can_have_own_mounts
from tests.support.server import Server

SCENE = """
import subprocess, sys
from pathlib import Path
from tests.support.disk import SmallDisk
from tests.alerts.processes import eventually, started

root = Path(sys.argv[1])
getattr(SmallDisk(root / ".synthmon", 20), sys.argv[2])()
with started("daemon", root) as daemon:
    eventually(lambda: "could not be recorded" in (root / "daemon.log").read_text(), daemon)
subprocess.run([sys.executable, "-m", "monitor", "watch", "--once", "--project", root])
"""


@pytest.mark.skipif(not can_have_own_mounts(), reason="needs `unshare` and user namespaces, to mount a small disk")
@pytest.mark.parametrize(("fault", "cause"), [("fill", "disk_full"), ("freeze", "cannot_record")])
def test_an_outage_is_still_checked_and_paged(bench, site, fault, cause):
    with Server() as webhook:
        site.routes["/"] = 500
        bench.settings["alerts"] = {"apprise": webhook.url.replace("http://", "json://")}
        bench.write("expect: Hello", schedule="every 1d")
        try:
            subprocess.run([*OWN_MOUNTS, sys.executable, "-c", SCENE, bench.root, fault], check=True)
        finally:
            shutil.rmtree(spare_for(bench.home / "outbox"), ignore_errors=True)
    assert [json.loads(hit.body)["title"] for hit in webhook.hits] == [
        "[synthmon] DOWN check/site: server_error",
        f"[synthmon] MONITOR ERROR monitor: {cause}",
    ]


UNDER_CRON = """
import shutil, subprocess, sys
from pathlib import Path
from monitor.store.files import spare_for
from tests.support.disk import SmallDisk
from tests.support.server import Server

def in_a_container(*command):
    subprocess.run([sys.executable, "-m", "monitor", *command, "--project", root])
    shutil.rmtree(spare_for(root / ".synthmon/outbox"), ignore_errors=True)  # its memory goes with it

root = Path(sys.argv[1])
disk = SmallDisk(root / ".synthmon", 20)
with Server() as site:
    (root / "profiles/site.yaml").write_text(f"url: {site.url}")
    for status in (200, 500, 500, 200):
        site.routes["/"] = status
        in_a_container("run", "--scheduled")
        in_a_container("watch", "--once")
        disk.fill()
"""


@pytest.mark.skipif(not can_have_own_mounts(), reason="needs `unshare` and user namespaces, to mount a small disk")
def test_under_cron_in_containers_a_full_disk_costs_no_notice_and_repeats_none(bench):
    with Server() as webhook:
        bench.settings["alerts"] = {"apprise": webhook.url.replace("http://", "json://")}
        bench.write("request: /", schedule="every 5m")
        subprocess.run([*OWN_MOUNTS, sys.executable, "-c", UNDER_CRON, bench.root], check=True)
    assert [json.loads(hit.body)["title"].removeprefix("[synthmon] ") for hit in webhook.hits] == [
        "DOWN check/site: server_error",
        "MONITOR ERROR monitor: disk_full",
        "RECOVERED check/site: was server_error",
    ]


ON_A_SMALL_DISK = """
import os, shutil, sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from monitor.config.live_project import LiveProject
from monitor.domain.result import new_run_id
from monitor.runner.housekeeping import clean_up
from monitor.store.home import Home
from tests.store.results import commit, passed
from tests.support.disk import SmallDisk

root = Path(sys.argv[1])
disk, home = SmallDisk(root / ".synthmon", 20), Home(root / ".synthmon")
LiveProject(root).start_saving()
for age in range(10, 0, -1):
    at = datetime.now(UTC) - timedelta(minutes=age)
    commit(home, result := passed(started_at=at, run_id=new_run_id(at)), alert=False)
    (home.run_dir(result.run_id) / "01.png").write_bytes(os.urandom(1_000_000))
disk.fill()
(root / "flows/check.yaml").write_text("oops: [")
live = LiveProject(root)
live.start_saving()
assert [check.name for check in live.checks] == ["check/site"]
clean_up(live.project)
assert 5_000_000 < shutil.disk_usage(home.path).free < 7_000_000 and home.run_dir(result.run_id).exists()
"""


@pytest.mark.skipif(not can_have_own_mounts(), reason="needs `unshare` and user namespaces, to mount a small disk")
def test_a_full_disk_still_gives_the_last_good_flow_and_old_passes_make_room(bench):
    bench.write("request: /")
    assert subprocess.run([*OWN_MOUNTS, sys.executable, "-c", ON_A_SMALL_DISK, bench.root]).returncode == 0
