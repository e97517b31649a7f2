"""The record of runs, as a long-lived process uses it: begin a run, commit its result, and look back."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from monitor.domain.result import Result
from monitor.store import running
from monitor.store.database import BUSY_SECONDS
from monitor.store.errors import STORAGE_ERRORS, is_busy
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.outbox import Entry, Outbox
from monitor.store.turns import MissedTurn

T = TypeVar("T")
_BETWEEN_TRIES = 0.02  # seconds


class Store:
    """Safe to share between threads, which take turns on one connection.

    A commit waits for the disk twice: for the outbox entry, which is the alert, and for the history's row. The marker
    and `result.json` are copies, and need only outlive the process.
    """

    def __init__(self, home: Home, annex: "Callable[[Store, Result], None] | None" = None) -> None:
        """`annex` adds to a run's folder before the watcher can upload it, and must not raise."""
        self.home, self._outbox, self._annex = home, Outbox(home.outbox), annex
        self._lock = threading.Lock()
        self._history: History | None = None
        self._files: tuple[int | None, ...] = ()
        self._under_way: set[str] = set()  # the runs of this process

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def with_history(self, use: Callable[[History], T]) -> T:
        """`use` is called again while another process is writing. It waits outside the lock, so readers go on."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            with self._lock:
                try:
                    return use(self._connected())
                except sqlite3.Error as error:
                    if not is_busy(error) or time.monotonic() > deadline:
                        self._disconnect()
                        raise
            time.sleep(_BETWEEN_TRIES)

    def begin(self, marker: running.Marker) -> None:
        """So that the run is not forgotten if this process is killed."""
        self._under_way.add(marker.run_id)
        running.mark(self.home, marker)

    def commit(self, result: Result, *, alert: bool) -> None:
        """The outbox comes before the history: after a crash between the two, the watcher alerts and fills the gap.

        Raises the storage errors, but only once the watcher has been told in whatever way is left.
        """
        self.release(result.run_id)
        try:
            self._hand_over(result, alert=alert)
            self.with_history(lambda history: history.add(result))
        except STORAGE_ERRORS:
            with suppress(OSError):
                if self._outbox.holds(result.run_id):  # the watcher will record it
                    running.unmark(self.home, result.run_id)
            raise
        running.unmark(self.home, result.run_id)

    def release(self, run_id: str) -> None:
        """Leave the run to `settle`, unless it gets committed."""
        self._under_way.discard(run_id)

    def settle(self, check: str, reason: str) -> list[MissedTurn]:
        """Close the check's unfinished runs, whose lock the caller holds. Returns those that had no result."""
        unfinished = [one for one in running.markers(self.home, but=self._under_way) if one.check == check]
        return [lost for marker in unfinished if (lost := self._settle(marker, reason))]

    def _settle(self, marker: running.Marker, reason: str) -> MissedTurn | None:
        # In this order: the watcher adds a result to the history before it removes the entry.
        handed_over, lost = self._outbox.holds(marker.run_id), None
        if not self.with_history(lambda history: history.get(marker.run_id)):
            if result := self._saved_result(marker.run_id):
                self.commit(result, alert=marker.alert and not handed_over)
            elif not handed_over:
                lost = turn = MissedTurn(marker.check, marker.started_at, "interrupted", reason, marker.run_id)
                self.with_history(lambda history: history.add_missed(turn))
        running.unmark(self.home, marker.run_id)
        return lost

    def _hand_over(self, result: Result, *, alert: bool) -> None:
        try:
            self.home.create()
            path = self._result_file(result.run_id)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, f"{result.model_dump_json(indent=2)}\n".encode(), durable=False)
            if self._annex:
                self._annex(self, result)
            if alert:
                self._outbox.put(Entry(result=result))
        except OSError:
            if alert and not self._outbox.holds(result.run_id):
                self._outbox.put_in_memory(Entry(result=result))
            raise

    def _saved_result(self, run_id: str) -> Result | None:
        try:
            return Result.model_validate_json(self._result_file(run_id).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _result_file(self, run_id: str) -> Path:
        return self.home.run_dir(run_id) / "result.json"

    def _connected(self) -> History:
        if not self._history or self._files != self._files_now():  # somebody has removed or replaced the database
            self._disconnect()
            self._history = History(self.home.database, shared=True)
            self._files = self._files_now()
        return self._history

    def _disconnect(self) -> None:
        history, self._history = self._history, None
        if history:
            history.close()

    def _files_now(self) -> tuple[int | None, ...]:
        return tuple(_identity(Path(f"{self.home.database}{ending}")) for ending in ("", "-shm"))


def _identity(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino if status.st_size else None
    return None
