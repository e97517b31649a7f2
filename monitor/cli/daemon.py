"""`synthmon daemon`."""

import logging
import os
from contextlib import ExitStack
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse, require_temporal


def command(
    project: ProjectOption = None,
    wait_for_files: Annotated[bool, typer.Option("--wait-for-files", hidden=True)] = False,  # from `up`
) -> None:
    """Run flows on their schedules, and pick up edited files. Alerts need `synthmon watch` beside it."""
    from monitor.daemon.process import stop_on_signal

    stop = stop_on_signal()
    os.umask(0o077)

    from monitor.config.errors import ConfigError
    from monitor.daemon.daemon import serve, wait_for_checks
    from monitor.daemon.reload import LiveProject
    from monitor.domain.logs import configure_logging
    from monitor.store.errors import STORAGE_ERRORS, explain
    from monitor.store.files import locked_if_free
    from monitor.store.history import History
    from monitor.store.home import Home

    try:
        live = LiveProject(project_root(project))
        if not live.checks and not (wait_for_files and live.has_run):
            if live.problems:
                refuse(live.problems)
            live.project.checks()  # says how to start a project
    except ConfigError as error:
        refuse(error.problems)
    if not live.has_run:  # afterwards only the checks with other locations fail, and they are alerted on
        require_temporal(live.project, (check for check in live.checks if check.flow.enabled))
    home = Home(live.project.home)
    configure_logging()
    with ExitStack() as held:
        try:
            home.create()
            if not held.enter_context(locked_if_free(home.path / "daemon.lock")):
                refuse([f"another daemon is already running for {home.path}; stop it first"])
            History(home.database).close()
        except (NotADirectoryError, FileExistsError) as error:  # mistakes in setting it up
            refuse([explain(home, error)])
        except STORAGE_ERRORS as error:
            logging.getLogger(__name__).error("%s. Checks run all the same", explain(home, error))
        live.start_saving()
        if wait_for_checks(live, stop):
            serve(live, stop)
