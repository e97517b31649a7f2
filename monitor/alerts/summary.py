"""An event in a few words: what its subject line says, and what it is grouped by."""

from dataclasses import dataclass

from monitor.domain.verdict import Verdict
from monitor.store.events import Event, Fault, Reason
from monitor.store.incidents import OVERDUE, Incident, IncidentKind

RECOVERED, FLAPPING = "RECOVERED", "FLAPPING"
HEADLINES: dict[IncidentKind, str] = {  # the gravest first
    Verdict.UNHEALTHY: "DOWN",
    OVERDUE: "OVERDUE",
    Verdict.INCONCLUSIVE: "MONITOR ERROR",
    Verdict.BLOCKED: "BLOCKED",
    Verdict.DEGRADED: "DEGRADED",
}
GRAVEST_FIRST = ["DOWN", FLAPPING, *list(HEADLINES.values())[1:], RECOVERED]


@dataclass(frozen=True)
class EventSummary:
    identity: str  # of the check or the fault
    name: str
    headline: str
    cause: str | None
    page: str  # what a pager keeps its own incident under
    site: str | None = None  # None when the site has no part in it


def headline_of(incident: Incident) -> str:
    return FLAPPING if incident.flapping else HEADLINES[incident.verdict]


def is_graver(one: IncidentKind, other: IncidentKind) -> bool:
    return list(HEADLINES).index(one) < list(HEADLINES).index(other)


def summary_of(event: Event) -> EventSummary:
    about, incident, recovered = event.about, event.incident, event.reason == Reason.RECOVERED
    if isinstance(about, Fault):
        headline = RECOVERED if recovered else HEADLINES[Verdict.INCONCLUSIVE]
        return EventSummary(about.key, about.name, headline, about.cause, about.key)
    assert incident, "an event is about an incident that is open, or one that people were told of"
    overdue = incident.verdict == OVERDUE
    cause = incident.cause or (OVERDUE if recovered else None)
    headline = RECOVERED if recovered else headline_of(incident)
    page = (about.told.incident if about.told else incident).shared or about.check
    return EventSummary(
        about.check, about.check, headline, cause, page, None if overdue else about.site or about.profile
    )
