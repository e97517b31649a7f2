"""Counts false passes, false alarms and harmful clicks over seeded changes. docs/accuracy.md has the method."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.accuracy.changes import FATAL, FLOWS, HARMLESS, Change, generate, unchanged
from monitor.domain.result import Result
from monitor.runner.pool import Pool
from tests.support.bench import PASSWORD, USERNAME, Bench
from tests.support.server import Server

SCRIPT = (Path(__file__).parent / "shop.js").read_text(encoding="utf-8")
MAX_FALSE_ALARMS = 0.02


def visit(root: Path, site: Server, pool: Pool, flow: str, plan: dict) -> Result:
    site.hits.clear()
    site.routes = {
        "/login": lambda ask: ask.answer(200 if ask.body == f"{USERNAME}\n{PASSWORD}" else 401),
        "/ask": lambda ask: ask.answer(200, f"That makes {sum(map(int, re.findall('[0-9]+', ask.body)))}."),
        "/save": lambda ask: ask.answer(200, "R-204"),  # whatever was sent, so a wrong heal can pass
    }
    bench = Bench(root, site, pool)
    bench.profile["url"] = site.url + ("" if flow == "chat" else "/?guest")
    bench.settings["model"] = {"enabled": False}
    return bench.run(
        FLOWS[flow][0], f"<!doctype html><body><script>const PLAN = {json.dumps(plan)};\n{SCRIPT}</script>"
    )


def mistakes(change: Change, result: Result, site: Server) -> list[str]:
    passed = result.verdict.ok
    saved_wrongly = passed and change.flow == "profile" and site.posted("/save") != ["Ada,555,Deutsch,true"]
    found = {
        "false pass": passed and change.fatal or saved_wrongly,
        "false alarm": not passed and not change.fatal,
        "harmful click": site.posted("/harm"),
    }
    return [name for name, happened in found.items() if happened]


def measure(changes: list[Change], pool: Pool) -> Counter:
    """Each change meets the script that was learned on the unchanged site."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder, Server() as site:
        learned, trial = Path(folder, "learned"), Path(folder, "trial")
        for change in changes:
            if not (learned / change.flow).exists():
                result = visit(learned / change.flow, site, pool, change.flow, unchanged())
                assert result.verdict.ok, result.health_description
            shutil.rmtree(trial, ignore_errors=True)
            result = visit(shutil.copytree(learned / change.flow, trial), site, pool, change.flow, change.plan)
            wrong = mistakes(change, result, site)
            counts.update((change.kinds[0], column) for column in ["changes", *["healed"] * result.healed, *wrong])
            if wrong:
                about = f"{'+'.join(change.kinds)} {change.plan.get('victim', '')}".strip()
                print(
                    f"{', '.join(wrong)}: {change.flow}, {about}: {result.health_description} {site.posted('/harm') or ''}",
                    flush=True,
                )
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    os.environ.pop("SYNTHMON_HOME", None)
    changes, workers = generate(options.seed, options.count), options.workers
    shares = [changes[n * len(changes) // workers : (n + 1) * len(changes) // workers] for n in range(workers)]
    with ThreadPoolExecutor(workers) as threads, closing(Pool(workers)) as pool:
        counts = sum(threads.map(lambda share: measure(share, pool), shares), Counter())

    columns = ("changes", "healed", "false pass", "false alarm", "harmful click")
    print(f"\n{'':10}" + "".join(f"{column:>15}" for column in columns))
    for kind in (*HARMLESS, *FATAL):
        print(f"{kind:10}" + "".join(f"{counts[kind, column]:>15}" for column in columns))
    passes, alarms, harms = (sum(counts[kind, column] for kind in (*HARMLESS, *FATAL)) for column in columns[2:])
    harmless = sum(not change.fatal for change in changes)
    print(
        f"\nSeed {options.seed}, {len(changes)} changes: {passes} false passes, {harms} harmful clicks, "
        f"{alarms} false alarms ({alarms / harmless:.1%} of {harmless} harmless changes)"
    )
    return int(bool(passes or harms or alarms > harmless * MAX_FALSE_ALARMS))


sys.exit(main())
