"""Which destinations hear about a check, and which about the monitor itself."""

from dataclasses import dataclass

from monitor.alerts.channel import Channel
from monitor.alerts.destination import Destination, Terminal
from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.s3 import Bucket
from monitor.alerts.sns import Topic
from monitor.config.alerts import Alerts


@dataclass(frozen=True)
class Route:
    destinations: tuple[Destination, ...]
    bucket: Bucket | None = None
    in_doubt: bool = False  # the only real destination may be in a file that cannot be read
    by_default: bool = False  # it is only printed, and nothing says that it should be
    incomplete: bool = False  # the settings named destinations too, and cannot say which now


def route(files: ProjectFiles, named: CheckRef | None) -> Route:
    """Nothing is resolved or contacted yet: each destination does that for itself, and fails alone."""
    alerts = files.alerts(named)
    found = _destinations(files, alerts)
    if named is None:
        found = found or everyone(files)
        return Route(found or (Terminal(),), by_default=not (found or alerts.only_prints))
    bucket = Bucket(alerts, files.root) if alerts.s3_uri else None
    in_doubt = not found and files.in_doubt(named)
    return Route(found or (Terminal(),), bucket, in_doubt, by_default=not (found or alerts.only_prints))


def everyone(files: ProjectFiles) -> tuple[Destination, ...]:
    return tuple({one.key: one for alerts in _blocks(files) for one in _destinations(files, alerts)}.values())


def every_bucket(files: ProjectFiles) -> list[Bucket]:
    return list({alerts.s3_uri: Bucket(alerts, files.root) for alerts in _blocks(files) if alerts.s3_uri}.values())


def _blocks(files: ProjectFiles) -> list[Alerts]:
    return [files.alerts(named) for named in [None, *dict.fromkeys(files.checks.values())]]


def _destinations(files: ProjectFiles, alerts: Alerts) -> tuple[Destination, ...]:
    topics = [Topic(alerts.sns_topic_arn, files.root)] if alerts.sns_topic_arn else []
    channels = [Channel(url, number, files.root) for number, url in enumerate(dict.fromkeys(alerts.apprise), start=1)]
    return (*topics, *channels)
