"""`synthmon generate`."""

import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.authoring.markdown import read_text
from monitor.authoring.plan import Plan, Unusable
from monitor.authoring.plan_reader import parse_plan
from monitor.authoring.progress import Item, last_text
from monitor.cli.authoring import in_project, say, workshops
from monitor.cli.common import ProjectOption, open_project, refuse

if TYPE_CHECKING:
    from monitor.config.project import Project

_HEADLINES = {"suspected_bug": "SUSPECTED BUG IN THE SITE", "gave_up": "GAVE UP", "needs_model": "NEEDS A MODEL"}


def command(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A Markdown plan, from `synthmon plan` or your own.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write the flows that pass without asking.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace flows that have the same name.")] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Replaces the plan's profile.")] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Begin again instead of resuming.")] = False,
    project: ProjectOption = None,
) -> None:
    """Turn each scenario of a plan into a flow that has passed on the live site.

    Exits 1 if a scenario failed, and 4 if one needs a model.
    """
    loaded = open_project(project)
    path = in_project(plan, loaded)
    parsed = _read(path)

    from monitor.authoring.briefs import briefs_for
    from monitor.authoring.checkpoint import checkpoint, folder_for
    from monitor.authoring.cycle import Context
    from monitor.authoring.generation import generate
    from monitor.store.home import Home

    home = Home(loaded.home)
    with workshops(loaded, "Run the same command again to go on from here.") as shop_for:
        briefs = briefs_for(parsed, path.stem, lambda named: shop_for(profile or named or _only_profile(loaded)))
        context = Context(briefs, folder_for(home, path), overwrite=force)
        with checkpoint(home, context.folder, restart=restart) as saver:
            items = generate(context, saver, say, partial(_approve, yes=yes))
        _report(items)
    statuses = {item["status"] for item in items}
    raise typer.Exit(1 if statuses & {"suspected_bug", "gave_up"} else 4 if "needs_model" in statuses else 0)


def _read(path: Path) -> Plan:
    try:
        text = read_text(path)
    except Unusable as error:
        refuse([str(error)])
    try:
        plan = parse_plan(text)
    except Unusable as error:
        refuse([f"{path}: {error}"])
    if not plan.scenarios:
        refuse([f"{path} has no scenario; give each a heading, numbered steps, and a list under `Expected:`"])
    return plan


def _only_profile(project: "Project") -> str:
    if len(project.profiles) != 1:
        raise Unusable("the plan does not say which site it is for; add a line `Profile: NAME`, or pass --profile")
    return next(iter(project.profiles))


def _approve(items: list[Item], *, yes: bool) -> list[str]:
    approved = []
    for item in items:
        say(f"\nflows/{item['name']}.yaml\n{textwrap.indent(last_text(item).rstrip(), '    ')}")
        try:
            if yes or typer.confirm("Write it?", default=False):
                approved.append(item["name"])
        except typer.Abort:
            refuse(["\nNothing is written yet. Run the same command again to answer, or add --yes."])
    return approved


def _report(items: list[Item]) -> None:
    for item in items:
        if item["status"] in _HEADLINES:
            say(f"\n{_HEADLINES[item['status']]}: {item['title']}\n  {item['reason']}")
            for number, draft in enumerate(item["drafts"], 1):
                failure = "as above" if item["reason"].startswith(draft["failure"]) else draft["failure"]
                say(f"  Attempt {number}, by {draft['author']}: {failure}")
                if draft["evidence"]:
                    say(f"    Evidence: {draft['evidence']}")
            if text := last_text(item):
                say(f"  The last draft, which was not written:\n{textwrap.indent(text.rstrip(), '    ')}")
    say("")
    for item in items:
        file = f"flows/{item['name']}.yaml"
        lines = {"written": f"wrote   {file}", "exists": f"kept    {file}, which exists; --force replaces it"}
        say(lines.get(item["status"], f"no flow for {item['title']}: {item['status'].replace('_', ' ')}"))
