"""The `synthmon` command, which hands over to one of its subcommands."""

from typing import Annotated

import typer

from monitor.cli.commands import COMMANDS
from monitor.cli.common import ProjectOption


def _new_app() -> typer.Typer:
    # Typer's own tracebacks can print local variables, and so secrets.
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"synthmon {version('synthmon')}")
        raise typer.Exit


app = _new_app()


@app.callback(no_args_is_help=True)
def _options(
    context: typer.Context,
    project: ProjectOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Signs in to your site, uses it as a customer would, and tells you when it cannot."""
    context.meta["defaults"] = {"project": project} if project else {}


def _hand_over(context: typer.Context) -> None:
    name = str(context.info_name)
    chosen = _new_app()
    chosen.command(name)(COMMANDS[name].load())
    # A --project before the command's name becomes the default of the one after it.
    chosen(context.args, prog_name=context.command_path, default_map=context.meta["defaults"], obj=context.obj)


for _name, _listed in COMMANDS.items():
    _unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_listed.summary, add_help_option=False, context_settings=_unparsed)(_hand_over)
