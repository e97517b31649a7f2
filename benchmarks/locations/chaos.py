"""Is an attempt repeated, or an alert wrong? Workers, Temporal and the coordinator are killed while sites fail."""

import argparse
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack

from benchmarks.chaos.audit import Reader, all_results, conclude, missing_from_history
from benchmarks.chaos.cloud import Cloud
from benchmarks.rig import Rig, rigged, stop, wait_until
from tests.support.bench import PASSWORD, USERNAME
from tests.support.pages import page, with_login
from tests.support.server import Server
from tests.support.temporal import RemoteWorker, TemporalServer

LOCATIONS = ["north", "south", "east"]
UNSTEADY, STEADY = ["site0", "site1"], "site2"  # the first fail by turns
KILLS = {"worker": 5, "server": 2, "daemon": 2, "watcher": 1}
KILLS_A_ROUND = 10
PATIENCE = 180  # seconds for a notice
# Each attempt tells the site its own name, and takes long enough to be caught in the middle.
STEPS = [{"request": {"url": "/begin?{{ run_id }}", "method": "POST"}}, {"request": "/work"}]
SIGNED_IN = [STEPS[0], "login", {"expect": "Overview"}]


class Fleet:
    """Each process that is killed is started again, as by a supervisor."""

    def __init__(self, rig: Rig, temporal: TemporalServer, workers: list[RemoteWorker], chance: random.Random) -> None:
        self._rig, self._temporal, self._workers, self._chance = rig, temporal, workers, chance
        self.own = {"daemon": rig.start("daemon"), "watcher": rig.start("watch")}
        self.kills = Counter[str]()

    def kill_one(self) -> None:
        if any(process.poll() is not None for process in (*self.own.values(), *(one.process for one in self._workers))):
            raise RuntimeError("a process ended by itself")
        [kind] = self._chance.choices(list(KILLS), list(KILLS.values()))
        self.kills[kind] += 1
        if kind in self.own:
            self.own[kind].kill()
            self.own[kind].wait()
            self.own[kind] = self._rig.start({"daemon": "daemon", "watcher": "watch"}[kind])
        else:
            victim = self._temporal if kind == "server" else self._chance.choice(self._workers)
            victim.kill()
            victim.start()


def slowly(status: int):
    return lambda request: (time.sleep(1), request.answer(status, "Done"))


def play(
    number: int, sites: dict[str, Server], fleet: Fleet, reader: Reader, kills: int, chance: random.Random
) -> list[str]:
    """One site fails and the other recovers, in a burst of kills. Returns what was not told."""
    down, up = UNSTEADY if number % 2 else reversed(UNSTEADY)
    sites[down].routes["/work"], sites[up].routes["/work"] = slowly(500), slowly(200)
    for _ in range(kills):
        time.sleep(chance.uniform(0.5, 5))
        fleet.kill_one()

    def untold() -> list[str]:
        reader.catch_up()
        told = {
            "outages with no notice": reader.last_word.get(f"home/{down}") == "DOWN",
            "recoveries with no notice": reader.last_word.get(f"home/{up}") != "DOWN",
        }
        return [what for what, was in told.items() if not was]

    try:
        wait_until(lambda: not untold(), "notices", PATIENCE)
    except TimeoutError:
        return untold()
    return []


def set_up(rig: Rig, sites: dict[str, Server], temporal: TemporalServer) -> None:
    rig.write("synthmon.yaml", retries=0, temporal=temporal.settings, alerts={"flapping": False})
    for name, site in sites.items():
        site.routes["/work"] = slowly(200)
        rig.write(f"profiles/{name}.yaml", url=site.url, username=USERNAME, password=PASSWORD)
    with_login(sites[STEADY], inside=page("<h1>Overview</h1><a href=/logout>Sign out</a>"))
    rig.write("flows/home.yaml", profile=list(sites), schedule="every 5s", locations=LOCATIONS, steps=STEPS)
    rig.write("flows/account.yaml", profile=STEADY, schedule="every 10s", locations=LOCATIONS, steps=SIGNED_IN)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    chance, cloud, lost = random.Random(options.seed), Cloud(), Counter[str]()
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Server()) for name in (*UNSTEADY, STEADY)}
        rig, reader = stack.enter_context(rigged()), Reader(cloud)
        temporal = stack.enter_context(TemporalServer(rig.temp / "temporal.db"))
        workers = [stack.enter_context(RemoteWorker(rig.temp / name, name, temporal.settings, 4)) for name in LOCATIONS]
        rig.environment |= cloud.environment
        set_up(rig, sites, temporal)
        fleet, rounds = (
            Fleet(rig, temporal, [one.ready() for one in workers], chance),
            range(0, options.kills, KILLS_A_ROUND),
        )
        for number, done in enumerate(rounds):
            lost.update(play(number, sites, fleet, reader, min(KILLS_A_ROUND, options.kills - done), chance))
            print(f"{fleet.kills.total()} kills {dict(lost) or ''}", file=sys.stderr, flush=True)
        time.sleep(5)  # for the last to be started to have its signals set up
        exits = [
            *map(stop, fleet.own.values()),
            rig.start("watch", "--once").wait(120),
            *(one.stop() for one in workers),
        ]
        reader.catch_up()
        begun = Counter(hit.path for site in sites.values() for hit in site.hits if hit.path.startswith("/begin"))
        wrong = {
            **lost,
            "attempts made twice": [name for name, count in begun.items() if count > 1],
            "DOWN for a healthy site": [mail for check, mail in reader.ever_down.items() if check.endswith(STEADY)],
            "results missing from the history": missing_from_history(rig.home, 0),
            "exit codes other than 0": list(filter(None, exits)),
        }
        results = all_results(rig.home)
        causes = Counter(one.cause or "healthy" for result in results for one in result.locations)
        wrong["failures of a healthy site"] = [
            result.run_id
            for result in results
            if result.profile == STEADY and (result.verdict == "unhealthy" or result.cause == "regional_failure")
        ]
    size = f"{fleet.kills.total()} kills, {len(begun)} attempts, {len(rounds)} outages, {len(reader.mail)} mails"
    tallies = {"kills": dict(fleet.kills.most_common()), "at the locations": dict(causes.most_common())}
    return conclude(wrong, tallies, size)


if __name__ == "__main__":
    sys.exit(main())
