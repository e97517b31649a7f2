"""`synthmon accept`."""

from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, refuse


def command(
    name: Annotated[str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow for all of its.")],
    project: ProjectOption = None,
) -> None:
    """Take what a check last found new as normal: broken images, script errors and refused requests on its pages, a
    changed reply, another model behind its API, or a step that has become slow. It prints each one.

    Nothing that makes a check unhealthy can be accepted. For a request that never matters, use the profile's
    `ignore_requests`.
    """
    from monitor.config.flow import name_of
    from monitor.store import heals
    from monitor.store.files import locked
    from monitor.store.home import Home
    from monitor.store.scripts import all_folders

    home, wanted = Home(open_project(project).home), name.strip().casefold()
    known = all_folders(home.scripts)
    folders = [one for one in known if wanted in (one.check.casefold(), one.check.casefold().partition("[")[0])]
    folders = folders or [one for one in known if one.check.startswith(f"{name_of(name)}/")]
    if not folders:
        refuse([f"no check or flow named `{name}` has passed yet; `synthmon status` lists the checks"])
    for folder in folders:
        with locked(home.lock("check", folder.check)):  # a run under way would save what it had read before
            taken = heals.accept(folder)
        typer.echo(f"{folder.check} now takes these as normal:" if taken else f"{folder.check} has found nothing new.")
        for phrase in taken:
            typer.echo(f"  {phrase}")
