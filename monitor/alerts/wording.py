"""What a notice says: plain text in short lines, the diagnosis first."""

import shlex
from collections.abc import Callable, Sequence

from monitor.alerts import flapping
from monitor.alerts.notice import (
    MOST_LISTED,
    EvidenceLinks,
    Notice,
    facts,
    moment,
    one_line,
    paragraphs,
    span,
    step_at_fault,
    subject_line,
)
from monitor.alerts.shared_news import SharedIncidentNews
from monitor.alerts.summary import RECOVERED, headline_of, summary_of
from monitor.domain.result import Result
from monitor.store.events import Event, Fault, Reason
from monitor.store.incidents import OVERDUE, CheckState

EvidenceFor = Callable[[Event], EvidenceLinks | None]
_LONGEST_DESCRIPTION = 2000


def compose(events: Sequence[Event], evidence_for: EvidenceFor, rolls: Sequence[SharedIncidentNews] = ()) -> Notice:
    """For events that share a notice: the first in full, the others in brief. `rolls` are of their shared incidents."""
    first, summaries = events[0], [summary_of(event) for event in events]
    summary, evidence = summaries[0], evidence_for(first)
    if rolls and summary.headline == RECOVERED:
        body = _shared_recovery(events, rolls[0])
    else:
        body = _body(events, evidence, evidence_for, rolls)
    tail = f"was {summary.cause}" if summary.headline == RECOVERED else summary.cause
    names = tuple(
        dict.fromkeys([*(one.name for one in summaries), *(name for one in rolls for name in one.shared.checks)])
    )
    failing = {one.page: one.headline != RECOVERED for one in summaries}
    screenshot = evidence.screenshot if evidence else None
    return Notice(subject_line(summary.headline, names, tail), body, failing, screenshot, names)


def _body(
    events: Sequence[Event],
    evidence: EvidenceLinks | None,
    evidence_for: EvidenceFor,
    rolls: Sequence[SharedIncidentNews],
) -> str:
    first = events[0]
    others = [brief(event, evidence_for(event)) for event in events[1:MOST_LISTED]]
    return paragraphs(
        description(first),
        _news(first),
        _failure_rate(first),
        f"The same goes for {len(events) - 1} more, listed at the end." if others else None,
        f"Report:\n{evidence.report}" if evidence and evidence.report else None,
        *(_details(first.about) if isinstance(first.about, CheckState) else []),
        _acknowledgement(first),
        *(_evidence(evidence) if evidence else []),
        *(part for roll in rolls for part in roll.while_open()),
        *others,
        f"And {len(events) - MOST_LISTED} more." if len(events) > MOST_LISTED else None,
    )


def _shared_recovery(events: Sequence[Event], roll: SharedIncidentNews) -> str:
    began, ended = roll.shared.first.since, roll.shared.cleared_at or events[0].at
    return paragraphs(
        one_line(roll.headline_when_over(), _LONGEST_DESCRIPTION),
        f"Recovered after {span(began, ended)}. It was {headline_of(roll.shared.first)}.",
        *roll.when_over(event.about for event in events if isinstance(event.about, CheckState)),
        facts({"Began": moment(began), "Passed": moment(ended)}),
        _acknowledgement(events[0]),
    )


def _failure_rate(event: Event) -> str | None:
    if not isinstance(about := event.about, CheckState) or not about.flapping or not about.incident:
        return None
    quiet = " You will hear again when it settles." if about.incident.flapping else ""
    return f"It keeps changing: {flapping.in_words(about.flapping)}.{quiet}"


def _acknowledgement(event: Event) -> str | None:
    if event.ack:
        return facts({"Acknowledged by": event.ack.in_words()})
    if event.reason == Reason.REMINDER and isinstance(event.about, CheckState):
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


def brief(event: Event, evidence: EvidenceLinks | None) -> str:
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


def _details(check_state: CheckState) -> list[str]:
    result, incident = check_state.latest, check_state.incident
    if result is None or _overdue(check_state):
        times = {"Last run": moment(check_state.heard_at), "Last pass": moment(check_state.last_pass)}
        return [
            facts({"Check": check_state.check, "Site": check_state.site, "Schedule": check_state.schedule}),
            facts(times),
        ]
    check = facts({"Check": check_state.check, "Site": result.site, "About": result.description})
    if incident is None:
        began = check_state.told.incident.since if check_state.told else None
        return [check, facts({"Began": moment(began), "Passed": moment(result.started_at), "Run": result.run_id})]
    times = {"Since": moment(incident.since)}
    if not result.verdict.ok:
        times = {"Failing since": moment(check_state.failing_since), "Last pass": moment(check_state.last_pass)}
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


def _evidence(evidence: EvidenceLinks) -> list[str | None]:
    return [f"Evidence:\n{evidence.location}", *(f"{label}:\n{url}" for label, url in evidence.links), evidence.remark]


def _overdue(check_state: CheckState) -> bool:
    return check_state.incident is not None and check_state.incident.verdict == OVERDUE
