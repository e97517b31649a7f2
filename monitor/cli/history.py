"""`synthmon history`."""

import heapq
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

import typer
from pydantic import TypeAdapter

from monitor.cli.common import ProjectOption, refuse
from monitor.cli.record import SINCE_HELP, NamesArgument, checks_named, open_record, parse_moment
from monitor.cli.table import print_table, verdict_of
from monitor.domain.display import took, when
from monitor.domain.result import Result
from monitor.domain.text import excerpt
from monitor.store.turns import MissedTurn

_SCREENFUL = 20


def command(
    names: NamesArgument = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result line per run.")] = False,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=SINCE_HELP)] = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", min=1, max=10**9, help=f"Default: {_SCREENFUL}; with --json or --since, all."),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only runs whose health is ERROR.")] = False,
    missed: Annotated[bool, typer.Option("--missed", help="List late, skipped and interrupted turns instead.")] = False,
    project: ProjectOption = None,
) -> None:
    """List past runs, newest first."""
    if failed and missed:
        refuse(["a missed turn has no verdict; pass --failed or --missed, not both"])
    start = parse_moment(since) if since else datetime.fromtimestamp(0, UTC)
    limit = limit or (None if as_json or since else _SCREENFUL)
    with open_record(project) as (live, history):
        checks = checks_named(names, live, history)
        if missed:
            _print_missed(list(islice(history.missed(checks, start), limit)), as_json)
            return
        each = [history.since(check, start, failed_only=failed) for check in checks]
        results = islice(heapq.merge(*each, key=lambda result: result.started_at, reverse=True), limit)
        if as_json:
            for result in results:
                typer.echo(result.model_dump_json())
        elif rows := list(map(_row, results)):
            print_table(("RUN", "CHECK", "VERDICT", "TOOK", "DESCRIPTION"), rows, verdict_at=2)
        else:
            typer.echo("No runs.")


def _row(result: Result) -> tuple[str, ...]:
    verdict = verdict_of(result.verdict, "healed" if result.healed and not result.cause else result.cause)
    return result.run_id, result.check, verdict, took(result.duration_ms), excerpt(result.health_description, 80)


def _print_missed(turns: list[MissedTurn], as_json: bool) -> None:
    if as_json:
        adapter = TypeAdapter(MissedTurn)
        for turn in turns:
            typer.echo(adapter.dump_json(turn).decode())
    elif turns:
        rows = [(when(turn.due_at), turn.check, turn.kind, turn.reason) for turn in turns]
        print_table(("DUE (UTC)", "CHECK", "WAS", "BECAUSE"), rows)
    else:
        typer.echo("No turn was late, skipped or interrupted.")
