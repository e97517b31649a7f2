"""How a test says which control it means."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Locator:
    css: str
    name: str | None = None  # its text, label or placeholder, in full; None for any
    within: str | None = None  # text in its row, or the heading above it
    nth: int | None = None
