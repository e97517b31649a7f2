"""`synthmon daemon`."""

from monitor.cli.common import ProjectOption, open_project, refuse


def command(project: ProjectOption = None) -> None:
    """Run flows on their schedules. Alerts need `synthmon watch` beside it."""
    import sqlite3

    from monitor.config.errors import ConfigError
    from monitor.daemon.process import log_to_stderr, stop_on_signal
    from monitor.store.history import History
    from monitor.store.home import Home

    stop = stop_on_signal()
    opened = open_project(project)
    home = Home(opened.home)
    try:
        checks = opened.checks()
        home.create()
        History(home.database).close()  # better refused now than after every run
    except ConfigError as error:
        refuse(error.problems)
    except (OSError, sqlite3.Error) as error:
        refuse([f"cannot keep results in {home.path}: {error}"])

    from monitor.daemon.daemon import serve

    log_to_stderr()
    serve(opened, checks, stop)
