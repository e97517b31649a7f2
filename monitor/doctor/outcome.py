"""What one probe found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from monitor.alerts.channels.base import DeliveryFailed
from monitor.config.errors import SecretUnavailable


@dataclass(frozen=True)
class ProbeResult:
    status: Literal["ok", "warn", "FAIL", "skip"]
    what: str
    detail: str


class ProbeFailed(Exception):
    """Says why, and what to do about it."""


def tried(what: str, probe: Callable[[], str]) -> ProbeResult:
    """`probe` returns what it saw, or raises."""
    try:
        return ProbeResult("ok", what, probe())
    except (ProbeFailed, DeliveryFailed, SecretUnavailable) as error:
        return ProbeResult("FAIL", what, str(error))
