"""Does one coordinator keep up with 10,000 five-minute checks? The workers are stood in for, and return at once."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.chaos.audit import all_results
from benchmarks.rig import Rig, rigged, stop, wait_until
from monitor.config.project import load_project
from monitor.runner.runner import Runner
from monitor.store.scripts import ScriptFolder
from monitor.store.signals import upcoming
from monitor.store.store import backlog
from tests.support.bench import LOOPBACK_ONLY, PASSWORD, USERNAME
from tests.support.pages import chat, with_login
from tests.support.server import Server
from tests.support.temporal import RemoteWorker, TemporalServer

LOCATIONS = ["north", "south", "east"]
INTERVAL, FLOWS_A_PROFILE = 300, 5
MOST_MB, MOST_LATE, MOST_ADDED = 500, 5.0, 0.3
# synthmon never lists activities, and indexing them is nearly half of what the development server spends.
NO_SEARCH_INDEX = "history.visibilityProcessorSchedulerWorkerCount=0"
STEPS = ["login", "chat"]


@dataclass(frozen=True)
class Cost:
    cores: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cores:.2f} of a core, {self.megabytes:.0f} MB"


def learn(rig: Rig, site: Server) -> Path:
    """One real run, whose script every check is given and whose result the stand-ins repeat."""
    with_login(site, inside=chat())
    rig.write("profiles/site0.yaml", url=site.url, username=USERNAME, password="${PASSWORD}")
    rig.write("flows/flow0.yaml", profile="site0", steps=STEPS)
    if rig.start("run", "--no-alert").wait() != 0:
        raise RuntimeError("the sample run failed")
    return next(rig.home.runs.glob("*/result.json"))


def fill(rig: Rig, site: Server, checks: int) -> None:
    """A flow file for each check, an account for every five, and one location for each."""
    script = next(rig.home.scripts.glob("*/script.yaml")).read_text()
    for number in range(checks):
        profile, location = f"site{number // FLOWS_A_PROFILE}", LOCATIONS[number % len(LOCATIONS)]
        rig.write(f"profiles/{profile}.yaml", url=site.url, username=f"{profile}@example.org", password="${PASSWORD}")
        rig.write(
            f"flows/flow{number}.yaml", profile=profile, schedule=f"every {INTERVAL}s", locations=location, steps=STEPS
        )
        folder = ScriptFolder(rig.home.scripts, f"flow{number}/{profile}", site.url)
        folder.path.mkdir(exist_ok=True)
        (folder.path / "script.yaml").write_text(script.replace("flow0/site0", folder.check))


@contextmanager
def stand_ins(rig: Rig, temporal: TemporalServer, sample: Path) -> Iterator[list[psutil.Process]]:
    command = (sys.executable, "-m", "benchmarks.locations.stand_in", str(sample))
    with ExitStack() as running:
        workers = [
            running.enter_context(RemoteWorker(rig.temp / name, name, temporal.settings, 20, command))
            for name in LOCATIONS
        ]
        yield [psutil.Process(worker.ready().process.pid) for worker in workers]


def costs(groups: dict[str, list[psutil.Process]], seconds: float) -> dict[str, Cost]:
    """Memory is the highest sum of PSS, looked at every five seconds."""

    def used(processes: list[psutil.Process]) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before, began = {name: used(group) for name, group in groups.items()}, time.monotonic()
    peaks = dict.fromkeys(groups, 0)
    while time.monotonic() - began < seconds:
        time.sleep(5)
        for name, group in groups.items():
            peaks[name] = max(peaks[name], sum(process.memory_full_info().pss for process in group))
    elapsed = time.monotonic() - began
    return {name: Cost((used(group) - before[name]) / elapsed, peaks[name] / 1e6) for name, group in groups.items()}


def lateness(rig: Rig, due: dict[str, float], until: float) -> tuple[list[float], int]:
    """From each turn's due time until its attempt was handed to Temporal. Also counts the turns with no pass."""
    late, started = [], {}
    for result in all_results(rig.home):
        if result.verdict.ok and result.locations:
            started.setdefault(result.check, []).append(result.locations[0].started_at.timestamp())
    owed = [(check, moment) for check, first in due.items() for moment in (first, first + INTERVAL) if moment < until]
    for check, moment in owed:
        late += [start - moment for start in started.get(check, ()) if -0.01 <= start - moment < INTERVAL - 0.01][:1]
    return late, len(owed) - len(late)


