"""What the commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from monitor.config.errors import ConfigError, Problem, SecretUnavailable
from monitor.domain.verdict import USAGE_ERROR

if TYPE_CHECKING:
    from monitor.config.project import Check, Project

ProjectOption = Annotated[
    Path | None,
    typer.Option("--project", metavar="DIR", show_default=False, help="The project's folder. Default: this one."),
]


def project_root(option: Path | None) -> Path:
    return (option or Path()).expanduser().resolve()


def open_project(option: Path | None) -> "Project":
    from monitor.config.project import load_project  # not needed for --help

    try:
        return load_project(project_root(option))
    except ConfigError as error:
        refuse(error.problems)


def require_temporal(project: "Project", checks: Iterable["Check"]) -> None:
    """Refuse to start without a key, if one of the checks has other locations."""
    from monitor.config.references import resolve_temporal

    try:
        if any(check.flow.remote_locations for check in checks):
            resolve_temporal(project.settings, project.root)
    except SecretUnavailable as error:
        refuse([str(error)])


def refuse(problems: Iterable[Problem | str]) -> NoReturn:
    """Print the problems to standard error, and exit with 2."""
    for problem in problems:
        typer.echo(str(problem), err=True)
    raise typer.Exit(USAGE_ERROR)
