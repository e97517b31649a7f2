"""Reads a number or a date as people write it, and refuses one that could be read in two ways."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import NamedTuple

from monitor.domain.values import UNITS


class Unclear(ValueError):
    """The text cannot be read for certain. The message goes on from the text, and says why."""


class NotThere(ValueError):
    """The text holds no number or date at all, as "NaN" and "Never" do."""


class Style(NamedTuple):
    """How a site writes numbers and dates, as far as that is known."""

    decimal_mark: str | None = None
    day_first: bool | None = None


class Number(NamedTuple):
    amount: Decimal
    unit: str  # its currency, or the word after it


class Period(NamedTuple):
    """The first and last moment that a date may stand for. They differ for "31 Dec" and for "2 hours ago"."""

    first: datetime
    last: datetime


_LOOK_ALIKES = str.maketrans("−–‒‐’٫٬", "----'.,")
_DIGITS = re.compile(r"(?:(?<![\w.])\.)?\d+(?:(?:[.,']| (?=\d{3}(?!\d)))\d+)*(?:[eE][-+]?\d{1,3}(?!\w))?")
_IN_GROUPS = r"[1-9]\d{0,2}(?P<mark>[.,' ])(?:\d{2,3}(?P=mark))*\d{3}"  # in India, the upper groups have two digits
# What may stand around the digits, where ¤ is any currency's sign. Anything more, as in "Error 503", is no amount.
_BEFORE = re.compile(r"[-+(~ ]*(?:[A-Z]{0,2}¤[-+( ]*|(?P<currency>[^\W\d_]{2,3})\.?(?: [-+( ]*|\(?))?")
_AFTER = re.compile(
    r"(?:,-|-)?\)? ?(?P<word>[^\W\d_]+|%|°[CF]?)?\.? ?(?P<currency>¤|[A-Z]{3})?(?:/\w+| [^\W\d_]+)?[-).]?"
)
_POWERS = {"k": 3, "thousand": 3, "mn": 6, "mio": 6, "million": 6, "bn": 9, "billion": 9, "mrd": 9, "trillion": 12}
_POWERS_OR_UNITS = {"m", "b", "B", "G", "T"}


def _plain(text: str) -> str:
    visible = "".join(sign for sign in text if unicodedata.category(sign) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).translate(_LOOK_ALIKES).split())


def style_of(example: str) -> Style:
    """Reads an example of what a site writes. Raises ValueError if it would settle nothing."""
    if found := re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d", _plain(example)):
        if (int(found[1]) > 12) != (int(found[2]) > 12):  # noqa: PLR2004
            return Style(day_first=int(found[1]) > int(found[2]))
    elif digits := _DIGITS.search(_plain(example)):
        marks = [mark for mark in ".," if _amount(digits[0], mark) is not None]
        if len(marks) == 1:
            return Style(decimal_mark=marks[0])
    raise ValueError('this could be read in two ways too; write one such as "1,234.50", "1.234,50" or 31/12/2026')


def read_number(text: str, style: Style) -> Number:
    """Reads an amount, which may have a sign, a currency and a unit. Raises Unclear or NotThere."""
    text = _plain(text)
    currency = "".join(sign for sign in text if unicodedata.category(sign) == "Sc")
    if not (digits := _DIGITS.search(text := text.translate(dict.fromkeys(map(ord, currency), "¤")))):
        raise NotThere("is not a number")
    before, after = _BEFORE.fullmatch(text[: digits.start()]), _AFTER.fullmatch(text[digits.end() :])
    word = (after and after["word"]) or ""
    power = 6 if word == "M" else _POWERS.get(word.lower())
    has_more_words = after and word and not power and (after["currency"] or " " in after[0].strip(" )"))
    if not before or not after or has_more_words:
        raise Unclear("is more than one number and its unit; capture only the number")
    currency = currency or before["currency"] or after["currency"] or ""
    is_bracketed = "(" in before[0]
    if is_bracketed and not (currency or word.isupper()):
        raise Unclear("could be a count or a negative amount; capture it without its brackets")
    is_negative = is_bracketed or "-" in before[0] + after[0].removeprefix(",-")
    amount = _one_amount(digits[0], style).scaleb(power or 0)
    return Number(-amount if is_negative else amount, word if word and not power else currency)


def looks_like_a_number(text: str) -> bool:
    """Whether it is an amount, however its marks are to be read, unlike T-17 or 1.2.3."""
    for mark in ".,":
        with suppress(Unclear, NotThere):
            return bool(read_number(text, Style(decimal_mark=mark)))
    return False


def require_same_unit(first: Number, other: Number) -> None:
    """Raises Unclear unless the two can be compared. One with no unit is taken to have the other's."""
    units = {re.sub(r"(?<=\w\w)s$", "", number.unit) for number in (first, other)}
    if len(units) > 1 and (doubtful := units & _POWERS_OR_UNITS):
        raise Unclear(
            f"is compared by a `{min(doubtful)}` that could be a unit or a multiple; give both or neither one"
        )
    if len({unit.casefold() for unit in units} - {""}) > 1:
        raise Unclear(f"is in {first.unit}, and cannot be compared with a number in {other.unit}")


