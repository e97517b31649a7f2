"""The watcher's dealings with the history."""

from dataclasses import dataclass
from datetime import datetime

from monitor.domain.result import Result
from monitor.store.history import History
from monitor.store.home import Home


@dataclass(frozen=True)
class Past:
    """What the history says about a check, as of one of its results."""

    failing_since: datetime | None
    last_pass: datetime | None


def take_in(home: Home, result: Result) -> Past:
    """Add the result, in case its runner died before doing so, and look back from it."""
    with History(home.database) as history:
        history.add(result)
        passed = history.last_pass(result.check, before=result.started_at)
        last_pass = passed.started_at if passed else None
        failed = history.first_failure(result.check, after=last_pass)
    return Past(failed.started_at if failed else None, last_pass)
