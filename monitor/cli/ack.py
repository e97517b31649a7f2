"""`synthmon ack`."""

import getpass
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, refuse
from monitor.cli.mute import changing
from monitor.cli.record import matching
from monitor.cli.table import printable
from monitor.store.acks import acknowledge
from monitor.store.incident_log import open_episodes
from monitor.store.incidents import Ack


def command(
    check: Annotated[
        str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow for all of its own.")
    ],
    why: Annotated[str, typer.Option("--why", "--reason", metavar="TEXT", help="What you know, or are doing.")] = "",
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Default: your name on this machine.")] = None,
    project: ProjectOption = None,
) -> None:
    """Say that you have an open incident in hand. Its reminders stop, and its recovery is still sent."""
    ack = Ack(at=datetime.now(UTC), by=(by or _own_name()).strip(), reason=why.strip())
    with changing(project) as (home, _):
        incidents = {incident.check: incident for incident in open_episodes(home)}
        if not (named := matching(check.strip(), incidents)):
            others = f"these have one: {', '.join(list(incidents)[:20])}" if incidents else "no check has one"
            refuse([f"`{check}` has no open incident; {others}"])
        ids = {incidents[name].id for name in named}
        try:
            for id in ids:
                acknowledge(home, id, ack)
        except ValueError as error:
            refuse([str(error)])
    covered = ", ".join(name for name, incident in incidents.items() if incident.id in ids)
    typer.echo(printable(f"Acknowledged by {ack.by}: {covered}. Reminders stop, and the recovery will be sent."))


def _own_name() -> str:
    with suppress(KeyError, OSError):  # a container's user may have none
        return getpass.getuser()
    return "unknown"
