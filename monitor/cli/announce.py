"""The commands about the public status page: `status-page` and `announce`."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.status_files import write_files
from monitor.alerts.status_page import StatusPublisher
from monitor.cli.common import ProjectOption, open_history, print_table, printable, refuse
from monitor.config.live_project import LiveProject
from monitor.domain.text import excerpt, length_of_time, when
from monitor.store import public_record
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.announced_times import period_of
from monitor.web.announcements import Announcer, how_it_is_published
from monitor.web.public_status import PublicStatus, Update

_EXAMPLE = "status_page: {title: Acme, services: {Help desk: [chat]}}"


def status_page_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to. Other files in it are left alone.")],
    project: ProjectOption = None,
) -> None:
    """Write the public status page, with each service's state, 90 days of history, incidents, a feed and badges."""
    with open_history(project) as (live, history):
        status = _publisher(live, history).status(datetime.now(UTC))
    _write(status, out)


def _publisher(live: LiveProject, history: History) -> StatusPublisher:
    """Refuses only a page that was never published. One that was must not stay as it is because of a mistake."""
    mistakes = [problem for problem in live.problems if problem.key.startswith("status_page")]
    if not live.project.settings.status_page.services:
        refuse(mistakes or f"no service is named; add `{_EXAMPLE}` to synthmon.yaml")
    if mistakes and not public_record.read(history.db).services:
        refuse(mistakes)
    for mistake in mistakes:
        typer.echo(str(mistake), err=True)
    return StatusPublisher(Home(live.project.home), ProjectFiles(live.project.root))


def _write(status: PublicStatus, out: Path) -> None:
    try:
        write_files(status, out)
    except OSError as error:
        refuse(f"--out: cannot write to {out} ({error.strerror})")
    for service in status.services:
        typer.echo(printable(f"{service.name}: {service.state}"))
    typer.echo(f"The page is at {out / 'index.html'}")


class Action(StrEnum):
    LIST = "list"
    UPDATE = "update"
    MAINTENANCE = "maintenance"
    CANCEL = "cancel"
    END = "end"
    WITHDRAW = "withdraw"


_USAGE = {  # with the least and the most words that follow the action
    Action.LIST: ("", 0, 0),
    Action.UPDATE: ('ID "TEXT"', 2, 2),
    Action.MAINTENANCE: ('"TEXT" --start TIME --end TIME', 1, 1),
    **dict.fromkeys((Action.CANCEL, Action.END, Action.WITHDRAW), ('ID ["TEXT"]', 1, 2)),
}


def announce_command(
    action: Annotated[Action, typer.Argument(case_sensitive=False, metavar="ACTION")] = Action.LIST,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="ARGUMENTS", help="The action's ID, TEXT or both, as shown above.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--start",
            "--from",
            metavar="TIME",
            help='When the maintenance starts, such as "tomorrow 22:00". Default: now.',
        ),
    ] = None,
    end: Annotated[
        str | None,
        typer.Option(
            "--end",
            "--until",
            "--for",
            metavar="TIME",
            help="When the maintenance ends, such as 23:30, or how long it lasts, such as 2h.",
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="The time zone of those times, such as Europe/Paris. Default: UTC."),
    ] = None,
    service: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A service under maintenance. Repeat the option for more. Default: all."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Afterwards, write the status page to this folder.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Post updates and announce maintenance on the status page.

    `list` shows the page's incidents and maintenance windows. `update ID TEXT` posts an update to one of them.

    `maintenance TEXT` announces a window, during which its services send no alerts. `cancel ID` or `end ID` calls the
    window off.

    `withdraw ID` takes back an incident that was a false alarm.

    TEXT is the message for your customers, in quotes. You can also add one to `cancel`, `end` and `withdraw`. ID is an
    id from `list`, or the name of a service with an open incident or window.
    """
    words, (usage, least, most) = words or [], _USAGE[action]
    if not least <= len(words) <= most:
        refuse(f"write `{f'synthmon announce {action} {usage}'.strip()}`, with any name or text in quotes")
    if action != Action.MAINTENANCE and (start or end or timezone or service):
        refuse("--start, --end, --timezone and --service go only with `announce maintenance`")
    with open_history(project) as (live, history):
        publisher = _publisher(live, history)
        status = publisher.status(datetime.now(UTC))  # so that the newest incident is on record
        if action == Action.LIST:
            _print(status)
        else:
            now = datetime.now(UTC)
            announcer = Announcer(history.db, now)
            try:
                if action == Action.MAINTENANCE:
                    period = period_of(start or "", end or "", timezone or "", now)
                    done = announcer.plan(service or [], *period, words[0])
                else:
                    acts = {Action.UPDATE: announcer.update, Action.WITHDRAW: announcer.withdraw}
                    done = acts.get(action, announcer.cancel)(words[0], "".join(words[1:]))
            except ValueError as error:
                refuse(printable(f"nothing was announced: {error}"))
            typer.echo(printable(done))
            if not out:
                typer.echo(how_it_is_published(live.settings.status_page, Home(live.project.home), now))
        if out:
            _write(publisher.status(datetime.now(UTC)), out)


def _print(status: PublicStatus) -> None:
    def last_said(updates: list[Update]) -> str:
        return excerpt(next((update.text for update in updates if update.text), "-"), 50)

    rows = []
    for service, incident in (*status.incidents(ongoing=True), *status.incidents(ongoing=False)):
        what, length = f"{incident.state}, {'over' if incident.until else 'open'}", length_of_time(incident.seconds)
        rows.append((incident.id, service.name, what, when(incident.since), length, last_said(incident.updates)))
    for event in reversed(status.maintenance):
        what, length = f"maintenance, {event.state}", length_of_time((event.until - event.since).total_seconds())
        rows.append((event.id, ", ".join(event.services), what, when(event.since), length, last_said(event.updates)))
    if rows:
        print_table(("ID", "SERVICE", "WHAT", "FROM (UTC)", "FOR", "LAST SAID"), rows)
    else:
        typer.echo("The page has no incident and no maintenance.")
