"""Measures `request` checks through the daemon, beside blackbox_exporter. benchmarks/README.md has the method."""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.rig import Rig, rigged, wait_until
from monitor.store.database import connect
from monitor.store.store import backlog
from tests.support.server import Server

LEAST_A_MINUTE, MOST_MEGABYTES = 1000, 300
MOST_TIMES_THE_EXPORTER = 3  # in processor time for each check
_EVERY = 5  # seconds
_EXPORTER = shutil.which("prometheus-blackbox-exporter") or shutil.which("blackbox_exporter")
_MODULE = {"prober": "http", "http": {"preferred_ip_protocol": "ip4", "fail_if_body_not_matches_regexp": ['"open"']}}


@dataclass(frozen=True)
class Cost:
    a_minute: float
    processor_ms: float  # for each check
    megabytes: float

    def __str__(self) -> str:
        return f"{self.a_minute:,.0f} checks a minute, {self.processor_ms:.1f} ms of processor each, {self.megabytes:.0f} MB"


class Meter:
    """Of a process and its descendants."""

    def __init__(self, process: psutil.Process) -> None:
        self._process, self.peak = process, 0.0
        self._used, self._began = self._processor(), time.monotonic()

    def sample(self) -> None:
        self.peak = max(self.peak, sum(one.memory_full_info().pss for one in self._family()) / 1e6)

    def cost(self, checks: int) -> Cost:
        minutes = (time.monotonic() - self._began) / 60
        return Cost(checks / minutes, (self._processor() - self._used) * 1000 / checks, self.peak)

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _processor(self) -> float:
        return sum(sum(one.cpu_times()[:4]) for one in self._family())


def counted(rig: Rig) -> tuple[int, int, int]:
    """Healthy runs, other runs, and scheduled runs that were skipped or late."""
    with closing(connect(rig.home.database)) as history:
        query = "SELECT total(verdict = 'healthy'), total(verdict != 'healthy'), (SELECT count(*) FROM missed_turns) FROM results"
        healthy, others, missed = map(int, history.execute(query).fetchone())
    return healthy, others, missed


def of_synthmon(rig: Rig, site: Server, checks: int, seconds: float, warm_up: int) -> tuple[Cost, Cost, int]:
    """The daemon's cost, the watcher's, and the runs that went wrong."""
    rig.write("profiles/api.yaml", url=site.url, headers={"Authorization": "Bearer 0123456789abcdef"})
    for number in range(checks):
        step = {"request": {"url": f"/ticket?n={number}", "expect": {"json": {"ticket.state": "open"}}}}
        rig.write(f"flows/api-{number}.yaml", profile="api", schedule=f"every {_EVERY}s", steps=[step])
    processes = rig.start("daemon"), rig.start("watch")
    wait_until(lambda: counted(rig)[0] >= warm_up * checks, "the daemon to get going", limit=120 + warm_up * _EVERY)
    before, meters, end = counted(rig), [Meter(one) for one in processes], time.monotonic() + seconds
    while time.monotonic() < end:
        for meter in meters:
            meter.sample()
        time.sleep(1)
    healthy, others, missed = (now - then for now, then in zip(counted(rig), before, strict=True))
    print(f"Results still waiting for the watcher: {backlog(rig.home)[0]}")
    return meters[0].cost(healthy), meters[1].cost(healthy), others + missed


@contextmanager
def exporter(folder: Path) -> Iterator[tuple[psutil.Process, str]]:
    (folder / "blackbox.yml").write_text(json.dumps({"modules": {"ticket": _MODULE}}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [_EXPORTER, f"--config.file={folder / 'blackbox.yml'}", f"--web.listen-address={address}"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process, f"http://{address}/probe?module=ticket&target="
        finally:
            process.terminate()


def passes(probe: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(probe, timeout=10) as answer:
        return b"probe_success 1" in answer.read()
    return False


def of_blackbox(folder: Path, site: Server, checks: int, seconds: float) -> Cost:
    with exporter(folder) as (process, probe):
        probe += f"{site.url}/ticket"
        wait_until(lambda: passes(probe), "blackbox_exporter to start", limit=30)
        meter, began, passed = Meter(process), time.monotonic(), 0
        for number in range(round(checks * seconds / _EVERY)):
            time.sleep(max(began + number * _EVERY / checks - time.monotonic(), 0))
            passed += passes(probe)
        meter.sample()
        return meter.cost(passed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make requests", description=__doc__)
    parser.add_argument("--checks", type=int, default=100, help=f"each is due every {_EVERY} seconds")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--warm-up", type=int, default=3, help="runs of each check before measuring; 20 teach its times"
    )
    options = parser.parse_args()
    with Server() as site:
        site.routes["/ticket"] = lambda request: request.answer_json(200, {"ticket": {"id": 7, "state": "open"}})
        with rigged() as rig:
            daemon, watcher, wrong = of_synthmon(rig, site, options.checks, options.seconds, options.warm_up)
        print(f"synthmon daemon: {daemon}; {wrong} runs failed, were skipped or were late\nsynthmon watch: {watcher}")
        with rigged() as rig:
            blackbox = of_blackbox(rig.root, site, options.checks, options.seconds) if _EXPORTER else None
        print(f"blackbox_exporter: {blackbox or 'not installed'}")
    keeps_up = daemon.a_minute >= LEAST_A_MINUTE and daemon.megabytes < MOST_MEGABYTES and not wrong
    print(f"{'PASS' if keeps_up else 'MISSED'}: {daemon}")
    if not blackbox:
        print("MISSED: the processor time could not be compared with blackbox_exporter's")
        return 1
    ratio = daemon.processor_ms / blackbox.processor_ms
    is_light = ratio <= MOST_TIMES_THE_EXPORTER
    compared = f"{ratio:.1f} times blackbox_exporter's processor time, where the target is {MOST_TIMES_THE_EXPORTER}"
    print(f"{'PASS' if is_light else 'MISSED'}: {compared}")
    return int(not (keeps_up and is_light))


if __name__ == "__main__":
    sys.exit(main())
