"""`synthmon validate`."""

from datetime import UTC, datetime

import typer

from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.config.aws import one_session
from monitor.config.errors import ConfigError
from monitor.config.flow import Flow
from monitor.config.review import unresolved, warnings


def command(project: ProjectOption = None) -> None:
    """Check every file and reference, and print each schedule with its next times."""
    loaded = open_project(project)
    with one_session():
        for warning in warnings(loaded):
            typer.echo(f"warning: {warning}", err=True)
        if problems := unresolved(loaded):
            refuse(problems)
    try:
        checks = loaded.checks()
    except ConfigError as error:
        refuse(error.problems)
    now = datetime.now(UTC)
    for flow in loaded.flows.values():
        typer.echo(f"{flow.name}: {_when(flow, now)}")
        for check in loaded.checks([flow.name]):
            typer.echo(f"  check {check.name}")
    counts = {"flow": len(loaded.flows), "profile": len(loaded.profiles), "check": len(checks)}
    typer.echo("Valid: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()) + ".")


def _when(flow: Flow, now: datetime) -> str:
    if not flow.schedule:
        return "no schedule, so it runs only by hand"
    words = flow.schedule.describe()
    if not flow.enabled:
        return f"disabled; otherwise {words}"
    clock = "%H:%M" if flow.schedule.cron else "%H:%M:%S"
    times = ", ".join(f"{time:%a %Y-%m-%d {clock}}" for time in flow.schedule.next_times(now, flow.timezone, 3))
    return f"{words}\n  next  {times} ({flow.timezone})"
