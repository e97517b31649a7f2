"""An event in a few words: what its subject line says, and what it is grouped by."""

from dataclasses import dataclass

from monitor.domain.verdict import Verdict
from monitor.store.events import Event, Fault, Reason
from monitor.store.incidents import OVERDUE, State

RECOVERED = "RECOVERED"
HEADLINES: dict[State, str] = {  # the gravest first
    Verdict.UNHEALTHY: "DOWN",
    OVERDUE: "OVERDUE",
    Verdict.INCONCLUSIVE: "MONITOR ERROR",
    Verdict.BLOCKED: "BLOCKED",
    Verdict.DEGRADED: "DEGRADED",
}


@dataclass(frozen=True)
class Gist:
    identity: str  # of the check or the fault
    name: str
    headline: str
    cause: str | None
    site: str | None = None  # None when the site has no part in it


def gist_of(event: Event) -> Gist:
    about, recovered = event.about, event.reason == Reason.RECOVERED
    if isinstance(about, Fault):
        return Gist(about.key, "monitor", RECOVERED if recovered else HEADLINES[Verdict.INCONCLUSIVE], about.cause)
    incident = about.incident or (about.told.incident if about.told else None)
    assert incident, "an event is about an incident that is open, or one that people were told of"
    overdue = incident.verdict == OVERDUE
    cause = incident.cause or (OVERDUE if recovered else None)
    headline = RECOVERED if recovered else HEADLINES[incident.verdict]
    return Gist(about.check, about.check, headline, cause, None if overdue else about.site or about.profile)
