"""Speed and size, beside a hand-written Playwright check: `make bench`. benchmarks/README.md gives the method."""

import argparse
import sys

from benchmarks.speed import fidelity, footprint, large_project, processor, race

PARTS = {
    "runs": race.runs,
    "processor": processor.processor_time,
    "commands": race.commands,
    "large": large_project.large_project,
    "memory": footprint.memory,
    "tokens": footprint.tokens,
    "timings": fidelity.reply_timings,
    "snapshot": fidelity.snapshot_growth,
    "throughput": footprint.throughput,
}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("--only", action="append", choices=PARTS, help="may be given more than once")
parser.add_argument("--repeats", type=int, default=9, help="how many samples each median is taken from")
options = parser.parse_args()

missed = []
for name in options.only or PARTS:
    for figure in PARTS[name](options.repeats):
        print(figure, flush=True)
        missed += [figure.name] * figure.missed
print(f"MISSED: {', '.join(missed)}" if missed else "PASS: every target is met")
sys.exit(bool(missed))
