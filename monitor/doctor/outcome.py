"""What one probe found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from monitor.config.errors import SecretUnavailable
from monitor.watcher.destination import DeliveryFailed


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "warn", "FAIL", "skip"]
    what: str
    detail: str


class ProbeFailed(Exception):
    """Says why, and what to do about it."""


def tried(what: str, probe: Callable[[], str]) -> Outcome:
    """`probe` returns what it saw, or raises."""
    try:
        return Outcome("ok", what, probe())
    except (ProbeFailed, DeliveryFailed, SecretUnavailable) as error:
        return Outcome("FAIL", what, str(error))
