"""The commands that try steps on a site in order to write something: `plan`, `generate` and `passkey`."""

import os
import re
import shlex
import textwrap
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from monitor.authoring.drafts import GenerationContext, ScenarioProgress, last_text, seed_name, specs_for
from monitor.authoring.generation import checkpoint, folder_for, generate
from monitor.authoring.markdown import read_text
from monitor.authoring.plan import Scenario, ScenarioPlan, Unusable, as_text, errors_about, flow_text, load_draft
from monitor.authoring.plan_file import parse_plan, to_markdown
from monitor.authoring.planning import PlanningContext, make_plan
from monitor.authoring.requirements import Requirement, from_html, read_requirements, scenarios_in
from monitor.authoring.services import AuthoringServices, Halted
from monitor.authoring.trial import Enrolment, enrol
from monitor.cli.common import ProjectOption, open_project, refuse, unwind_on_sigterm
from monitor.cli.progress import StepPrinter
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError
from monitor.config.flow import Flow
from monitor.config.project import Project
from monitor.domain.result import ModelUsage, new_run_id
from monitor.domain.text import plural
from monitor.domain.values import name_of
from monitor.domain.verdict import Verdict, exit_code
from monitor.runner.pool import Pool
from monitor.store.home import STORAGE_ERRORS, Home


@contextmanager
def open_services(project: Project, when_halted: str) -> Iterator[Callable[[str], AuthoringServices]]:
    """Gives each profile's services, turns what stops the work into an exit code, and ends with the model's bill."""
    unwind_on_sigterm()
    usage: list[ModelUsage] = []
    with closing(Pool(1)) as pool, closing(StepPrinter()) as printer:
        try:
            yield cache(lambda profile: AuthoringServices(project, profile, pool, printer, usage))
        except Unusable as error:
            refuse(str(error))
        except Halted as halted:
            say(f"Stopped. {halted} {when_halted}", err=True)
            raise typer.Exit(exit_code([halted.finding.cause.verdict])) from None
        except STORAGE_ERRORS as error:
            refuse(f"cannot write: {error}")
        finally:
            if calls := sum(used.calls for used in usage):
                tokens = sum(used.input_tokens + used.output_tokens for used in usage)
                say(f"The model was asked {calls} {plural('time', calls)}, for {tokens:,} tokens.")


def in_project(path: Path, project: Project) -> Path:
    """Finds a file to read in the project's folder, or else in this one."""
    return project.root / path if (project.root / path).exists() else path


def say(text: str, *, err: bool = False) -> None:
    """Prints without control characters, since words from a page must not be able to drive the terminal."""
    typer.echo("".join(letter for letter in text if letter == "\n" or letter.isprintable()), err=err)


_MAX_GOAL = 1000  # characters


def plan_command(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="The profile of the site to explore.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write the plan. Default: specs/PROFILE.md in the project."),
    ] = None,
    goal: Annotated[
        str,
        typer.Option(metavar="TEXT", show_default=False, help="Plan only for this goal, written in plain language."),
    ] = "",
    seed: Annotated[
        str | None,
        typer.Option(
            metavar="FLOW",
            help="The flow that each scenario starts with, or `none`. Default: sign in, if the profile can.",
        ),
    ] = None,
    requirements: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A Markdown, text or HTML file from which to take the expected results."),
    ] = None,
    max_pages: Annotated[int, typer.Option(metavar="N", min=1, max=50, help="How many pages to open at most.")] = 12,
    force: Annotated[bool, typer.Option("--force", help="Replace the plan if it exists.")] = False,
    project: ProjectOption = None,
) -> None:
    """Explore a site, and write a Markdown plan of what to check.

    Exploring signs in and sends chat messages, but submits no other form. It follows links two deep, for up to three
    minutes. Exits 1 if the plan has no scenario.
    """
    loaded = open_project(project)
    path = loaded.root / (out.expanduser() if out else f"specs/{name_of(profile)}.md")
    if path.is_dir() or (path.exists() and not force):
        alternative = ", or pass --force" if path.is_file() else ""
        refuse(f"{path} exists; choose another file with --out{alternative}")

    with open_services(loaded, "No plan was written.") as services_for:
        services = services_for(profile)
        required, given = _requirements(in_project(requirements, loaded), services) if requirements else ([], [])
        goal = services.without_secrets(goal[:_MAX_GOAL].strip())
        context = PlanningContext(services, seed_name(seed, services), goal, required, given, max_pages, say)
        path.parent.mkdir(parents=True, exist_ok=True)
        plan = make_plan(context)
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.write(to_markdown(plan))
        _summarise(plan, path.relative_to(loaded.root) if path.is_relative_to(loaded.root) else path, project)
    raise typer.Exit(0 if plan.scenarios else 1)


def _requirements(path: Path, services: AuthoringServices) -> tuple[list[Requirement], list[Scenario]]:
    text, clean = read_text(path), services.without_secrets
    text = from_html(text) if path.suffix.lower() in (".html", ".htm") else text
    with errors_about(path):
        found, given = read_requirements(text), scenarios_in(text)
    required = [Requirement(clean(requirement.heading), clean(requirement.text)) for requirement in found]
    return required, [scenario.with_texts(clean) for scenario in given]


def _summarise(plan: ScenarioPlan, path: Path, project: Path | None) -> None:
    say(f"\nwrote   {path}")
    for scenario in plan.scenarios:
        say(f"  {scenario.title}")
        for expected in filter(lambda result: result.contradiction, scenario.expected):
            say(f"    CONTRADICTED: {as_text(expected.statement)}; {expected.contradiction}")
    for heading, lines in plan.notes.items():
        if lines:
            say(f"{heading}: see the plan's notes.")
    where = f" --project {shlex.quote(str(project))}" if project else ""
    advice = f"Read it and edit it, then:\n  synthmon generate {shlex.quote(str(path))}{where}"
    say(f"\n{advice if plan.scenarios else 'It has no scenario: nothing that was found fits. Add your own to it.'}")


