"""`synthmon export`."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, printable, refuse, unwind_on_sigterm
from monitor.config.errors import ConfigError

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from monitor.config.project import Check, Project


def export_command(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: test_FLOW.py, in this folder.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Needed when the flow lists several.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    no_run: Annotated[bool, typer.Option("--no-run", help="Write the file without trying it first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Write a flow as a pytest file, once that has passed. Exits 1 if it does not."""
    from monitor.authoring import export

    loaded = open_project(project)
    checks = _checks(loaded, flow, profile)
    out = (out or Path(f"{export.test_name(checks[0].flow.name)}.py")).expanduser()
    _require_writable(out, force=force)
    if not no_run and not find_spec("pytest"):
        refuse(["pytest is not installed; install synthmon with its `pytest` extra, or pass --no-run"])
    source = export.source_of(checks, loaded, out.parent)
    unwind_on_sigterm()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if not no_run:
            typer.echo("Running the test with pytest.")
            _require_a_pass(export.run_pytest(source, out.parent))
        with out.open("w" if force else "x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        refuse([f"--out: cannot write {out} ({error.strerror}); choose another file"])
    typer.echo(f"Wrote {out}, which has {'not been run' if no_run else 'passed'}. To run it, call: pytest {out}")


def _require_a_pass(pytest: "CompletedProcess[str]") -> None:
    if pytest.returncode:
        typer.echo("\n".join(["", *map(printable, pytest.stdout.strip().splitlines()), ""]), err=True)
        typer.echo("The test does not pass, so nothing was written. --no-run writes it as it is.", err=True)
        raise typer.Exit(1)


def _checks(project: "Project", flow: str, profile: str | None) -> list["Check"]:
    try:
        checks = project.checks([flow], profile)
    except ConfigError as error:
        refuse(error.problems)
    name, profiles = checks[0].flow.name, list(dict.fromkeys(check.profile.name for check in checks))
    if len(profiles) > 1:
        refuse([f"{name} has several profiles, and a test file has one site; pass --profile {' or '.join(profiles)}"])
    return checks


def _require_writable(out: Path, *, force: bool) -> None:
    if out.is_dir() or not re.fullmatch(r"[^.]+\.py", out.name):
        refuse([f"--out: pytest cannot load {out}; name a file such as test_chat.py, with no other dot"])
    if out.exists() and not force:
        refuse([f"--out: {out} exists already; pass --force to replace it"])
