"""Do a daemon and a watcher grow? Measures them at rest at about run 50, along the way, and after the last run."""

import argparse
import itertools
import sys
import time
from contextlib import suppress
from dataclasses import astuple, dataclass

import psutil

from benchmarks.rig import Rig, alive, rigged, stop, wait_until
from monitor.store.history import History
from monitor.store.store import markers
from tests.support.bench import PASSWORD, USERNAME
from tests.support.pages import page, with_login
from tests.support.server import Handler, Server

BASELINE, SAMPLE_EVERY, ALLOWED_GROWTH = 50, 75, 0.10
CHECKS = 10  # so this many runs may still end after a pause is asked for
_SETTLING = 5  # seconds: for the daemon to reload, and for Chromium to end the last tab's process


@dataclass(frozen=True)
class Usage:
    processes: int
    memory_mb: float
    temp_mb: float


def measure(rig: Rig) -> Usage:
    """Memory leaves out mapped files: our share of those changes whenever another Chromium starts or ends."""
    family = [one for top in rig.started for one in (top, *top.children(recursive=True)) if alive(one)]
    memory = 0
    for process in family:
        with suppress(psutil.NoSuchProcess):
            info = process.memory_info()
            memory += info.rss - getattr(info, "shared", 0)
    temp = sum(path.lstat().st_size for path in rig.temp.rglob("*") if path.is_file())
    return Usage(len(family), memory / 1e6, temp / 1e6)


def set_flows(rig: Rig, *, enabled: bool) -> None:
    """Of every ten runs, eight read a tiny page, one signs in, and one reads a page that is down half the time."""
    usual = {"profile": "site", "schedule": "every 5s", "enabled": enabled}
    rig.write("flows/plain.yaml", **usual, for_each={"copy": list("abcdefgh")}, steps=[{"expect": "Welcome"}])
    rig.write("flows/login.yaml", **usual | {"profile": "account"}, steps=["login"])
    rig.write("flows/shaky.yaml", **usual | {"profile": "shaky"}, steps=[{"expect": "Welcome"}])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    total = max(parser.parse_args().runs, BASELINE + 1)
    statuses = itertools.cycle([200, 200, 500, 500])

    def shaky(request: Handler) -> None:
        request.answer(next(statuses), page("Welcome"))

    with Server() as site, rigged() as rig, History(rig.home.database) as history:
        with_login(site)
        site.routes |= {"/plain": page("Welcome"), "/shaky": shaky}
        rig.write("profiles/site.yaml", url=f"{site.url}/plain")
        rig.write("profiles/shaky.yaml", url=f"{site.url}/shaky")
        rig.write("profiles/account.yaml", url=site.url, username=USERNAME, password=PASSWORD)
        set_flows(rig, enabled=True)
        daemon, watcher = rig.start("daemon"), rig.start("watch")

        def runs() -> int:
            return len(list(rig.home.runs.glob("*/result.json")))

        samples, counts = [], []
        for target in [BASELINE - CHECKS, *range(BASELINE + SAMPLE_EVERY, total, SAMPLE_EVERY), total]:
            set_flows(rig, enabled=True)
            wait_until(lambda target=target: runs() >= target, f"run {target}")
            set_flows(rig, enabled=False)
            time.sleep(_SETTLING)
            wait_until(lambda: not markers(rig.home), "the runs in progress")
            time.sleep(_SETTLING)
            samples.append(usage := measure(rig))
            counts.append(runs())
            print(
                f"run {runs()}: {usage.processes} processes, {usage.memory_mb:.0f} MB, {usage.temp_mb:.1f} MB of temp",
                flush=True,
            )

        done = runs()
        results = [result for check in history.check_names() for result in history.newest(check, done)]
        wrong = [result for result in results if result.verdict != "healthy" and result.flow != "shaky"]
        for result in wrong:
            print(f"{result.check}: {result.health_description}")
        clean = (stop(daemon), stop(watcher)) == (0, 0) and not any(rig.temp.iterdir())

    changes = [last / first - 1 for first, last in zip(astuple(samples[0]), astuple(samples[-1]), strict=True)]
    good = max(changes) <= ALLOWED_GROWTH and clean and not wrong
    print(
        "{}: {} runs; since run {}, processes {:+.1%}, memory {:+.1%}, temp space {:+.1%}; {} false alarms; {}".format(
            "PASS" if good else "FAIL", done, counts[0], *changes, len(wrong), "clean exit" if clean else "UNCLEAN EXIT"
        )
    )
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
