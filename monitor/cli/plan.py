"""`synthmon plan`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.authoring.markdown import read_text
from monitor.authoring.plan import Scenario, ScenarioPlan, Unusable
from monitor.authoring.plan_writer import to_markdown
from monitor.authoring.step_code import as_text
from monitor.cli.authoring import in_project, open_services, say
from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.config.errors import ConfigError
from monitor.config.flow import name_of

if TYPE_CHECKING:
    from monitor.authoring.requirements import Requirement
    from monitor.authoring.services import AuthoringServices

_MAX_GOAL = 1000  # characters


def command(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="The site to explore.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: specs/PROFILE.md in the project.")] = None,
    goal: Annotated[str, typer.Option(metavar="TEXT", show_default=False, help="Plan only for this.")] = "",
    seed: Annotated[
        str | None,
        typer.Option(metavar="FLOW", help="What each scenario starts from, or `none`. Default: signing in, if it can."),
    ] = None,
    requirements: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Markdown, text or HTML that supplies the expected results.")
    ] = None,
    max_pages: Annotated[int, typer.Option(metavar="N", min=1, max=50, help="How many pages to open at most.")] = 12,
    force: Annotated[bool, typer.Option("--force", help="Replace the plan if it exists.")] = False,
    project: ProjectOption = None,
) -> None:
    """Explore a site, and write a Markdown plan of what to check. It submits nothing but sign-in and chat."""
    loaded = open_project(project)
    path = loaded.root / (out.expanduser() if out else f"specs/{name_of(profile)}.md")
    if path.is_dir() or (path.exists() and not force):
        alternative = ", or pass --force" if path.is_file() else ""
        refuse([f"{path} exists; choose another file with --out{alternative}"])

    from monitor.authoring.planning import PlanningContext, make_plan
    from monitor.authoring.seeds import seed_name

    with open_services(loaded, "No plan was written.") as services_for:
        services = services_for(profile)
        required, given = _requirements(in_project(requirements, loaded), services) if requirements else ([], [])
        context = PlanningContext(
            services,
            seed_name(seed, services),
            services.without_secrets(goal[:_MAX_GOAL].strip()),
            required,
            given,
            max_pages,
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            plan = make_plan(context, say)
        except ConfigError as error:
            refuse(error.problems)
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.write(to_markdown(plan))
        _summarise(plan, path.relative_to(loaded.root) if path.is_relative_to(loaded.root) else path, project)
    raise typer.Exit(0 if plan.scenarios else 1)


def _requirements(path: Path, services: "AuthoringServices") -> tuple[list["Requirement"], list[Scenario]]:
    from monitor.authoring.requirements import Requirement, from_html, read_requirements, scenarios_in

    text, clean = read_text(path), services.without_secrets
    text = from_html(text) if path.suffix.lower() in (".html", ".htm") else text
    try:
        found, given = read_requirements(text), scenarios_in(text)
    except Unusable as error:
        raise Unusable(f"{path}: {error}") from None
    return [Requirement(clean(one.heading), clean(one.text)) for one in found], [one.with_texts(clean) for one in given]


def _summarise(plan: ScenarioPlan, path: Path, project: Path | None) -> None:
    say(f"\nwrote   {path}")
    for scenario in plan.scenarios:
        say(f"  {scenario.title}")
        for expected in filter(lambda one: one.contradiction, scenario.expected):
            say(f"    CONTRADICTED: {as_text(expected.statement)}; {expected.contradiction}")
    for heading, lines in plan.notes.items():
        if lines:
            say(f"{heading}: see the plan's notes.")
    where = f" --project {shlex.quote(str(project))}" if project else ""
    advice = f"Read it and edit it, then:\n  synthmon generate {shlex.quote(str(path))}{where}"
    say(f"\n{advice if plan.scenarios else 'It has no scenario: nothing that was found fits. Add your own to it.'}")
