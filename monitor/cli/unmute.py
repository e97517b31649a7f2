"""`synthmon unmute`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption
from monitor.cli.mute import NameArgument, ProfileOption, TagOption, changing, target_of
from monitor.store import mutes


def command(
    name: NameArgument = None,
    profile: ProfileOption = None,
    tag: TagOption = None,
    everything: Annotated[bool, typer.Option("--all", help="End the mute of everything.")] = False,
    project: ProjectOption = None,
) -> None:
    """End a mute, named as it was for `mute`. A check that is still failing alerts at once."""
    now = datetime.now(UTC)
    with changing(project) as (home, files):
        target, kind = target_of(home, files, name, profile, tag, everything)
        was_muted = mutes.unmute(home, target, now, kind)
        others = [mutes.in_words(one.name, one.kind) for one in mutes.in_force(home, now)]
    what = mutes.in_words(target, kind)
    typer.echo(f"{what} is no longer muted." if was_muted else f"{what} was not muted.")
    if others:
        typer.echo(f"Still muted: {', '.join(others)}.")
