"""How long the dashboard takes to answer, with 200 checks and a million runs, and a year of a one-minute check."""

import html
import random
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import psutil
import requests

from benchmarks.rig import Rig, stop, wait_until
from benchmarks.scale import large_project
from monitor.domain.result import PageLoad, Result, Round, StepResult
from monitor.store.database import transaction
from monitor.store.history import History
from monitor.web.trends import RANGES
from tests.store.results import failed, passed

REPEATS, LIMIT_MS = 21, 300
_STEPS = {"login": 900, "click: Billing": 400, "expect: Invoices": 60, "click: Chat": 300, "chat": 2500}
_YEAR = "/check?name=year/acme&range="


def a_run(chance: random.Random, started: datetime) -> Result:
    """Makes a run of five steps, two of which load a page. Its figures vary widely, which makes histograms large."""

    def about(usual: int) -> int:
        return round(usual * chance.lognormvariate(0, 0.4))

    if chance.random() < 0.02:
        return failed(flow="year", started_at=started, run_id=f"{started:%Y%m%dT%H%M%SZ}-year")
    steps = [StepResult(name=name, verdict="healthy", duration_ms=about(usual)) for name, usual in _STEPS.items()]
    for step in steps[:2]:
        figures = {"ttfb_ms": about(90), "lcp_ms": about(700), "cls": about(50) / 1000, "bytes": about(900_000)}
        step.page_loads = [PageLoad(address="/", **figures)]
    steps[-1].rounds = [Round(first_text_ms=about(400), message="What is 412 plus 387?", reply="They add up to 799.")]
    total = sum(step.duration_ms for step in steps)
    return passed(
        flow="year", started_at=started, run_id=f"{started:%Y%m%dT%H%M%SZ}-year", steps=steps, duration_ms=total
    )


def add_a_year(rig: Rig) -> None:
    """Writes it with no summaries, as a release from before the charts did."""
    rig.write("flows/year.yaml", profile="acme", schedule="every 1m", steps=["login", "chat"])
    chance, now = random.Random(1), datetime.now(UTC)
    no_summaries = patch("monitor.store.summaries.record", lambda *_: None)
    with History(rig.home.database) as history, transaction(history.db), no_summaries:
        for minutes in range(365 * 1440, 0, -1):
            history.add(a_run(chance, now - timedelta(minutes=minutes)))


class Dashboard(requests.Session):
    def __init__(self, server: psutil.Process, url: str) -> None:
        super().__init__()
        self.server, self.url, self.trust_env = server, url, False

    def text(self, path: str) -> str:
        response = self.get(self.url + path)
        response.raise_for_status()
        return response.text

    def once(self, path: str) -> float:
        """In milliseconds: the wait for the whole answer."""
        began = time.monotonic()
        self.text(path)
        return (time.monotonic() - began) * 1000

    def timed(self, path: str) -> float:
        """Prints the median wait and the server's mean CPU time, and returns the wait."""
        self.text(path)  # the first compiles the template
        cpu = sum(self.server.cpu_times()[:2])
        wall = statistics.median(self.once(path) for _ in range(REPEATS))
        cpu = (sum(self.server.cpu_times()[:2]) - cpu) / REPEATS * 1000
        print(f"{path}: {wall:.0f} ms ({cpu:.0f} ms of CPU)", flush=True)
        return wall


@contextmanager
def started(rig: Rig) -> Iterator[Dashboard]:
    rig.log("serve").write_text("")
    server = rig.start("serve", "--port", "0")
    wait_until(lambda: "http://" in rig.log("serve").read_text(), "the dashboard")
    [url] = re.findall(r"http://\S+", rig.log("serve").read_text())
    with Dashboard(server, url) as dashboard:
        dashboard.text("/healthz")
        yield dashboard
    stop(server)


def first_request(dashboard: Dashboard, path: str, after: str) -> float:
    cpu = sum(dashboard.server.cpu_times()[:2])
    wall = dashboard.once(path)
    cpu = (sum(dashboard.server.cpu_times()[:2]) - cpu) * 1000
    print(f"{path}, first after {after}: {wall:.0f} ms ({cpu:.0f} ms of CPU)", flush=True)
    return wall


def main() -> int:
    limited = {}
    with large_project(__doc__) as (rig, run_id, size):
        add_a_year(rig)
        with started(rig) as dashboard:
            began = time.monotonic()
            limited["90d after an upgrade"] = first_request(dashboard, _YEAR + "90d", "an upgrade")
            while 'id="unread"' in dashboard.text(_YEAR + "90d"):
                time.sleep(2)
            print(f"Its 90 days were read in {time.monotonic() - began:.0f} s", flush=True)
        for name in RANGES:
            with started(rig) as dashboard:
                limited[f"{name} after a restart"] = first_request(dashboard, _YEAR + name, "a restart")
                limited[name] = dashboard.timed(_YEAR + name)
        with started(rig) as dashboard:
            point = html.unescape(re.findall(r'href="(/runs\?[^"]+)', dashboard.text(_YEAR + "90d"))[0])
            limited["a point's runs"] = dashboard.timed(point + "&page=80")
            for path in ("/check?name=flow0/acme", f"/runs/{run_id}", "/metrics", "/api/overview"):
                dashboard.timed(path)
            limited["the overview"] = dashboard.timed("/")
    slowest = max(limited, key=limited.__getitem__)
    verdict = "PASS" if limited[slowest] < LIMIT_MS else "FAIL"
    print(f"{verdict}: the slowest was {slowest}, at {limited[slowest]:.0f} ms, with {size} and a year of one check")
    return 0 if verdict == "PASS" else 1


if __name__ == "__main__":
    sys.exit(main())
