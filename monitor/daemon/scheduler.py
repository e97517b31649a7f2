"""Calls a function for each check whenever its schedule says so."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, timedelta

from apscheduler.events import EVENT_JOB_MAX_INSTANCES, JobSubmissionEvent
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from monitor.config.project import Check
from monitor.daemon.trigger import ScheduleTrigger

log = logging.getLogger(__name__)

_START_SPREAD = timedelta(seconds=5)


@contextmanager
def scheduling(checks: Sequence[Check], run: Callable[[Check], None]) -> Iterator[BackgroundScheduler]:
    """Leaving starts no more runs, and does not wait for those in progress."""
    scheduled = [(check, check.flow.schedule) for check in checks if check.flow.enabled and check.flow.schedule]
    scheduler = BackgroundScheduler(
        timezone=UTC,
        # A thread each: the runner does the queueing, and a check that waits there must not hold up another.
        executors={"default": ThreadPoolExecutor(max(len(scheduled), 1))},
        # By default a run that is a second late is dropped.
        job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
    )
    scheduler.add_listener(_log_skip, EVENT_JOB_MAX_INSTANCES)
    for position, (check, schedule) in enumerate(scheduled):
        trigger = ScheduleTrigger(schedule, check.flow.timezone, _START_SPREAD * position / len(scheduled))
        scheduler.add_job(run, trigger, args=[check], id=check.name, name=check.name)
        log.info("%s runs %s", check.name, trigger)
    if not scheduled:
        log.warning("nothing will run: no enabled flow has a schedule. Add one, such as `schedule: every 5m`")
    scheduler.start()
    try:
        yield scheduler
    finally:
        scheduler.shutdown(wait=False)


def _log_skip(event: JobSubmissionEvent) -> None:
    log.warning("%s skipped a turn: its last run is still going, or waiting for a worker", event.job_id)
