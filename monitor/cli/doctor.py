"""`synthmon doctor`."""

from typing import Annotated

import typer

from monitor.cli.common import ProjectOption, open_project

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": None}


def command(
    project: ProjectOption = None,
    send_test_alert: Annotated[bool, typer.Option("--send-test-alert", help="Send one to every destination.")] = False,
) -> None:
    """Try the secrets, disk, browser, mailboxes, model, locations and alert destinations. Exits 1 if one fails."""
    from monitor.alerts.notice import one_line
    from monitor.doctor import alerting, disk, locations, running

    loaded = open_project(project)
    probes = [running.secrets, running.state, disk.disk, running.browser, running.mailboxes, running.model]
    probes += [locations.locations, alerting.destinations]
    failures = 0
    for probe in [*probes, alerting.test_alert] if send_test_alert else probes:
        for outcome in probe(loaded):
            if outcome.status == "FAIL":
                failures += 1
            status = typer.style(f"{outcome.status:4}", fg=_COLOURS[outcome.status])
            typer.echo(f"{status}  {one_line(f'{outcome.what}: {outcome.detail}', 600)}")
    typer.echo(f"{failures} failed." if failures else "Nothing failed.")
    raise typer.Exit(1 if failures else 0)
