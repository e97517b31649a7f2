"""The commands about a project's files: `init`, `validate` and `schema`."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.aws import one_session
from monitor.config.errors import ConfigError, Problem
from monitor.config.flow import Flow
from monitor.config.json_schema import FOLDER, FileKind, as_text, schema_files
from monitor.config.last_good import LastGood
from monitor.config.project import Project, load_project, project_of
from monitor.config.review import file_warnings, unresolved, warnings
from monitor.config.starter import write_starter
from monitor.domain.text import plural
from monitor.domain.values import check_site_url


def init_command(
    url: Annotated[str, typer.Argument(metavar="URL", help="The site, such as https://chat.example.com.")],
    project: ProjectOption = None,
) -> None:
    """Write a profile, a flow, settings, .env.example and schemas for editors. No file is overwritten."""
    root = project_root(project)
    try:
        starter = write_starter(root, check_site_url(_with_scheme(url)))
    except ValueError as error:
        refuse(f"URL: {error}")
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")
    for file, outcome in starter.files.items():
        typer.echo(f"{outcome:<8}{file}")
    where = f" --project {shlex.quote(str(project))}" if project else ""
    env_file = project / ".env" if project else ".env"
    typer.echo(f"\nNext, set {' and '.join(starter.variables)} in {env_file} (see .env.example), then:")
    typer.echo(f"  synthmon validate{where}\n  synthmon run {starter.flow}{where}")


def _with_scheme(url: str) -> str:
    """A bare host gets the scheme that a browser would try."""
    if not re.fullmatch(r"[\w.-]+(:\d+)?(/.*)?", url):
        return url
    return f"http://{url}" if re.match(r"(localhost|127\.0\.0\.1)([:/]|$)", url) else f"https://{url}"


def validate_command(project: ProjectOption = None) -> None:
    """Check every file and reference, and print each schedule with its next times."""
    loaded = _load(project_root(project))
    with one_session():
        _warn(warnings(loaded))
        if problems := unresolved(loaded):
            refuse(problems)
    checks = loaded.checks()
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
            _warn(file_warnings(project_of(LastGood(root), home=root)))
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


def schema_command(
    kind: Annotated[FileKind, typer.Argument(case_sensitive=False, metavar="KIND", help="The kind of file.")] = "flow",
    write: Annotated[
        bool, typer.Option("--write", help=f"Write all three to {FOLDER}/ instead, as after an upgrade.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Print the JSON Schema of flows, profiles or settings, with which an editor completes and checks them."""
    if not write:
        typer.echo(as_text(kind), nl=False)
        return
    root = project_root(project)
    try:
        for path, text in schema_files(root):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
            typer.echo(f"wrote   {path.relative_to(root)}")
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")
