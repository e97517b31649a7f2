"""The commands about alerts: `mute`, `unmute`, `ack` and `why`."""

import getpass
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import (
    ProjectOption,
    checks_named,
    matching,
    open_history,
    print_table,
    printable,
    project_root,
    refuse,
    verdict_of,
)
from monitor.config.errors import SecretUnavailable
from monitor.config.last_good import LastGood
from monitor.config.project import home_of
from monitor.domain.options import suggest
from monitor.domain.text import in_words, listed, when
from monitor.domain.values import name_of, parse_duration
from monitor.store import mutes
from monitor.store.alert_tables import acknowledge, check_states, open_episodes, open_faults
from monitor.store.home import STORAGE_ERRORS, Home
from monitor.store.incidents import Ack
from monitor.store.mutes import Kind

# The watcher's own modules load the clients of its channels, which `mute` and `ack` should not wait for.
if TYPE_CHECKING:
    from monitor.alerts.why import IncidentEntries

CheckArgument = Annotated[
    str, typer.Argument(metavar="CHECK", help="A check such as chat/acme, or a flow to mean all of its checks.")
]
NameArgument = Annotated[
    str | None, typer.Argument(metavar="NAME", help="A flow, a check such as chat/acme, a profile or a tag.")
]
ProfileOption = Annotated[str | None, typer.Option(metavar="NAME", help="Every check with this profile.")]
TagOption = Annotated[str | None, typer.Option(metavar="NAME", help="Every check whose flow has this tag.")]


def mute_command(
    name: NameArgument = None,
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 30m, 2h or 1d.")] = "1h",
    profile: ProfileOption = None,
    tag: TagOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Every check.")] = False,
    project: ProjectOption = None,
) -> None:
    """Mute alerts for a while. The checks still run. If a check is failing when the mute ends, it alerts then."""
    try:
        seconds = parse_duration(length)
    except ValueError as error:
        refuse(f"--for: {error}")
    if not seconds:
        refuse("--for: must be longer than zero; write a duration such as 2h")
    now = datetime.now(UTC)
    until = now + timedelta(seconds=seconds)
    with _open_for_change(project) as (home, files):
        target, kind = target_of(home, files, name, profile, tag, everything)
        mutes.mute(home, target, now, until, kind)
    typer.echo(
        f"{mutes.in_words(target, kind)} is muted for {in_words(seconds)}, until {until:%Y-%m-%d %H:%M:%S} UTC. "
        "Its checks still run."
    )


@contextmanager
def _open_for_change(project: Path | None) -> Iterator[tuple[Home, LastGood]]:
    """Opens a project's state for a change. It reads what it can, so that a broken project can be muted too."""
    root = project_root(project)
    if not (files := LastGood(root)).flow_files:
        refuse(f"there are no flows in {root / 'flows'}; pass the project's folder to --project")
    try:
        home = Home(home_of(root))
        home.create()
        yield home, files
    except (SecretUnavailable, *STORAGE_ERRORS) as error:
        refuse(f"nothing was changed: {error}")


def target_of(
    home: Home, files: LastGood, name: str | None, profile: str | None, tag: str | None, everything: bool
) -> tuple[str, Kind]:
    if sum(map(bool, (name, profile, tag, everything))) != 1:
        refuse("name exactly one of these: a flow, a check, --profile NAME, --tag NAME or --all")
    if everything:
        return "", "all"
    known, written = _known(home, files), str(name or profile or tag).strip()
    spellings: dict[Kind, str] = {
        "check": written,
        "flow": name_of(written),
        "profile": name_of(written),
        "tag": written.lower(),
    }
    kinds: list[Kind] = ["profile"] if profile else ["tag"] if tag else [*spellings]
    if name and "/" in written and written.partition("/")[0] in known["flow"]:  # or billing/acme would mute all of acme
        kinds = ["check"]
    found = [kind for kind in kinds if spellings[kind] in known[kind]]
    if found == ["profile", "tag"]:
        refuse(f"`{written}` is both a profile and a tag; write --profile {written} or --tag {written}")
    if not found:
        wanted = kinds[0] if len(kinds) == 1 else "flow"
        otherwise = "" if known[wanted] else f"the project has no {wanted}"
        fix = suggest(spellings[wanted], known[wanted], otherwise)
        refuse(f"no {wanted} is named `{spellings[wanted]}`; {fix}")
    return spellings[found[0]], found[0]


def _known(home: Home, files: LastGood) -> dict[Kind, list[str]]:
    flows = [file.flow for file in files.flow_files.values() if file.flow]
    checks = [check for flow in flows for profile in flow.profile for check in flow.check_names(profile)]
    checks += [check_state.check for check_state in check_states(home)]
    known: dict[Kind, list[str]] = {
        "check": [*checks, *(check.partition("[")[0] for check in checks)],
        "flow": [*files.flow_files],
        "profile": [*files.profiles],
        "tag": [tag for flow in flows for tag in flow.tags],
    }
    for mute in mutes.in_force(home, datetime.now(UTC)):  # which can be ended after what it names has gone
        known.setdefault(mute.kind, []).append(mute.name)
    return {kind: sorted(set(names)) for kind, names in known.items()}


