"""What a notice says: plain text in short lines, the diagnosis first."""

import shlex
from collections.abc import Callable, Sequence

from monitor.domain.result import Result
from monitor.store.events import Event, Fault, Reason
from monitor.store.incidents import OVERDUE, Standing
from monitor.watcher import flapping
from monitor.watcher.gist import RECOVERED, gist_of, headline_of
from monitor.watcher.notice import (
    MOST_LISTED,
    Evidence,
    Notice,
    facts,
    moment,
    one_line,
    paragraphs,
    span,
    step_at_fault,
    subject_line,
)
from monitor.watcher.shared_news import Roll

EvidenceFor = Callable[[Event], Evidence | None]
_LONGEST_DESCRIPTION = 2000


def compose(events: Sequence[Event], evidence_for: EvidenceFor, rolls: Sequence[Roll] = ()) -> Notice:
    """For events that share a notice: the first in full, the others in brief. `rolls` are of their shared incidents."""
    first, gists = events[0], [gist_of(event) for event in events]
    gist, evidence = gists[0], evidence_for(first)
    if rolls and gist.headline == RECOVERED:
        body = _shared_recovery(events, rolls[0])
    else:
        body = _body(events, evidence, evidence_for, rolls)
    tail = f"was {gist.cause}" if gist.headline == RECOVERED else gist.cause
    names = tuple(dict.fromkeys([*(one.name for one in gists), *(name for one in rolls for name in one.shared.checks)]))
    failing = {one.page: one.headline != RECOVERED for one in gists}
    screenshot = evidence.screenshot if evidence else None
    return Notice(subject_line(gist.headline, names, tail), body, failing, screenshot, names)


def _body(events: Sequence[Event], evidence: Evidence | None, evidence_for: EvidenceFor, rolls: Sequence[Roll]) -> str:
    first = events[0]
    others = [brief(event, evidence_for(event)) for event in events[1:MOST_LISTED]]
    return paragraphs(
        description(first),
        _news(first),
        _failure_rate(first),
        f"The same goes for {len(events) - 1} more, listed at the end." if others else None,
        f"Report:\n{evidence.report}" if evidence and evidence.report else None,
        *(_details(first.about) if isinstance(first.about, Standing) else []),
        _acknowledgement(first),
        *(_evidence(evidence) if evidence else []),
        *(part for roll in rolls for part in roll.while_open()),
        *others,
        f"And {len(events) - MOST_LISTED} more." if len(events) > MOST_LISTED else None,
    )


def _shared_recovery(events: Sequence[Event], roll: Roll) -> str:
    began, ended = roll.shared.first.since, roll.shared.cleared_at or events[0].at
    return paragraphs(
        one_line(roll.headline_when_over(), _LONGEST_DESCRIPTION),
        f"Recovered after {span(began, ended)}. It was {headline_of(roll.shared.first)}.",
        *roll.when_over(event.about for event in events if isinstance(event.about, Standing)),
        facts({"Began": moment(began), "Passed": moment(ended)}),
        _acknowledgement(events[0]),
    )


def _failure_rate(event: Event) -> str | None:
    if not isinstance(about := event.about, Standing) or not about.flapping or not about.incident:
        return None
    quiet = " You will hear again when it settles." if about.incident.flapping else ""
    return f"It keeps changing: {flapping.in_words(about.flapping)}.{quiet}"


def _acknowledgement(event: Event) -> str | None:
    if event.ack:
        return facts({"Acknowledged by": event.ack.in_words()})
    if event.reason == Reason.REMINDER and isinstance(event.about, Standing):
        return facts({"To stop these reminders": f"synthmon ack {shlex.quote(event.about.check)}"})
    return None


def description(event: Event) -> str:
    about = event.about
    if isinstance(about, Fault):
        text = about.over if about.over and event.reason == Reason.RECOVERED else about.description
    elif about.latest and not _overdue(about):
        text = about.latest.health_description
    else:
        text = "This check has stopped running, so an outage would go unnoticed. See if `synthmon daemon` is up."
    return one_line(text, _LONGEST_DESCRIPTION)


def brief(event: Event, evidence: Evidence | None) -> str:
    if isinstance(about := event.about, Fault):
        return description(event)
    if _overdue(about) or not about.latest:
        return facts({"Check": about.check, "Last run": moment(about.heard_at)})
    return facts(
        {
            "Check": about.check,
            "Result": description(event),
            "Run": about.latest.run_id,
            "Trace": about.latest.trace_id,
            "Failure rate": flapping.in_words(about.flapping) if about.flapping else None,
            "Runbook": about.latest.runbook,
            "Evidence": evidence.location if evidence else None,
        }
    )


def _news(event: Event) -> str | None:
    """How this notice follows from the one before it."""
    about = event.about
    if isinstance(about, Fault):
        return f"Reminder: this began at {moment(about.seen_at)}." if event.reason == Reason.REMINDER else None
    if not about.told:
        return None
    was, since = headline_of(about.told.incident), about.told.incident.since
    if event.reason == Reason.RECOVERED and about.told.incident.flapping:
        return f"It has settled, and has passed since {moment(about.passing_since)}. It was {was}."
    if event.reason == Reason.RECOVERED:
        return f"Recovered after {span(since, about.last_pass or event.at)}. It was {was}."
    if event.reason == Reason.REMINDER:
        return f"Reminder: still {was}, {span(since, event.at)} after it began."
    return f"Until now this was {was}."


def _details(standing: Standing) -> list[str]:
    result, incident = standing.latest, standing.incident
    if result is None or _overdue(standing):
        times = {"Last run": moment(standing.heard_at), "Last pass": moment(standing.last_pass)}
        return [facts({"Check": standing.check, "Site": standing.site, "Schedule": standing.schedule}), facts(times)]
    check = facts({"Check": standing.check, "Site": result.site, "About": result.description})
    if incident is None:
        began = standing.told.incident.since if standing.told else None
        return [check, facts({"Began": moment(began), "Passed": moment(result.started_at), "Run": result.run_id})]
    times = {"Since": moment(incident.since)}
    if not result.verdict.ok:
        times = {"Failing since": moment(standing.failing_since), "Last pass": moment(standing.last_pass)}
    run = {"Run": result.run_id, "Trace": result.trace_id, "Runbook": result.runbook}
    return [facts(_step(result)), facts(_locations(result)), check, facts({**times, **run})]


def _step(result: Result) -> dict[str, str | None]:
    step = step_at_fault(result)
    return {
        "Step" if result.verdict.ok else "Failed step": step.name if step else result.failed_step,
        "Expected": step.expected if step else None,
        "Seen": step.seen if step else None,
        "Failed cleanup": next((one.name for one in result.steps if one.failed_cleanup), None),
    }


def _locations(result: Result) -> dict[str, str | None]:
    return {f"From {one.name}": one.in_words() for one in result.locations}


def _evidence(evidence: Evidence) -> list[str | None]:
    return [f"Evidence:\n{evidence.location}", *(f"{label}:\n{url}" for label, url in evidence.links), evidence.remark]


def _overdue(standing: Standing) -> bool:
    return standing.incident is not None and standing.incident.verdict == OVERDUE
