"""`synthmon watch`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse


def command(
    project: ProjectOption = None,
    once: Annotated[bool, typer.Option("--once", help="Make one pass, and exit 1 if anything is still owed.")] = False,
) -> None:
    """Send alerts for the results in the outbox, and upload their evidence."""
    from monitor.daemon.process import log_to_stderr, stop_on_signal

    stop = stop_on_signal()
    log_to_stderr()

    from monitor.config.errors import ConfigError, SecretUnavailable
    from monitor.config.references import environment
    from monitor.store.home import Home
    from monitor.watcher.routing import Routing
    from monitor.watcher.watcher import Watcher

    # Not `open_project`, which refuses a project that has a broken flow.
    root = project_root(project)
    try:
        home = Home(root / Path(environment(root).get("SYNTHMON_HOME") or ".synthmon").expanduser())
        if not (root.is_dir() and ((root / "flows").is_dir() or home.outbox.is_dir())):
            refuse([f"{root} is not a project: it has no flows folder; pass the project's folder to --project"])
        watcher = Watcher(home, Routing(root).route)
    except (ConfigError, SecretUnavailable, OSError) as error:
        refuse([str(error)])

    if not once:
        watcher.run(stop)
    elif owed := watcher.drain(stop):
        typer.echo(f"Still owed: {owed} in {home.outbox}", err=True)
        raise typer.Exit(1)