_HEADLINES = {"suspected_bug": "SUSPECTED BUG IN THE SITE", "gave_up": "GAVE UP", "needs_model": "NEEDS A MODEL"}


def generate_command(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A Markdown plan, from `synthmon plan` or your own.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write the flows that pass without asking.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace flows that have the same name.")] = False,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this profile instead of the one that the plan names.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Begin again instead of resuming.")] = False,
    project: ProjectOption = None,
) -> None:
    """Turn each scenario of a plan into a flow that has passed on the live site.

    A flow that types or sends data must pass twice, so its steps really happen twice. Sentences like the following need
    no model.

    \b
    Steps:
      Sign in                       Open /pricing
      Go to the Billing page        Click Delete in the row "Tea"
      Fill Name with Ada            Select Pro in Plan
      Tick Terms                    Untick News
      Press Enter                   Upload files/cat.png to Photo
      Download Invoice              Send a message
      Ask "Where is my order?"

    \b
    Expected results:
      The page shows "Paid"         It does not show "Error"
      The title is "Billing"        The address contains "/billing"
      The reply contains "Paris"

    Any other expected result becomes a `judge` step, which asks the model in every run.

    Exits 1 if a scenario or the site failed, and 2 for a mistake in the plan or the options. Exits 3 if the site
    blocked the monitor. Exits 4 if a scenario needs a model, or if the model or the browser failed.
    """
    loaded = open_project(project)
    path = in_project(plan, loaded)
    home = Home(loaded.home)
    with open_services(loaded, "Run the same command again to go on from here.") as services_for:
        parsed = _read(path)
        specs = specs_for(parsed, path.stem, lambda named: services_for(profile or named or _only_profile(loaded)))
        context = GenerationContext(specs, folder_for(home, path), overwrite=force)
        with checkpoint(home, context, restart=restart) as saver:
            finished = generate(context, saver, say, partial(_approve, yes=yes))
        _report(finished)
    statuses = {progress["status"] for progress in finished}
    raise typer.Exit(1 if statuses & {"suspected_bug", "gave_up"} else 4 if "needs_model" in statuses else 0)


def _read(path: Path) -> ScenarioPlan:
    text = read_text(path)
    with errors_about(path):
        plan = parse_plan(text)
    if not plan.scenarios:
        refuse(f"{path} has no scenario; give each a heading, numbered steps, and a list under `Expected:`")
    return plan


def _only_profile(project: Project) -> str:
    sites = [name for name, profile in project.profiles.items() if profile.url]
    if len(sites) != 1:
        raise Unusable("the plan does not say which site it is for; add a line `Profile: NAME`, or pass --profile")
    return sites[0]


def _approve(finished: list[ScenarioProgress], *, yes: bool) -> list[str]:
    approved = []
    for progress in finished:
        say(f"\nflows/{progress['name']}.yaml\n{textwrap.indent(last_text(progress).rstrip(), '    ')}")
        try:
            if yes or typer.confirm("Write it?", default=False):
                approved.append(progress["name"])
        except typer.Abort:
            refuse("\nNothing is written yet. Run the same command again to answer, or add --yes.")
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


def passkey_command(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="The profile whose account gets the passkey.")],
    steps: Annotated[
        list[str], typer.Argument(metavar="STEP", help="What to do after signing in, such as 'click: Add a passkey'.")
    ],
    variable: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The variable in .env. By default it is named after the profile, as in SHOP_PASSKEY."
        ),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Sign in, take the steps that add a passkey to the account, and keep that passkey in the project's .env."""
    os.umask(0o077)
    unwind_on_sigterm()
    loaded = open_project(project)
    with closing(Pool(1)) as pool, closing(StepPrinter()) as printer:
        try:
            services = AuthoringServices(loaded, profile, pool, printer)
        except Unusable as error:
            refuse(str(error))
        name = variable or re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", f"{services.profile.name}_passkey".upper())
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in environment(loaded.root):
            refuse(f"{name} is set already, or is not a valid variable name; choose another with --variable")
        flow, folder = _flow_of(steps, services), services.home.run_dir(new_run_id(datetime.now(UTC)))
        try:  # first, since a passkey that cannot be kept would stay on the account
            file = (loaded.root / ".env").open("a", encoding="utf-8")
        except OSError as error:
            refuse(f".env cannot be written ({error.strerror}); check its permissions")
        with file:
            outcome = services.run_in_worker(partial(enrol, flow), flow, folder)
            if not isinstance(outcome, Enrolment) or not outcome.passkey:
                why = outcome.finding.description if outcome.finding else ""
                typer.echo(f"No passkey was kept. {why}\nEvidence: {folder}", err=True)
                raise typer.Exit(exit_code([outcome.verdict if outcome.finding else Verdict.INCONCLUSIVE]))
            file.write(f"\n{name}={outcome.passkey.as_text()}\n")
    typer.echo(f"The passkey is in .env. Add this line to {loaded.profile_sources[services.profile.name].file}:")
    typer.echo(f"passkey: ${{{name}}}")


def _flow_of(steps: list[str], services: AuthoringServices) -> Flow:
    text = flow_text({"profile": services.profile.name}, [{"login": None}], [])
    text += "".join(f"  - {textwrap.indent(step, '    ').lstrip()}\n" for step in steps)
    try:
        return load_draft("enrolling a passkey", text, services.project)
    except ConfigError as error:
        refuse(": ".join(filter(None, ["STEP", problem.key, problem.message])) for problem in error.problems)
