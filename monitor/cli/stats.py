"""`synthmon stats`."""

from collections.abc import Mapping
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption
from monitor.cli.record import SINCE_HELP, NamesArgument, checks_named, open_record, parse_since
from monitor.cli.table import print_table, printable
from monitor.domain.display import dollars, took, when
from monitor.store.stats import CheckStats, stats_of


def command(
    names: NamesArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON per check.")] = False,
    since: Annotated[str, typer.Option(metavar="WHEN", help=SINCE_HELP)] = "24h",
    project: ProjectOption = None,
) -> None:
    """Sum up each check: success rate, p50 and p95 by step, time to first text, heals, tokens and cost."""
    start = parse_since(since)
    with open_record(project) as (live, history):
        everything = (stats_of(history, check, start) for check in checks_named(names, live, history))
        found = [stats for stats in everything if stats.runs or stats.missed]
    if as_json:
        for stats in found:
            typer.echo(stats.model_dump_json())
        return
    typer.echo(f"{'Since' if found else 'No runs since'} {when(start)} UTC")
    for stats in found:
        _print(stats)


def _print(stats: CheckStats) -> None:
    rate = "" if stats.success_rate is None else f"{stats.success_rate:.2%} OK, "
    typer.echo(f"\n{printable(stats.check)}: {rate}{stats.runs:,} run{'s' * (stats.runs != 1)}")
    tokens = stats.model.input_tokens + stats.model.output_tokens
    facts = {
        "Verdicts": _counts(stats.verdicts),
        "Causes": _counts(stats.causes),
        "Missed turns": _counts(stats.missed),
        "Heals": stats.heals,
        "Model": tokens and f"{tokens:,} tokens, {dollars(stats.model.cost_usd)}",
    }
    for label, fact in facts.items():
        if fact:
            typer.echo(f"  {label}: {fact}")
    spreads = [("whole run", stats.duration), *((step.name, step) for step in stats.steps)]
    spreads.append(("first text of a reply", stats.first_text))
    if rows := [(f"  {name}", took(one.p50_ms), took(one.p95_ms), f"{one.count:,}") for name, one in spreads if one]:
        print_table(("  WHEN IT PASSED", "P50", "P95", "COUNT"), rows)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]))
