"""Publishes the status page: it keeps the record up to date, and a fresh copy of the files in S3.

The page is drawn from a record, so that editing the project cannot change what was already published. The watcher does
this work on a separate thread, so trouble with the record never delays an alert.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import PurePosixPath

from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.s3 import Bucket
from monitor.alerts.status_files import CONTENT_TYPES, files_of
from monitor.alerts.status_record import Checks, catch_up
from monitor.config.references import resolve_key
from monitor.config.settings import Alerts, StatusPage
from monitor.store.home import Home
from monitor.store.public_record import CheckSettings, Record
from monitor.web.public_status import PublicStatus, public_status

_LOOK_EVERY, _UPLOAD_EVERY = timedelta(seconds=30), timedelta(minutes=5)


def _checks_of(files: ProjectFiles, name: str) -> Iterator[tuple[str, CheckSettings]]:
    """Yields a flow's checks. If they cannot be known, the flow's own name stands for them."""
    last_good = files.last_good
    if not (flow := files.present.get(name)):
        yield name, CheckSettings(name, runs=False)
        return
    linked = last_good.flows.get(name) if last_good.settings_were_good else None
    for profile in flow.profile:
        settings = CheckSettings(
            name,
            runs=bool(flow.enabled and linked and profile in linked.profile and last_good.profiles.get(profile)),
            interval=flow.schedule.interval if flow.schedule else None,
            after_failures=files.alerts(CheckRef(name, profile)).after_failures,
            maintenance=tuple((window.cron, window.duration) for window in flow.maintenance),
            zone=flow.timezone,
        )
        yield from ((check, settings) for check in (flow.check_names(profile) if linked else [name]))


class StatusPublisher:
    def __init__(self, home: Home, files: ProjectFiles) -> None:
        self._home, self._files = home, files
        self._looked_at: datetime | None = None
        self._announcement = 0  # the last that a look has taken in
        self._published: PublicStatus | None = None

    def status(self, now: datetime) -> PublicStatus:
        """Brings the record up to date, and returns the page. Raises SecretUnavailable, and the storage errors."""
        return self._status(self._files.settings.status_page, *catch_up(self._home, self._services(), now))

    def is_due(self, now: datetime, announcement: int) -> bool:
        page = self._files.settings.status_page
        has_just_looked = self._looked_at is not None and abs(now - self._looked_at) < _LOOK_EVERY
        # With no service left, old badges are still to be replaced, and maintenance must stop holding alerts.
        is_wanted = bool(page.services or ((page.s3_uri or announcement) and self._files.last_good.settings_were_good))
        return is_wanted and (not has_just_looked or announcement != self._announcement)

    def job(self, now: datetime, announcement: int) -> Callable[[], None]:
        """Reads the files at once, since the job runs on another thread while they may be reloaded."""
        return partial(self._publish, self._files.settings.status_page, self._services(), now, announcement)

    def _services(self) -> dict[str, Checks]:
        return {
            name: {check: settings for flow in flows for check, settings in _checks_of(self._files, flow)}
            for name, flows in self._files.settings.status_page.services.items()
        }

    def _status(self, page: StatusPage, record: Record, now: datetime) -> PublicStatus:
        title = resolve_key(page, "status_page", "title", self._files.root).title
        return public_status(record, title, page.stale_after, now)

    def _publish(self, page: StatusPage, services: dict[str, Checks], now: datetime, announcement: int) -> None:
        record, as_of = catch_up(self._home, services, now)
        if page.s3_uri and record.services:
            self._upload(page, self._status(page, record, as_of))
        self._looked_at, self._announcement = now, announcement

    def _upload(self, page: StatusPage, status: PublicStatus) -> None:
        """Uploads the page at once when it has news, and otherwise often enough that it never goes stale."""
        before, every = self._published, min(_UPLOAD_EVERY, timedelta(seconds=page.stale_after / 3))
        if before and _news(before) == _news(status) and abs(status.updated_at - before.updated_at) < every:
            return
        address = resolve_key(page, "status_page", "s3_uri", self._files.root).s3_uri
        bucket = Bucket(Alerts.model_construct(s3_uri=address), self._files.root)
        for path, content in files_of(status).items():
            bucket.publish(path, content, CONTENT_TYPES[PurePosixPath(path).suffix])
        self._published = status


def _news(status: PublicStatus) -> object:
    """Returns what a reader should not have to wait for: all but the figures that grow by themselves."""
    services = [
        (service.name, service.state, [(row.id, row.until, row.updates) for row in service.incidents])
        for service in status.services
    ]
    return status.title, services, status.maintenance