def carry(checks: int, seconds: float) -> tuple[bool, str]:
    with rigged() as rig, Server() as site:
        rig.environment["PASSWORD"] = PASSWORD
        sample = learn(rig, site)
        fill(rig, site, checks)
        with TemporalServer(tuning=[NO_SEARCH_INDEX]) as temporal, stand_ins(rig, temporal, sample) as workers:
            rig.write("synthmon.yaml", temporal=temporal.settings)
            watcher = rig.start("watch")
            wait_until(lambda: (rig.home.path / "watcher.pulse").exists(), "the watcher")
            daemon = rig.start("daemon")
            wait_until(lambda: len(upcoming(rig.home)) == checks, "the schedule")
            due = {check: moment.timestamp() for check, moment in upcoming(rig.home).items()}
            groups = {
                "daemon": [daemon],
                "watcher": [watcher],
                "Temporal": [psutil.Process(temporal.process.pid)],
                "stand-ins": workers,
            }
            measured, until = costs(groups, seconds), time.time()
            time.sleep(2 * MOST_LATE)
            waiting, _ = backlog(rig.home)
            stop(daemon)
        late, missed = lateness(rig, due, until)
    percentiles, memory = (
        statistics.quantiles(late, n=100),
        measured["daemon"].megabytes + measured["watcher"].megabytes,
    )
    print(f"{checks:,} checks: {len(late):,} runs in {seconds:g} s, {missed} turns missed, {waiting} results waiting")
    print(
        f"  late by {percentiles[49]:.2f} s at the median, {percentiles[98]:.2f} s at the 99th percentile, {max(late):.2f} s at worst"
    )
    for name, cost in measured.items():
        print(f"  {name}: {cost}", flush=True)
    is_met = not missed and percentiles[98] < MOST_LATE and memory < MOST_MB and waiting < checks / 10
    return is_met, f"{checks:,} checks in {memory:.0f} MB, {percentiles[98]:.2f} s late"


def added_by_a_remote_attempt(repeats: int = 15) -> float:
    """A real browser's replayed run, here and at a worker by turns. The time in its steps is taken off each."""
    with (
        rigged() as rig,
        Server() as site,
        TemporalServer() as temporal,
        RemoteWorker(rig.temp / "north", "north", temporal.settings) as worker,
    ):
        with_login(site, inside=chat())
        rig.write("synthmon.yaml", temporal=temporal.settings, browser={"args": LOOPBACK_ONLY})
        rig.write("profiles/site.yaml", url=site.url, username=USERNAME, password=PASSWORD)
        for location in ("local", worker.ready().location):
            rig.write(f"flows/{location}.yaml", profile="site", locations=location, steps=STEPS)
        project, overheads = load_project(rig.root), {"local": [], "north": []}
        with Runner(project) as runner:
            for check in project.checks() * (repeats + 1):
                time.sleep(1)  # for the next window
                began, result = time.monotonic(), runner.run(check)
                if not result.verdict.ok:
                    raise RuntimeError(result.health_description)
                overheads[check.flow.name].append(time.monotonic() - began - result.locations[0].duration_ms / 1000)
    return statistics.median(overheads["north"][1:]) - statistics.median(overheads["local"][1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--seconds", type=float, default=INTERVAL)
    options = parser.parse_args()
    outcomes = [carry(checks, options.seconds) for checks in options.checks]
    added = added_by_a_remote_attempt()
    outcomes.append((added < MOST_ADDED, f"a remote attempt adds {added:.2f} s"))
    is_met = all(met for met, _ in outcomes)
    print(f"{'PASS' if is_met else 'FAIL'}: {'; '.join(words for _, words in outcomes)}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
