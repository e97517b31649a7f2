"""Finds what is wrong with the monitor itself, and tells an outside service when nothing is.

SNS accepts a notice that has no subscriber to go to, so each topic's subscribers are counted regularly.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path

import httpx2 as httpx

from monitor.alerts.channels.base import DeliveryFailed, delivering
from monitor.alerts.channels.sns import Topic
from monitor.alerts.context import Context, Jobs
from monitor.alerts.incidents import incident_for
from monitor.config.aws import client
from monitor.config.envfile import ca_bundle, environment
from monitor.config.errors import Problem, SecretUnavailable
from monitor.config.references import resolve_key, with_fallbacks
from monitor.config.settings import Heartbeat
from monitor.domain import statuses
from monitor.domain.verdict import Cause, FaultCause
from monitor.net.reach import NoAnswer
from monitor.net.services import status_of
from monitor.store.incidents import CheckState, Fault, Notification

_MB = 1_000_000
_FULL, _LOW = 10 * _MB, 500 * _MB
_FEW_FILES = 1000
_REPORT_AFTER = timedelta(minutes=15)
_FAILING = FaultCause.DELIVERY_FAILING, "keeps failing"
_REFUSING = FaultCause.NOTICE_REFUSED, "refuses an alert, even when it is shortened"


def disk(folder: Path, before: Fault | None = None) -> Iterator[Fault]:
    space = os.statvfs(next(path for path in (folder, *folder.absolute().parents) if path.exists()))
    free, size = space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize
    files = space.f_favail if space.f_files else _FEW_FILES * 2  # some file systems do not count them
    margin = 2 if before else 1  # so that hovering at the line sends one notice
    if not size or (free >= min(_LOW, size / 10) * margin and files >= _FEW_FILES * margin):
        return
    full = free < min(_FULL, size / 100) or not files or (before and before.cause == FaultCause.DISK_FULL)
    left = f"{free / _MB:.0f} MB" if files >= _FEW_FILES * margin else f"room for {files} more files"
    state, effect = ("full", "cannot be recorded") if full else ("nearly full", "will not be recorded once it fills")
    yield Fault(
        key="disk",
        cause=FaultCause.DISK_FULL if full else FaultCause.DISK_LOW,
        description=f"The monitor's disk is {state}: {folder} has {left} left. Runs and their evidence {effect}. "
        "Free some space, or shorten `retention`.",
        over="The monitor's disk has room again.",
    )


def records(errors: Mapping[str, str]) -> Iterator[Fault]:
    """Yields a fault if the watcher cannot use its files. `errors` has the reason for each failing job."""
    if errors:
        reasons = " ".join(f"{what.capitalize()} failed: {why.rstrip('.')}." for what, why in errors.items())
        description = f"The monitor cannot keep its records. {reasons} Checks still run, and alerts are still sent."
        description += " If history.db is damaged, move it aside with its -wal and -shm files, and a new one is made."
        yield Fault(
            key="records",
            cause=FaultCause.CANNOT_RECORD,
            description=description,
            over="The monitor can keep its records again.",
        )


def lost_records(how: str, now: datetime, *, restored: bool) -> Fault:
    open_ones = (
        "Open incidents are still tracked." if restored else "A check that was failing may recover without an alert."
    )
    description = f"The monitor's database, history.db, {how}. Runs, mutes and past incidents may be gone. {open_ones}"
    return Fault(key=f"lost records {now}", cause=FaultCause.CANNOT_RECORD, description=description)


def destinations(lost: Sequence[str]) -> Iterator[Fault]:
    """Yields a fault if the checks in `lost` no longer have a destination. An empty name stands for the settings."""
    if lost:
        what = lost[0] + (f" and {len(lost) - 1} more" if len(lost) > 1 else "")
        how = f"The project's files no longer name a destination for {what}."
        how = how if lost[0] else "synthmon.yaml used to name destinations, and is now empty or cannot be read."
        yield Fault(
            key="destinations",
            cause=FaultCause.DESTINATION_LOST,
            description=f"{how} The last ones stay in use. To do without them, write `alerts: {{apprise: []}}`.",
            over="The project's files name a destination for alerts again.",
        )


def delivery(pending: Iterable[Notification]) -> Iterator[Fault]:
    """Yields a fault for each target that has refused a notice, or still fails with an old one."""
    late = [row for row in pending if row.failed_at and (row.refused_at or row.failed_at - row.at >= _REPORT_AFTER)]
    late.sort(key=lambda row: row.refused_at is not None)
    for key, row in {row.destination + (row.target or ""): row for row in late}.items():
        cause, how = _REFUSING if row.refused_at else _FAILING
        description = f"{row.to} {how}: {row.why.rstrip('.')}. It is still being tried."
        yield Fault(key=key, cause=cause, description=description, target=key)


def budget(day: date, spent: int, allowed: int) -> Iterator[Fault]:
    if spent >= allowed:
        description = (
            f"The model's daily token budget is spent: {spent:,} of {allowed:,}. Until midnight UTC, checks that need "
            "the model are inconclusive; the others still run. Raise `model.max_tokens_per_day` to go on sooner."
        )
        yield Fault(key=f"budget {day} {allowed}", cause=Cause.BUDGET_SPENT, description=description)


def project(problems: Iterable[Problem]) -> Iterator[Fault]:
    for file, found in groupby(problems, key=lambda problem: problem.file):
        first, *others = found
        more = f" ({len(others)} more in this file)" if others else ""
        yield Fault(
            key=f"file {file}",
            cause=FaultCause.PROJECT_BROKEN,
            description=f"A project file has a mistake: {first}{more}. Its last good version stays in use; "
            "without one, its checks do not run. Run `synthmon validate`.",
            over=f"{file or 'The project'} has no mistakes now.",
        )


def unreadable_results(places: Iterable[str]) -> Iterator[Fault]:
    for place in places:
        description = f"A result could not be read, so if it was a failure, no alert was sent. It is kept at {place}"
        yield Fault(key=f"outbox {Path(place).name}", cause=FaultCause.UNREADABLE_RESULT, description=description)


_EVERY, _WHILE_THERE_IS_NONE = timedelta(minutes=5), timedelta(seconds=30)


class Subscribers:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._asked_at: dict[str, datetime] = {}
        self._counts: dict[str, tuple[int, int]] = {}  # those who have confirmed, and those who have yet to

    def faults(self, context: Context) -> Iterator[Fault]:
        """Yields a fault for each topic with no subscriber. Until SNS answers, a topic is taken to be as it was."""
        for topic in (found for found in context.routes.all_destinations() if isinstance(found, Topic)):
            known = incident_for(context, key := f"subscribers of {topic.key}")
            asked_at = self._asked_at.get(topic.key)
            if not asked_at or abs(self._jobs.now - asked_at) >= (_WHILE_THERE_IS_NONE if known else _EVERY):
                self._asked_at[topic.key] = self._jobs.now
                name = f"{topic.name}: counting its subscribers"
                self._jobs.start(key, name, topic.subscribers, partial(self._counted, topic))
            if topic.key not in self._counts:
                yield from [known.fault] if known and known.fault else []
            elif not self._counts[topic.key][0]:
                yield _fault(key, topic, pending=self._counts[topic.key][1])
            elif known:
                for incident in context.state.incidents.values():  # so that the open ones are sent again
                    if not incident.until:
                        incident.notified.pop(topic.key, None)

    def reach_nobody(self, context: Context) -> bool:
        """Returns whether every destination is a topic with no subscriber."""
        keys = [destination.key for destination in context.routes.all_destinations()]
        return bool(keys) and all(incident_for(context, f"subscribers of {key}") for key in keys)

    def _counted(self, topic: Topic, context: Context, outcome: Future[tuple[int, int]]) -> None:
        if not outcome.exception():
            self._counts[topic.key] = outcome.result()


def _fault(key: str, topic: Topic, pending: int) -> Fault:
    fix = "Open the link in the confirmation mail from AWS" if pending else "Subscribe an address to it, and confirm"
    return Fault(
        key=key,
        cause=FaultCause.NO_SUBSCRIBER,
        description=f"{topic.name} has no confirmed subscriber, so its alerts and alarms reach nobody. {fix}.",
        over=f"{topic.name} now has a confirmed subscriber, so the alerts for open incidents are sent again.",
        target=topic.key,
    )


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
    """Returns whether nothing is overdue and checks do get run, whether by the daemon, by cron or by hand."""
    alive = daemon_beat is not None and abs(now - daemon_beat) < EVERY
    for check in checks:
        if check.overdue:
            return False
        alive |= check.heard_at is not None and (check.schedule is not None or now - check.heard_at < _RECENT)
    return alive


def senders(written: Heartbeat, root: Path) -> dict[str, Callable[[], None]]:
    """Returns each heartbeat's sender by name. A sender raises DeliveryFailed or SecretUnavailable."""
    with suppress(SecretUnavailable):  # an unreadable .env, which each sender reports
        written = with_fallbacks("heartbeat", written, root)
    wanted = [("the heartbeat URL", written.url, _ping), ("the CloudWatch heartbeat", written.cloudwatch, _put_metric)]
    return {name: partial(send, written, root) for name, on, send in wanted if on}


def _ping(written: Heartbeat, root: Path) -> None:
    url = str(resolve_key(written, "heartbeat", "url", root).url)
    try:
        status = status_of(httpx.Request("GET", url), httpx.Timeout(5), redirects=30, ca=ca_bundle(root))
    except httpx.InvalidURL:
        raise DeliveryFailed("its address is malformed") from None
    except NoAnswer as error:
        raise DeliveryFailed(str(error)) from None
    if statuses.is_redirect_or_error(status):
        raise DeliveryFailed(f"it answered {status}")


def _put_metric(written: Heartbeat, root: Path) -> None:
    if resolve_key(written, "heartbeat", "cloudwatch", root).cloudwatch:
        name = resolve_key(written, "heartbeat", "name", root).name
        datum = {"MetricName": METRIC, "Dimensions": [{"Name": DIMENSION, "Value": name}], "Value": 1, "Unit": "Count"}
        with delivering():
            client("cloudwatch", environment(root)).put_metric_data(Namespace=NAMESPACE, MetricData=[datum])
