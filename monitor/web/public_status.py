"""Works out what the status page shows, from its record alone.

The page has names and words that the owner chose, states and times, and nothing else.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from monitor.store.public_record import CheckRecord, IncidentRecord, Kind, Record, ServiceRecord, Span, Trouble
from monitor.web.timeline import covers, merged, seconds_in, within, without

DAYS = 90
State = Literal["outage", "partial outage", "degraded", "unknown", "maintenance", "operational"]
_DAY = timedelta(days=1)


class PublicUptime(BaseModel):
    uptime: float | None
    down_seconds: int
    observed_seconds: int
    unobserved_seconds: int  # blocked time too, since why the monitor could not look is no business of the public's
    degraded_seconds: int  # which count as up
    maintenance_seconds: int


class Day(PublicUptime):
    day: date


class Update(BaseModel):
    id: str
    kind: Kind
    at: datetime
    text: str


class PublicIncident(BaseModel):
    id: str
    state: Trouble
    since: datetime
    until: datetime | None
    last_seen: datetime
    seconds: int  # for which it was observed
    updates: list[Update]  # newest first


class Service(PublicUptime):
    name: str
    badge: str  # its file, from the page's folder
    state: State
    since: datetime | None  # when its present outage, degradation or maintenance began
    days: list[Day]  # oldest first
    incidents: list[PublicIncident]  # newest first
    withdrawn: list[PublicIncident] = Field(exclude=True)  # only the feed tells of these, to correct itself


class PublicMaintenance(BaseModel):
    id: str
    state: Literal["planned", "under way", "over", "cancelled"]
    services: list[str]
    since: datetime
    until: datetime
    updates: list[Update]  # newest first


class PublicStatus(BaseModel):
    format: int = 1
    title: str
    updated_at: datetime
    stale_at: datetime
    services: list[Service]
    maintenance: list[PublicMaintenance]  # by their start
    id: str = Field(exclude=True)  # the feed's
    old_badges: list[str] = Field(exclude=True)  # of names that the page no longer has

    def incidents(self, *, ongoing: bool) -> list[tuple[Service, PublicIncident]]:
        """Returns the incidents of every service, newest first."""
        found = [(service, incident) for service in self.services for incident in service.incidents]
        chosen = [(service, incident) for service, incident in found if ongoing == (incident.until is None)]
        return sorted(chosen, key=lambda pair: pair[1].since, reverse=True)


def public_status(record: Record, title: str, stale_after: float, now: datetime) -> PublicStatus:
    services, updated_at = [_service(record, service, now) for service in record.on_page], now.replace(microsecond=0)
    badges = {path for service in record.services for path in service.badges}
    return PublicStatus(
        title=title,
        updated_at=updated_at,
        stale_at=updated_at + timedelta(seconds=stale_after),
        services=services,
        maintenance=_maintenance(record, now),
        id=record.services[0].id if record.services else "",
        old_badges=sorted(badges - {service.badge for service in services}),
    )


def _first_day(now: datetime) -> datetime:
    """The page covers whole UTC days, of which today is the last."""
    return datetime.combine(now.astimezone(UTC).date(), time(), UTC) - (DAYS - 1) * _DAY


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class _Check:
    """Holds what the public is told of one check, with maintenance and withdrawn incidents taken out."""

    def __init__(self, name: str, check: CheckRecord, record: Record, service: ServiceRecord) -> None:
        spells: dict[str, list[Span]] = {"outage": [], "degraded": [], "withdrawn": []}
        self._trouble: Trouble | None = None
        for incident in record.incidents:
            is_withdrawn = record.is_withdrawn(incident)
            if incident.service != service.id or (is_withdrawn and incident.trouble == "degraded"):
                continue
            for spell in (spell for spell in incident.spells if spell.check == name):
                spells["withdrawn" if is_withdrawn else incident.trouble].append(Span(spell.since, spell.seen_until))
                self._trouble = incident.trouble if spell.is_open else self._trouble
        self.is_present = check.settings is not None
        self.windows = merged([*check.windows, *record.windows_of(service)])
        # A failure that was the monitor's mistake does not show that the site worked, so its time is unobserved.
        holes = merged([*self.windows, *spells["withdrawn"]])
        self.known, self.down = without(check.known, holes), without(check.down, holes)
        self.degraded = spells["degraded"]
        self.gaps = without(check.counted, merged([*self.known, *self.windows]))

    def state(self, now: float) -> State:
        if covers(self.windows, now):
            return "maintenance"
        return (self._trouble or "operational") if covers(self.known, now) else "unknown"


class _Figures:
    """A service is down while any of its checks is, and otherwise unobserved while any of them is."""

    def __init__(self, checks: Sequence[_Check]) -> None:
        self._down = merged(span for check in checks for span in check.down)
        seen = merged(span for check in checks for span in check.known)
        self._known = merged([*without(seen, merged(span for check in checks for span in check.gaps)), *self._down])
        degraded = merged(
            part for check in checks for span in check.degraded for part in within(check.known, *span[:2])
        )
        self._degraded = without(degraded, self._down)
        self._maintenance = without(merged(span for check in checks for span in check.windows), self._known)

    def of(self, since: datetime, until: datetime) -> PublicUptime:
        start, end = since.timestamp(), until.timestamp()
        parts = self._known, self._down, self._degraded, self._maintenance
        observed, down, degraded, maintenance = (seconds_in(within(spans, start, end), start, end) for spans in parts)
        return PublicUptime(
            uptime=1 - down / observed if observed else None,
            down_seconds=round(down),
            observed_seconds=round(observed),
            unobserved_seconds=round(max(end - start - observed - maintenance, 0)),
            degraded_seconds=round(degraded),
            maintenance_seconds=round(maintenance),
        )


def _service(record: Record, service: ServiceRecord, now: datetime) -> Service:
    own = Record([service], [], record.maintenance, record.announcements)
    own.incidents = [incident for incident in record.incidents if incident.service == service.id]
    checks = [_Check(name, check, own, service) for name, check in service.checks.items()]
    figures, first, moment = _Figures(checks), _first_day(now), now.timestamp()
    incidents, withdrawn = list[PublicIncident](), list[PublicIncident]()
    for incident in sorted(own.incidents, key=lambda incident: incident.since, reverse=True):
        if incident.is_open or incident.seen_until > first.timestamp():
            (withdrawn if record.is_withdrawn(incident) else incidents).append(_incident(record, incident, moment))
    ongoing = [incident for incident in incidents if incident.until is None]
    state = _state({check.state(moment) for check in checks if check.is_present}, has_incident=bool(ongoing))
    if state == "maintenance":
        starts = [_moment(span.start) for check in checks for span in check.windows if covers([span], moment)]
    else:
        starts = [incident.since for incident in ongoing if state.endswith(incident.state)]
    days = (first + number * _DAY for number in range(DAYS))
    return Service(
        name=service.name,
        badge=service.badges[-1],
        state=state,
        since=max(starts, default=None),
        **vars(figures.of(first, now)),
        days=[Day(day=start.date(), **vars(figures.of(start, min(start + _DAY, now)))) for start in days],
        incidents=incidents,
        withdrawn=withdrawn,
    )


def _state(states: set[State], *, has_incident: bool) -> State:
    if "outage" in states:
        return "partial outage" if states & {"operational", "degraded"} else "outage"
    gravest_first: list[State] = ["maintenance", "unknown", "degraded"]
    otherwise: State = "unknown" if has_incident or not states else "operational"
    return next((state for state in gravest_first if state in states), otherwise)


def _updates(record: Record, about: str) -> list[Update]:
    said = reversed(record.announcements.get(about, []))
    return [Update(id=row.id, kind=row.kind, at=_moment(int(row.at)), text=row.text) for row in said]


def _incident(record: Record, incident: IncidentRecord, now: float) -> PublicIncident:
    return PublicIncident(
        id=incident.id,
        state=incident.trouble,
        since=_moment(incident.since),
        until=None if incident.is_open else _moment(incident.seen_until),
        last_seen=_moment(min(incident.seen_until, now) if incident.is_open else incident.seen_until),
        seconds=round(incident.seconds),
        updates=_updates(record, incident.id),
    )


def _maintenance(record: Record, now: datetime) -> list[PublicMaintenance]:
    shown = []
    for planned in record.maintenance:
        since, until = _moment(planned.since), _moment(planned.until)
        names = [service.name for service in record.on_page if service.id in planned.services]
        if names and until > _first_day(now):
            state = "planned" if now < since else "under way" if now < until else "over"
            values = {"id": planned.id, "state": "cancelled" if planned.is_cancelled else state, "services": names}
            times = {"since": since, "until": until, "updates": _updates(record, planned.id)}
            shown.append(PublicMaintenance.model_validate(values | times))
    return shown
