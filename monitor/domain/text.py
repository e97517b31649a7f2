"""Compares, shortens and searches text, and writes times and amounts as people read them."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_LETTER = rf"[^\W{UNSPACED}]"
_TRADE_MARKS = str.maketrans("", "", "™℠®")  # no part of a name, though NFKC would spell two of them onto its end
_LOOK_ALIKES = str.maketrans("‘’“”–—", "''\"\"--", "\u200b\u200c\u200d\u2060\ufeff\u00ad")
SEARCH_LIMIT = 2  # seconds, for a pattern or a JMESPath
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def tidy(text: str) -> str:
    """Returns one line, in one letter case, with typographic variants made plain."""
    plain = unicodedata.normalize("NFKC", text.translate(_TRADE_MARKS))
    return " ".join(plain.translate(_LOOK_ALIKES).casefold().split())


@lru_cache(maxsize=8192)
def words(text: str) -> str:
    """Keeps only the words, so that punctuation and markup do not tell two labels apart."""
    return " ".join(re.findall(r"[^\W_]+", tidy(text)))


def same_label(first: str, other: str) -> bool:
    return (words(first) or tidy(first)) == (words(other) or tidy(other))


def whole(pattern: str) -> str:
    """Returns a regex for `pattern` where it is not part of a longer word."""
    return rf"(?:(?<!{_LETTER})|(?!{_LETTER}))(?:{pattern})(?:(?!{_LETTER})|(?<!{_LETTER}))"


def has_text(text: str, wanted: str) -> bool:
    return next(places_of(text, wanted), None) is not None


def places_of(text: str, wanted: str) -> Iterator[tuple[int, int]]:
    """Finds whole words and whole numbers in any letter case: "Paid" is not in "Unpaid", nor "12" in "12.50"."""
    text, wanted = tidy(text), tidy(wanted)
    if not wanted or wanted not in text:  # far quicker than the pattern, in a long text
        return
    before = r"(?<!\d[.,])" if wanted[:1].isdigit() else ""
    after = r"(?![.,]\d)" if wanted[-1:].isdigit() else ""
    for found in re.finditer(before + whole(re.escape(wanted)) + after, text):
        yield found.span()


def without_ids(text: str) -> str:
    return re.sub(r"\b[\w-]*\d[\w-]*", "N", text)


def excerpt(text: str, limit: int = 160) -> str:
    """Shortens a text to one line. Scrub it first, since a secret that is cut in two can no longer be found."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def quoted(text: str, limit: int = 120) -> str:
    return f'"{excerpt(text, limit)}"'


def seconds(amount: float) -> str:
    return f"{round(amount, 1):g} s"


def milliseconds(amount: int) -> str:
    return f"{amount} ms" if amount < 1000 else seconds(amount / 1000)


def plural(noun: str, count: float) -> str:
    return noun if count == 1 else f"{noun}s"


def listed(names: Sequence[str]) -> str:
    """Joins names as in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


class SearchTooSlow(Exception):
    def __str__(self) -> str:
        return f"the search was given up after {seconds(SEARCH_LIMIT)}"


def texts_matching(pattern: str, text: str) -> Iterator[tuple[str, ...]]:
    """Yields each match as its whole text, followed by its groups. Raises SearchTooSlow."""
    import regex  # unlike `re` it has a time limit, and lets other threads run; most flows have no pattern

    try:
        for found in regex.finditer(pattern, text, regex.MULTILINE, timeout=SEARCH_LIMIT, concurrent=True):
            yield found[0], *found.groups("")
    except TimeoutError:
        raise SearchTooSlow from None


def first_match(pattern: str, text: str) -> str | None:
    """Returns the whole of the first match, if there is one. Raises SearchTooSlow."""
    return next((whole for whole, *_ in texts_matching(pattern, text)), None)


def values_matching(pattern: str, text: str) -> Iterator[str]:
    """Yields each value once: the first group that took part, or else the whole match. Raises SearchTooSlow."""
    seen = {""}
    for whole, *groups in texts_matching(pattern, text):
        value = next(filter(None, groups or [whole]), "").strip()
        if value not in seen:
            seen.add(value)
            yield value


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def ago(moment: datetime, now: datetime) -> str:
    return f"{roughly((now - moment).total_seconds())} ago"


def roughly(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "second")
    return f"{max(seconds, 0) // _UNITS[unit]:.0f}{unit[0]}"


def took(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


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
