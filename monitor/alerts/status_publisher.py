"""Works out a project's status page, and keeps a fresh copy of it in S3."""

from datetime import datetime, timedelta

from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.s3 import Bucket
from monitor.config.references import resolve_key
from monitor.config.settings import Alerts
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.status_page import CONTENT_TYPES, PublicStatus, ServiceCheck, files_of, period_until, services_of
from monitor.web.timeline import Timelines, timeline_of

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
        return PublicStatus(title=page.title, updated_at=now, stale_at=stale_at, services=services_of(checks, now))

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
                bucket.publish(path, content, CONTENT_TYPES[path.rpartition(".")[2]])
            self._published = status
        self._looked_at = now

    def _check(self, history: History, check: str, named: CheckRef, now: datetime) -> ServiceCheck:
        timeline = self._timelines.of(history, check, self._files.flows.get(named.flow), *period_until(now))
        return ServiceCheck(timeline, self._files.policy(check, named).after_failures)


def _states(status: PublicStatus) -> dict[str, str]:
    return {service.name: service.state for service in status.services}
