"""What the daemon does with a turn on a check's schedule, and with those that it was not there for."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain

from monitor.config.dependencies import checks_needed
from monitor.config.project import Check
from monitor.daemon.reload import LiveProject
from monitor.daemon.reports import log_result
from monitor.domain.result import Result
from monitor.runner.bookkeeping import Bookkeeping
from monitor.runner.runner import NotRecorded, Stopped
from monitor.runner.turn_queue import TurnQueue
from monitor.store.turns import MissedTurn

log = logging.getLogger(__name__)


class Turns:
    def __init__(self, live: LiveProject, queue: TurnQueue) -> None:
        self._live, self._queue = live, queue
        self._failing: set[str] = set()

    def take(self, check: Check, due: list[datetime]) -> None:
        if overslept := due[:-1]:
            reason = f"{len(overslept)} of its turns passed while the machine was suspended or stalled"
            self._queue.note(MissedTurn(check.name, overslept[0], "skipped", reason))
        self._start(check, due[-1])

    def take_by_hand(self, name: str) -> None:
        """As `synthmon run` would, so in a backoff too."""
        if (check := self._live.check_named(name)) and not self._queue.has(name):
            self._start(check, None)

    def _start(self, check: Check, due: datetime | None) -> None:
        self._queue.add(check, due).add_done_callback(partial(self._ended, check))

    def _ended(self, check: Check, outcome: Future[Result | None]) -> None:
        if not (result := _logged(check, outcome)):
            return
        if result.verdict.ok:
            self._failing.discard(check.name)
        elif check.name not in self._failing:
            self._failing.add(check.name)
            self._try_dependencies(check)

    def _try_dependencies(self, check: Check) -> None:
        """If one of them is down, it is the one to tell of, and its own turn may be minutes away."""
        for name in chain(*checks_needed(check.flow, check.profile.name, self._live.project.flows)):
            needed = self._live.check_named(name)
            if needed and needed.flow.schedule and name not in self._failing and not self._queue.has(name):
                self._start(needed, datetime.now(UTC))


def _logged(check: Check, outcome: Future[Result | None]) -> Result | None:
    try:
        if result := outcome.result():
            log_result(result)
        return result
    except Stopped:
        pass  # the runner has recorded it
    except NotRecorded as error:
        log_result(error.result)
        log.error("%s", error, extra={"check": check.name, "run_id": error.result.run_id})
    except Exception:  # a thread's own traceback would not be a line of the log
        log.exception("%s failed inside synthmon", check.name, extra={"check": check.name})
    return None


def note_downtime(books: Bookkeeping, checks: Iterable[Check], stopped_at: datetime, now: datetime) -> None:
    """A record for each check that has run before, and came due while no daemon was running."""
    for check in checks:
        schedule = check.flow.schedule
        if check.flow.enabled and schedule and (last := books.last_result(check.name)):
            if schedule.interval:
                step = timedelta(seconds=schedule.interval)
                due = [last.started_at + step * (max(stopped_at - last.started_at, timedelta()) // step + 1)]
            else:
                due = schedule.next_times(stopped_at, check.flow.timezone, 1)
            if due and due[0] < now:
                reason = f"the daemon was not running until {now:%Y-%m-%d %H:%M:%S} UTC"
                books.missed(MissedTurn(check.name, due[0], "skipped", reason))
