"""The watcher's dealings with the history. Each is an index search, so its size does not matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.history import History
from monitor.store.home import Home


@dataclass(frozen=True)
class Past:
    """What the history says about a check, as of one of its results."""

    last_pass: datetime | None = None
    backoff: datetime | None = None


@dataclass(frozen=True)
class Present:
    backoffs: dict[str, datetime]
    tokens_spent: int


def take_in(home: Home, results: Sequence[Result]) -> dict[str, Past]:
    """Add the results, in case their runner died before doing so, and look back from each. By run id."""
    pasts = {}
    with History(home.database) as history:
        for result in results:
            history.add(result)
            if result.verdict != Verdict.HEALTHY:
                passed = history.last_pass(result.check, before=result.started_at)
                pasts[result.run_id] = Past(passed.started_at if passed else None, history.backoff_until(result.check))
    return pasts


def present(home: Home, checks: Iterable[str], day: date) -> Present:
    with History(home.database) as history:
        backoffs = {check: until for check in checks if (until := history.backoff_until(check))}
        return Present(backoffs, history.tokens_spent(day))
