from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.flow import parse_schedule
from monitor.domain.text import in_words
from monitor.domain.values import parse_duration


def next_times(text, after, zone="UTC", count=2):
    times = parse_schedule(text).next_times(datetime.fromisoformat(after), zone, count)
    return [f"{time:%a %d %H:%M%z}" for time in times]


@pytest.mark.parametrize("text", ["5400", "90m", "1h30m", "1H 30M", "1.5 hours", "1 hour and 30 mins", "5400000ms"])
def test_spellings_of_a_duration(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", ["", "-5s", "1,5s", "1:30", "1h30", "nan", "1e3", "5 months", "9999999d"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 10**11))
def test_a_duration_in_words_reads_back(milliseconds):
    assert parse_duration(in_words(milliseconds / 1000)) == milliseconds / 1000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("every 5s", "every 5 seconds"),
        ("Every hour", "every 1 hour"),
        ("90 minutes", "every 1 hour 30 minutes"),
        ("@hourly", "at the start of every hour"),
        ("0 9 * * MON-FRI", "at 09:00 on Monday through Friday"),
    ],
)
def test_a_schedule_in_words(text, words):
    assert parse_schedule(text).describe() == words


@pytest.mark.parametrize("sunday", ["0", "7", "sun"])
def test_sunday_is_as_in_crontab(sunday):
    assert next_times(f"0 9 * * {sunday}", "2027-01-01T00:00Z", count=1) == ["Sun 03 09:00+0000"]


def test_day_of_month_or_day_of_week():
    assert next_times("0 9 13 * fri", "2027-01-09T00:00Z") == ["Wed 13 09:00+0000", "Fri 15 09:00+0000"]


def test_a_skipped_hour_fires_as_soon_as_it_can():
    times = next_times("30 2 * * *", "2027-03-14T00:00Z", "America/New_York")
    assert times == ["Sun 14 03:00-0400", "Mon 15 02:30-0400"]


def test_a_repeated_hour_fires_once():
    times = next_times("30 1 * * *", "2027-11-07T00:00Z", "America/New_York")
    assert times == ["Sun 07 01:30-0400", "Mon 08 01:30-0500"]


def test_an_interval_is_elapsed_time():
    times = next_times("every 1h", "2027-11-07T04:30Z", "America/New_York")
    assert times == ["Sun 07 01:30-0400", "Sun 07 01:30-0500"]
