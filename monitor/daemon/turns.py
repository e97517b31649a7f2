"""What the daemon does with a turn on a check's schedule, and with those that it was not there for."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial

from monitor.config.project import Check
from monitor.daemon.reports import log_result
from monitor.domain.result import Result
from monitor.runner.bookkeeping import Bookkeeping
from monitor.runner.runner import NotRecorded, Stopped
from monitor.runner.turn_queue import TurnQueue
from monitor.store.turns import MissedTurn

log = logging.getLogger(__name__)


def take_turn(queue: TurnQueue, check: Check, due: list[datetime]) -> None:
    if overslept := due[:-1]:
        reason = f"{len(overslept)} of its turns passed while the machine was suspended or stalled"
        queue.note(MissedTurn(check.name, overslept[0], "skipped", reason))
    queue.add(check, due[-1]).add_done_callback(partial(_log_outcome, check))


def _log_outcome(check: Check, outcome: Future[Result | None]) -> None:
    try:
        if result := outcome.result():
            log_result(result)
    except Stopped:
        pass  # the runner has recorded it
    except NotRecorded as error:
        log_result(error.result)
        log.error("%s", error, extra={"check": check.name, "run_id": error.result.run_id})
    except Exception:  # a thread's own traceback would not be a line of the log
        log.exception("%s failed inside synthmon", check.name, extra={"check": check.name})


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
