"""`synthmon serve`."""

import signal
import socket
import sys
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError, SecretUnavailable
from monitor.daemon.reload import LiveProject
from monitor.domain.access import MAX_PORT
from monitor.domain.logs import configure_logging
from monitor.web.access import PASSWORD_VARIABLE, Access
from monitor.web.app import dashboard
from monitor.web.server import CannotListen, listen, server_for, url_of


def command(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Beyond loopback it needs {PASSWORD_VARIABLE}, or --no-password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=MAX_PORT, help="0 takes any free port.")] = 8080,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="Listen beyond loopback though no password is set.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A domain name to answer to when no password is set.")
    ] = None,
    controls: Annotated[
        bool, typer.Option("--controls", help="Let its readers acknowledge, mute, run checks and review heals.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Serve the dashboard, /metrics, /healthz and /api. Without --controls, they only read."""
    try:
        live = LiveProject(root := project_root(project))
        access = Access(environment(root).get(PASSWORD_VARIABLE), [host, *(allow_host or ())], controls)
        listener = listen(host, port, beyond_loopback=no_password or bool(access.password))
    except ConfigError as error:
        refuse(error.problems)
    except (CannotListen, SecretUnavailable) as error:
        refuse([str(error)])
    serve_until_stopped(live, access, listener)


def serve_until_stopped(live: LiveProject, access: Access, listener: socket.socket) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has shut down
        signal.signal(number, lambda *_: sys.exit(0))
    configure_logging()
    typer.echo(f"The dashboard is at {url_of(listener)} (Ctrl+C stops it)")
    server_for(dashboard(live, access)).run([listener])
