"""`synthmon status-page`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.status_publisher import StatusPublisher
from monitor.cli.common import ProjectOption, refuse
from monitor.cli.record import open_record
from monitor.config.errors import SecretUnavailable
from monitor.report.status_page import files_of
from monitor.store.files import write_atomically
from monitor.store.home import Home

_EXAMPLE = "status_page: {title: Acme, services: {Help desk: [chat]}}"


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to. Other files in it are left.")],
    project: ProjectOption = None,
) -> None:
    """Write the public status page: each service's state, 90 days of bars, incidents and a badge."""
    with open_record(project) as (live, _):
        if not live.project.settings.status_page.services:
            refuse([f"no service is named; add `{_EXAMPLE}` to synthmon.yaml"])
        if mistakes := [problem for problem in live.problems if problem.key.startswith("status_page")]:
            refuse(mistakes)
        try:
            status = StatusPublisher(Home(live.project.home), ProjectFiles(live.project.root)).status(datetime.now(UTC))
        except SecretUnavailable as error:
            refuse([str(error)])
    try:
        (out / "badges").mkdir(parents=True, exist_ok=True)
        for name, content in files_of(status).items():
            write_atomically(out / name, content, mode=0o644)
    except OSError as error:
        refuse([f"--out: cannot write to {out} ({error.strerror})"])
    for service in status.services:
        typer.echo(f"{service.name}: {service.state}")
    typer.echo(f"The page is at {out / 'index.html'}")
