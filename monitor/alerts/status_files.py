"""Writes the status page as static files: the page, its JSON, an Atom feed and the badges."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from monitor.domain.text import length_of_time, listed
from monitor.store.files import write_atomically
from monitor.web.public_status import PublicIncident, PublicMaintenance, PublicStatus, Service
from monitor.web.rendering import POLICY, encoded, environment

CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".xml": "application/atom+xml",
}
# A file cannot know that it has stopped being replaced, so the reader's clock decides.
_SCRIPT = (
    "const page = document.body, look = () => page.classList.toggle('stale', "
    "Date.now() > Date.parse(document.getElementById('stale').dataset.at)); look(); setInterval(look, 10000);"
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OUR_BADGE = re.compile(rb'<svg [^>]*text-anchor="middle">\s*<title>[^<]*, as of [\d :-]+ UTC</title>')
_MOST_ENTRIES, _MOST_NAMES = 100, 3
_HEADLINES = {  # the gravest first, for one service and for several
    "outage": ("is down", "are down"),
    "partial outage": ("is partly down", "are partly down"),
    "degraded": ("is degraded", "are degraded"),
    "unknown": ("has not been checked lately", "have not been checked lately"),
    "maintenance": ("is under maintenance", "are under maintenance"),
}


def minute(moment: datetime) -> str:
    """Writes a time as a customer reads it, such as `2 Jan 2027, 14:05 UTC`."""
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC"


class Headline(NamedTuple):
    state: str
    text: str
    since: datetime | None


def _headlines(status: PublicStatus) -> Iterator[Headline]:
    for state, (of_one, of_several) in _HEADLINES.items():
        if services := [service for service in status.services if service.state == state]:
            names = [service.name for service in services]
            if len(names) > _MOST_NAMES + 1:
                names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} other services"]
            since = min((service.since for service in services if service.since), default=None)
            yield Headline(state, f"{listed(names)} {of_several if len(services) > 1 else of_one}", since)


class Entry(NamedTuple):
    """Each event is an entry of its own, since most readers tell only of new ones."""

    at: datetime
    about: str  # the id of an incident or of a maintenance
    event: str
    title: str
    text: str


def _incident_entries(service: Service, incident: PublicIncident) -> Iterator[Entry]:
    what, began = "outage" if incident.state == "outage" else "degradation", minute(incident.since)
    title = f"{service.name} {_HEADLINES[incident.state][0]}"
    if withdrawal := next((update for update in incident.updates if update.kind == "withdrawn"), None):
        text = f"The {what} from {began} was reported by mistake. {withdrawal.text}".strip()
        yield Entry(withdrawal.at, incident.id, "withdrawn", f"{service.name}: a report is withdrawn", text)
        return
    yield Entry(incident.since, incident.id, "began", title, f"The {what} began at {began}.")
    for update in incident.updates:
        yield Entry(update.at, incident.id, update.id, f"{service.name}: an update on the {what}", update.text)
    if incident.until:
        text = f"The {what} from {began} lasted {length_of_time(incident.seconds)}."
        yield Entry(incident.until, incident.id, "ended", f"{service.name}: the {what} is over", text)


def _maintenance_entries(maintenance: PublicMaintenance) -> Iterator[Entry]:
    titles = {"announced": "planned maintenance", "cancelled": "maintenance is cancelled"}
    titles |= {"ended": "maintenance has ended early", "update": "an update on the maintenance"}
    until = "" if maintenance.state == "cancelled" else f" until {minute(maintenance.until)}"
    for update in maintenance.updates:
        text = f"{update.text}\n\nFrom {minute(maintenance.since)}{until}.".strip()
        yield Entry(
            update.at, maintenance.id, update.id, f"{listed(maintenance.services)}: {titles[update.kind]}", text
        )


def _entries(status: PublicStatus) -> list[Entry]:
    """Returns the newest entries, and all that are about something which is not over."""
    entries = [entry for maintenance in status.maintenance for entry in _maintenance_entries(maintenance)]
    for service in status.services:
        for incident in (*service.incidents, *service.withdrawn):
            entries += _incident_entries(service, incident)
    current = {incident.id for _, incident in status.incidents(ongoing=True)}
    current |= {maintenance.id for maintenance in status.maintenance if maintenance.until > status.updated_at}
    entries.sort(reverse=True)
    return [entry for place, entry in enumerate(entries) if place < _MOST_ENTRIES or entry.about in current]


def files_of(status: PublicStatus) -> dict[str, bytes]:
    """Renders the files, by path. The page comes last, so that what it links to is there first."""

    def render(template: str, **values: object) -> str:
        text = environment().get_template(template).render(status=status, minute=minute, **values)
        return _NOT_IN_XML.sub(" ", text)

    def urn(*names: str) -> str:
        return uuid5(NAMESPACE_URL, "/".join([status.id, *names])).urn

    digest = base64.b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    policy = POLICY.format(images="'self' data:", forms="'none'") + f"; script-src 'sha256-{digest}'"
    # An old badge is replaced, since the watcher may not delete from the bucket and other pages may still show it.
    texts = {path: render("badge.svg", name="status", state="not published") for path in status.old_badges}
    texts |= {service.badge: render("badge.svg", name=service.name, state=service.state) for service in status.services}
    texts["status.json"] = status.model_dump_json(indent=1)
    texts["feed.xml"] = render("feed.xml", entries=_entries(status), urn=urn)
    texts["index.html"] = render("status.html", headlines=list(_headlines(status)), policy=policy, script=_SCRIPT)
    return {path: encoded(text) for path, text in texts.items()}


def write_files(status: PublicStatus, folder: Path) -> None:
    """Writes the files to a folder, where a badge of ours that the record does not know is an old one too."""
    (folder / "badges").mkdir(parents=True, exist_ok=True)
    old = set(status.old_badges)
    for path in (folder / "badges").glob("*.svg"):
        with suppress(OSError):
            if _OUR_BADGE.search(path.read_bytes()):
                old.add(f"badges/{path.name}")
    for name, content in files_of(status.model_copy(update={"old_badges": sorted(old)})).items():
        write_atomically(folder / name, content, mode=0o644)
