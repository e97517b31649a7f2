"""What the commands share: opening a project, refusing, handling signals and printing. It is quick to import."""

import signal
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from monitor.config.errors import Problem
from monitor.domain.verdict import USAGE_ERROR

if TYPE_CHECKING:
    from monitor.config.live_project import LiveProject
    from monitor.config.project import Check, Project
    from monitor.store.history import History

# `up` passes these on to `serve`.
NoPasswordOption = Annotated[
    bool, typer.Option("--no-password", help="Let other machines connect although no password is set.")
]
AllowHostOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Accept requests for this host name when no password is set.")
]
ControlsOption = Annotated[
    bool,
    typer.Option(
        "--controls", help="Let the dashboard's users acknowledge incidents, mute alerts, run checks and review heals."
    ),
]

ProjectOption = Annotated[
    Path | None,
    typer.Option("--project", metavar="DIR", show_default=False, help="The project's folder. Default: this one."),
]


def project_root(option: Path | None) -> Path:
    return (option or Path()).expanduser().resolve()


def open_project(option: Path | None) -> "Project":
    from monitor.config.project import load_project  # not needed for --help

    return load_project(project_root(option))


@contextmanager
def open_history(option: Path | None) -> Iterator[tuple["LiveProject", "History"]]:
    """Opens a project and its history, even if a flow or a profile is broken."""
    from monitor.config.live_project import LiveProject
    from monitor.store.history import History
    from monitor.store.home import STORAGE_ERRORS, Home, explain

    live = LiveProject(project_root(option))
    home = Home(live.project.home)
    if not live.project.flow_files and not home.database.exists():
        live.project.checks()  # says how to start a project, where we would leave a folder of state
    try:
        home.create()
        with History(home.database) as history:
            yield live, history
    except BrokenPipeError:  # as under `| head`
        raise
    except STORAGE_ERRORS as error:
        refuse(explain(home, error))


def checks_named(names: Sequence[str] | None, live: "LiveProject", history: "History") -> list[str]:
    """Finds checks by name, among the project's and those that are only in the history now."""
    from monitor.domain.options import suggest

    known = sorted({*history.check_names(), *(check.name for check in live.checks)})
    chosen = set() if names else set(known)
    for name in names or ():
        if not (found := matching(name, known)):
            flows = sorted({check.partition("/")[0] for check in known})
            refuse(f"no flow or check is named `{name}`; {suggest(name, known if '/' in name else flows)}")
        chosen.update(found)
    return sorted(chosen)


def matching(name: str, checks: Collection[str]) -> list[str]:
    """Returns the check of this name, with any `for_each` values, or else the checks of the flow."""
    from monitor.domain.values import name_of

    found = [check for check in checks if name in (check, check.partition("[")[0])]
    return found or [check for check in checks if check.partition("/")[0] == name_of(name)]


def require_temporal(project: "Project", checks: Iterable["Check"]) -> None:
    """Refuse to start without a key, if one of the checks has other locations."""
    from monitor.config.references import resolve_temporal

    if any(check.flow.remote_locations for check in checks):
        resolve_temporal(project.settings, project.root)


def refuse(problems: str | Iterable[Problem | str]) -> NoReturn:
    """Print the problems to standard error, and exit with 2."""
    for problem in [problems] if isinstance(problems, str) else problems:
        typer.echo(str(problem), err=True)
    raise typer.Exit(USAGE_ERROR)


def stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread: a handler can interrupt `stop.wait()` while that holds the lock that `set` needs.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop


def unwind_on_sigterm() -> None:
    """Makes SIGTERM an ordinary exit, so that workers and their browsers are ended."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))


_COLOURS = {
    "healthy": "green",
    "degraded": "yellow",
    "unhealthy": "red",
    "blocked": "magenta",
    "inconclusive": "yellow",
}


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]], *, verdict_at: int | None = None) -> None:
    """Prints plain columns. Rich takes most of a second to lay out a few hundred rows, and folds them in a pipe."""
    lines = [[printable(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        if verdict_at is not None and (colour := _COLOURS.get(line[verdict_at].partition(" ")[0])):
            cells[verdict_at] = typer.style(cells[verdict_at], fg=colour)
        typer.echo("  ".join(cells).rstrip())


def printable(text: str) -> str:
    """Blanks control characters, since words from a page must not be able to steer the terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def verdict_of(verdict: str, cause: str | None) -> str:
    return f"{verdict} ({cause})" if cause else verdict
