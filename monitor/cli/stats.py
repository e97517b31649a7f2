"""`synthmon stats`."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, refuse
from monitor.cli.record import SINCE_HELP, NamesArgument, checks_named, open_record, parse_moment
from monitor.cli.table import print_table, printable
from monitor.domain.display import dollars, length_of_time, percent, took, when
from monitor.domain.text import plural
from monitor.report.availability import Availability, availability_of, month_of
from monitor.report.stats import CheckStats, stats_of
from monitor.report.timeline import Timelines

_UNTIL_HELP = "Where the period ends, written like --since. A date means its first moment. Default: now."


class Figures(CheckStats):
    availability: Availability


def command(
    names: NamesArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON per check.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help=f"{SINCE_HELP} Default: 24h before the end.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help=_UNTIL_HELP)] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="A calendar month, in UTC.")] = None,
    project: ProjectOption = None,
) -> None:
    """Sum up each check: uptime, incidents, error budget, p50 and p95 by step, heals, tokens and cost."""
    now, found = datetime.now(UTC), []
    start, end = _month(month, since, until) if month else _period(since, until, now)
    with open_record(project) as (live, history):
        for check in checks_named(names, live, history):
            stats, flow = stats_of(history, check, start, end), live.flow_named(check.partition("/")[0])
            if stats.runs or stats.missed:
                timeline = Timelines().of(history, check, flow, start, end)
                availability = availability_of(timeline, flow.slo if flow else None, start, end, now)
                found.append(Figures(**vars(stats), availability=availability))
    if as_json:
        for figures in found:
            typer.echo(figures.model_dump_json())
        return
    ending = f", until {when(end)} UTC" if month or until else ""
    typer.echo(f"{'Since' if found else 'No runs since'} {when(start)} UTC{ending}")
    for figures in found:
        _print(figures)


def _month(month: str, since: str | None, until: str | None) -> tuple[datetime, datetime]:
    if since or until:
        refuse(["--month names the whole period; leave out --since and --until"])
    try:
        return month_of(datetime.strptime(month.strip().replace("/", "-"), "%Y-%m").replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        refuse([f"--month: cannot read `{month}`; write a year and a month, such as 2026-12"])


def _period(since: str | None, until: str | None, now: datetime) -> tuple[datetime, datetime]:
    end = parse_moment(until, "--until") if until else now
    start = parse_moment(since) if since else end - timedelta(days=1)
    if until and start >= end:
        refuse([f"--until: {when(end)} is not after the start, {when(start)}"])
    return start, max(start, end)


def _print(stats: Figures) -> None:
    typer.echo(f"\n{printable(stats.check)}: {stats.runs:,} {plural('run', stats.runs)}")
    tokens = stats.model.input_tokens + stats.model.output_tokens
    facts = {
        **_by_time(stats.availability),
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


def _by_time(figures: Availability) -> dict[str, str]:
    down, observed = length_of_time(figures.down_seconds), length_of_time(figures.observed_seconds)
    uptime = "unknown" if figures.uptime is None else f"{percent(figures.uptime)}; down {down} of {observed} observed"
    maintenance = f"{length_of_time(figures.maintenance_seconds)} in maintenance" if figures.maintenance_seconds else ""
    recovery = figures.mean_seconds_to_recover
    mean = "" if recovery is None else f"; mean time to recover {length_of_time(recovery)}"
    return {
        "Uptime": "; ".join(filter(None, [uptime, *figures.gaps_in_words(), maintenance])),
        "Incidents": f"{figures.incidents:,}{mean}" if figures.incidents else "",
        "Error budget": figures.budget_in_words(),
    }


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]))
