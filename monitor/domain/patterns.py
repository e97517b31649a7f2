"""Searching with a user's regular expression, which can take hours to miss in a long text."""

from collections.abc import Iterator

from monitor.domain.text import seconds

SEARCH_LIMIT = 2  # seconds, for a pattern or a JMESPath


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
    """Raises SearchTooSlow."""
    return next((whole for whole, *_ in texts_matching(pattern, text)), None)


def values_matching(pattern: str, text: str) -> Iterator[str]:
    """Yields each value once: the first group that took part, or else the whole match. Raises SearchTooSlow."""
    seen = {""}
    for whole, *groups in texts_matching(pattern, text):
        value = next(filter(None, groups or [whole]), "").strip()
        if value not in seen:
            seen.add(value)
            yield value
