"""Reads the start and the end of a maintenance, as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from monitor.config.flow import parse_zone
from monitor.domain.values import parse_duration

_EXAMPLES = "write a time such as now, 22:00, tomorrow 10pm or 2027-01-09 22:00 Europe/Paris"
_LONGEST = timedelta(days=30)  # so that a slip in a date cannot hold the alerts back for a year
_DAY = timedelta(days=1)
_OFFSET = re.compile(r"(?:utc|gmt)?\s*(?:([+-])(\d\d?)(?::?(\d\d))?)?", re.IGNORECASE)
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\b\.?)?|\d\d? ?[ap]\.?m\b\.?|noon|midnight"
_ZONE = r"z|(?:utc|gmt)? ?[+-]\d\d?(?::?\d\d)?|utc|gmt|[a-z]+(?:/[\w+-]+)+"
_PARTS = re.compile(rf"(?P<before>.*?)(?<![\d:.])(?P<time>{_TIME})(?P<after>.*?) ?(?P<zone>{_ZONE})?", re.IGNORECASE)
_DATE_IN_DOUBT = re.compile(r"(?<![\d./-])(\d\d?)[./-](\d\d?)(?!\d)")


class _Moment(NamedTuple):
    at: datetime
    repeats: timedelta | None = None  # if it was given with no date, or only with a weekday


def period_of(start: str, end: str, zone: str, now: datetime) -> tuple[datetime, datetime]:
    """Returns a maintenance's start and end, which may be given as its length. Raises ValueError.

    A time with no date means the first that leaves some of the maintenance still to come. A zone that is written
    after only one of the two times is that of both.
    """
    last = _PARTS.fullmatch(_words(end))
    first = _read("start", start.strip() or "now", _zone((last and last["zone"]) or zone.strip() or "UTC"), now)
    since, until = first.at, _end(end, first.at, now)
    if until <= now and first.repeats:
        since += first.repeats
        until = _end(end, since, now)
    for moment in (since, until):
        if moment.astimezone(UTC).astimezone(moment.tzinfo).time() != moment.time():
            raise ValueError(f"the clocks skip {moment:%Y-%m-%d %H:%M} in {moment.tzinfo}; write another time")
    since, until = since.astimezone(UTC), until.astimezone(UTC)
    if until <= since:
        raise ValueError(f"the end, {until:%Y-%m-%d %H:%M} UTC, is not after the start, {since:%Y-%m-%d %H:%M} UTC")
    if until <= now:
        raise ValueError(f"it would have ended at {until:%Y-%m-%d %H:%M} UTC, and maintenance cannot change the past")
    if until - max(since, now) > _LONGEST:
        raise ValueError(
            f"it would mute alerts until {until:%Y-%m-%d}; announce at most {_LONGEST.days} days at a time"
        )
    return since, until


def _end(text: str, start: datetime, now: datetime) -> datetime:
    if not (text := text.strip()):
        raise ValueError("it has no end; write a time such as 23:30, or a length such as 2h")
    if text.isdecimal():
        raise ValueError(f"the end `{text}` could be a time or a length; write one such as 23:30 or 2h")
    with suppress(ValueError):
        return start.astimezone(UTC) + timedelta(seconds=parse_duration(text))
    end = _read("end", text, start.tzinfo or UTC, now, near=start)
    return end.at + end.repeats if end.repeats and end.at <= start else end.at


def _zone(text: str) -> tzinfo:
    if text.lower() == "z":
        return UTC
    if offset := _OFFSET.fullmatch(text):
        sign, hours, minutes = offset.groups("0")
        if (ahead := timedelta(hours=int(hours), minutes=int(minutes))) < _DAY:
            return timezone(-ahead if sign == "-" else ahead)
    if "/" not in text and len(text) <= len("AEST"):  # EST is wrong all summer, and IST is in three countries
        raise ValueError(f"`{text}` can mean more than one time; write a zone such as Europe/Paris or +01:00")
    try:
        return ZoneInfo(parse_zone(text))
    except ValueError as error:
        raise ValueError(f"`{text}`: {error}") from None


def _words(text: str) -> str:
    return re.sub(r"(?<=\d)[Tt](?=\d)", " ", " ".join(text.split()))


def _read(what: str, text: str, zone: tzinfo, now: datetime, near: datetime | None = None) -> _Moment:
    """Reads one time. If it names no day, it is on that of `near`, or today."""
    from dateutil import parser

    words = _words(text)
    if words.lower() == "now":
        return _Moment(now.astimezone(zone))
    if later := re.fullmatch(r"(?:in |\+)(.+)", words, re.IGNORECASE):
        with suppress(ValueError):
            return _Moment((now + timedelta(seconds=parse_duration(later[1]))).astimezone(zone))
    if not (parts := _PARTS.fullmatch(words)):
        raise ValueError(f"the {what} `{text}` has no time of day; {_EXAMPLES}")
    zone = _zone(parts["zone"]) if parts["zone"] else zone
    day = re.sub(r"\b(at|on)\b|,", " ", f"{parts['before']} {parts['after']}", flags=re.IGNORECASE).strip().lower()
    if (digits := _DATE_IN_DOUBT.search(day)) and len({*map(int, digits.groups())} & {*range(1, 13)}) > 1:
        raise ValueError(f"the {what} `{text}` could have its day or its month first; write a date as 2027-01-09")
    today = (now if day in ("today", "tonight", "tomorrow") else near or now).astimezone(zone)
    midnight = datetime(today.year, today.month, today.day) + (_DAY if day == "tomorrow" else timedelta())  # noqa: DTZ001
    clock = {"noon": "12:00", "midnight": "00:00"}.get(parts["time"].lower(), parts["time"])
    date = "" if day in ("today", "tonight", "tomorrow") else day
    try:
        at = parser.parse(f"{date} {clock}", default=midnight)
    except (ValueError, OverflowError):
        raise ValueError(f"cannot read the {what} `{text}`; {_EXAMPLES}, with a zone such as +01:00 last") from None
    if at.tzinfo or not today.year - 1 <= at.year <= today.year + 1:
        raise ValueError(f"the {what} `{text}` is too far away or has its zone in the middle; {_EXAMPLES}")
    is_weekday = parser.parserinfo().weekday(date) is not None
    return _Moment(at.replace(tzinfo=zone), 7 * _DAY if is_weekday else None if day else _DAY)
