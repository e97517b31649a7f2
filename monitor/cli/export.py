"""`synthmon export`."""

import re
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, printable, refuse
from monitor.config.errors import ConfigError, SecretUnavailable
from monitor.domain.verdict import exit_code

if TYPE_CHECKING:
    from monitor.config.project import Check, Project
    from monitor.domain.result import Result


def export_command(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: test_FLOW.py, in this folder.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Needed when the flow lists several.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    no_run: Annotated[bool, typer.Option("--no-run", help="Write the file without trying it first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Write a flow's learned script as a pytest and Selenium file, once that has passed. Exits 1 if it does not."""
    from monitor.export.exporter import Exporter, GaveUp, LearningFailed
    from monitor.export.render import render
    from monitor.export.statements import NotExportable

    loaded = open_project(project)
    checks = _checks(loaded, flow, profile)
    name = checks[0].flow.name
    out = (out or Path("test_" + re.sub(r"\W+", "_", name) + ".py")).expanduser()
    _require_writable(out, force=force)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # unwind, so that the browser is ended
    try:
        exporter = Exporter(loaded, checks, lambda text: typer.echo(printable(text)))
        spec = exporter.spec(out, lambda check: _learn(loaded, check))
        rendered = render(spec, {}) if no_run else exporter.proven(spec)
    except (SecretUnavailable, NotExportable) as error:
        refuse([f"{name} cannot be exported: {error}"])
    except LearningFailed as error:
        typer.echo("Nothing was written: only a flow that passes can be exported.", err=True)
        raise typer.Exit(exit_code([error.result.verdict])) from None
    except GaveUp as error:
        typer.echo("\n".join(["", *map(printable, str(error).splitlines()), ""]), err=True)
        advice = f"If the site has changed, `synthmon run {name}` brings the script up to date"
        typer.echo(f"The test does not pass, so nothing was written. {advice}; --no-run writes it as it is.", err=True)
        raise typer.Exit(1) from None
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w" if force else "x", encoding="utf-8") as file:
            file.write(rendered.source)
    except OSError as error:
        refuse([f"--out: cannot write {out} ({error.strerror}); choose another file"])
    needs = f"set {', '.join(rendered.environment)}, then " if rendered.environment else ""
    typer.echo(f"Wrote {out}, which has {'not been run' if no_run else 'passed'}. To run it, {needs}call: pytest {out}")


def _checks(project: "Project", flow: str, profile: str | None) -> list["Check"]:
    from monitor.export.translate import obstacles

    try:
        checks = project.checks([flow], profile)
    except ConfigError as error:
        refuse(error.problems)
    name, profiles = checks[0].flow.name, list(dict.fromkeys(check.profile.name for check in checks))
    if len(profiles) > 1:
        refuse([f"{name} has several profiles, and a test file has one site; pass --profile {' or '.join(profiles)}"])
    if found := obstacles(checks[0]):
        refuse(f"{name} cannot be exported: {one}" for one in found)
    return checks


def _require_writable(out: Path, *, force: bool) -> None:
    if out.is_dir() or not re.fullmatch(r"[^.]+\.py", out.name):
        refuse([f"--out: pytest cannot load {out}; name a file such as test_chat.py, with no other dot"])
    if out.exists() and not force:
        refuse([f"--out: {out} exists already; pass --force to replace it"])


def _learn(project: "Project", check: "Check") -> "Result":
    from monitor.cli.progress import StepPrinter
    from monitor.runner.job import NotRecorded
    from monitor.runner.runner import Runner

    with closing(StepPrinter()) as printer, Runner(project, alert=False, on_step=printer) as runner:
        try:
            result = runner.run(check)
        except NotRecorded as error:
            refuse([f"Error: {error}"])
        printer.result(result, project.root)
    return result
