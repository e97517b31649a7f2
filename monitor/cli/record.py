"""Holds what the commands that read the history share, such as plain columns.

Rich's tables take most of a second to lay out a few hundred rows, and fold them in a pipe.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import project_root, refuse
from monitor.config.errors import ConfigError
from monitor.config.live_project import LiveProject
from monitor.domain.durations import parse_duration
from monitor.domain.options import suggest
from monitor.domain.values import name_of
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.history import History
from monitor.store.home import Home

_COLOURS = {
    "healthy": "green",
    "degraded": "yellow",
    "unhealthy": "red",
    "blocked": "magenta",
    "inconclusive": "yellow",
}


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]], *, verdict_at: int | None = None) -> None:
    lines = [[printable(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        if verdict_at is not None and (colour := _COLOURS.get(line[verdict_at].partition(" ")[0])):
            cells[verdict_at] = typer.style(cells[verdict_at], fg=colour)
        typer.echo("  ".join(cells).rstrip())


def printable(text: str) -> str:
    """Words from a page must not be able to steer the terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def verdict_of(verdict: str, cause: str | None) -> str:
    return f"{verdict} ({cause})" if cause else verdict


NamesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="FLOW", help="Flows, or checks such as chat/acme. Default: all.")
]
SINCE_HELP = "A duration such as 24h or 7d, or a time such as 2026-12-01."


@contextmanager
def open_record(option: Path | None) -> Iterator[tuple[LiveProject, History]]:
    """A broken flow or profile does not keep anyone from the record."""
    try:
        live = LiveProject(project_root(option))
        home = Home(live.project.home)
        if not live.project.flow_files and not home.database.exists():
            live.project.checks()  # says how to start a project, where we would leave a folder of state
    except ConfigError as error:
        refuse(error.problems)
    try:
        home.create()
        with History(home.database) as history:
            yield live, history
    except BrokenPipeError:  # as under `| head`
        raise
    except STORAGE_ERRORS as error:
        refuse([explain(home, error)])


def checks_named(names: Sequence[str] | None, live: LiveProject, history: History) -> list[str]:
    """Among the project's checks, and those that are only in the history now."""
    known = sorted({*history.check_names(), *(check.name for check in live.checks)})
    chosen = set() if names else set(known)
    for name in names or ():
        if not (found := matching(name, known)):
            flows = sorted({check.partition("/")[0] for check in known})
            refuse([f"no flow or check is named `{name}`; {suggest(name, known if '/' in name else flows)}"])
        chosen.update(found)
    return sorted(chosen)


def matching(name: str, checks: Collection[str]) -> list[str]:
    """The check of this name, with any `for_each` values, or else the checks of the flow."""
    found = [check for check in checks if name in (check, check.partition("[")[0])]
    return found or [check for check in checks if check.partition("/")[0] == name_of(name)]


def parse_moment(text: str, option: str = "--since") -> datetime:
    try:
        moment = datetime.fromisoformat(text) if "-" in text else None
        moment = moment or datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    except ValueError:
        refuse([f"{option}: cannot read `{text}`. {SINCE_HELP}"])
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
