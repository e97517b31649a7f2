"""Reads and writes the database and its fallback for the watcher. Whatever fails here, the state in memory goes on."""

import heapq
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from monitor.alerts.context import Jobs
from monitor.domain.result import Result
from monitor.store import alert_tables, mutes, public_record
from monitor.store.database import set_aside_if_ruined, transaction
from monitor.store.fallback import Fallback, UnreadableEntry
from monitor.store.files import locked
from monitor.store.history import History
from monitor.store.home import Home, is_damage
from monitor.store.incidents import Ack, AlertState
from monitor.store.signals import last_beat
from monitor.store.store import Store
from monitor.store.upgrade import earlier_state

log = logging.getLogger(__name__)
T = TypeVar("T")

_FOLDER, _READING, _WRITING = "writing to the state folder", "reading history.db", "writing history.db"
_BUSY_SECONDS = 2  # seconds for another writer, after which notices go out unrecorded
_WINDOWS_KEPT = 30 * 86400  # seconds after their end, for a watcher that is behind


class Records:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._home, self._jobs, self._store, self._fallback = home, jobs, Store(home), Fallback(home)
        self._lock = home.path / "watcher.lock"
        self.state = AlertState()
        # These five are what other processes have written since the last pass.
        self.queue: list[str] = []
        self.acks: list[tuple[int, str, Ack]] = []
        self.pauses: dict[str, datetime] = {}
        self.tokens_spent = 0
        self.last_announcement = 0
        self.loss: str | None = None  # what became of the database, until that has been reported
        self._stored: alert_tables.Rows | None = None  # as the database has them, if that is known
        self._copied: alert_tables.Rows | None = None
        self._waiting: dict[str, Path] = {}
        self._unreadable: dict[str, str] = {}  # results that cannot be set aside, with where they are

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other watchers out, so that they send no duplicates. If no lock can be had, each goes ahead."""
        self._jobs.attempt(_FOLDER, self._home.ensure_writable)
        with ExitStack() as stack:
            with suppress(OSError):
                stack.enter_context(locked(self._lock))
            yield

    def errors(self) -> dict[str, str]:
        return {key: self._jobs.failing[key].why for key in (_FOLDER, _READING, _WRITING) if key in self._jobs.failing}

    def unreadable(self) -> list[str]:
        return [*map(str, self._fallback.unreadable()), *self._unreadable.values()]

    def load(self) -> None:
        """Loads the newest state, whether another watcher left it or this one did before a restart."""
        if copy := self._fallback.state_after(self.state.generation):
            self.state, self._stored = copy, None
        if self.state.generation != self.state.stored_generation:  # so that this pass knows whether that still fails
            self._waiting = self._fallback.waiting()
            self.save(self._jobs.now)
        self.queue, self.acks = [], []
        self.pauses = {name: check.paused_until for name, check in self.state.checks.items() if check.paused_until}
        self._jobs.attempt(_READING, self._read)
        if not self.state.generation and _READING in self._jobs.failing:  # an upgrade may be waiting for room
            self.state = earlier_state(self._home.path) or self.state
        self._waiting = self._fallback.waiting()
        with suppress(OSError):  # no copy keeps the time at which a file was made
            stamp, notes = self._lock.stat().st_ctime_ns, self.state.notes
            for incident in self.state.incidents.values() if notes.folder_stamp not in (None, stamp) else ():
                incident.from_backup = True
            notes.folder_stamp = stamp

    def results(self) -> Iterator[Result]:
        """Yields the results not yet counted, oldest first. Each counts as taken once it has been yielded."""
        taken = self.state.notes.taken
        for run_id in heapq.merge(self.queue, list(self._waiting), key=lambda run_id: run_id.partition("-")[0]):
            if run_id not in taken and run_id not in self._unreadable and (result := self._result(run_id)):
                taken.add(run_id)
                yield result

    def last_pass(self, result: Result) -> datetime | None:
        """Looks up the pass before a result in the history, which also has runs that never came to the watcher."""
        with suppress(sqlite3.Error, OSError, ValidationError):
            passed = self._use(lambda history: history.last_pass(result.check, before=result.started_at))
            return passed.started_at if passed else None
        return None

    def save(self, now: datetime) -> None:
        state, rows = self.state, alert_tables.rows_of(self.state)
        if rows == self._stored and _WRITING not in self._jobs.failing:
            return
        state.generation += rows != self._copied
        if self._jobs.attempt(_WRITING, partial(self._use, partial(self._write, rows, now))):
            state.stored_generation = state.generation
            state.ended, state.closed, state.settled, state.stops, state.acks_taken = [], [], [], [], {}
            state.notes.taken = {run_id for run_id in state.notes.taken if not self._remove(run_id)}
            self._stored = rows = rows | {"watcher": alert_tables.notes_of(state)}
        elif rows == self._copied:
            return
        self._jobs.attempt("copying the watcher's state", partial(self._fallback.keep_state, state))
        self._copied = rows

    def _use(self, use: Callable[[History], T]) -> T:
        return self._store.with_history(use, _BUSY_SECONDS)

    def _read(self) -> None:
        try:
            self._use(self._read_from)
        except sqlite3.Error as error:
            if not is_damage(error) or not (aside := set_aside_if_ruined(self._home.database)):
                raise
            self._use(self._read_from)
            self.loss = f"was damaged, and is set aside as {aside.name}"

    def _read_from(self, history: History) -> None:
        """Reads the queue first, so that damage to any other table costs no notice."""
        self.queue = [run_id for (run_id,) in history.db.execute("SELECT run_id FROM queue ORDER BY rowid")]
        generation, has_watched = alert_tables.generation_in(history.db), last_beat(self._home, "watcher")
        if generation > self.state.generation:
            self.state, self._stored = alert_tables.read_state(history.db), None
        elif generation < self.state.stored_generation or (not self.state.generation and has_watched):
            self.loss, self._stored = "was emptied, removed or replaced by an older copy", None
            self.state.stored_generation = generation
        self.state.notes.mutes = mutes.mutes(history.db)
        self.acks = [ack for ack in alert_tables.new_acks(history.db) if ack[0] not in self.state.acks_taken]
        self.pauses, self.tokens_spent = history.backoffs(), history.tokens_spent(self._jobs.now.date())
        with suppress(sqlite3.Error):  # the status page's own job reports that, and it must cost no notice
            after = self._jobs.now.timestamp() - _WINDOWS_KEPT
            self.state.notes.windows = public_record.windows_by_flow(history.db, after)
            self.last_announcement = public_record.last_announcement(history.db)

    def _result(self, run_id: str) -> Result | None:
        path = self._waiting.get(run_id)
        try:
            return self._fallback.read(path) if path else self._use(lambda history: history.get(run_id))
        except (UnreadableEntry, sqlite3.DataError, ValidationError) as error:
            self._unreadable[run_id] = str(path or f"{self._home.database}, as run {run_id}")
            reason = error if path else type(error).__name__
            log.error("%s cannot be read, so no alert was sent for it: %s", path or run_id, reason)
        except (sqlite3.Error, OSError):  # it may be read at the next pass
            return None
        if not path:
            self.state.notes.taken.add(run_id)
            return None
        with suppress(OSError):
            self._fallback.set_aside(path)
            del self._unreadable[run_id], self._waiting[run_id]
        return None

    def _write(self, rows: alert_tables.Rows, now: datetime, history: History) -> bool:
        with transaction(history.db):
            for run_id in self._waiting.keys() & self.state.notes.taken:
                with suppress(UnreadableEntry):
                    history.add(self._fallback.read(self._waiting[run_id]))
            alert_tables.write_state(history.db, self.state, rows, self._stored, now)
        return True

    def _remove(self, run_id: str) -> bool:
        """Deletes a result's file once the database has it. Until then the file is all that a restart would have."""
        with suppress(OSError):
            if path := self._waiting.get(run_id):
                path.unlink(missing_ok=True)
            return True
        return False
