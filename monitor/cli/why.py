"""`synthmon why`."""

import json
from typing import Annotated

import typer

from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.why import IncidentEntries, incidents_of, reasons
from monitor.cli.common import ProjectOption
from monitor.cli.record import checks_named, open_record
from monitor.cli.table import print_table, printable, verdict_of
from monitor.domain.display import when
from monitor.store.home import Home
from monitor.store.incident_log import check_states, open_faults


def command(
    check: Annotated[
        str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow for all of its own.")
    ],
    limit: Annotated[int, typer.Option(min=1, help="How many of its last incidents to show.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each check.")] = False,
    project: ProjectOption = None,
) -> None:
    """Say what was sent about a check and to whom, and which stage kept the rest back."""
    with open_record(project) as (live, history):
        home, files = Home(live.project.home), ProjectFiles(live.project.root)
        states, faults = {one.check: one for one in check_states(home)}, [one.description for one in open_faults(home)]
        for name in checks_named([check.strip()], live, history):
            last, state = history.latest(name), states.get(name)
            named = CheckRef(last.flow, last.profile) if last else files.checks.get(name, CheckRef(name, ""))
            now, incidents = (
                list(reasons(state, last, files.policy(name, named))),
                incidents_of(home, name, state, limit),
            )
            if as_json:
                held = [{"stage": stage, "text": text} for stage, text in now]
                stories = [one.model_dump(mode="json") for one in incidents]
                typer.echo(json.dumps({"check": name, "now": held, "incidents": stories, "faults": faults}))
                continue
            ran = f"{verdict_of(last.verdict, last.cause)} at {when(last.started_at)} UTC" if last else "not run yet"
            typer.echo(printable(f"{name}: {ran}"))
            for stage, text in now:
                typer.echo(printable(f"Now ({stage}): {text}."))
            for incident in incidents:
                _print(incident)
            typer.echo("" if incidents else "It has had no incident, so nothing was sent.\n")
    for fault in [] if as_json else faults:
        typer.echo(printable(f"MONITOR ERROR: {fault}"))


def _print(incident: IncidentEntries) -> None:
    end = f"until {when(incident.until)}" if incident.until else "and still open"
    shared = f", with {len(incident.checks)} checks" if len(incident.checks) > 1 else ""
    typer.echo(f"\nIncident {incident.id}: {incident.headline} from {when(incident.since)} {end}{shared}")
    rows = [(when(one.at), one.status, one.stage, one.to or "-", one.text) for one in incident.entries]
    if rows:
        print_table(("TIME (UTC)", "STATUS", "STAGE", "TO", "WHAT"), rows)
    else:
        typer.echo("Nothing was sent: it was over before the watcher could tell of it.")
