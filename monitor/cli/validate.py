"""`synthmon validate` checks a project's files, with no browser."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.aws import one_session
from monitor.config.errors import ConfigError, Problem, in_order
from monitor.config.flow import Flow
from monitor.config.last_good import LastGood
from monitor.config.learned import learned_problems, learned_warnings
from monitor.config.project import Project, load_project, project_of
from monitor.config.review import file_warnings, unresolved, warnings
from monitor.domain.text import plural
from monitor.domain.verdict import USAGE_ERROR


@dataclass
class _Review:
    project: Project | None = None  # if it loads
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unset: list[Problem] = field(default_factory=list)  # references with no value, where none is expected


def validate_command(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    require_secrets: Annotated[
        bool,
        typer.Option("--require-secrets", help="Fail if a reference has no value, even when there is no .env file."),
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Look for mistakes in the project's files and references, and print when each flow will next run.

    A reference such as ${PASSWORD} must have a value. If the project has no .env file, as in a fresh clone, a missing
    value is only a warning.
    """
    root, now = project_root(project), datetime.now(UTC)
    review = _review(root, has_secrets=require_secrets or (root / ".env").is_symlink() or (root / ".env").exists())
    if as_json:
        typer.echo(json.dumps(_as_data(review, now), ensure_ascii=False))
        raise typer.Exit(USAGE_ERROR if review.errors else 0)
    for problem in in_order(review.warnings + review.unset):
        typer.echo(f"warning: {problem}", err=True)
    if review.errors or not review.project:
        refuse(review.errors)
    _print(review.project, now)
    if count := len(set(review.unset)):
        typer.echo(f"There is no .env here, so {count} {plural('reference', count)} could not be checked.")


def _review(root: Path, *, has_secrets: bool) -> _Review:
    try:
        loaded = load_project(root)
    except ConfigError as error:
        # An ignored file may be the very one that is said to be missing.
        slips = file_warnings(project_of(LastGood(root), home=root)) if root.is_dir() else []
        return _Review(errors=error.problems, warnings=slips)
    review = _Review(loaded)
    with one_session():
        review.warnings = warnings(loaded) + learned_warnings(loaded)
        review.errors = unresolved(loaded, None if has_secrets else review.unset) + learned_problems(loaded)
    try:
        loaded.checks()
    except ConfigError as error:  # there are no flows
        review.errors += error.problems
    return review


def _as_data(review: _Review, now: datetime) -> dict[str, Any]:
    project = review.project
    return {
        "format": 1,
        "valid": not review.errors,
        "errors": list(map(asdict, review.errors)),
        "warnings": list(map(asdict, in_order(review.warnings + review.unset))),
        "flows": [_flow_as_data(flow, project, now) for flow in project.flows.values()] if project else [],
    }


def _flow_as_data(flow: Flow, project: Project, now: datetime) -> dict[str, Any]:
    times = flow.schedule.next_times(now, flow.timezone, 3) if flow.schedule and flow.enabled else []
    return {
        "name": flow.name,
        "enabled": flow.enabled,
        "tags": sorted(flow.tags),
        "schedule": flow.schedule.describe() if flow.schedule else None,
        "next": [time.isoformat(timespec="seconds") for time in times],
        "checks": [check.name for check in project.checks([flow.name])],
    }


def _print(project: Project, now: datetime) -> None:
    for flow in project.flows.values():
        typer.echo(f"{flow.name}: {_when(flow, now)}")
        if flow.locations:
            typer.echo(f"  from  {', '.join(flow.locations)}, with a quorum of {flow.failures_for_outage}")
        for check in project.checks([flow.name]):
            typer.echo(f"  check {check.name}")
    profiles = sum(bool(profile.url) for profile in project.profiles.values())  # those that have a file
    counts = {"flow": len(project.flows), "profile": profiles, "check": len(project.checks())}
    typer.echo("Valid: " + ", ".join(f"{count} {plural(noun, count)}" for noun, count in counts.items()) + ".")


def _when(flow: Flow, now: datetime) -> str:
    if not flow.schedule:
        return "no schedule, so it runs only by hand"
    words = flow.schedule.describe()
    if not flow.enabled:
        return f"disabled; otherwise {words}"
    clock = "%H:%M" if flow.schedule.cron else "%H:%M:%S"
    times = ", ".join(f"{time:%a %Y-%m-%d {clock}}" for time in flow.schedule.next_times(now, flow.timezone, 3))
    return f"{words}\n  next  {times} ({flow.timezone})"
