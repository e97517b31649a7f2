"""The commands about a project's files: `schema` and `export`."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, printable, project_root, refuse, unwind_on_sigterm
from monitor.config.json_schema import FOLDER, FileKind, as_text, schema_files


def schema_command(
    kind: Annotated[FileKind, typer.Argument(case_sensitive=False, metavar="KIND", help="The kind of file.")] = "flow",
    write: Annotated[
        bool, typer.Option("--write", help=f"Write all three schemas to {FOLDER}/ instead. Do this after an upgrade.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Print the JSON Schema of flows, profiles or settings. An editor uses it to complete and check your files."""
    if not write:
        typer.echo(as_text(kind), nl=False)
        return
    root = project_root(project)
    try:
        for path, text in schema_files(root):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
            typer.echo(f"wrote   {path.relative_to(root)}")
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")


def export_command(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to write the test. Default: test_FLOW.py in the current folder."),
    ] = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="The profile to use, if the flow lists several.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    no_run: Annotated[bool, typer.Option("--no-run", help="Write the file without trying it first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Write a flow as a pytest file. The test is run first. If it fails, nothing is written and the exit code is 1."""
    from monitor.authoring import export

    loaded = open_project(project)
    checks = loaded.checks([flow], profile)
    name, profiles = checks[0].flow.name, list(dict.fromkeys(check.profile.name for check in checks))
    if len(profiles) > 1:
        refuse(f"{name} has several profiles, and a test file has one site; pass --profile {' or '.join(profiles)}")
    out = (out or Path(f"{export.test_name(name)}.py")).expanduser()
    _require_writable(out, force=force)
    if not no_run and not find_spec("pytest"):
        refuse("pytest is not installed; install synthmon with its `pytest` extra, or pass --no-run")
    source = export.source_of(checks, loaded, out.parent)
    unwind_on_sigterm()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if not no_run:
            typer.echo("Running the test with pytest.")
            if (pytest := export.run_pytest(source, out.parent)).returncode:
                typer.echo("\n".join(["", *map(printable, pytest.stdout.strip().splitlines()), ""]), err=True)
                typer.echo("The test does not pass, so nothing was written. --no-run writes it as it is.", err=True)
                raise typer.Exit(1)
        with out.open("w" if force else "x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        refuse(f"--out: cannot write {out} ({error.strerror}); choose another file")
    typer.echo(f"Wrote {out}, which has {'not been run' if no_run else 'passed'}. To run it, call: pytest {out}")


def _require_writable(out: Path, *, force: bool) -> None:
    if out.is_dir() or not re.fullmatch(r"[^.]+\.py", out.name):
        refuse(f"--out: pytest cannot load {out}; name a file such as test_chat.py, with no other dot")
    if out.exists() and not force:
        refuse(f"--out: {out} exists already; pass --force to replace it")
