"""Outages whole and partial, played through the watcher on a simulated clock, and its notices held against them."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.on_call import month, partial


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    with tempfile.TemporaryDirectory() as folder:
        missed = partial.report(seed, Path(folder, "partial"))
        runs, causes, wrong = month.report(seed, Path(folder, "month"))
    verdict = "FAIL" if wrong or missed else "PASS"
    print(
        f"{verdict}: {runs:,} runs, {causes} causes, {wrong} told wrongly, {missed} figures of partial outages missed"
    )
    return int(verdict == "FAIL")


if __name__ == "__main__":
    sys.exit(main())
