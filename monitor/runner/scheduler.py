"""Calls a function for each check whenever its schedule says so.

The trigger is ours, because APScheduler's cron numbers weekdays differently from crontab.

The executor is ours too, because APScheduler's own executors drop a run that is late.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Self

from apscheduler.executors.base import BaseExecutor
from apscheduler.job import Job
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monitor.config.flow import Schedule
from monitor.config.project import Check
from monitor.domain.awake import WallClock
from monitor.domain.text import in_words

log = logging.getLogger(__name__)

_CORRECTION = timedelta(minutes=1)  # a clock set back by less does not make a cron line fire again


class ScheduleTrigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule, zone: str, first_after: timedelta) -> None:
        """`first_after` applies to an interval, which has no time of day to wait for."""
        self._schedule, self._zone, self._first_after = schedule, zone, first_after

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        if previous_fire_time is None and self._schedule.interval is not None:
            return now + self._first_after
        times = self._schedule.next_times(previous_fire_time or now, self._zone, 1)
        # In UTC, because two times in one zone compare by their clock faces, which repeat in autumn.
        return times[0].astimezone(UTC) if times else None

    def after_step(self, planned: datetime, step: timedelta, now: datetime) -> datetime:
        """Returns when a run that was planned is due, now that the clock has been set forward or back by `step`."""
        if self._schedule.interval is not None:
            return planned + step
        if step > timedelta():  # the times that were jumped over make one run, now
            return min(planned + step, now) if planned <= now else planned
        if -step < _CORRECTION:
            return planned
        return planned + step if planned + step <= now else self.get_next_fire_time(None, now) or planned

    def __str__(self) -> str:
        return self._schedule.describe() + (f" ({self._zone})" if self._schedule.cron else "")


# Given the times that have come due: more than one if the machine was suspended.
# It is called on the scheduler's own thread, so it must not wait for anything.
OnDue = Callable[[Check, list[datetime]], None]

_START_GAP = 2.5  # seconds between the first runs of interval checks
_LONGEST_SLEEP = 1.0  # seconds, so that a clock that was set is soon noticed


class _InlineExecutor(BaseExecutor):  # type: ignore[misc]
    """APScheduler's own executors drop late and overlapping runs, and do not tell a job when it was due."""

    def submit_job(self, job: Job, run_times: list[datetime]) -> None:
        self._do_submit_job(job, run_times)

    def _do_submit_job(self, job: Job, run_times: list[datetime]) -> None:
        job.func(*job.args, run_times)


class _ClockAwareScheduler(BackgroundScheduler):  # type: ignore[misc]
    """APScheduler keeps times by the wall clock, so when that is set they are moved before any is looked at."""

    def __init__(self) -> None:
        super().__init__(timezone=UTC, executors={"default": _InlineExecutor()}, job_defaults={"coalesce": False})
        self._clock, self._following = WallClock(), threading.Lock()

    def follow_clock(self) -> None:
        with self._following:
            if not (step := self._clock.take_step()):
                return
            way = "forward" if step > timedelta() else "back"
            log.warning("the clock was set %s by %s", way, in_words(round(abs(step.total_seconds()))))
            now = datetime.now(UTC)
            with self._jobstores_lock:
                for job in self.get_jobs():
                    job.modify(next_run_time=job.trigger.after_step(job.next_run_time, step, now))

    def _process_jobs(self) -> float:
        self.follow_clock()
        sleep = super()._process_jobs()
        return _LONGEST_SLEEP if sleep is None else min(float(sleep), _LONGEST_SLEEP)


class Scheduler:
    """Calls `on_due` for each check that is due. Leaving it starts no more runs, and waits for none."""

    def __init__(self, on_due: OnDue) -> None:
        self._on_due = on_due
        self._checks: dict[str, Check] = {}
        self.jobs = _ClockAwareScheduler()

    def __enter__(self) -> Self:
        self.jobs.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.shutdown(wait=False)

    def update(self, checks: Sequence[Check]) -> None:
        """Schedules these checks and no others. A check whose schedule has not changed keeps its next time."""
        self.jobs.follow_clock()  # or a new job, already on the new time, would be moved with the others
        before = self._checks
        self._checks = {check.name: check for check in checks if check.flow.enabled and check.flow.schedule}
        for name in before.keys() - self._checks.keys():
            self.jobs.remove_job(name)
            log.info("%s no longer runs", name, extra={"check": name})
        changed = [check for name, check in self._checks.items() if _timing(check) != _timing(before.get(name))]
        for position, check in enumerate(changed):
            schedule = check.flow.schedule
            assert schedule
            gap = min(_START_GAP, (schedule.interval or 0) / len(changed))
            trigger = ScheduleTrigger(schedule, check.flow.timezone, timedelta(seconds=gap * position))
            self.jobs.add_job(self._fire, trigger, args=[check.name], id=check.name, replace_existing=True)
            log.info("%s runs %s", check.name, trigger, extra={"check": check.name})
        if not self._checks:
            log.warning("nothing will run: no enabled flow has a schedule. Add one, such as `schedule: every 5m`")

    def next_times(self) -> dict[str, datetime]:
        return {job.id: job.next_run_time for job in self.jobs.get_jobs() if job.next_run_time}

    def _fire(self, name: str, due: Sequence[datetime] = ()) -> None:
        """`due` has a default only because APScheduler checks the signature against the job's own arguments."""
        if check := self._checks.get(name):
            self._on_due(check, list(due))


def _timing(check: Check | None) -> object:
    return check and (check.flow.schedule, check.flow.timezone)
