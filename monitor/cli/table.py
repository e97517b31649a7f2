"""Plain columns. Rich's tables take most of a second to lay out a few hundred rows, and fold them in a pipe."""

from collections.abc import Sequence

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
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def verdict_of(verdict: str, cause: str | None) -> str:
    return f"{verdict} ({cause})" if cause else verdict
