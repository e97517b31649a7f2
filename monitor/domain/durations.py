"""Lengths of time, from text to seconds and back."""

import re

from monitor.domain.text import plural

_SPELLINGS = {
    0.001: "ms msec msecs millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w wk wks week weeks",
}
UNITS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_NUMBER = r"(?:\d{1,12}(?:\.\d{1,9})?|\.\d{1,9})"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)")
_WHOLE = re.compile(rf"(?:{_NUMBER}\s*[a-z]+\.?(?:,\s+|\s+and\s+|\s*)){{1,6}}")
# For editors, whose regular expressions have no flag for letter case.
DURATION_PATTERN = r"^\s*([\d.]+|([\d.]+\s*[mshdwMSHDW][a-zA-Z]*\.?(,|\s+and)?\s*)+)\s*$"
_LONGEST = 100 * 365 * 86400  # keeps date arithmetic in range


def parse_duration(text: str | float) -> float:
    """Seconds, from `500ms`, `1h30m`, `2 minutes` or a bare number. Raises ValueError."""
    words = " ".join(str(text).lower().split())
    if re.fullmatch(_NUMBER, words):
        words += "s"
    parts = _PART.findall(words) if _WHOLE.fullmatch(words) else []
    if not parts or any(unit not in UNITS for _, unit in parts):
        raise ValueError("not a duration; write one such as 500ms, 30s, 5m, 1h30m or 2d")
    seconds = round(sum(float(number) * UNITS[unit] for number, unit in parts), 6)
    if seconds > _LONGEST:
        raise ValueError("longer than 100 years; write a shorter duration")
    return float(seconds)


def in_words(seconds: float) -> str:
    """Such as `1 hour 30 minutes`."""
    parts = []
    for unit in ("day", "hour", "minute", "second"):
        count, seconds = (round(seconds, 3), 0) if unit == "second" else divmod(seconds, UNITS[unit])
        if count:
            parts.append(f"{count:g} {plural(unit, count)}")
    return " ".join(parts) or "0 seconds"
