"""The commands that review what a check has learned: `heals` and `accept`."""

import difflib
from enum import StrEnum
from typing import Annotated

import typer
import yaml

from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.domain.script import StepScript
from monitor.domain.values import name_of
from monitor.store import scripts
from monitor.store.files import locked
from monitor.store.home import Home
from monitor.store.scripts import Heal, HealError, ScriptFolder


class Review(StrEnum):
    LIST = "list"
    SHOW = "show"
    APPROVE = "approve"
    REJECT = "reject"
    REVERT = "revert"
    FORGET = "forget"


def heals_command(
    action: Annotated[Review, typer.Argument(case_sensitive=False, metavar="ACTION")] = Review.LIST,
    name: Annotated[
        str | None, typer.Argument(metavar="ID", help="A heal's id, or the end of it. For `forget`, a flow's name.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="With list or show: one line of JSON per heal.")] = False,
    project: ProjectOption = None,
) -> None:
    """Review what was healed. `reject` refuses a pending heal, `revert` undoes an applied one. Either way its
    control is not chosen again, unless you `approve` it after all.

    `forget FLOW` sets a flow's scripts aside, so that its next run learns the site afresh.
    """
    root = Home(open_project(project).home).scripts
    if action == Review.LIST:
        lines = [heal.model_dump_json() if as_json else _line(heal) for heal in reversed(scripts.all_heals(root))]
        typer.echo("\n".join(lines) or ("" if as_json else "Nothing has been healed."), nl=bool(lines) or not as_json)
        return
    if not name:
        refuse(f"`heals {action}` needs {'a flow' if action == Review.FORGET else 'an id from `synthmon heals list`'}")
    try:
        if action == Review.FORGET:
            for check in scripts.forget_scripts(root, name_of(name)):
                typer.echo(f"{check} will be learned afresh on its next run.")
            return
        folder, heal = scripts.find_heal(root, name)
        if action == Review.SHOW:
            typer.echo(heal.model_dump_json() if as_json else _details(folder, heal))
            return
        scripts.review_heal(folder, heal, scripts.REVIEWS[action])
    except HealError as error:
        refuse(str(error))
    typer.echo(_line(scripts.find_heal(root, heal.id)[1]))


def _line(heal: Heal) -> str:
    return f"{heal.id}  {heal.status:<10}  {heal.check}  {'; '.join(heal.changes)}"


def _details(folder: ScriptFolder, heal: Heal) -> str:
    lines = [f"Heal {heal.id} of {heal.check} is {heal.status}."]
    for step in heal.steps:
        lines += ["", f"{step.after.step}: {'; '.join(swap.in_words() for swap in step.swaps)}", ""]
        for line in difflib.unified_diff(_yaml(step.before), _yaml(step.after), "before", "after", lineterm=""):
            lines.append(typer.style(line, fg={"-": "red", "+": "green"}.get(line[0])))
        lines.append("")
        for swap in step.swaps:
            for when, control in (("before", swap.old), ("after", swap.new)):
                if control and (path := folder.path / scripts.picture_name(control)).exists():
                    lines.append(f"Screenshot {when}: {path}")
    undo = {"pending": f"approve {heal.id}` or `synthmon heals reject", "applied": "revert"}.get(heal.status)
    if undo:
        lines += ["", f"Next: `synthmon heals {undo} {heal.id}`"]
    return "\n".join(lines)


def _yaml(script: StepScript) -> list[str]:
    actions = script.model_dump(mode="json", exclude_defaults=True, exclude={"step", "key", "reply"})
    return yaml.safe_dump(actions, sort_keys=False, allow_unicode=True).splitlines()


def accept_command(
    name: Annotated[str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow for all of its.")],
    project: ProjectOption = None,
) -> None:
    """Take what a check last found new as normal: broken images, script errors and refused requests on its pages, a
    changed reply, one that no longer streams, another model behind its API, or a slow step. It prints each one.

    Nothing that makes a check unhealthy can be accepted. For a request that never matters, use the profile's
    `ignore_requests`.
    """
    home, wanted = Home(open_project(project).home), name.strip().casefold()
    known = scripts.all_folders(home.scripts)
    folders = [found for found in known if wanted in (found.check.casefold(), found.check.casefold().partition("[")[0])]
    folders = folders or [found for found in known if found.check.startswith(f"{name_of(name)}/")]
    if not folders:
        refuse(f"no check or flow named `{name}` has passed yet; `synthmon status` lists the checks")
    for folder in folders:
        with locked(home.lock("check", folder.check)):  # a run under way would save what it had read before
            taken = scripts.accept_changes(folder)
        typer.echo(f"{folder.check} now takes these as normal:" if taken else f"{folder.check} has found nothing new.")
        for phrase in taken:
            typer.echo(f"  {phrase}")
