"""The runner's notes beside its results. Trouble with these is logged, and never keeps a check from running."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from monitor.domain.result import Result
from monitor.report.standalone import report_if_notable
from monitor.store import running
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.files import locked_if_free
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.turns import MissedTurn

log = logging.getLogger(__name__)

KILLED = "its process died before the result was recorded"


class Bookkeeping:
    def __init__(self, home: Home) -> None:
        self._home = home

    @contextmanager
    def at_best(self, check: str) -> Iterator[None]:
        try:
            yield
        except STORAGE_ERRORS as error:
            log.error("%s: %s", check, explain(self._home, error), extra={"check": check})

    def missed(self, turn: MissedTurn) -> None:
        _log(turn)
        with self.at_best(turn.check), History(self._home.database) as history:
            history.add_missed(turn)

    def last_result(self, check: str) -> Result | None:
        with self.at_best(check), History(self._home.database) as history:
            return next(iter(history.newest(check, 1)), None)
        return None

    def backoff(self, check: str, until: datetime | None) -> None:
        with self.at_best(check), History(self._home.database) as history:
            history.set_backoff(check, until)

    def settle(self, check: str, reason: str) -> None:
        """The caller holds the check's lock."""
        with self.at_best(check):
            for turn in running.settle(self._home, check, reason, report_if_notable):
                _log(turn)

    def settle_abandoned(self) -> None:
        for check in {marker.check for marker in running.markers(self._home)}:
            with locked_if_free(self._home.lock("check", check)) as abandoned:
                if abandoned:
                    self.settle(check, KILLED)


def _log(turn: MissedTurn) -> None:
    extra = {"check": turn.check, "run_id": turn.run_id, "missed": turn.kind}
    log.warning("%s was %s: %s", turn.check, turn.kind, turn.reason, extra=extra)
