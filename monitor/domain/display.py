"""Writes times and amounts as people read them, on a terminal or a page."""

import math
from datetime import UTC, datetime

from monitor.domain.text import plural

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def ago(moment: datetime, now: datetime) -> str:
    return f"{roughly((now - moment).total_seconds())} ago"


def roughly(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "second")
    return f"{max(seconds, 0) // _UNITS[unit]:.0f}{unit[0]}"


def took(milliseconds: int | None) -> str:
    return "-" if milliseconds is None else f"{milliseconds / 1000:.1f} s"


def dollars(cost: float | None) -> str:
    return "no price set" if cost is None else f"${cost:.4f}"


def percent(share: float | None) -> str:
    """Writes a share rounded down, so that 100% means that nothing failed."""
    if share is None:
        return "–"
    return "100%" if share == 1 else f"{math.floor(round(share * 10_000, 6)) / 100:.2f}%"


def length_of_time(seconds: float) -> str:
    """Writes a length of time in its two largest units, such as 3h 43m."""
    left, parts = round(abs(seconds)), list[str]()
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit[0]}" if count else "")
    return " ".join(filter(None, parts[:2])) or "0s"


def in_words(seconds: float) -> str:
    """Spells a length of time out, as in `1 hour 30 minutes`."""
    parts = []
    for unit, size in _UNITS.items():
        count, seconds = (round(seconds, 3), 0) if unit == "second" else divmod(seconds, size)
        if count:
            parts.append(f"{count:g} {plural(unit, count)}")
    return " ".join(parts) or "0 seconds"
