"""Keeps what the runner records beside its results. Storage errors are logged, and never stop a check from running."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from monitor.domain.pings import PingRecord
from monitor.domain.result import Result
from monitor.store import pings
from monitor.store.accounts import Account, AccountNotes
from monitor.store.files import locked_if_free
from monitor.store.history import History, MissedRun
from monitor.store.home import STORAGE_ERRORS, Home, explain
from monitor.store.public_record import Span, windows_of_flow
from monitor.store.store import Store, markers
from monitor.web.report import report_if_notable

log = logging.getLogger(__name__)

T = TypeVar("T")
KILLED = "its process died before the result was recorded"
STILL_GOING = "its last run is still going, or waiting to start"
STOPPED_FIRST = "synthmon was stopped first"


class Recorder:
    def __init__(self, home: Home) -> None:
        self._home, self.store = home, Store(home, write_report=report_if_notable)
        # What guards the user's money and accounts is also kept in memory, for when the disk fails.
        self._tokens = Counter[date]()
        self._unsaved_notes: dict[Path, AccountNotes] = {}

    @contextmanager
    def best_effort(self, check: str) -> Iterator[None]:
        try:
            yield
        except (*STORAGE_ERRORS, ValidationError) as error:
            log.error("%s: %s", check, explain(self._home, error), extra={"check": check})

    def add_missed(self, *missed_runs: MissedRun) -> None:
        for missed in missed_runs:
            _log(missed)
        with self.best_effort(missed_runs[0].check if missed_runs else ""):
            for missed in missed_runs:
                self.store.with_history(partial(History.add_missed, missed=missed))

    def tokens_today(self, check: str) -> int:
        today = datetime.now(UTC).date()
        recorded = self._with_history(check, lambda history: history.tokens_spent(today))
        self._tokens[today] = max(self._tokens[today], recorded or 0)
        return self._tokens[today]

    def count_tokens(self, result: Result) -> None:
        self._tokens[result.started_at.date()] += result.model.input_tokens + result.model.output_tokens

    def account_notes(self, account: Account, check: str) -> AccountNotes:
        with self.best_effort(check):
            return self._unsaved_notes.get(account.lock) or account.read()
        return AccountNotes()

    def save_account_notes(self, account: Account, notes: AccountNotes, check: str) -> None:
        self._unsaved_notes[account.lock] = notes
        with self.best_effort(check):
            account.write(notes)
            del self._unsaved_notes[account.lock]

    def last_result(self, check: str) -> Result | None:
        return self._with_history(check, lambda history: history.latest(check))

    def last_pass(self, check: str) -> Result | None:
        return self._with_history(check, lambda history: history.last_pass(check))

    def announced_windows(self, check: str, flow: str) -> list[Span]:
        return self._with_history(check, lambda history: windows_of_flow(history.db, flow)) or []

    def pings_of(self, check: str) -> PingRecord:
        """Starts any wait for a first ping, and returns the job's record. Raises storage errors: no guess will do."""
        self._with_history(check, lambda history: pings.begin_waiting(history.db, check))
        return self.store.with_history(lambda history: pings.record_of(history.db, self._home, check))

    def set_backoff(self, check: str, until: datetime | None) -> None:
        self._with_history(check, lambda history: history.set_backoff(check, until))

    def recover(self, check: str, reason: str) -> None:
        """Commits a run that was left unfinished, or records it as interrupted. The caller holds the check's lock."""
        with self.best_effort(check):
            for missed in self.store.settle(check, reason):
                _log(missed)

    def recover_abandoned(self) -> None:
        for check in {marker.check for marker in markers(self._home)}:
            with self.best_effort(check), locked_if_free(self._home.lock("check", check)) as abandoned:
                if abandoned:
                    self.recover(check, KILLED)

    def _with_history(self, check: str, use: Callable[[History], T]) -> T | None:
        with self.best_effort(check):
            return self.store.with_history(use)
        return None


def _log(missed: MissedRun) -> None:
    extra = {"check": missed.check, "run_id": missed.run_id, "missed": missed.kind}
    log.warning("%s was %s: %s", missed.check, missed.kind, missed.reason, extra=extra)
