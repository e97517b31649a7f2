"""`synthmon up`."""

import sys
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root
from monitor.domain.logs import configure_logging
from monitor.domain.site import MAX_PORT
from monitor.runner.supervisor import stop_on_signal, supervise


def up_command(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The dashboard's, as for `serve`.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=MAX_PORT, help="The dashboard's. 0 takes any free port.")] = 8080,
    no_password: Annotated[bool, typer.Option("--no-password", help="As for `serve`.")] = False,
    allow_host: Annotated[list[str] | None, typer.Option(metavar="NAME", help="As for `serve`.")] = None,
    controls: Annotated[bool, typer.Option("--controls", help="As for `serve`.")] = False,
    project: ProjectOption = None,
) -> None:
    """Run `daemon`, `watch` and `serve` as separate processes, and start any that dies again.

    SIGTERM or Ctrl+C stops all three. If one refuses its first start, the others are stopped and the exit code is 2.
    Once a project has run, a mistake in its YAML files is no such refusal: the daemon waits for the fix.
    """
    stop = stop_on_signal()
    configure_logging()
    synthmon = [sys.executable, "-P", "-m", "monitor", f"--project={project_root(project)}"]
    serve = ["serve", f"--host={host}", f"--port={port}", *(f"--allow-host={name}" for name in allow_host or ())]
    if no_password:
        serve.append("--no-password")
    if controls:
        serve.append("--controls")
    commands = {
        "the daemon": [*synthmon, "daemon", "--wait-for-files"],
        "the watcher": [*synthmon, "watch"],
        "the dashboard": [*synthmon, *serve],
    }
    raise typer.Exit(supervise(commands, stop))
