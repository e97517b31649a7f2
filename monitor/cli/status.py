"""`synthmon status`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption
from monitor.cli.record import open_record
from monitor.cli.table import print_table, printable, verdict_of
from monitor.daemon.status import NOT_RUNNING, CheckStatus, Process, status_of
from monitor.domain.display import ago, when


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    project: ProjectOption = None,
) -> None:
    """Show how each check stands, and whether the daemon and the watcher are alive."""
    now = datetime.now(UTC)
    with open_record(project) as (live, history):
        status = status_of(live, history, now)
    if as_json:
        typer.echo(status.model_dump_json())
        return
    rows = [
        (
            check.check,
            verdict_of(check.verdict, check.cause) if check.verdict else "not run yet",
            ago(check.started_at, now) if check.started_at else "-",
            (check.schedule or "manual") if check.enabled else "disabled",
            "; ".join(_notes(check)),
        )
        for check in status.checks
    ]
    print_table(("CHECK", "VERDICT", "LAST RUN", "SCHEDULE", "NOTES (UTC)"), rows, verdict_at=1)
    waiting = f"; results waiting: {status.outbox}" if status.outbox else ""
    typer.echo(f"\nDaemon: {_process(status.daemon, now)}\nWatcher: {_process(status.watcher, now)}{waiting}")
    if status.tokens_today:
        typer.echo(f"Tokens today: {status.tokens_today:,}")
    for fault in status.faults:
        typer.echo(printable(f"MONITOR ERROR: {fault}"))
    for problem in status.problems:
        typer.echo(f"Broken: {problem}")


def _notes(check: CheckStatus) -> list[str]:
    incident = check.incident
    times = {
        "failing since": check.failing_since,
        "overdue since": incident.since if incident and incident.verdict == "overdue" else None,
        "muted until": check.muted_until,
        "backing off until": check.backoff_until,
    }
    notes = [f"{what} {when(time)}" for what, time in times.items() if time]
    notes += [f"acknowledged by {check.ack.by}"] if check.ack else []
    notes += [f"{one.name} {one.in_words()}" for one in check.locations]
    notes += ["its files have a mistake"] if check.problems else []
    notes += ["NOT RUNNING"] if check.health_description == NOT_RUNNING else []
    return ["flapping" if incident.flapping else "incident open", *notes] if incident else notes


def _process(process: Process, now: datetime) -> str:
    if not process.last_seen:
        return "never seen"
    return f"{'alive' if process.alive else 'NOT RUNNING'}, last seen {ago(process.last_seen, now)}"
