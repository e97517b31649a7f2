"""`synthmon ping` reports a job's run to its `heartbeat`, or prints the address at which the job can do that."""

import os
import shlex
import time
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, matching, open_history, printable, refuse
from monitor.config.live_project import LiveProject
from monitor.config.project import Check
from monitor.domain.options import suggest
from monitor.domain.pings import Ping, failure_in_words
from monitor.domain.values import name_of
from monitor.store import pings
from monitor.store.home import Home


def ping_command(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="A flow with a `heartbeat`, or one of its checks.")],
    fail: Annotated[bool, typer.Option("--fail", help="Report that the job failed.")] = False,
    exit_status: Annotated[
        int | None, typer.Option(metavar="N", help="The job's exit status, such as $?. Any status but 0 is a failure.")
    ] = None,
    message: Annotated[str, typer.Option(metavar="TEXT", help="What went wrong. The alert quotes this text.")] = "",
    address: Annotated[
        bool,
        typer.Option("--address", help="Print the secret path that a job can request from `serve`. Sends no ping."),
    ] = False,
    new_address: Annotated[
        bool, typer.Option("--new-address", help="Replace the secret path, and print the new one. Sends no ping.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Tell a `heartbeat` step that its job has run. The command prints nothing, so that cron sends no mail."""
    os.umask(0o077)
    says_how_it_went = fail or exit_status is not None
    if (address or new_address) and (says_how_it_went or message):
        refuse("--address and --new-address send no ping; leave out --fail, --exit-status and --message")
    if message and not says_how_it_went:
        refuse("--message describes a failure; add --fail or --exit-status")
    with open_history(project) as (live, history):
        checks = _checks_named(flow, live)
        if address or new_address:
            _print_addresses(Home(live.project.home), [check.name for check in checks], renew=new_address)
            return
        if len(checks) > 1:  # one job's ping must not speak for the others
            names = ", ".join(shlex.quote(check.name) for check in checks[:10])
            refuse(f"`{flow}` has {len(checks)} checks, each with a job of its own; name one, such as {names}")
        [check] = checks
        ping = Ping(time.time(), failure_in_words(exit_status, message) if fail or exit_status else None)
        pings.take(history, check.name, ping, is_scheduled=bool(check.flow.enabled and check.flow.schedule))


def _checks_named(name: str, live: LiveProject) -> list[Check]:
    checks = {check.name: check for check in live.checks if check.flow.has_heartbeat}
    if not (found := matching(name, checks)):
        known = list(checks) if "/" in name else sorted({check.flow.name for check in checks.values()})
        fix = suggest(name, known) if known else "add a flow with a step such as `heartbeat: {every: 1h}`"
        mistakes = live.problems_of(name_of(name.partition("/")[0]), "")
        refuse(mistakes or f"no flow or check with a `heartbeat` is named `{name}`; {fix}")
    return [checks[check] for check in found]


def _print_addresses(home: Home, checks: list[str], *, renew: bool) -> None:
    for check, token in pings.tokens_for(home, checks, renew=renew).items():
        typer.echo(f"/ping/{token}  {printable(check)}" if len(checks) > 1 else f"/ping/{token}")
    typer.echo("Put the dashboard's address, such as http://127.0.0.1:8080, before the path.", err=True)
