"""A flow's schedule as an APScheduler trigger. APScheduler's own cron numbers weekdays differently from crontab."""

from datetime import UTC, datetime, timedelta

from apscheduler.triggers.base import BaseTrigger

from monitor.config.schedule import Schedule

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