def unmute_command(
    name: NameArgument = None,
    profile: ProfileOption = None,
    tag: TagOption = None,
    everything: Annotated[bool, typer.Option("--all", help="End a mute that was made with --all.")] = False,
    project: ProjectOption = None,
) -> None:
    """End a mute, with the name or option that you gave to `mute`. A check that is still failing alerts at once."""
    now = datetime.now(UTC)
    with _open_for_change(project) as (home, files):
        target, kind = target_of(home, files, name, profile, tag, everything)
        was_muted = mutes.unmute(home, target, now, kind)
        others = [mutes.in_words(mute.name, mute.kind) for mute in mutes.in_force(home, now)]
    what = mutes.in_words(target, kind)
    typer.echo(f"{what} is no longer muted." if was_muted else f"{what} was not muted.")
    if others:
        typer.echo(f"Still muted: {', '.join(others)}.")


def ack_command(
    check: CheckArgument,
    why: Annotated[
        str, typer.Option("--why", "--reason", metavar="TEXT", help="A note on what you know or are doing.")
    ] = "",
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who acknowledges. Default: your username on this machine.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Acknowledge an open incident. Its reminders stop, but you still get the alert when it recovers.

    PagerDuty is told of the ack. No other channel gets a message about it.
    """
    ack = Ack(at=datetime.now(UTC), by=(by or _own_name()).strip(), reason=why.strip())
    with _open_for_change(project) as (home, files):
        incidents = {incident.check: incident for incident in open_episodes(home)}
        if not (named := matching(check.strip(), incidents)):
            others = (
                f"these checks have an open incident:  {', '.join(list(incidents)[:20])}"
                if incidents
                else "no other check has one"
            )
            refuse(f"`{check}` has no open incident; {others}")
        ids = {incidents[name].id for name in named}
        try:
            for id in ids:
                acknowledge(home, id, ack)
        except ValueError as error:
            refuse(str(error))
    covered = ", ".join(name for name, incident in incidents.items() if incident.id in ids)
    typer.echo(printable(f"Acknowledged by {ack.by}: {covered}. Reminders stop, and the recovery will be sent."))

    from monitor.alerts.why import told_of_ack

    if pagers := told_of_ack(home, files.root, ids):
        typer.echo(printable(f"The watcher will tell PagerDuty, through {listed(pagers)}, and no other channel."))
    elif pagers is None:
        typer.echo("The watcher will tell PagerDuty, if that was alerted, and no other channel.")
    else:
        typer.echo("Nobody gets a message about this ack.")
    typer.echo("Your colleagues can see it in `synthmon status` and on the dashboard.")


def _own_name() -> str:
    with suppress(KeyError, OSError):  # a container's user may have none
        return getpass.getuser()
    return "unknown"


def why_command(
    check: CheckArgument,
    limit: Annotated[int, typer.Option(min=1, help="How many of the check's latest incidents to show.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each check.")] = False,
    project: ProjectOption = None,
) -> None:
    """Explain which alerts were sent for a check and to whom, and why others were not sent."""
    from monitor.alerts.project_files import CheckRef, ProjectFiles
    from monitor.alerts.why import incidents_of, reasons
    from monitor.store.store import awaits_watcher
    from monitor.web.status import process_of

    with open_history(project) as (live, history):
        home, files = Home(live.project.home), ProjectFiles(live.project.root)
        watcher = process_of(home, "watcher", datetime.now(UTC))
        faults = [fault.description for fault in open_faults(home)]
        for name in checks_named([check.strip()], live, history):
            # These are read in the order in which a run moves, so that it is found in the queue or in the state.
            last = history.latest(name)
            is_queued = last is not None and awaits_watcher(home, last.run_id)
            state = next((state for state in check_states(home) if state.check == name), None)
            named = CheckRef(last.flow, last.profile) if last else files.checks.get(name, CheckRef(name, ""))
            now = list(reasons(state, last, files.policy(name, named), is_queued=is_queued, watcher_runs=watcher.alive))
            incidents = incidents_of(home, name, state, limit)
            if as_json:
                suppressed = [{"stage": stage, "text": text} for stage, text in now]
                dumped = [incident.model_dump(mode="json") for incident in incidents]
                typer.echo(json.dumps({"check": name, "now": suppressed, "incidents": dumped, "faults": faults}))
                continue
            ran = f"{verdict_of(last.verdict, last.cause)} at {when(last.started_at)} UTC" if last else "not run yet"
            typer.echo(printable(f"{name}: {ran}"))
            for _, text in now:
                typer.echo(printable(f"Now: {text}."))
            for incident in incidents:
                _print(incident)
            typer.echo("" if incidents else "It has had no incident, so nothing was sent.\n")
    for fault in [] if as_json else faults:
        typer.echo(printable(f"MONITOR ERROR: {fault}"))


def _print(incident: "IncidentEntries") -> None:
    end = f"until {when(incident.until)}" if incident.until else "and still open"
    shared = f", with {len(incident.checks)} checks" if len(incident.checks) > 1 else ""
    typer.echo(f"\nIncident {incident.id}: {incident.headline} from {when(incident.since)} {end}{shared}")
    rows = [(when(row.at), row.status, row.stage, row.to or "-", row.text) for row in incident.entries]
    if rows:
        print_table(("TIME (UTC)", "STATUS", "STAGE", "TO", "WHAT"), rows)
    else:
        typer.echo("Nothing was sent: the incident ended before the watcher could send an alert.")
