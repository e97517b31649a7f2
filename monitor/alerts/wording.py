"""What a notice says: plain text in short lines, the diagnosis first."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from monitor.alerts.checks import in_words
from monitor.alerts.context import Context
from monitor.alerts.incidents import is_warning
from monitor.alerts.notice import (
    MOST_LISTED,
    EvidenceLinks,
    Notice,
    Update,
    facts,
    moment,
    one_line,
    paragraphs,
    span,
    subject_line,
)
from monitor.domain.result import Result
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
    "failing": "Failing for a cause of its own",
    "removed": "No longer checked",
}
_LONGEST_DESCRIPTION = 2000


@dataclass(frozen=True)
class News:
    """A notification, with its incident as that stands when the notice is written."""

    one: Notification
    incident: Incident
    exposed: tuple[str, ...]  # the checks that would join it

    @classmethod
    def of(cls, context: Context, one: Notification) -> Self:
        incident = context.state.incidents[one.incident]
        points = set() if one.until or is_warning(incident) else set(incident.points_of_failure)
        exposed = (
            name
            for name, check in (context.state.checks.items() if points else ())
            if not check.episode and check.enabled and name not in incident.checks
            if check.site in points or (context.policy(check).signs_in and context.policy(check).account in points)
        )
        return cls(one.model_copy(), incident.model_copy(update={"checks": dict(incident.checks)}), tuple(exposed))

    @property
    def names(self) -> list[str]:
        """Of the checks that it is about, the quoted one first while it lasts."""
        about, checks = self.one.about, self.incident.checks
        if not isinstance(about, CheckState):
            return [about.name if about else ""]
        if self.one.until:
            return [name for name, part in checks.items() if part != "failing"] or list(checks)
        return list(dict.fromkeys([about.check, *(name for name, part in checks.items() if part == "open")]))


def headline_of(one: Notification) -> str:
    if one.reason in (Reason.RECOVERED, Reason.CLOSED, Reason.ACKNOWLEDGED):
        return one.reason.upper()
    return level_in_words(one.about.episode if isinstance(one.about, CheckState) else None)


def level_in_words(level: Episode | LastNotice | None) -> str:
    return "FLAPPING" if level and level.flapping else _HEADLINES[level.verdict if level else Verdict.INCONCLUSIVE]


def cause_of(one: Notification) -> str | None:
    if isinstance(one.about, Fault):
        return one.about.cause
    if one.about and one.about.episode:
        return one.about.episode.cause
    return (one.before and one.before.cause) or OVERDUE


def compose(news: Sequence[News], links_for: LinksFor) -> Notice:
    """For notifications that share a notice: the first in full, the others in brief."""
    first, one, links = news[0], news[0].one, links_for(news[0].one)
    others = [_brief(other.one, links_for(other.one)) for other in news[1:MOST_LISTED]]
    is_shared_end = one.until is not None and len(first.incident.checks) > 1
    body = paragraphs(
        *(_shared_end(first) if is_shared_end else [_description(one), _change(first), _failure_rate(one)]),
        f"The same goes for {len(news) - 1} more, listed at the end." if others else None,
        f"Report:\n{links.report}" if links and links.report else None,
        *(_details(first, one.about) if isinstance(one.about, CheckState) and not is_shared_end else []),
        _acknowledgement(first),
        *([f"Evidence:\n{links.location}", *(f"{label}:\n{url}" for label, url in links.links)] if links else []),
        links.remark if links else None,
        *(part for each in news[:MOST_LISTED] if not one.until for part in _sharing(each, is_first=each is first)),
        *others,
        f"And {len(news) - MOST_LISTED} more." if len(news) > MOST_LISTED else None,
    )
    tail = {Reason.RECOVERED: f"was {cause_of(one)}", Reason.CLOSED: "no longer checked"}.get(one.reason, cause_of(one))
    names = tuple(dict.fromkeys(name for each in news for name in each.names))
    updates = tuple(_update(each, links if each is first else None) for each in news)
    return Notice(
        subject_line(headline_of(one), names, tail), body, links.screenshot if links else None, names, updates
    )


def digest(news: Sequence[News], links_for: LinksFor) -> Notice:
    """A backlog as one notice: how things stand now, then what happened."""
    newest = {each.one.incident: each for each in news}
    ranked = sorted(newest.values(), key=lambda each: _GRAVEST_FIRST.index(headline_of(each.one)))
    still = [each for each in ranked if not each.one.until]
    failing = {name for each in still for name in each.names}
    recovered = {name for each in ranked for name in each.names} - failing
    lines = [_line(each) for each in news[-MOST_LISTED:]]
    left_out = f" (the last {len(lines)}; `synthmon history` has the rest)" if len(lines) < len(news) else ""
    body = paragraphs(
        f"This stands for {len(news)} notices. Still failing: {len(failing)}. Recovered: {len(recovered)}.",
        *(f"{headline_of(each.one)}\n{_brief(each.one, links_for(each.one))}" for each in still[:MOST_LISTED]),
        *(part for each in still[:MOST_LISTED] for part in _sharing(each, is_first=False)),
        "\n".join([f"What happened{left_out}:", *lines]),
    )
    headline, links = headline_of(ranked[0].one), links_for(ranked[0].one)
    names = tuple(dict.fromkeys(name for each in ranked if headline_of(each.one) == headline for name in each.names))
    subject = subject_line(headline, names, f"digest of {len(news)} notices")
    return Notice(
        subject, body, links.screenshot if links else None, names, tuple(_update(each, None) for each in news)
    )


def _update(news: News, links: EvidenceLinks | None) -> Update:
    one, incident = news.one, news.incident
    check = one.about if isinstance(one.about, CheckState) else None
    result, level = check.latest if check else None, (check and check.episode) or one.before
    signed = dict(links.links) if links else {}
    named = {
        "report": links.report if links and "://" in (links.report or "") else None,
        "screenshot": signed.get("Screenshot"),
        "result": signed.get("Full result"),
        "console": signed.get("AWS console"),
        "runbook": result and result.runbook,
    }
    verdict = result.verdict if result and one.until else level.verdict if level else Verdict.INCONCLUSIVE
    return Update(
        id=one.id.partition(" ")[0].partition(">")[0],
        incident=incident.id,
        pages=one.pages,
        event=one.reason.value,  # type: ignore[arg-type]
        headline=headline_of(one),
        check=check.check if check else None,
        checks=tuple(news.names) if check else (),
        verdict=verdict,
        cause=cause_of(one),
        run_id=result.run_id if result else None,
        since=incident.since,
        until=one.until,
        at=one.at,
        links={name: link for name, link in named.items() if link},
    )


def _description(one: Notification) -> str:
    about = one.about
    if not isinstance(about, CheckState):
        text = (about.over if one.until else about.description) if about else None
    elif one.reason == Reason.CLOSED:
        text = (
            "This check was renamed, removed, disabled or unscheduled, so its incident is closed. It has not recovered."
        )
    elif about.latest and not about.overdue:
        text = about.latest.health_description
    else:
        text = "This check has stopped running, so an outage would go unnoticed. See if `synthmon daemon` is up."
    return one_line(text or "", _LONGEST_DESCRIPTION)


def _change(news: News) -> str | None:
    """How this notice follows from the one before it."""
    one, since = news.one, news.incident.since
    if not one.before or one.reason == Reason.ACKNOWLEDGED:
        return None
    if isinstance(one.about, Fault):
        return f"Reminder: this began at {moment(since)}." if one.reason == Reason.REMINDER else None
    was = level_in_words(one.before)
    if one.reason == Reason.REMINDER:
        return f"Reminder: still {headline_of(one)}, {span(since, one.at)} after it began."
    if one.reason == Reason.RECOVERED and one.about and one.about.passes > 1:
        return f"It has settled: {one.about.passes} runs in a row have passed since {moment(one.until)}. It was {was}."
    if one.reason == Reason.RECOVERED:
        return f"Recovered after {span(since, one.until or one.at)}. It was {was}."
    return f"Until now this was {was}."


def _failure_rate(one: Notification) -> str | None:
    about = one.about
    if not isinstance(about, CheckState) or not about.episode or about.overdue:
        return None
    if about.unsteady:
        return f"It keeps coming back: {in_words(about.recent)}."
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


def _shared_end(news: News) -> list[str | None]:
    one, incident = news.one, news.incident
    closed = "Its checks are no longer in the project, so this incident is closed. It has not recovered."
    first = closed if one.reason == Reason.CLOSED else _shared_cause(incident).recovered
    ended = (one.reason == Reason.RECOVERED and incident.cleared_at) or one.until or one.at
    parts = {
        label: [name for name, how in incident.checks.items() if how == part] for part, label in _HOW_THEY_LEFT.items()
    }
    return [
        one_line(first, _LONGEST_DESCRIPTION),
        f"{one.reason.capitalize()} after {span(incident.since, ended)}. It was {level_in_words(one.before)}.",
        *(_listed(label, names) for label, names in parts.items()),
        facts({"Began": moment(incident.since), "Ended": moment(ended), "Incident": incident.id}),
    ]


def _sharing(news: News, *, is_first: bool) -> list[str | None]:
    incident, names = news.incident, news.names
    joining = "If their next runs fail the same way, these join this incident with no further notice"
    return [
        _listed(f"These {len(names)} checks {_shared_cause(incident).failing}", names) if len(names) > 1 else None,
        _listed(joining, news.exposed) if is_first else None,
    ]


def _acknowledgement(news: News) -> str | None:
    if not isinstance(about := news.one.about, CheckState):
        return None
    if about.ack:
        return facts({"Acknowledged by": about.ack.in_words()})
    if news.one.reason == Reason.REMINDER:
        return facts({"To stop these reminders": f"synthmon ack {shlex.quote(about.check)}"})
    return None


def _details(news: News, check: CheckState) -> list[str]:
    result, one = check.latest, news.one
    paused = {"Paused until": _pause(one, check)}
    if result is None or check.overdue:
        times = {"Last run": moment(check.heard_at), "Last pass": moment(check.last_pass)}
        return [facts({"Check": check.check, "Site": check.site, "Schedule": check.schedule}), facts(times)]
    about = facts({"Check": check.check, "Site": result.site, "About": result.description})
    if not check.episode:
        return [about, facts({"Began": moment(news.incident.since), "Passed": moment(one.until), "Run": result.run_id})]
    times = {"Since": moment(check.episode.since)}
    if check.failures and not result.verdict.ok:
        times = {"Failing since": moment(check.failing_since), "Last pass": moment(check.last_pass)}
    run = {"Run": result.run_id, "Trace": result.trace_id, "Runbook": result.runbook}
    locations = {f"From {location.name}": location.in_words() for location in result.locations}
    return [facts(_step(result)), facts(locations), about, facts({**times, **paused, **run})]


def _pause(one: Notification, check: CheckState) -> str | None:
    if check.paused_until and check.paused_until > one.at:
        return f"{moment(check.paused_until)}, so nothing is checked before then"
    return None


def _step(result: Result) -> dict[str, str | None]:
    step = result.step_at_fault
    return {
        "Step" if result.verdict.ok else "Failed step": step.name if step else result.failed_step,
        "Expected": step.expected if step else None,
        "Seen": step.seen if step else None,
        "Failed cleanup": next((one.name for one in result.steps if one.failed_cleanup), None),
    }


def _brief(one: Notification, links: EvidenceLinks | None) -> str:
    if not isinstance(about := one.about, CheckState):
        return _description(one)
    if about.overdue or not about.latest:
        return facts({"Check": about.check, "Last run": moment(about.heard_at)})
    return facts(
        {
            "Check": about.check,
            "Result": _description(one),
            "Run": about.latest.run_id,
            "Trace": about.latest.trace_id,
            "Failure rate": in_words(about.recent) if about.unsteady else None,
            "Paused until": _pause(one, about),
            "Runbook": about.latest.runbook,
            "Evidence": links.location if links else None,
        }
    )


def _line(news: News) -> str:
    one, names = news.one, news.names
    text = f"{'still ' if one.reason == Reason.REMINDER else ''}{headline_of(one)} {one_line(names[0], 200)}"
    text += f" and {len(names) - 1} more" if len(names) > 1 else ""
    text += f": {cause_of(one)}" if cause_of(one) and not one.until else ""
    if not isinstance(one.about, CheckState) or not one.about.latest or one.about.overdue:
        return f"{moment(one.at)} {text}"
    return f"{moment(one.about.latest.started_at)} {text} (run {one.about.latest.run_id})"


def _listed(label: str, checks: Iterable[str]) -> str | None:
    names = [one_line(check, 200) for check in checks]
    rest = [f"and {len(names) - MOST_LISTED} more"] if len(names) > MOST_LISTED else []
    lines = [f"- {name}" for name in names[:MOST_LISTED] + rest]
    return "\n".join([one_line(f"{label}:", 300), *lines]) if names else None
