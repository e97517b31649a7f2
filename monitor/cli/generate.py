"""`synthmon generate`."""

import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.authoring.markdown import read_text
from monitor.authoring.plan import ScenarioPlan, Unusable
from monitor.authoring.plan_reader import parse_plan
from monitor.authoring.progress import ScenarioProgress, last_text
from monitor.cli.authoring import in_project, open_services, say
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

    from monitor.authoring.checkpoint import checkpoint, folder_for
    from monitor.authoring.cycle import GenerationContext
    from monitor.authoring.flow_specs import specs_for
    from monitor.authoring.generation import generate
    from monitor.store.home import Home

    home = Home(loaded.home)
    with open_services(loaded, "Run the same command again to go on from here.") as services_for:
        specs = specs_for(parsed, path.stem, lambda named: services_for(profile or named or _only_profile(loaded)))
        context = GenerationContext(specs, folder_for(home, path), overwrite=force)
        with checkpoint(home, context.folder, restart=restart) as saver:
            finished = generate(context, saver, say, partial(_approve, yes=yes))
        _report(finished)
    statuses = {progress["status"] for progress in finished}
    raise typer.Exit(1 if statuses & {"suspected_bug", "gave_up"} else 4 if "needs_model" in statuses else 0)


def _read(path: Path) -> ScenarioPlan:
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


def _approve(finished: list[ScenarioProgress], *, yes: bool) -> list[str]:
    approved = []
    for progress in finished:
        say(f"\nflows/{progress['name']}.yaml\n{textwrap.indent(last_text(progress).rstrip(), '    ')}")
        try:
            if yes or typer.confirm("Write it?", default=False):
                approved.append(progress["name"])
        except typer.Abort:
            refuse(["\nNothing is written yet. Run the same command again to answer, or add --yes."])
    return approved


def _report(finished: list[ScenarioProgress]) -> None:
    for progress in finished:
        if progress["status"] in _HEADLINES:
            say(f"\n{_HEADLINES[progress['status']]}: {progress['title']}\n  {progress['reason']}")
            for number, draft in enumerate(progress["drafts"], 1):
                failure = "as above" if progress["reason"].startswith(draft["failure"]) else draft["failure"]
                say(f"  Attempt {number}, by {draft['author']}: {failure}")
                if draft["evidence"]:
                    say(f"    Evidence: {draft['evidence']}")
            if text := last_text(progress):
                say(f"  The last draft, which was not written:\n{textwrap.indent(text.rstrip(), '    ')}")
    say("")
    for progress in finished:
        file = f"flows/{progress['name']}.yaml"
        lines = {"written": f"wrote   {file}", "exists": f"kept    {file}, which exists; --force replaces it"}
        say(lines.get(progress["status"], f"no flow for {progress['title']}: {progress['status'].replace('_', ' ')}"))
