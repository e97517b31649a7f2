"""`synthmon passkey`."""

import os
import re
import textwrap
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.authoring import unwind_on_sigterm
from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.config.errors import ConfigError
from monitor.domain.verdict import Verdict, exit_code

if TYPE_CHECKING:
    from monitor.authoring.services import AuthoringServices
    from monitor.config.project import Flow


def command(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="Whose account gets the passkey.")],
    steps: Annotated[
        list[str], typer.Argument(metavar="STEP", help="What to do after signing in, such as 'click: Add a passkey'.")
    ],
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its name in .env. Default: such as SHOP_PASSKEY.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Sign in, take the steps that add a passkey to the account, and keep that passkey in the project's .env."""
    from monitor.authoring.enrolment import Enrolment, enrol
    from monitor.authoring.plan import Unusable
    from monitor.authoring.services import AuthoringServices
    from monitor.cli.progress import StepPrinter
    from monitor.config.envfile import environment
    from monitor.domain.result import new_run_id
    from monitor.runner.pool import Pool

    os.umask(0o077)
    unwind_on_sigterm()
    loaded = open_project(project)
    with closing(Pool(1)) as pool, closing(StepPrinter()) as printer:
        try:
            services = AuthoringServices(loaded, profile, pool, printer)
        except Unusable as error:
            refuse([str(error)])
        name = variable or re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", f"{services.profile.name}_passkey".upper())
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in environment(loaded.root):
            refuse([f"{name} is set already, or is no variable's name; choose another with --variable"])
        flow, folder = _flow_of(steps, services), services.home.run_dir(new_run_id(datetime.now(UTC)))
        try:  # first, since a passkey that cannot be kept would stay on the account
            file = (loaded.root / ".env").open("a", encoding="utf-8")
        except OSError as error:
            refuse([f".env cannot be written ({error.strerror}); check its permissions"])
        with file:
            outcome = services.send(partial(enrol, flow), flow, folder)
            if not isinstance(outcome, Enrolment) or not outcome.passkey:
                why = outcome.finding.description if outcome.finding else ""
                typer.echo(f"No passkey was kept. {why}\nEvidence: {folder}", err=True)
                raise typer.Exit(
                    exit_code([outcome.finding.cause.verdict if outcome.finding else Verdict.INCONCLUSIVE])
                )
            file.write(f"\n{name}={outcome.passkey.as_text()}\n")
    typer.echo(f"The passkey is in .env. Add this line to {loaded.profile_sources[services.profile.name].file}:")
    typer.echo(f"passkey: ${{{name}}}")


def _flow_of(steps: list[str], services: "AuthoringServices") -> "Flow":
    from monitor.authoring.flow_text import flow_text, load_draft

    text = flow_text({"profile": services.profile.name}, [{"login": None}], [])
    text += "".join(f"  - {textwrap.indent(step, '    ').lstrip()}\n" for step in steps)
    try:
        return load_draft("enrolling a passkey", text, services.project)
    except ConfigError as error:
        refuse(": ".join(filter(None, ["STEP", problem.key, problem.message])) for problem in error.problems)