def _one_amount(digits: str, style: Style) -> Decimal:
    readings = {_amount(digits, mark) for mark in style.decimal_mark or ".,"}
    amounts = sorted(amount for amount in readings if amount is not None)
    if not amounts:
        raise Unclear(
            "has separators that fit no way of writing a number" + (" like this" if style.decimal_mark else "")
        )
    if len(amounts) > 1:
        fix = 'say how the site writes numbers, with `like: "1,234.50"` or `like: "1.234,50"`'
        raise Unclear(f"could be {amounts[0]:f} or {amounts[1]:f}; {fix}")
    return amounts[0]


def _amount(digits: str, decimal_mark: str) -> Decimal | None:
    """Returns None if the digits make no number with this decimal mark."""
    digits, _, exponent = digits.lower().partition("e")
    whole, _, fraction = digits.partition(decimal_mark)
    if not re.fullmatch(rf"\d*|{_IN_GROUPS}", whole) or not re.fullmatch(r"\d*", fraction):
        return None
    return Decimal(f"{''.join(filter(str.isdecimal, whole))}.{fraction}e{exponent or 0}")


_SPANS = (
    UNITS
    | dict.fromkeys(("mo", "month", "months"), 30 * 86400)
    | dict.fromkeys(("y", "yr", "year", "years"), 365 * 86400)
)
_A_FEW = 3
_PART = r"(\d{1,9}(?:\.\d{1,9})?|an?\b|one\b|(?:a )?few\b) ?([a-z]+)\.?"
_RELATIVE = re.compile(
    r"(?P<ahead>in )?(?:(?P<under>less than )|about |almost |over |~)?"
    rf"(?P<parts>(?:{_PART},? ?(?:and )?){{1,4}}?)(?P<ago> ?ago)?"
)
_A_MOMENT = timedelta(microseconds=1)
_FURTHEST_GUESS = 20  # years ahead, for a year of two digits
_WORDS_FOR_TIMES = {"midnight": "00:00", "noon": "12:00"}
_NOW = re.compile(r"(just |right )?now|(a |a few )?(moments?|seconds) ago")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OF_A_DATE = re.compile(
    rf"^\d{{4}}([-/.])\d\d?\1\d\d?(?![\d.])|^\d\d?([-/])\d\d?\2\d\d|^\d\d?\.\d\d?\.\d{{4}}\b"
    rf"|\d\w* {_MONTH},? \d|\b{_MONTH} \d\d?(st|nd|rd|th)?\b|\bago$|^now$|^(yesterday|today|tomorrow)($|,? (at )?\d)"
)
_DAYS_FROM_NOW = {"yesterday": -1, "today": 0, "tomorrow": 1}
# A part that differs between the readings with these two was not in the text. Both years have a 29 February.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))  # noqa: DTZ001


def looks_like_a_date(text: str) -> bool:
    return _OF_A_DATE.search(_plain(text).lower()) is not None


