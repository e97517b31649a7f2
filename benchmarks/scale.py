"""How long the quick commands take with 200 checks and a million runs."""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from benchmarks.rig import Rig, rigged
from monitor.domain.result import Round, StepResult
from monitor.store.database import transaction
from monitor.store.history import History
from tests.store.results import failed, passed

CHECKS, REPEATS, LIMIT = 200, 7, 1.0
_INTERVAL = timedelta(minutes=5)


def fill(rig: Rig, rows: int) -> str:
    """A flow file for each check, and one run in fifty a failure. Returns the last run's id."""
    rig.write("profiles/acme.yaml", url="https://chat.example.com", username="monitor", password="${PASSWORD}")
    rig.environment["PASSWORD"] = "not used"
    for number in range(CHECKS):
        rig.write(f"flows/flow{number}.yaml", profile="acme", schedule="every 5m", steps=["login", "chat"])
    talk = Round(first_text_ms=310, complete_ms=1200, message="What is 412 plus 387?", reply="They add up to 799.")
    steps = [StepResult(name="login", verdict="healthy"), StepResult(name="chat", verdict="healthy", rounds=[talk])]
    good, bad, now = passed(steps=steps), failed(), datetime.now(UTC)

    with History(rig.home.database) as history, transaction(history.db):
        for number in range(rows):
            started, model = now - _INTERVAL * ((rows - number) // CHECKS), good if number % 49 else bad
            changes = {"run_id": f"{started:%Y%m%dT%H%M%SZ}-{number:06x}", "flow": f"flow{number % CHECKS}"}
            history.add(model.model_copy(update=changes | {"started_at": started}))
    return changes["run_id"]


@contextmanager
def large_project(description: str | None) -> Iterator[tuple[Rig, str, str]]:
    """Of the size that the command line asks for. Yields it, a run's id, and that size in words."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with rigged() as rig:
        yield rig, fill(rig, rows), f"{CHECKS} checks and {rows:,} runs"


def timed(rig: Rig, *arguments: str) -> tuple[float, float]:
    """Medians of the wall time and the CPU time, from starting the process to its exit."""
    walls, cpus = [], []
    for _ in range(REPEATS):
        began, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        if rig.start(*arguments).wait() != 0:
            raise RuntimeError(f"{arguments[0]} failed")
        walls.append(time.monotonic() - began)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu)
    return statistics.median(walls), statistics.median(cpus)


def report(rig: Rig, *arguments: str) -> float:
    wall, cpu = timed(rig, *arguments)
    print(f"  {arguments[0]}: {wall:.2f} s ({cpu:.2f} s of CPU)", flush=True)
    return wall


def main() -> int:
    with large_project(__doc__) as (rig, run_id, size):
        print(f"{size}, in {rig.home.database.stat().st_size / 1e6:,.0f} MB:")
        for arguments in (["validate"], ["history"], ["show", run_id], ["stats"]):
            report(rig, *arguments)
        status = report(rig, "status")
    print(f"{'PASS' if status < LIMIT else 'FAIL'}: status took {status:.2f} s")
    return 0 if status < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
