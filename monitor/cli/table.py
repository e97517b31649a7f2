"""Plain columns. Rich's tables take most of a second to lay out a few hundred rows, and fold them in a pipe."""

from collections.abc import Sequence
from datetime import UTC, datetime

import typer

_COLOURS = {
    "healthy": "green",
    "degraded": "yellow",
    "unhealthy": "red",
    "blocked": "magenta",
    "inconclusive": "yellow",
}


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]], *, verdict_at: int | None = None) -> None:
    lines = [[printable(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        if verdict_at is not None and (colour := _COLOURS.get(line[verdict_at].partition(" ")[0])):
            cells[verdict_at] = typer.style(cells[verdict_at], fg=colour)
        typer.echo("  ".join(cells).rstrip())


def printable(text: str) -> str:
    """Words from a page must not be able to steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def verdict_of(verdict: str, cause: str | None) -> str:
    return f"{verdict} ({cause})" if cause else verdict


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def ago(moment: datetime, now: datetime) -> str:
    seconds = max((now - moment).total_seconds(), 0)
    unit, size = next((pair for pair in (("d", 86400), ("h", 3600), ("m", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds // size:.0f}{unit} ago"


def took(milliseconds: int | None) -> str:
    return "-" if milliseconds is None else f"{milliseconds / 1000:.1f} s"


def dollars(cost: float | None) -> str:
    return "no price set" if cost is None else f"${cost:.4f}"
