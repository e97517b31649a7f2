"""Learns a flow on the working site, then lets each case meet a fresh copy of what was learned."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.case import Case, Flow, Site
from benchmarks.accuracy.scoring import first_tries, harms, mistakes
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.runner.pool import Pool
from tests.support.bench import Bench
from tests.support.server import Server

UNLEARNED = ("", "unlearned")


def measure(cases: list[Case], pool: Pool, command: str) -> Counter:
    """The cases share one flow. `command` holds the options that drew them."""
    counts, flow = Counter(), cases[0].flow
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        learned, trial = Path(folder, "learned"), Path(folder, "trial")
        for site in flow.lessons:
            result = _visit(learned, server, pool, flow, site)
            if not result.verdict.ok:
                counts[UNLEARNED] = 1
                print(
                    f"not learned: {flow.name}: {_outcome(result)}\n    {command} --cases {cases[0].name}", flush=True
                )
                break
        for case in cases:
            shutil.rmtree(trial, ignore_errors=True)
            result = _visit(shutil.copytree(learned, trial), server, pool, flow, case.site)
            wrong = mistakes(case, result, server)
            seen = {"cases": True, "healed": result.healed, "degraded": result.verdict == Verdict.DEGRADED}
            counts.update((case.kind, column) for column in [*filter(seen.get, seen), *wrong])
            if wrong:
                print(_account(case, wrong, result, server, command), flush=True)
    return counts


def _visit(root: Path, server: Server, pool: Pool, flow: Flow, site: Site) -> Result:
    server.hits.clear()
    server.routes = site()
    bench = Bench(root, server, pool)
    bench.profile["url"] = server.url + flow.path
    bench.settings["model"] = {"enabled": False}
    return bench.run(flow.steps)


def _outcome(result: Result) -> str:
    return f"{result.cause or result.verdict}: {result.health_description}"


def _account(case: Case, wrong: list[str], result: Result, server: Server, command: str) -> str:
    details = {
        "drawn": case.about,
        "sent": first_tries(server, "/ask"),
        "read": [one.reply for step in result.steps for one in step.rounds],
        "harm": harms(case, server),
        "again": f"{command} --cases {case.name}",
    }
    lines = [f"    {name}: {detail}" for name, detail in details.items() if detail]
    return "\n".join([f"{', '.join(wrong)}: {case.name} on {case.flow.name}: {_outcome(result)}", *lines])
