"""A backlog as one notice: how things stand now, then what happened."""

from collections.abc import Sequence

from monitor.alerts.notice import MOST_LISTED, Notice, moment, one_line, paragraphs, subject_line
from monitor.alerts.summary import GRAVEST_FIRST, HEADLINES, RECOVERED, summary_of
from monitor.alerts.wording import EvidenceFor, brief
from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, CheckState


def digest(events: Sequence[Event], evidence_for: EvidenceFor) -> Notice:
    newest = {summary_of(event).identity: event for event in events}
    ranked = sorted(newest.values(), key=lambda event: GRAVEST_FIRST.index(summary_of(event).headline))
    summaries = [summary_of(event) for event in ranked]
    failing = {summary.page: summary.headline != RECOVERED for summary in map(summary_of, events)}
    still = [event for event in ranked if event.reason != Reason.RECOVERED]
    lines = [_line(event) for event in events[-MOST_LISTED:]]
    left_out = f" (the last {len(lines)}; `synthmon history` has the rest)" if len(lines) < len(events) else ""
    body = paragraphs(
        f"This stands for {len(events)} notices. Still failing: {len(still)}. Recovered: {len(ranked) - len(still)}.",
        *(f"{summary_of(event).headline}\n{brief(event, evidence_for(event))}" for event in still[:MOST_LISTED]),
        "\n".join([f"What happened{left_out}:", *lines]),
    )
    names = dict.fromkeys(summary.name for summary in summaries if summary.headline == summaries[0].headline)
    evidence = evidence_for(ranked[0])
    subject = subject_line(summaries[0].headline, list(names), f"digest of {len(events)} notices")
    return Notice(subject, body, failing, evidence.screenshot if evidence else None, tuple(names))


def _line(event: Event) -> str:
    summary, about = summary_of(event), event.about
    still = "still " if event.reason == Reason.REMINDER else ""
    text = f"{still}{summary.headline} {one_line(summary.name, 200)}"
    text += f": {summary.cause}" if summary.cause and summary.headline != RECOVERED else ""
    if not isinstance(about, CheckState) or not about.latest or summary.headline == HEADLINES[OVERDUE]:
        return f"{moment(event.at)} {text}"
    return f"{moment(about.latest.started_at)} {text} (run {about.latest.run_id})"