def read_date(text: str, style: Style, now: datetime, *, is_past: bool = False) -> Period:
    """Reads a date in digits or in English. Raises Unclear or NotThere.

    One with no time zone is in that of `now`. One with no year is the nearest such day, or the latest if it `is_past`.
    """
    text = _plain(text)
    if period := _counted_from(now, text.lower()):
        return period
    for word, days in _DAYS_FROM_NOW.items():
        text = re.sub(rf"(?i)\b{word}\b", f"{now + timedelta(days=days):%d %b %Y}", text)
    if not re.search(r"\d", text):
        raise NotThere("is not a date")
    for word, time in _WORDS_FOR_TIMES.items():
        text = re.sub(rf"(?i)\b{word}\b", time, text)
    text = re.sub(r"([-+]\d\d:?\d\d) (\(.*\)|[A-Z]+)$", r"\1", text)  # the zone's name only repeats its offset
    text = re.sub(r"(?i)\b(GMT|UTC) ?(?=[-+]\d)", "", text)  # the library would turn the sign round
    starts_with_year = re.match(r"\d{4}", text)
    orders = [False] if starts_with_year else [True, False] if style.day_first is None else [style.day_first]
    periods = sorted({_period(text, day_first, now, is_past=is_past) for day_first in orders})
    if len(periods) > 1:
        fix = "say how the site writes dates, with `like: 31/12/2026` or `like: 12/31/2026`"
        raise Unclear(f"could be {periods[0].first:%-d %B} or {periods[1].first:%-d %B}; {fix}")
    return periods[0]


def _counted_from(now: datetime, text: str) -> Period | None:
    """Reads "5 minutes ago", "in 2 days", or Unix time in seconds or milliseconds."""
    if _NOW.fullmatch(text):
        return Period(now, now)
    if found := re.fullmatch(r"(1\d{9})(?:\.\d+|\d{3})?", text):
        return Period(moment := datetime.fromtimestamp(int(found[1]), now.tzinfo), moment)
    found = _RELATIVE.fullmatch(text)
    parts = re.findall(_PART, found["parts"]) if found and bool(found["ahead"]) != bool(found["ago"]) else []
    if not found or not parts or any(unit not in _SPANS for _, unit in parts):
        return None
    counts = (float(count) if count[0].isdigit() else _A_FEW if "few" in count else 1 for count, _ in parts)
    seconds = sum(count * _SPANS[unit] for count, (_, unit) in zip(counts, parts, strict=True))
    # A site says "1 day ago" until two days have passed.
    least, most = (0, seconds) if found["under"] else (seconds, seconds + _SPANS[parts[-1][1]])
    with suppress(OverflowError, ValueError):
        spans = timedelta(seconds=least), timedelta(seconds=most) - _A_MOMENT
        return Period(*sorted(now.astimezone(UTC) + (-span if found["ago"] else span) for span in spans))
    return None


def _period(text: str, day_first: bool, now: datetime, *, is_past: bool) -> Period:
    from dateutil import parser
    from dateutil.relativedelta import relativedelta

    def zone(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name and name not in {(now + timedelta(days=days)).tzname() for days in (-120, 0, 120)}:
            raise Unclear(f"is in {name}, which names several time zones; set the flow's `timezone` to the one meant")
        return now.tzinfo

    try:
        moment, other = (parser.parse(text, dayfirst=day_first, default=day, tzinfos=zone) for day in _DEFAULTS)
        if (moment.month, moment.day) != (other.month, other.day):
            raise Unclear("names no day and month; capture a whole date")
        if moment.year != other.year:  # sites leave the year out only of a date that is near
            years = [moment + relativedelta(year=now.year + shift) for shift in (-1, 0, 1)]
            possible = [day for day in years if not is_past or day <= now + timedelta(days=1)]
            moment = min(possible, key=lambda day: abs(day - now))
        elif str(moment.year) not in text and moment.year > now.year + _FURTHEST_GUESS:
            raise Unclear(f"could be in {moment.year - 100} or {moment.year}; capture a date with its whole year")
    except Unclear:
        raise
    except (ValueError, ArithmeticError):
        raise Unclear("is not a date in digits or in English; capture the date alone") from None
    has_time = moment.hour == other.hour
    return Period(moment, moment if has_time else moment.replace(hour=23, minute=59, second=59, microsecond=999_999))
