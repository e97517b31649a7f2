"""Explains, for `synthmon why`, what was sent about a check and what kept the rest back.

It also says whom `synthmon ack` reaches.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from monitor.alerts.channels.base import DeliveryFailed
from monitor.alerts.checks import LASTING, passes_needed
from monitor.alerts.notice import moment
from monitor.alerts.project_files import AlertPolicy, ProjectFiles
from monitor.alerts.routing import Routes
from monitor.alerts.wording import headline_of, level_in_words
from monitor.config.errors import SecretUnavailable
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.alert_tables import acks_of, ended_episodes, incident_named, notifications_of
from monitor.store.home import Home
from monitor.store.incidents import CheckState, Episode, Notification, Reason


class Entry(BaseModel):
    at: datetime
    status: str  # sent, pending, dropped, suppressed or acknowledged
    stage: str  # that decided it
    to: str | None = None
    text: str


class IncidentEntries(BaseModel):
    id: str
    headline: str
    since: datetime
    until: datetime | None
    checks: list[str]  # all that have been in it
    entries: list[Entry]  # oldest first


def incidents_of(home: Home, name: str, check: CheckState | None, limit: int) -> list[IncidentEntries]:
    """Returns the check's incidents, newest first."""
    episodes = [*([check.episode] if check and check.episode else []), *ended_episodes(home, name, limit)]
    newest = {episode.id: episode for episode in reversed(episodes)}
    return [
        _incident_entries(home, newest[id]) for id in list(dict.fromkeys(episode.id for episode in episodes))[:limit]
    ]


def reasons(
    check: CheckState | None, last: Result | None, policy: AlertPolicy, *, is_queued: bool, watcher_runs: bool
) -> Iterator[tuple[str, str]]:
    """Yields each stage that keeps a notice back now, with its reason."""
    if not last:
        yield "results", "it has not run"
    elif is_queued and watcher_runs:
        yield "results", "its last run is waiting for the watcher, so ask again in a moment"
    elif is_queued:
        yield "results", "its last run is waiting for the watcher, but no watcher is running"
    elif not check or not check.heard_at or check.heard_at < last.started_at:
        yield "results", "the watcher has not seen its last run, as happens when a run has --no-alert"
    elif check.cut_off or (check.unanswered and not check.episode):
        yield "check", "its last run failed through a fault in the monitor, which sends one alert for all checks"
    elif not last.verdict.ok and last.verdict not in policy.verdicts:
        yield "check", f"`alerts.verdicts` leaves out `{last.verdict}`"
    elif check.failures and not check.episode:
        yield (
            "check",
            f"it has failed {check.failures} of the {policy.after_failures} times that `after_failures` requires",
        )
    elif last.verdict == Verdict.DEGRADED and not check.episode:
        yield (
            "check",
            f"it is degraded, which sends an alert after {LASTING} runs in a row or when it keeps coming back",
        )
    elif check.trouble and last.verdict.ok:
        needed = passes_needed(check.recent, unsteady=check.unsteady)
        yield "check", f"it needs {needed} healthy runs in a row to recover, and has had {check.passes}"
    if check and check.ack:
        yield "ack", f"there are no reminders, since it is acknowledged by {check.ack.in_words()}"
    if check and check.paused_until and check.paused_until > datetime.now(UTC):
        yield "results", f"its runs are paused until {moment(check.paused_until)}"


def told_of_ack(home: Home, root: Path, ids: Iterable[str]) -> list[str] | None:
    """Returns the destinations that were alerted to these incidents and take acks. It contacts none of them.

    It returns None if a URL cannot be read here, as when only the watcher's environment has it.
    """
    incidents = filter(None, (incident_named(home, id) for id in ids))
    alerted, names = {key for incident in incidents for key in incident.notified}, []
    for destination in Routes(ProjectFiles(root)).all_destinations():
        try:
            if destination.key in alerted and any(target.takes_acks for target in destination.targets()):
                names.append(destination.name)
        except (DeliveryFailed, SecretUnavailable):
            return None
    return names


def _incident_entries(home: Home, episode: Episode) -> IncidentEntries:
    incident = incident_named(home, episode.id)
    entries = [_entry(row) for row in notifications_of(home, episode.id) if row.check in (None, episode.check)]
    entries += [
        Entry(at=ack.at, status="acknowledged", stage="ack", text=ack.in_words()) for ack in acks_of(home, episode.id)
    ]
    if incident and next(iter(incident.checks), episode.check) != episode.check:
        text = f"it joined the incident of {next(iter(incident.checks))}, and has no alerts of its own"
        entries.append(Entry(at=episode.since, status="suppressed", stage="incident", text=text))
    return IncidentEntries(
        id=episode.id,
        headline=level_in_words(episode),
        since=episode.since,
        until=episode.until,
        checks=list(incident.checks) if incident else [episode.check],
        entries=sorted(entries, key=lambda entry: entry.at),
    )


def _entry(row: Notification) -> Entry:
    if row.status == "suppressed":
        return Entry(at=row.at, status=row.status, stage=row.stage, text=row.why)
    what = row.subject.removeprefix("[synthmon] ") or (headline_of(row) if row.about else row.reason)
    what = "the evidence" if row.reason == Reason.UPLOAD else what
    text = f"{what}: {row.why}" if row.why else what
    return Entry(at=row.settled_at or row.at, status=row.status, stage="delivery", to=row.to, text=text)
