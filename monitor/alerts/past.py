"""The watcher's dealings with the history. Each is an index search, so its size does not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.history import History


@dataclass(frozen=True)
class Past:
    """What the history says about a check, as of one of its results."""

    last_pass: datetime | None = None
    backoff: datetime | None = None


@dataclass(frozen=True)
class Present:
    backoffs: dict[str, datetime]
    tokens_spent: int


def take_in(results: Sequence[Result], history: History) -> dict[str, Past]:
    """Add the results, in case their runner died before doing so, and look back from each. By run id."""
    pasts = {}
    for result in results:
        if not history.has(result.run_id):  # a read, which need not wait for the runner's writes
            history.add(result)
        if result.verdict != Verdict.HEALTHY:
            passed = history.last_pass(result.check, before=result.started_at)
            pasts[result.run_id] = Past(passed.started_at if passed else None, history.backoff_until(result.check))
    return pasts


def present(day: date, history: History) -> Present:
    return Present(history.backoffs(), history.tokens_spent(day))
