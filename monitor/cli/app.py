"""The `synthmon` command, and its list of subcommands."""

from importlib import import_module
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption

# Each is the function `command` in monitor/cli/NAME.py. Some of those take seconds to import, so only the
# one that is called is loaded, and its line in `--help` is kept here.
COMMANDS = {
    "demo": "See a check learn, replay, heal and catch an outage on a bundled site.",
    "init": "Start a project for the site at URL.",
    "validate": "Check every file, and print each schedule.",
    "run": "Run flows now.",
    "daemon": "Run flows on their schedules.",
    "up": "Run the daemon, the watcher and the dashboard, and keep them running.",
    "worker": "Make another location's attempts, taking them from Temporal.",
    "deploy": "Put the project on an EC2 instance, or ship its changes there.",
    "status": "Show how each check stands, and whether the daemon and the watcher are alive.",
    "history": "List past runs, newest first.",
    "show": "Show one run: its steps, what was seen, and its evidence.",
    "stats": "Sum up uptime, the error budget, timings, heals and tokens.",
    "heals": "Review what was healed: list, show, approve, reject, revert.",
    "watch": "Send alerts and upload evidence.",
    "serve": "Serve the dashboard, /metrics and /healthz.",
    "doctor": "Try the browser, the secrets, the model and each alert destination.",
    "ack": "Take on an open incident, and stop its reminders.",
    "mute": "Hold notices for a while: of a check, a flow, a profile, a tag or everything.",
    "unmute": "Let notices through again.",
    "status-page": "Write a public status page as static files.",
    "passkey": "Add a passkey to a profile's account, and keep it in .env.",
    "plan": "Explore a site, and write a plan of what to check.",
    "generate": "Turn a plan into flows that have passed on the live site.",
    "export": "Write a flow's learned script as a pytest and Selenium file.",
    "eval": "Compare models on bundled scenarios whose truth is known.",
    "schema": "Print the JSON Schema of flows, profiles or settings.",
}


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
    chosen.command(name)(import_module(f"monitor.cli.{name.replace('-', '_')}").command)
    # A --project before the command's name becomes the default of the one after it.
    chosen(context.args, prog_name=context.command_path, default_map=context.meta["defaults"], obj=context.obj)


for _name, _summary in COMMANDS.items():
    _unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_summary, add_help_option=False, context_settings=_unparsed)(_hand_over)
