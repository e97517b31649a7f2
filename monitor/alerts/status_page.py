"""Works out the public status page, writes it as static files, and keeps a fresh copy of them in S3.

The page has names that the user chose, states and times, and nothing else.
"""

import base64
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.s3 import Bucket
from monitor.config.references import resolve_key
from monitor.config.settings import Alerts
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.availability import uptime_of
from monitor.web.rendering import POLICY, encoded, environment
from monitor.web.timeline import Span, Timeline, Timelines, covers, merged, timeline_of, without

DAYS = 90
State = Literal["outage", "partial outage", "unknown", "maintenance", "operational"]
_DAY = timedelta(days=1)


class PublicUptime(BaseModel):
    uptime: float | None
    down_seconds: int
    observed_seconds: int
    unobserved_seconds: int  # blocked time too, since why the monitor could not look is no business of the public's


class Day(PublicUptime):
    day: date


class PublicIncident(BaseModel):
    since: datetime
    until: datetime | None


class Service(PublicUptime):
    name: str
    badge: str  # its file, from the page's folder
    state: State
    days: list[Day]  # oldest first
    incidents: list[PublicIncident]  # newest first


class PublicStatus(BaseModel):
    format: int = 1
    title: str
    updated_at: datetime
    stale_at: datetime
    services: list[Service]


@dataclass(frozen=True)
class ServiceCheck:
    timeline: Timeline
    after_failures: int

    def outages(self) -> list[Span]:
        """Returns the outages that would have woken somebody. Only a pass ends one, however long the silence."""
        outages = list(self.timeline.outages)
        if self.timeline.is_failing:
            outages[-1] = outages[-1]._replace(end=math.inf)
        return [outage for outage in outages if outage.failures >= self.after_failures]

    def gaps(self) -> list[Span]:
        """Returns the time since its first run in which it could not tell."""
        timeline = self.timeline
        since_first_run = [] if timeline.first_run is None else [Span(timeline.first_run, math.inf)]
        return without(since_first_run, merged([*timeline.known, *timeline.maintenance]))

    def state(self, now: float) -> State:
        timeline = self.timeline
        if covers(timeline.maintenance, now):
            return "maintenance"
        if timeline.is_failing and timeline.outages[-1].failures >= self.after_failures:
            return "outage" if covers(timeline.down, now) else "unknown"
        return "operational" if covers(timeline.known, now) else "unknown"


def _period_until(now: datetime) -> tuple[datetime, datetime]:
    """Returns the period that the page covers, in whole UTC days of which today is the last."""
    end = datetime.combine(now.astimezone(UTC).date(), time(), UTC) + _DAY
    return end - DAYS * _DAY, end


def _service(name: str, badge: str, checks: Sequence[ServiceCheck], now: datetime) -> Service:
    timeline, (first, _) = _joined(checks), _period_until(now)

    def figures(start: datetime, end: datetime) -> PublicUptime:
        return PublicUptime(**vars(uptime_of(timeline, start, min(end, now))))

    starts = (first + number * _DAY for number in range(DAYS))
    days = [Day(day=start.date(), **vars(figures(start, start + _DAY))) for start in starts]
    outages = merged(span for check in checks for span in check.outages())
    return Service(
        name=name,
        badge=badge,
        state=_state({check.state(now.timestamp()) for check in checks}),
        **vars(figures(first, now)),
        days=days,
        incidents=[_incident(span) for span in reversed(outages) if span.end > first.timestamp()],
    )


def _joined(checks: Sequence[ServiceCheck]) -> Timeline:
    """A service is down while any of its checks is, and otherwise unobserved while any of them is."""
    down = merged(span for check in checks for span in check.timeline.down)
    seen = merged(span for check in checks for span in check.timeline.known)
    known = merged([*without(seen, merged(span for check in checks for span in check.gaps())), *down])
    maintenance = without(merged(span for check in checks for span in check.timeline.maintenance), known)
    return Timeline(known, down, blocked=(), outages=(), maintenance=maintenance, is_failing=False, first_run=None)


def _state(states: set[State]) -> State:
    if "outage" in states:
        return "partial outage" if "operational" in states else "outage"
    if "maintenance" in states:
        return "maintenance"
    return "operational" if states == {"operational"} else "unknown"


