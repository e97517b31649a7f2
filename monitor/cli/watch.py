"""`synthmon watch`."""

from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse


def command(
    project: ProjectOption = None,
    once: Annotated[
        bool, typer.Option("--once", help="Make one pass, and exit 1 if anything is still pending.")
    ] = False,
) -> None:
    """Turn results into incidents, send their notices, and upload their evidence."""
    from monitor.daemon.process import stop_on_signal
    from monitor.domain.logs import configure_logging

    stop = stop_on_signal()
    configure_logging()

    from monitor.alerts.project_files import ProjectFiles
    from monitor.alerts.watcher import Watcher
    from monitor.config.errors import SecretUnavailable
    from monitor.config.project import home_of
    from monitor.store.home import Home

    # Not `open_project`, which refuses a project that has a broken file.
    root = project_root(project)
    try:
        home = Home(home_of(root))
        if not (root.is_dir() and ((root / "flows").is_dir() or home.outbox.is_dir())):
            refuse([f"{root} is not a project: it has no flows folder; pass the project's folder to --project"])
        files = ProjectFiles(root)
        files.last_good.start_saving()
        watcher = Watcher(home, files)
        if not once:
            watcher.run(stop)
        elif pending := watcher.drain(stop):
            typer.echo(f"Still pending: {pending}. The log above says why.", err=True)
            raise typer.Exit(1)
    except (SecretUnavailable, OSError) as error:
        refuse([str(error)])
