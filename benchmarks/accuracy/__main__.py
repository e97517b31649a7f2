"""Counts false passes, false alarms and harmful clicks over seeded changes. benchmarks/README.md has the method."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.accuracy.case import Case
from benchmarks.accuracy.cases import KINDS, generate
from benchmarks.accuracy.trials import UNLEARNED, measure
from monitor.runner.pool import Pool

MAX_FALSE_ALARMS = 0.01
MISTAKES = ("false pass", "false alarm", "harmful click")


def run(cases: list[Case], workers: int, command: str) -> Counter:
    """A worker takes all the cases of a flow, so that each flow is learned once."""
    by_flow = defaultdict(list)
    for case in cases:
        by_flow[case.flow.name].append(case)
    shares = sorted(by_flow.values(), key=len, reverse=True)
    with ThreadPoolExecutor(workers) as threads, closing(Pool(workers)) as pool:
        return sum(threads.map(lambda share: measure(share, pool, command), shares), Counter())


def report(seeds: list[int], cases: list[Case], counts: Counter) -> bool:
    """Prints the figures, and says whether they are within the limits."""
    columns = ("cases", "healed", "degraded", *MISTAKES)
    print(f"\n{'':16}" + "".join(f"{column:>15}" for column in columns))
    for kind in KINDS:
        if counts[kind, "cases"]:
            print(f"{kind:16}" + "".join(f"{counts[kind, column]:>15}" for column in columns))
    passes, alarms, harms = (sum(counts[kind, column] for kind in KINDS) for column in MISTAKES)
    harmless = sum(not case.fatal for case in cases)
    warnings, outages = (
        sum(counts[kind, "degraded"] for kind in {case.kind for case in cases if case.fatal == fatal})
        for fatal in (False, True)
    )
    print(f"\n{warnings} of the {harmless} harmless changes passed as degraded.")
    if counts[UNLEARNED]:
        print(f"{counts[UNLEARNED]} flows failed on the working site, so their cases prove nothing.")
    print(
        f"Seed {', '.join(map(str, seeds))}: {len(cases)} changes, {passes} false passes, "
        f"{outages} outages only degraded, {harms} harmful clicks, "
        f"{alarms} false alarms ({alarms / max(harmless, 1):.1%} of {harmless} harmless changes)"
    )
    return not (passes or harms or counts[UNLEARNED]) and alarms <= harmless * MAX_FALSE_ALARMS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[1], help="with several, the figures are their total")
    parser.add_argument("--count", type=int, default=100, help="how many changes to controls")
    parser.add_argument("--extra", type=int, default=100, help="how many chat cases, lookalikes and pages")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--cases", nargs="+", metavar="NAME", help="only these, such as canned.1")
    parser.add_argument("--workers", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("SYNTHMON_HOME", None)
    all_cases, counts = [], Counter()
    for seed in options.seed:
        cases = [case for case in generate(seed, options.count, options.extra) if case.kind in options.kinds]
        cases = [case for case in cases if not options.cases or case.name in options.cases]
        if not cases:
            parser.error("these options leave no case to run")
        counts += run(cases, options.workers, f"--seed {seed} --count {options.count} --extra {options.extra}")
        all_cases += cases
    return 0 if report(options.seed, all_cases, counts) else 1


sys.exit(main())
