"""The daemon and the watcher as processes, on a disk that is really full or read-only."""

import json
import shutil
import subprocess
import sys

import pytest

from monitor.store.spare import spare_for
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
