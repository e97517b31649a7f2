"""`synthmon run`."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from enum import StrEnum
from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project, refuse
from monitor.config.errors import ConfigError
from monitor.domain.verdict import exit_code


class Pilot(StrEnum):
    AUTO = "auto"
    REPLAY = "replay"
    REPAIR = "repair"
    BUILTIN = "builtin"
    MODEL = "model"


def command(
    flows: Annotated[list[str] | None, typer.Argument(metavar="[FLOW]...", help="Default: all of them.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result line per check, and nothing else.")] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Run with this profile only.")] = None,
    pilot: Annotated[Pilot | None, typer.Option(case_sensitive=False, help="Replaces the `pilot` setting.")] = None,
    headed: Annotated[bool, typer.Option("--headed", help="Show the browser's window.")] = False,
    no_alert: Annotated[bool, typer.Option("--no-alert", help="Do not hand results to the watcher.")] = False,
    project: ProjectOption = None,
) -> None:
    """Run flows now. Exits 0 if all pass, 1 if one is unhealthy, 4 if inconclusive, 3 if blocked."""
    from monitor.cli.progress import StepPrinter
    from monitor.runner.runner import Runner

    loaded = open_project(project)
    try:
        checks = loaded.checks(flows or (), profile)
    except ConfigError as error:
        refuse(error.problems)
    if pilot:
        checks = [check.model_copy(update={"pilot": pilot.value}) for check in checks]
    if headed:
        browser = loaded.settings.browser.model_copy(update={"headless": False})
        loaded = loaded.model_copy(update={"settings": loaded.settings.model_copy(update={"browser": browser})})

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # unwind, so that the workers are ended
    printer = StepPrinter(stderr=as_json, name_checks=len(checks) > 1)
    verdicts = []
    with (
        closing(printer),
        ThreadPoolExecutor(loaded.settings.workers) as threads,
        Runner(loaded, alert=not no_alert, on_step=printer if sys.stderr.isatty() or not as_json else None) as runner,
    ):
        for done in as_completed([threads.submit(runner.run, check) for check in checks]):
            result = done.result()
            verdicts.append(result.verdict)
            if as_json:
                typer.echo(result.model_dump_json())
            else:
                printer.result(result)
    raise typer.Exit(exit_code(verdicts))
