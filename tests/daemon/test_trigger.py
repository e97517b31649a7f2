from datetime import datetime, timedelta

import pytest

from monitor.config.flow import parse_schedule
from monitor.runner.scheduler import ScheduleTrigger


def firings(schedule, zone, start, count):
    trigger = ScheduleTrigger(parse_schedule(schedule), zone, first_after=timedelta(seconds=2))
    times = [trigger.get_next_fire_time(None, datetime.fromisoformat(start))]
    while len(times) < count:
        times.append(trigger.get_next_fire_time(times[-1], times[-1] + timedelta(seconds=1)))
    return [f"{time:%d %H:%M:%S%z}".removesuffix("+0000") for time in times]


def test_an_interval_starts_at_once_and_does_not_drift():
    assert firings("every 1h", "UTC", "2026-12-25T10:15Z", 3) == ["25 10:15:02", "25 11:15:02", "25 12:15:02"]


def test_weekdays_are_numbered_as_in_crontab():
    friday = "2026-12-25T08:00Z"
    assert firings("0 9 * * 1-5", "UTC", friday, 2) == ["25 09:00:00", "28 09:00:00"]


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("30 1 * * *", "2026-11-01T00:00Z", ["01 05:30:00", "02 06:30:00"]),
        ("30 * * * *", "2026-11-01T05:00Z", ["01 05:30:00", "01 06:30:00", "01 07:30:00"]),
        ("30 2 * * *", "2026-03-08T00:00Z", ["08 07:00:00", "09 06:30:00"]),
        ("every 1h", "2026-11-01T05:00Z", ["01 05:00:02", "01 06:00:02", "01 07:00:02"]),
    ],
    ids=["a repeated time fires once", "hourly fires in both", "a skipped time fires after the jump", "interval"],
)
def test_clock_changes(schedule, start, expected):
    assert firings(schedule, "America/New_York", start, len(expected)) == expected
