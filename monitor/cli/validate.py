"""`synthmon validate`."""

from datetime import UTC, datetime
from pathlib import Path

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.aws import one_session
from monitor.config.errors import ConfigError, Problem
from monitor.config.flow import Flow
from monitor.config.project import Project, load_project, project_of, read_files
from monitor.config.review import file_warnings, unresolved, warnings
from monitor.domain.text import plural


def command(project: ProjectOption = None) -> None:
    """Check every file and reference, and print each schedule with its next times."""
    loaded = _load(project_root(project))
    with one_session():
        _warn(warnings(loaded))
        if problems := unresolved(loaded):
            refuse(problems)
    try:
        checks = loaded.checks()
    except ConfigError as error:
        refuse(error.problems)
    now = datetime.now(UTC)
    for flow in loaded.flows.values():
        typer.echo(f"{flow.name}: {_when(flow, now)}")
        if flow.locations:
            typer.echo(f"  from  {', '.join(flow.locations)}, with a quorum of {flow.failures_for_outage}")
        for check in loaded.checks([flow.name]):
            typer.echo(f"  check {check.name}")
    counts = {"flow": len(loaded.flows), "profile": len(loaded.profiles), "check": len(checks)}
    typer.echo("Valid: " + ", ".join(f"{count} {plural(noun, count)}" for noun, count in counts.items()) + ".")


def _load(root: Path) -> Project:
    try:
        return load_project(root)
    except ConfigError as error:
        if root.is_dir():  # an ignored file may be the very one that is said to be missing
            _warn(file_warnings(project_of(read_files(root), home=root)))
        refuse(error.problems)


def _warn(problems: list[Problem]) -> None:
    for problem in problems:
        typer.echo(f"warning: {problem}", err=True)


def _when(flow: Flow, now: datetime) -> str:
    if not flow.schedule:
        return "no schedule, so it runs only by hand"
    words = flow.schedule.describe()
    if not flow.enabled:
        return f"disabled; otherwise {words}"
    clock = "%H:%M" if flow.schedule.cron else "%H:%M:%S"
    times = ", ".join(f"{time:%a %Y-%m-%d {clock}}" for time in flow.schedule.next_times(now, flow.timezone, 3))
    return f"{words}\n  next  {times} ({flow.timezone})"
