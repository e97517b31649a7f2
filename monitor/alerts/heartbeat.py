"""Tells an outside service that the monitor works. It is the silence that raises the alarm there."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import requests

from monitor.alerts.channels.base import DeliveryFailed, delivering
from monitor.alerts.context import Context
from monitor.alerts.jobs import Jobs
from monitor.config.aws import client
from monitor.config.errors import SecretUnavailable
from monitor.config.references import environment, resolve_key, with_fallbacks
from monitor.config.settings import Heartbeat
from monitor.domain import statuses
from monitor.store.incidents import CheckState

EVERY = timedelta(minutes=1)
NAMESPACE, METRIC, DIMENSION = "Synthmon", "Heartbeat", "Monitor"
_RECENT = timedelta(minutes=15)


class Heartbeats:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs, self._sent_at = jobs, datetime.min.replace(tzinfo=UTC)

    def send_if_due(self, context: Context, daemon_beat: datetime | None) -> None:
        now = self._jobs.now
        if abs(now - self._sent_at) >= EVERY and _runs_make_progress(context.state.checks.values(), daemon_beat, now):
            self._sent_at = now
            for name, send in senders(context.files.settings.heartbeat, context.files.root).items():
                self._jobs.start(name, name, send)


def _runs_make_progress(checks: Iterable[CheckState], daemon_beat: datetime | None, now: datetime) -> bool:
    """Nothing is overdue, and something shows that checks do get run: by the daemon, by cron or by hand."""
    alive = daemon_beat is not None and abs(now - daemon_beat) < EVERY
    for one in checks:
        if one.overdue:
            return False
        alive |= one.heard_at is not None and (one.schedule is not None or now - one.heard_at < _RECENT)
    return alive


def senders(written: Heartbeat, root: Path) -> dict[str, Callable[[], None]]:
    """By name. Each resolves its own references, and raises DeliveryFailed or SecretUnavailable."""
    with suppress(SecretUnavailable):  # an unreadable .env, which each sender reports
        written = with_fallbacks("heartbeat", written, root)
    wanted = [("the heartbeat URL", written.url, _ping), ("the CloudWatch heartbeat", written.cloudwatch, _put_metric)]
    return {name: partial(send, written, root) for name, on, send in wanted if on}


def _ping(written: Heartbeat, root: Path) -> None:
    url = str(resolve_key(written, "heartbeat", "url", root).url)
    try:
        with requests.get(url, timeout=5, stream=True) as answer:
            status = answer.status_code
    except requests.RequestException as error:  # its text holds the URL, which is a secret
        raise DeliveryFailed(f"it could not be reached ({type(error).__name__})") from None
    if statuses.is_redirect_or_error(status):
        raise DeliveryFailed(f"it answered {status}")


def _put_metric(written: Heartbeat, root: Path) -> None:
    if resolve_key(written, "heartbeat", "cloudwatch", root).cloudwatch:
        name = resolve_key(written, "heartbeat", "name", root).name
        datum = {"MetricName": METRIC, "Dimensions": [{"Name": DIMENSION, "Value": name}], "Value": 1, "Unit": "Count"}
        with delivering():
            client("cloudwatch", environment(root)).put_metric_data(Namespace=NAMESPACE, MetricData=[datum])
