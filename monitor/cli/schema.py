"""`synthmon schema`."""

from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, project_root, refuse
from monitor.config.json_schema import FOLDER, FileKind, as_text, schema_files


def command(
    kind: Annotated[FileKind, typer.Argument(case_sensitive=False, metavar="KIND", help="The kind of file.")] = "flow",
    write: Annotated[
        bool, typer.Option("--write", help=f"Write all three to {FOLDER}/ instead, as after an upgrade.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Print the JSON Schema of flows, profiles or settings, with which an editor completes and checks them."""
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
        refuse([f"cannot write {error.filename} ({error.strerror}); choose another folder with --project"])
