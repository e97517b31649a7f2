"""Defines what is known of a job that reports to synthmon. Times are Unix times on the coordinator's clock.

The runner reads the pings and sends them along with the attempt, so `heartbeat` is a pure rule wherever it runs.
"""

from dataclasses import dataclass

LONGEST_FAILURE = 2000  # characters


@dataclass(frozen=True)
class Ping:
    at: float
    failure: str | None = None  # what the job said of it, which may be nothing; None if it succeeded
    by_address: bool = False  # so it needed `serve` to be running


def failure_in_words(exit_status: int | None, message: str) -> str:
    """Joins what a job said of its failure into one printable line."""
    line = "".join(letter if letter.isprintable() else " " for letter in message[:LONGEST_FAILURE])
    status = f"exit status {exit_status}" if exit_status else ""
    return ": ".join(filter(None, [status, " ".join(line.split())]))


@dataclass(frozen=True)
class Gap:
    """A time in which `serve` was not running, so that a ping to an address was lost."""

    since: float
    until: float


@dataclass(frozen=True, kw_only=True)
class PingRecord:
    now: float
    awaited_since: float  # its check's first run
    last: Ping | None = None
    gaps: tuple[Gap, ...] = ()  # since the last ping
