"""Times and amounts as people read them, on a terminal or a page."""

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
