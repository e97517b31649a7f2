"""The `synthmon` command, which hands over to one of its subcommands."""

from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from monitor.cli.common import ProjectOption, refuse
from monitor.config.errors import ConfigError, SecretUnavailable


class Command(NamedTuple):
    module: str  # some take seconds to import, so each is loaded only when one of its commands is called
    summary: str  # its line in `--help`


# The function behind `status-page` is `status_page_command`, and so on.
COMMANDS = {
    "demo": Command("demo", "Watch a check learn, heal and catch an outage on a bundled site."),
    "init": Command("init", "Look at a site, write flows for it, and run them."),
    "validate": Command("validate", "Look for mistakes in the project's files."),
    "run": Command("run", "Run flows now."),
    "try": Command("writing", "Write a flow step by step, in one open browser."),
    "mcp": Command("writing", "Let a coding agent write and run flows, over the Model Context Protocol."),
    "ping": Command("ping", "Tell a `heartbeat` step that its job has run."),
    "daemon": Command("services", "Run flows on their schedules."),
    "up": Command("up", "Run the daemon, the watcher and the dashboard, and keep them running."),
    "worker": Command("services", "Run checks at another location, through Temporal."),
    "deploy": Command("deploy", "Deploy the project to an EC2 instance, or update it there."),
    "status": Command("history", "Show the state of each check, the daemon and the watcher."),
    "history": Command("history", "List past runs, newest first."),
    "show": Command("history", "Show one run: its steps, what was seen, and its evidence."),
    "stats": Command("history", "Report uptime, the error budget, timings, heals and tokens."),
    "heals": Command("heals", "Review heals, and copy learned controls into the project."),
    "accept": Command("heals", "Accept the change that made a check degraded as normal."),
    "watch": Command("services", "Send alerts and upload evidence."),
    "serve": Command("services", "Serve the dashboard, /metrics and /healthz."),
    "doctor": Command("doctor", "Test the browser, secrets, model and alert destinations."),
    "ack": Command("alerts", "Acknowledge an open incident, which stops its reminders."),
    "why": Command("alerts", "Explain which alerts were sent for a check, and why others were not."),
    "mute": Command("alerts", "Mute alerts for a while."),
    "unmute": Command("alerts", "End a mute."),
    "status-page": Command("announce", "Write a public status page as static files."),
    "announce": Command(
        "announce", "Post an update on the status page, announce maintenance, or withdraw an incident."
    ),
    "passkey": Command("authoring", "Add a passkey to a profile's account, and keep it in .env."),
    "plan": Command("authoring", "Explore a site, and write a plan of what to check."),
    "generate": Command("authoring", "Turn a plan into flows that have passed on the live site."),
    "import": Command("importing", "Write flows from a Chrome recording, a Playwright test or a Gatus configuration."),
    "export": Command("project", "Write a flow as a pytest file."),
    "eval": Command("demo", "Compare models on bundled scenarios with known results."),
    "schema": Command("project", "Print the JSON Schema of flows, profiles or settings."),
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


class _Unparsed(TyperCommand):
    """Keeps a subcommand's arguments exactly as they were typed. Parsing them here would drop a `--`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def _hand_over(context: typer.Context) -> None:
    name = str(context.info_name)
    chosen = _new_app()
    module = import_module(f"monitor.cli.{COMMANDS[name].module}")
    chosen.command(name)(getattr(module, f"{name.replace('-', '_')}_command"))
    try:
        # A --project before the command's name becomes the default of the one after it.
        chosen(context.args, prog_name=context.command_path, default_map=context.meta["defaults"], obj=context.obj)
    except (ConfigError, SecretUnavailable) as error:
        refuse(str(error))


for _name, _listed in COMMANDS.items():
    app.command(_name, cls=_Unparsed, short_help=_listed.summary)(_hand_over)
