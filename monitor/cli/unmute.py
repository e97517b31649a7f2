"""`synthmon unmute`."""

from datetime import UTC, datetime

import typer

from monitor.cli.common import ProjectOption
from monitor.cli.mute import FlowArgument, changing
from monitor.store.mutes import unmute


def command(flow: FlowArgument, project: ProjectOption = None) -> None:
    """End a flow's mute. A check that is still failing alerts at once."""
    with changing(flow, project) as (home, name):
        was_muted = unmute(home, name, datetime.now(UTC))
    typer.echo(f"{name} is no longer muted." if was_muted else f"{name} was not muted.")
