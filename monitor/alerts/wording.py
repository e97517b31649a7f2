"""Writes what a notice says, as plain text in short lines with the diagnosis first."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from monitor.alerts.checks import failure_rate_in_words
from monitor.alerts.context import Context
from monitor.alerts.incidents import is_warning
from monitor.alerts.notice import EvidenceLinks, Notice, Update, facts, moment, one_line, paragraphs, subject_line
from monitor.domain.result import Result
from monitor.domain.text import in_words
from monitor.domain.verdict import Verdict
from monitor.store.incidents import OVERDUE, CheckState, Episode, Fault, Incident, LastNotice, Notification, Reason

LinksFor = Callable[[Notification], EvidenceLinks | None]

_HEADLINES = {
    Verdict.UNHEALTHY: "DOWN",
    OVERDUE: "OVERDUE",
    Verdict.INCONCLUSIVE: "MONITOR ERROR",
    Verdict.BLOCKED: "BLOCKED",
    Verdict.DEGRADED: "DEGRADED",
}
_GRAVEST_FIRST = ["DOWN", "FLAPPING", *list(_HEADLINES.values())[1:], "CLOSED", "RECOVERED"]
_HOW_THEY_LEFT = {
    "passing": "Passing again",
    "not run": "Not run since",
    "failing": "Failing for a different reason",
    "removed": "No longer checked",
}
_LONGEST_DESCRIPTION = 2000
_MOST_LISTED = 200  # checks in one notice
_TO_THE_SECOND = 120  # seconds; from there on, a span is in whole minutes


@dataclass(frozen=True)
class NoticeItem:
    """Holds a notification, with its incident as that stands when the notice is written."""

    row: Notification
    incident: Incident
    exposed: tuple[str, ...]  # the checks that would join it

    @classmethod
    def of(cls, context: Context, row: Notification) -> Self:
        incident = context.state.incidents[row.incident]
        points = set() if row.until or is_warning(incident) else set(incident.points_of_failure)
        exposed = (
            name
            for name, check in (context.state.checks.items() if points else ())
            if not check.episode and check.enabled and name not in incident.checks
            if check.site in points or (context.policy(check).signs_in and context.policy(check).account in points)
        )
        return cls(row.model_copy(), incident.model_copy(update={"checks": dict(incident.checks)}), tuple(exposed))

    @property
    def names(self) -> list[str]:
        """These are the checks that it is about. While the incident lasts, the quoted one comes first."""
        about, checks = self.row.about, self.incident.checks
        if not isinstance(about, CheckState):
            return [about.name if about else ""]
        if self.row.until:
            return [name for name, part in checks.items() if part != "failing"] or list(checks)
        return list(dict.fromkeys([about.check, *(name for name, part in checks.items() if part == "open")]))


def headline_of(row: Notification) -> str:
    if row.reason in (Reason.RECOVERED, Reason.CLOSED, Reason.ACKNOWLEDGED):
        return row.reason.upper()
    return level_in_words(row.about.episode if isinstance(row.about, CheckState) else None)


def level_in_words(level: Episode | LastNotice | None) -> str:
    return "FLAPPING" if level and level.flapping else _HEADLINES[level.verdict if level else Verdict.INCONCLUSIVE]


def cause_of(row: Notification) -> str | None:
    if isinstance(row.about, Fault):
        return row.about.cause
    if row.about and row.about.episode:
        return row.about.episode.cause
    return (row.before and row.before.cause) or OVERDUE


def compose(items: Sequence[NoticeItem], links_for: LinksFor) -> Notice:
    """Writes one notice for several notifications: the first in full, and the others in brief."""
    first, row, links = items[0], items[0].row, links_for(items[0].row)
    others = [_brief(other.row, links_for(other.row)) for other in items[1:_MOST_LISTED]]
    is_shared_end = row.until is not None and len(first.incident.checks) > 1
    body = paragraphs(
        *(_shared_end(first) if is_shared_end else [_description(row), _change(first), _failure_rate(row)]),
        f"The same goes for {len(items) - 1} more, listed at the end." if others else None,
        f"Report:\n{links.report}" if links and links.report else None,
        *(_details(first, row.about) if isinstance(row.about, CheckState) and not is_shared_end else []),
        _acknowledgement(first),
        *([f"Evidence:\n{links.location}", *(f"{label}:\n{url}" for label, url in links.links)] if links else []),
        links.remark if links else None,
        *(part for item in items[:_MOST_LISTED] if not row.until for part in _sharing(item, is_first=item is first)),
        *others,
        f"And {len(items) - _MOST_LISTED} more." if len(items) > _MOST_LISTED else None,
    )
    tail = {Reason.RECOVERED: f"was {cause_of(row)}", Reason.CLOSED: "no longer checked"}.get(row.reason, cause_of(row))
    names = tuple(dict.fromkeys(name for item in items for name in item.names))
    updates = tuple(_update(item, links if item is first else None) for item in items)
    return Notice(
        subject_line(headline_of(row), names, tail), body, links.screenshot if links else None, names, updates
    )


def digest(items: Sequence[NoticeItem], links_for: LinksFor) -> Notice:
    """Writes a backlog as one notice, which says how things stand now and then what happened."""
    newest = {item.row.incident: item for item in items}
    ranked = sorted(newest.values(), key=lambda item: _GRAVEST_FIRST.index(headline_of(item.row)))
    still = [item for item in ranked if not item.row.until]
    failing = {name for item in still for name in item.names}
    recovered = {name for item in ranked for name in item.names} - failing
    lines = [_line(item) for item in items[-_MOST_LISTED:]]
    left_out = f" (the last {len(lines)}; `synthmon history` has the rest)" if len(lines) < len(items) else ""
    body = paragraphs(
        f"This digest replaces {len(items)} alerts. Still failing: {len(failing)}. Recovered: {len(recovered)}.",
        *(f"{headline_of(item.row)}\n{_brief(item.row, links_for(item.row))}" for item in still[:_MOST_LISTED]),
        *(part for item in still[:_MOST_LISTED] for part in _sharing(item, is_first=False)),
        "\n".join([f"What happened{left_out}:", *lines]),
    )
    headline, links = headline_of(ranked[0].row), links_for(ranked[0].row)
    names = tuple(dict.fromkeys(name for item in ranked if headline_of(item.row) == headline for name in item.names))
    subject = subject_line(headline, names, f"digest of {len(items)} alerts")
    return Notice(
        subject, body, links.screenshot if links else None, names, tuple(_update(item, None) for item in items)
    )


def _update(item: NoticeItem, links: EvidenceLinks | None) -> Update:
    row, incident = item.row, item.incident
    check = row.about if isinstance(row.about, CheckState) else None
    result, level = check.latest if check else None, (check and check.episode) or row.before
    signed = dict(links.links) if links else {}
    named = {
        "report": links.report if links and "://" in (links.report or "") else None,
        "screenshot": signed.get("Screenshot"),
        "result": signed.get("Full result"),
        "console": signed.get("AWS console"),
        "runbook": result and result.runbook,
    }
    verdict = result.verdict if result and row.until else level.verdict if level else Verdict.INCONCLUSIVE
    return Update(
        id=row.id.partition(" ")[0].partition(">")[0],
        incident=incident.id,
        pages=row.pages,
        event=row.reason.value,  # type: ignore[arg-type]
        headline=headline_of(row),
        check=check.check if check else None,
        checks=tuple(item.names) if check else (),
        verdict=verdict,
        cause=cause_of(row),
        run_id=result.run_id if result else None,
        since=incident.since,
        until=row.until,
        at=row.at,
        links={name: link for name, link in named.items() if link},
    )


def _description(row: Notification) -> str:
    about = row.about
    if not isinstance(about, CheckState):
        text = (about.over if row.until else about.description) if about else None
    elif row.reason == Reason.CLOSED:
        text = (
            "This check was renamed, removed, disabled or unscheduled, so its incident is closed. It has not recovered."
        )
    elif about.latest and not about.overdue:
        text = about.latest.health_description
    else:
        text = "This check has stopped running, so an outage would go unnoticed. See if `synthmon daemon` is up."
    return one_line(text or "", _LONGEST_DESCRIPTION)


def _change(item: NoticeItem) -> str | None:
    """Says how this notice follows from the one before it."""
    row, since = item.row, item.incident.since
    if not row.before or row.reason == Reason.ACKNOWLEDGED:
        return None
    if isinstance(row.about, Fault):
        return f"Reminder: this began at {moment(since)}." if row.reason == Reason.REMINDER else None
    was = level_in_words(row.before)
    if row.reason == Reason.REMINDER:
        return f"Reminder: still {headline_of(row)}, {_span(since, row.at)} after it began."
    if row.reason == Reason.RECOVERED and row.about and row.about.passes > 1:
        return f"It has settled: {row.about.passes} runs in a row have passed since {moment(row.until)}. It was {was}."
    if row.reason == Reason.RECOVERED:
        return f"Recovered after {_span(since, row.until or row.at)}. It was {was}."
    return f"Until now this was {was}."


def _failure_rate(row: Notification) -> str | None:
    about = row.about
    if not isinstance(about, CheckState) or not about.episode or about.overdue:
        return None
    if about.unsteady:
        return f"The problem keeps coming back: {failure_rate_in_words(about.recent)}."
    return f"Its last {about.degraded_runs} runs were all degraded." if about.degraded_runs > 1 else None


class _SharedCause(NamedTuple):
    failing: str  # follows "These 3 checks"
    recovered: str


def _shared_cause(incident: Incident) -> _SharedCause:
    if incident.origin:
        return _SharedCause(f"fail at {incident.origin}", f"{incident.origin} works again.")
    if OVERDUE in incident.points_of_failure:
        return _SharedCause("have stopped running", "These checks run again.")
    if is_warning(incident):
        return _SharedCause("are degraded in the same way", "These checks are no longer degraded.")
    return _SharedCause("fail in the same account's login", "Signing in works again.")


def _shared_end(item: NoticeItem) -> list[str | None]:
    row, incident = item.row, item.incident
    closed = "Its checks are no longer in the project, so this incident is closed. It has not recovered."
    first = closed if row.reason == Reason.CLOSED else _shared_cause(incident).recovered
    ended = (row.reason == Reason.RECOVERED and incident.cleared_at) or row.until or row.at
    parts = {
        label: [name for name, how in incident.checks.items() if how == part] for part, label in _HOW_THEY_LEFT.items()
    }
    return [
        one_line(first, _LONGEST_DESCRIPTION),
        f"{row.reason.capitalize()} after {_span(incident.since, ended)}. It was {level_in_words(row.before)}.",
        *(_listed(label, names) for label, names in parts.items()),
        facts({"Began": moment(incident.since), "Ended": moment(ended), "Incident": incident.id}),
    ]


def _sharing(item: NoticeItem, *, is_first: bool) -> list[str | None]:
    incident, names = item.incident, item.names
    joining = "If these checks fail in the same way, they join this incident with no further alert"
    return [
        _listed(f"These {len(names)} checks {_shared_cause(incident).failing}", names) if len(names) > 1 else None,
        _listed(joining, item.exposed) if is_first else None,
    ]


def _acknowledgement(item: NoticeItem) -> str | None:
    if not isinstance(about := item.row.about, CheckState):
        return None
    if about.ack:
        return facts({"Acknowledged by": about.ack.in_words()})
    if item.row.reason == Reason.REMINDER:
        return facts({"To stop these reminders": f"synthmon ack {shlex.quote(about.check)}"})
    return None


def _details(item: NoticeItem, check: CheckState) -> list[str]:
    result, row = check.latest, item.row
    paused = {"Paused until": _pause(row, check)}
    if result is None or check.overdue:
        times = {"Last run": moment(check.heard_at), "Last pass": moment(check.last_pass)}
        return [facts({"Check": check.check, "Site": check.site, "Schedule": check.schedule}), facts(times)]
    about = facts({"Check": check.check, "Site": result.site, "About": result.description})
    if not check.episode:
        return [about, facts({"Began": moment(item.incident.since), "Passed": moment(row.until), "Run": result.run_id})]
    times = {"Since": moment(check.episode.since)}
    if check.failures and not result.verdict.ok:
        times = {"Failing since": moment(check.failing_since), "Last pass": moment(check.last_pass)}
    run = {"Run": result.run_id, "Trace": result.trace_id, "Runbook": result.runbook}
    locations = {f"From {location.name}": location.in_words() for location in result.locations}
    return [facts(_step(result)), facts(locations), about, facts({**times, **paused, **run})]


def _pause(row: Notification, check: CheckState) -> str | None:
    if check.paused_until and check.paused_until > row.at:
        return f"{moment(check.paused_until)}, so nothing is checked before then"
    return None


def _step(result: Result) -> dict[str, str | None]:
    step = result.step_at_fault
    return {
        "Step" if result.verdict.ok else "Failed step": step.name if step else result.failed_step,
        "Expected": step.expected if step else None,
        "Seen": step.seen if step else None,
        "Failed cleanup": next((other.name for other in result.steps if other.failed_cleanup), None),
    }


def _brief(row: Notification, links: EvidenceLinks | None) -> str:
    if not isinstance(about := row.about, CheckState):
        return _description(row)
    if about.overdue or not about.latest:
        return facts({"Check": about.check, "Last run": moment(about.heard_at)})
    return facts(
        {
            "Check": about.check,
            "Result": _description(row),
            "Run": about.latest.run_id,
            "Trace": about.latest.trace_id,
            "Failure rate": failure_rate_in_words(about.recent) if about.unsteady else None,
            "Paused until": _pause(row, about),
            "Runbook": about.latest.runbook,
            "Evidence": links.location if links else None,
        }
    )


def _line(item: NoticeItem) -> str:
    row, names = item.row, item.names
    text = f"{'still ' if row.reason == Reason.REMINDER else ''}{headline_of(row)} {one_line(names[0], 200)}"
    text += f" and {len(names) - 1} more" if len(names) > 1 else ""
    text += f": {cause_of(row)}" if cause_of(row) and not row.until else ""
    if not isinstance(row.about, CheckState) or not row.about.latest or row.about.overdue:
        return f"{moment(row.at)} {text}"
    return f"{moment(row.about.latest.started_at)} {text} (run {row.about.latest.run_id})"


def _span(start: datetime, end: datetime) -> str:
    seconds = max(round((end - start).total_seconds()), 0)
    return in_words(seconds if seconds < _TO_THE_SECOND else seconds // 60 * 60)


def _listed(label: str, checks: Iterable[str]) -> str | None:
    names = [one_line(check, 200) for check in checks]
    rest = [f"and {len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
    lines = [f"- {name}" for name in names[:_MOST_LISTED] + rest]
    return "\n".join([one_line(f"{label}:", 300), *lines]) if names else None
