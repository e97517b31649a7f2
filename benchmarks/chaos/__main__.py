"""Is an alert ever lost? Kills synthmon's processes at random while sites, SNS and S3 come and go."""

import argparse
import random
import sys
import time
from contextlib import ExitStack

from benchmarks.chaos.audit import audit
from benchmarks.chaos.cloud import Cloud
from benchmarks.chaos.killer import Killer
from benchmarks.rig import Rig, alive, rigged, stop, wait_until
from tests.support.pages import page
from tests.support.server import Server

SITES = 4
FEWEST_UNHEALTHY = 10  # below this, the kills left too little to alert on for a pass to mean anything


def rampage(killer: Killer, sites: list[Server], cloud: Cloud, chance: random.Random, kills: int) -> None:
    """In bursts, since a worker needs a few quiet seconds to start and get a result."""
    while killer.kills.total() < kills:
        for site in sites:
            site.routes["/"] = chance.choice([500, page("Welcome")])
        for service in (cloud.sns, cloud.s3):
            (service.take_away if chance.random() < 0.35 else service.bring_back)()
        time.sleep(chance.uniform(5, 11))
        for _ in range(chance.randint(2, 7)):
            killer.strike()
            time.sleep(chance.uniform(0, 0.7))
        print(f"{killer.kills.total()} kills", end="\r", file=sys.stderr)


def calm_down(rig: Rig, killer: Killer, cloud: Cloud) -> bool:
    """Lets the last daemon get one result, then delivers what is owed. Says whether each process exited 0."""
    cloud.sns.bring_back()
    cloud.s3.bring_back()
    before = len(list(rig.home.runs.glob("*/result.json")))
    wait_until(lambda: len(list(rig.home.runs.glob("*/result.json"))) > before + SITES, "results after the last kill")
    return [stop(killer.daemon), stop(killer.watcher), rig.start("watch", "--once").wait(120)] == [0, 0, 0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    chance, cloud = random.Random(options.seed), Cloud()
    with ExitStack() as stack:
        sites = [stack.enter_context(Server()) for _ in range(SITES)]
        rig = stack.enter_context(rigged())
        rig.environment |= cloud.environment
        for number, site in enumerate(sites):
            rig.write(f"profiles/site{number}.yaml", url=site.url)
        profiles = [f"site{number}" for number in range(SITES)]
        rig.write("flows/home.yaml", profile=profiles, schedule="every 5s", steps=[{"expect": "Welcome"}])
        killer = Killer(rig, chance)
        rampage(killer, sites, cloud, chance, options.kills)
        clean_exits = calm_down(rig, killer, cloud)
        mails = cloud.all_mail()
        found = audit(rig.home, mails, list(cloud.storage.content_types()))
        faults = {
            "unhealthy runs with no notice": found.uncovered,
            "results missing from the history": found.not_in_history,
            "announced runs missing from S3": found.not_uploaded,
            "processes left": [process.pid for process in killer.seen if alive(process)],
            "temporary files left": [path.name for path in rig.temp.iterdir()],
            "damaged database": not found.databases_sound,
            "an exit code other than 0": not clean_exits,
            "too few unhealthy runs to tell": found.unhealthy < FEWEST_UNHEALTHY,
        }
    for fault, detail in faults.items():
        if detail:
            print(f"{fault}: {detail}")
    print("killed:", ", ".join(f"{kind} {count}" for kind, count in killer.kills.most_common()))
    print(
        f"{'FAIL' if any(faults.values()) else 'PASS'}: {killer.kills.total()} kills, "
        f"{cloud.sns.outages} SNS and {cloud.s3.outages} S3 outages; {found.results} results, "
        f"{found.unhealthy - len(found.uncovered)} of {found.unhealthy} unhealthy covered by {len(mails)} notices, "
        f"{found.duplicates} duplicates; databases {'sound' if found.databases_sound else 'DAMAGED'}"
    )
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())
