"""A backlog as one notice: how things stand now, then what happened."""

from collections.abc import Sequence

from monitor.store.events import Event, Reason
from monitor.store.incidents import OVERDUE, Standing
from monitor.watcher.gist import GRAVEST_FIRST, HEADLINES, RECOVERED, gist_of
from monitor.watcher.notice import MOST_LISTED, Notice, moment, one_line, paragraphs, subject_line
from monitor.watcher.wording import EvidenceFor, brief


def digest(events: Sequence[Event], evidence_for: EvidenceFor) -> Notice:
    newest = {gist_of(event).identity: event for event in events}
    ranked = sorted(newest.values(), key=lambda event: GRAVEST_FIRST.index(gist_of(event).headline))
    gists = [gist_of(event) for event in ranked]
    failing = {gist.page: gist.headline != RECOVERED for gist in map(gist_of, events)}
    still = [event for event in ranked if event.reason != Reason.RECOVERED]
    lines = [_line(event) for event in events[-MOST_LISTED:]]
    left_out = f" (the last {len(lines)}; `synthmon history` has the rest)" if len(lines) < len(events) else ""
    body = paragraphs(
        f"This stands for {len(events)} notices. Still failing: {len(still)}. Recovered: {len(ranked) - len(still)}.",
        *(f"{gist_of(event).headline}\n{brief(event, evidence_for(event))}" for event in still[:MOST_LISTED]),
        "\n".join([f"What happened{left_out}:", *lines]),
    )
    names = dict.fromkeys(gist.name for gist in gists if gist.headline == gists[0].headline)
    evidence = evidence_for(ranked[0])
    subject = subject_line(gists[0].headline, list(names), f"digest of {len(events)} notices")
    return Notice(subject, body, failing, evidence.screenshot if evidence else None, tuple(names))


def _line(event: Event) -> str:
    gist, about = gist_of(event), event.about
    text = f"{'still ' * (event.reason == Reason.REMINDER)}{gist.headline} {one_line(gist.name, 200)}"
    text += f": {gist.cause}" if gist.cause and gist.headline != RECOVERED else ""
    if not isinstance(about, Standing) or not about.latest or gist.headline == HEADLINES[OVERDUE]:
        return f"{moment(event.at)} {text}"
    return f"{moment(about.latest.started_at)} {text} (run {about.latest.run_id})"
