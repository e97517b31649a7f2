"""Times and amounts as people read them, on a terminal or a page."""

import math
from datetime import UTC, datetime


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def ago(moment: datetime, now: datetime) -> str:
    return f"{roughly((now - moment).total_seconds())} ago"


def roughly(seconds: float) -> str:
    unit, size = next((pair for pair in (("d", 86400), ("h", 3600), ("m", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{max(seconds, 0) // size:.0f}{unit}"


def took(milliseconds: int | None) -> str:
    return "-" if milliseconds is None else f"{milliseconds / 1000:.1f} s"


def dollars(cost: float | None) -> str:
    return "no price set" if cost is None else f"${cost:.4f}"


def percent(share: float | None) -> str:
    """Rounded down, so that 100% means that nothing failed."""
    if share is None:
        return "–"
    return "100%" if share == 1 else f"{math.floor(round(share * 10_000, 6)) / 100:.2f}%"


def length_of_time(seconds: float) -> str:
    """In its two largest units, such as 3h 43m."""
    left, parts = round(abs(seconds)), list[str]()
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(filter(None, parts[:2])) or "0s"