def _incident(span: Span) -> PublicIncident:
    until = datetime.fromtimestamp(span.end, UTC) if span.end < math.inf else None
    return PublicIncident(since=datetime.fromtimestamp(span.start, UTC), until=until)


def _badges(names: Iterable[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for position, name in enumerate(names, start=1):
        stem = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:50] or "service"
        while f"badges/{stem}.svg" in files.values():
            stem += f"-{position}"
        files[name] = f"badges/{stem}.svg"
    return files


_CONTENT_TYPES = {"html": "text/html; charset=utf-8", "json": "application/json", "svg": "image/svg+xml"}
# A file cannot know that it has stopped being replaced, so the reader's clock decides.
_SCRIPT = (
    "const page = document.body, look = () => page.classList.toggle('stale', "
    "Date.now() > Date.parse(document.getElementById('stale').dataset.at)); look(); setInterval(look, 10000);"
)


def files_of(status: PublicStatus) -> dict[str, bytes]:
    """Renders the files, by path. The page comes last, so that what it links to is there first."""
    templates = environment()
    digest = base64.b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    policy = POLICY.format(images="'self' data:", forms="'none'") + f"; script-src 'sha256-{digest}'"
    badge = templates.get_template("badge.svg")
    texts = {service.badge: badge.render(service=service, status=status) for service in status.services}
    texts["status.json"] = status.model_dump_json(indent=1)
    texts["index.html"] = templates.get_template("status.html").render(status=status, policy=policy, script=_SCRIPT)
    return {path: encoded(text) for path, text in texts.items()}


_LOOK_EVERY, _UPLOAD_EVERY = timedelta(seconds=30), timedelta(minutes=5)


class StatusPublisher:
    def __init__(self, home: Home, files: ProjectFiles) -> None:
        self._home, self._files, self._timelines = home, files, Timelines()
        self._looked_at: datetime | None = None
        self._published: PublicStatus | None = None

    def status(self, now: datetime) -> PublicStatus:
        """Works out the page's content. Raises SecretUnavailable, and the storage errors."""
        page = resolve_key(self._files.settings.status_page, "status_page", "title", self._files.root)
        with History(self._home.database) as history:
            checks = {
                name: [
                    self._check(history, check, named, now)
                    for check, named in self._files.checks.items()
                    if named.flow in flows
                ]
                for name, flows in page.services.items()
            }
        for name, flows in page.services.items():
            if any(map(self._files.last_good.is_left_out, flows)):  # nothing is known of a check that cannot run
                checks[name].append(ServiceCheck(timeline_of([], None, now, now), after_failures=1))
        now = now.replace(microsecond=0)
        stale_at = now + timedelta(seconds=page.stale_after)
        badges = _badges(checks)
        services = [_service(name, badges[name], checks[name], now) for name in checks]
        return PublicStatus(title=page.title, updated_at=now, stale_at=stale_at, services=services)

    def is_due(self, now: datetime) -> bool:
        page = self._files.settings.status_page
        has_just_looked = self._looked_at is not None and abs(now - self._looked_at) < _LOOK_EVERY
        return bool(page.s3_uri and page.services) and not has_just_looked

    def publish(self, now: datetime) -> None:
        """Uploads the page at once when a state changes, and otherwise often enough that it never goes stale."""
        page = self._files.settings.status_page
        status, before = self.status(now), self._published
        every = min(_UPLOAD_EVERY, timedelta(seconds=page.stale_after / 3))
        if not before or _states(before) != _states(status) or abs(now - before.updated_at) >= every:
            address = resolve_key(page, "status_page", "s3_uri", self._files.root).s3_uri
            bucket = Bucket(Alerts.model_construct(s3_uri=address), self._files.root)
            for path, content in files_of(status).items():
                bucket.publish(path, content, _CONTENT_TYPES[path.rpartition(".")[2]])
            self._published = status
        self._looked_at = now

    def _check(self, history: History, check: str, named: CheckRef, now: datetime) -> ServiceCheck:
        timeline = self._timelines.of(history, check, self._files.flows.get(named.flow), *_period_until(now))
        return ServiceCheck(timeline, self._files.policy(check, named).after_failures)


def _states(status: PublicStatus) -> dict[str, str]:
    return {service.name: service.state for service in status.services}
