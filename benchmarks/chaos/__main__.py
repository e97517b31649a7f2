"""Is an alert ever lost, or a false one sent? Sites fail and recover while all that can go wrong with synthmon does."""

import argparse
import os
import random
import shutil
import sys
import time
from collections import Counter
from contextlib import ExitStack

from benchmarks.chaos.audit import Reader, conclude, databases_sound, missing_from_history
from benchmarks.chaos.cloud import Cloud
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.killer import Killer
from benchmarks.chaos.pager import Pager
from benchmarks.rig import Rig, alive, rigged, stop, wait_until
from monitor.store.files import spare_for
from tests.support.bench import LOOPBACK_ONLY
from tests.support.disk import OWN_MOUNTS, SmallDisk, can_have_own_mounts
from tests.support.pages import page
from tests.support.server import Server

UNSTEADY, STEADY = ["site0", "site1"], ["site2", "site3"]  # the first fail by turns, and the others never do
HEALTHY = page("<h1>Home</h1>", "setTimeout(() => say('Welcome'), 600)")  # slow enough to be caught in mid-step
VERDICTS = ("healthy", "unhealthy", "inconclusive")
FAULTS_A_ROUND = 20
PATIENCE = 90  # seconds for a notice


def play(
    number: int, sites: dict[str, Server], faults: Faults, reader: Reader, pager: Pager, limit: int, rig: Rig
) -> Counter:
    """One site fails and the other recovers, in a burst of faults. Both must be told before anything is mended."""
    down, up = UNSTEADY if number % 2 else reversed(UNSTEADY)
    sites[down].routes["/"], sites[up].routes["/"] = 500, HEALTHY
    paged, mailed = len(pager.titles), len(reader.mail)
    logged = rig.log("daemon").stat().st_size
    while faults.counts.total() < limit:
        faults.strike()
        time.sleep(0.25)
    faults.relent()

    def records_lost() -> bool:
        """With the database, its copy and the watcher's memory gone, nothing knows of the incident."""
        is_said = any("history.db" in mail["Message"] for mail in reader.mail[mailed:])
        # Until a run has seen the site up, its next outage would be this one going on, and no news.
        has_passed = f"home/{up} healthy".encode() in rig.log("daemon").read_bytes()[logged:]
        return faults.all_records_were_struck and is_said and has_passed

    def untold() -> list[str]:
        reader.catch_up()
        told = {
            "outages with no mail": reader.last_word.get(f"home/{down}") == "DOWN",
            "outages with no page": any("DOWN" in one for one in pager.titles[paged:]),
            "recoveries with no mail": reader.last_word.get(f"home/{up}") != "DOWN" or records_lost(),
        }
        return [what for what, was in told.items() if not was]

    lost = []
    try:
        wait_until(lambda: not untold(), "notices", PATIENCE)
    except TimeoutError:  # only then: once it has been told, a killed browser's MONITOR ERROR may be the last word
        lost = untold()
        print(f"\nWith {down} down and {up} up: {', '.join(lost)}. The faults:", *faults.of_this_round, sep="\n")
    faults.mend()
    return Counter(lost)


def calm_down(rig: Rig, killer: Killer, sites: dict[str, Server]) -> bool:
    """Lets the last daemon get some results, then delivers what is owed. Says whether each process exited 0."""
    before = len(list(rig.home.runs.glob("*/result.json")))
    wait_until(lambda: len(list(rig.home.runs.glob("*/result.json"))) > before + len(sites), "results at the end")
    return [stop(killer.daemon), stop(killer.watcher), rig.start("watch", "--once").wait(120)] == [0, 0, 0]


def set_up(rig: Rig, sites: dict[str, Server], cloud: Cloud, pager: Pager) -> None:
    rig.environment |= cloud.environment
    alerts = {"apprise": pager.channel, "flapping": False}  # its outages come seconds apart, and each must be told
    rig.write("synthmon.yaml", retries=0, browser={"args": LOOPBACK_ONLY}, alerts=alerts)
    for name, site in sites.items():
        site.routes["/"] = HEALTHY
        rig.write(f"profiles/{name}.yaml", url=site.url)
    steps = [{"expect": "Welcome"}]
    rig.write("flows/home.yaml", profile=list(sites), schedule="every 5s", step_timeout="3s", steps=steps)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.own_mounts and can_have_own_mounts():
        os.execvp(OWN_MOUNTS[0], [*OWN_MOUNTS, sys.executable, "-m", __package__, *sys.argv[1:], "--own-mounts"])
    print(
        f"seed {options.seed}" if options.own_mounts else f"seed {options.seed}; no disk can be filled here", flush=True
    )
    chance, cloud, lost = random.Random(options.seed), Cloud(), Counter[str]()
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Server()) for name in UNSTEADY + STEADY}
        pager, rig, reader = stack.enter_context(Pager()), stack.enter_context(rigged()), Reader(cloud)
        stack.callback(shutil.rmtree, spare_for(rig.home.outbox), ignore_errors=True)
        if disk := SmallDisk(rig.home.path, 400) if options.own_mounts else None:
            stack.callback(disk.unmount)
            rig.home.create()
        set_up(rig, sites, cloud, pager)
        killer = Killer(rig, chance)
        wait_until(lambda: (rig.home.path / "watcher.copy").exists(), "the watcher's first pass")
        faults, limits = Faults(rig, killer, cloud, pager, disk, chance), range(0, options.faults, FAULTS_A_ROUND)
        for number, done in enumerate(limits):
            logged = rig.log("watch").stat().st_size
            if missed := play(number, sites, faults, reader, pager, min(done + FAULTS_A_ROUND, options.faults), rig):
                print("The watcher's log:", rig.log("watch").read_bytes()[logged:].decode(), sep="\n", flush=True)
            lost += missed
            print(f"{faults.counts.total()} faults {dict(lost) or ''}", end="\r", file=sys.stderr)
        clean_exits = calm_down(rig, killer, sites)
        reader.catch_up()
        wrong = {
            **lost,
            "DOWN for a healthy site": [
                reader.ever_down[check] for check in reader.ever_down if check.removeprefix("home/") in STEADY
            ],
            "results missing from the history": missing_from_history(rig.home, faults.history_since),
            "processes left": [process.pid for process in killer.seen if alive(process)],
            "temporary files left": [path.name for path in rig.temp.iterdir()],
            "damaged database": not databases_sound(rig.home),
            "an exit code other than 0": not clean_exits,
        }
        verdicts = {verdict: rig.log("daemon").read_text().count(f'"verdict": "{verdict}"') for verdict in VERDICTS}
    size = f"{faults.counts.total()} faults, {len(limits)} outages, {len(reader.mail)} mails, {len(pager.titles)} pages"
    return conclude(wrong, {"faults": dict(faults.counts.most_common()), "results": verdicts}, size)


if __name__ == "__main__":
    sys.exit(main())
