"""What every measurement shares: a project that watches the demo site, and the figure that comes of it."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.rig import Rig, rigged
from monitor.domain.result import Result
from monitor.store.history import History
from monitor.web.demo_site import DemoSite

STEPS = ["login", {"chat": {"rounds": 1}}]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    limit: float | None = None
    detail: str = ""
    more_is_better: bool = False

    @property
    def missed(self) -> bool:
        if self.limit is None:
            return False
        return self.value < self.limit if self.more_is_better else self.value > self.limit

    def __str__(self) -> str:
        mark = "" if self.limit is None else "MISS" if self.missed else "ok"
        target = "" if self.limit is None else f"at {'least' if self.more_is_better else 'most'} {self.limit:g}"
        return f"{mark:5}{self.name:40}{round(self.value, 2):>8g} {self.unit:7}{target:15}{self.detail}".rstrip()


@contextmanager
def staged(**flow: object) -> Iterator[tuple[Rig, DemoSite]]:
    with rigged() as rig, DemoSite() as site:
        rig.write("synthmon.yaml", retries=0, workers=1)
        rig.write("profiles/demo.yaml", url=site.url, username=site.username, password=site.password)
        rig.write("flows/chat.yaml", profile="demo", steps=STEPS, **flow)
        yield rig, site


def seconds_for(command: list[str], environment: dict[str, str]) -> float:
    """A whole process, which has to succeed."""
    started = time.monotonic()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def synthmon(rig: Rig, *arguments: str) -> float:
    return seconds_for([sys.executable, "-m", "monitor", "--project", str(rig.root), *arguments], rig.environment)


def results(rig: Rig) -> list[Result]:
    """Oldest first. A figure from runs that failed would mean nothing."""
    with History(rig.home.database) as history:
        found = [result for check in history.check_names() for result in history.newest(check, 1000)]
    found.sort(key=lambda result: result.started_at)
    if failed := [result for result in found if result.verdict != "healthy"]:
        raise SystemExit(f"FAIL: a run was not healthy: {failed[0].health_description}")
    return found
