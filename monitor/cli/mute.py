"""`synthmon mute`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.durations import in_words, parse_duration
from monitor.config.errors import SecretUnavailable, suggest
from monitor.config.files import find_files
from monitor.config.flow import name_of
from monitor.config.project import home_of
from monitor.store.errors import STORAGE_ERRORS
from monitor.store.home import Home
from monitor.store.mutes import mute

FlowArgument = Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")]


def command(
    flow: FlowArgument,
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 30m, 2h or 1d.")] = "1h",
    project: ProjectOption = None,
) -> None:
    """Hold a flow's notices for a while. Its checks still run, and one that is failing afterwards alerts then."""
    try:
        seconds = parse_duration(length)
    except ValueError as error:
        refuse([f"--for: {error}"])
    if not seconds:
        refuse(["--for: must be longer than zero; write a duration such as 2h"])
    now = datetime.now(UTC)
    until = now + timedelta(seconds=seconds)
    with changing(flow, project) as (home, name):
        mute(home, name, now, until)
    typer.echo(f"{name} is muted for {in_words(seconds)}, until {until:%Y-%m-%d %H:%M:%S} UTC. Its checks still run.")


@contextmanager
def changing(flow: str, project: Path | None) -> Iterator[tuple[Home, str]]:
    """The flow is found by its file's name alone, so that a broken project can be muted too."""
    root, name = project_root(project), name_of(flow)
    if not (known := find_files(root, "flows", [])):
        refuse([f"there are no flows in {root / 'flows'}; pass the project's folder to --project"])
    if name not in known:
        refuse([f"no flow is named `{name}`; {suggest(name, known)}"])
    try:
        home = Home(home_of(root))
        home.create()
        yield home, name
    except (SecretUnavailable, *STORAGE_ERRORS) as error:
        refuse([f"nothing was changed: {error}"])
