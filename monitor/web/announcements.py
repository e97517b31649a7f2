"""Carries out what the owner says on the status page, for `synthmon announce` and for the dashboard.

Each action returns a sentence on what it did, and raises ValueError to refuse.
"""

import re
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime

from monitor.config.settings import StatusPage
from monitor.domain.options import suggest
from monitor.domain.text import listed, same_label, when
from monitor.store import public_record
from monitor.store.database import transaction
from monitor.store.home import Home
from monitor.store.public_record import Announcement, IncidentRecord, Kind, Maintenance, ServiceRecord, new_id
from monitor.web.status import process_of

LONGEST_TEXT = 2000
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Announcer:
    def __init__(self, db: sqlite3.Connection, now: datetime) -> None:
        self._db, self._now = db, now.timestamp()
        self._record = public_record.read(db)
        self._names = {service.id: service.name for service in self._record.on_page}

    def update(self, which: str, text: str) -> str:
        """Posts on an incident or a maintenance."""
        event = self._event(which)
        self._say(event.id, "update", text, needs_text=True)
        return f"The update is posted on {self._in_words(event)}."

    def withdraw(self, which: str, text: str) -> str:
        if not isinstance(incident := self._event(which), IncidentRecord):
            raise ValueError(f"{incident.id} is a maintenance window and not an incident; cancel it instead")
        self._say(incident.id, "withdrawn", text)
        still = " The service is unknown while the check goes on failing." if incident.is_open else ""
        is_outage = incident.trouble == "outage"
        effect = f" Its time now counts as unobserved.{still}" if is_outage else ""
        return f"Withdrawn: {self._in_words(incident)}.{effect}"

    def plan(self, names: Sequence[str], since: datetime, until: datetime, text: str) -> str:
        """Announces maintenance of some services, or of all. It never begins before now."""
        ids = list(dict.fromkeys(self._service(name).id for name in names)) or list(self._names)
        start = max(since.timestamp(), self._now)
        planned = Maintenance(new_id(), start, until.timestamp(), ids)
        with transaction(self._db):
            self._say(planned.id, "announced", text, needs_text=True)
            public_record.add_maintenance(self._db, planned)
            public_record.cover_flows(self._db, planned, self._record, self._now)
        period = f"from {when(datetime.fromtimestamp(start, UTC))} until {when(until)} UTC"
        late = " It begins now, since maintenance cannot change the past." if since.timestamp() < start else ""
        _, shared = self._record.flows_under(planned)
        but = f", except those of {listed(sorted(shared))}, which another service uses too" if shared else ""
        return f"Announced: {self._in_words(planned)}, {period}.{late} Alerts are muted for that time{but}."

    def cancel(self, which: str, text: str) -> str:
        """Cancels a maintenance, or ends it now if it has begun."""
        if not isinstance(planned := self._event(which, only_maintenance=True), Maintenance):
            raise ValueError(f"{planned.id} is an incident, which ends when its checks pass; you can withdraw it")
        if planned.is_cancelled or planned.until <= self._now:
            raise ValueError(f"{self._in_words(planned)} is already {'cancelled' if planned.is_cancelled else 'over'}")
        has_begun = planned.since < self._now
        with transaction(self._db):
            self._say(planned.id, "ended" if has_begun else "cancelled", text)
            public_record.end_maintenance(self._db, planned.id, self._now)
        return f"{('Ended' if has_begun else 'Cancelled')}: {self._in_words(planned)}. It no longer mutes alerts."

    def _say(self, about: str, kind: Kind, text: str, *, needs_text: bool = False) -> None:
        text = _UNPRINTABLE.sub(" ", "\n".join(text.splitlines())).strip()
        if needs_text and not text:
            raise ValueError("there is no text; write what your customers should read")
        if len(text) > LONGEST_TEXT:
            raise ValueError(f"the text has {len(text):,} characters, but the limit is {LONGEST_TEXT:,}")
        public_record.announce(self._db, Announcement(about, kind, self._now, text))

    def _service(self, name: str, otherwise: str = "") -> ServiceRecord:
        services = self._record.on_page
        found = [service for service in services if name.strip() in (service.name, service.id)]
        found = found or [service for service in services if same_label(service.name, name)]
        if len(found) != 1:
            names = list(self._names.values())
            fix = suggest(name, names, f"the services are {listed(names)}")
            raise ValueError(f"no service is named `{name}`{otherwise}; {fix}")
        return found[0]

    def _event(self, which: str, *, only_maintenance: bool = False) -> IncidentRecord | Maintenance:
        """Finds an incident or a maintenance by its id. A service's name stands for the one that it has open."""
        record = self._record
        events: list[IncidentRecord | Maintenance] = [*record.incidents, *record.maintenance]
        if event := next((event for event in events if event.id == which.strip().lower()), None):
            if isinstance(event, IncidentRecord) and record.is_withdrawn(event):
                raise ValueError(f"{self._in_words(event)} has been withdrawn")
            return event
        service = self._service(which, ", and nothing has that id")
        incidents = [row for row in record.incidents if row.service == service.id and row.is_open]
        coming = [row for row in record.maintenance if service.id in row.services and not row.is_cancelled]
        events = [] if only_maintenance else [row for row in incidents if not record.is_withdrawn(row)]
        events = events or [row for row in coming if row.since <= self._now < row.until]
        events = events or [row for row in coming if row.until > self._now]
        if len(events) == 1:
            return events[0]
        wanted = "maintenance to come" if only_maintenance else "open incident or maintenance"
        how_many = "more than one" if events else "no"
        raise ValueError(f"{service.name} has {how_many} {wanted}; give an id from `synthmon announce list`")

    def _in_words(self, event: IncidentRecord | Maintenance) -> str:
        kind, ids = ("maintenance", event.services) if isinstance(event, Maintenance) else ("incident", [event.service])
        names = [service.name for service in self._record.services if service.id in ids]
        return f"{kind} {event.id} of {listed(names)}"


def how_it_is_published(page: StatusPage, home: Home, now: datetime) -> str:
    if not page.s3_uri:
        return "It is public once `synthmon status-page` next writes the page."
    if process_of(home, "watcher", now).alive:
        return "The watcher will publish it within seconds."
    return "No watcher is running, so it is not public until one starts."
