"""Records runs for a long-lived process: it marks each as begun, commits its result and queues it for the watcher.

If a process dies in the middle of a run, the mark stays. Whoever next takes the check's lock commits that run's
`result.json`, or records the run as interrupted.
"""

import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from monitor.domain.result import Result
from monitor.store.database import BUSY_SECONDS, read, transaction
from monitor.store.fallback import Fallback
from monitor.store.files import write_atomically
from monitor.store.history import History, MissedRun
from monitor.store.home import STORAGE_ERRORS, Home, is_busy

T = TypeVar("T")
_BETWEEN_TRIES = 0.02  # seconds


class Marker(BaseModel):
    """Marks a run until it is committed, so that one whose process was killed is not forgotten."""

    run_id: str
    check: str
    started_at: datetime
    alert: bool


class Store:
    """Shares one connection between threads, which use it one at a time."""

    def __init__(self, home: Home, write_report: "Callable[[Store, Result], None] | None" = None) -> None:
        """`write_report` adds to a run's folder before the watcher can upload it, and must not raise."""
        self.home, self._fallback, self._write_report = home, Fallback(home), write_report
        self._lock = threading.Lock()
        self._history: History | None = None
        self._paths = home.database, Path(f"{home.database}-shm")
        self._files: tuple[int | None, ...] = ()
        self._under_way: set[str] = set()  # the runs of this process

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def with_history(self, use: Callable[[History], T], timeout: float = BUSY_SECONDS) -> T:
        """Calls `use`, and again while another process is writing. It waits outside the lock, so readers go on."""
        deadline = time.monotonic() + timeout
        while True:
            with self._lock:
                try:
                    return use(self._connected())
                except sqlite3.Error as error:
                    if not is_busy(error) or time.monotonic() > deadline:
                        self._disconnect()
                        raise
            time.sleep(_BETWEEN_TRIES)

    def begin(self, marker: Marker) -> None:
        self._under_way.add(marker.run_id)
        self.with_history(partial(_mark_without_flushing, marker))

    def commit(self, result: Result, *, alert: bool) -> None:
        """One transaction records the run, queues it for the watcher and removes its marker.

        Raises the storage errors, but only once the result has been left for the watcher in whatever way remains.
        """
        self.release(result.run_id)
        with suppress(OSError):  # the verdict matters more than its evidence
            self._write_files(result)
        try:
            self.with_history(partial(_record, result, alert))
        except STORAGE_ERRORS:
            if alert:
                self._fallback.put(result)
            raise

    def release(self, run_id: str) -> None:
        """Leaves the run to `settle`, unless it gets committed."""
        self._under_way.discard(run_id)

    def settle(self, check: str, reason: str) -> list[MissedRun]:
        """Closes the check's unfinished runs, whose lock the caller holds. Returns those that had no result."""
        query, lost = "SELECT value FROM running WHERE check_name = ?", []
        for (text,) in self.with_history(lambda history: history.db.execute(query, [check]).fetchall()):
            marker = Marker.model_validate_json(text)
            if marker.run_id in self._under_way or marker.run_id in self._fallback.waiting():
                continue
            if result := self._saved_result(marker.run_id):
                self.commit(result, alert=marker.alert)
            else:
                lost.append(MissedRun(check, marker.started_at, "interrupted", reason, marker.run_id))
                self.with_history(partial(_give_up, lost[-1]))
        return lost

    def _write_files(self, result: Result) -> None:
        self.home.create()
        path = self._result_file(result.run_id)
        if result.evidence_dir is None:  # its result says everything, so it needs no folder
            shutil.rmtree(path.parent, ignore_errors=True)
            return
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, f"{result.model_dump_json(indent=2)}\n".encode(), durable=False)
        if self._write_report:
            self._write_report(self, result)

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
        return tuple(map(_identity, self._paths))


def mark(db: sqlite3.Connection, marker: Marker) -> None:
    db.execute("REPLACE INTO running VALUES (?, ?, ?)", [marker.run_id, marker.check, marker.model_dump_json()])


def markers(home: Home) -> list[Marker]:
    with suppress(*STORAGE_ERRORS):
        return [Marker.model_validate_json(text) for (text,) in read(home, "SELECT value FROM running")]
    return []


def backlog(home: Home) -> tuple[int, float | None]:
    """Returns how many results await the watcher, and the Unix time at which the oldest came."""
    count, times = 0, []
    with suppress(*STORAGE_ERRORS):
        [(count, oldest)] = read(home, "SELECT count(*), min(at) FROM queue")
        times = [oldest] if count else []
    files = list(Fallback(home).waiting().values())
    with suppress(FileNotFoundError):  # the watcher has just finished with it
        times += [path.lstat().st_mtime for path in files[:1]]
    return count + len(files), min(times, default=None)


def awaits_watcher(home: Home, run_id: str) -> bool:
    """Returns whether the run's result was handed to the watcher, which has yet to take it."""
    return run_id in Fallback(home).waiting() or bool(read(home, "SELECT 1 FROM queue WHERE run_id = ?", run_id))


def _mark_without_flushing(marker: Marker, history: History) -> None:
    """Writes a marker, which need only outlive the process, so that a run waits for the disk only at its commit."""
    history.db.execute("PRAGMA synchronous = NORMAL")
    try:
        mark(history.db, marker)
    finally:
        history.db.execute("PRAGMA synchronous = FULL")


def _record(result: Result, alert: bool, history: History) -> None:
    with transaction(history.db):
        if alert and not history.has(result.run_id):
            history.db.execute("INSERT INTO queue VALUES (?, ?)", [result.run_id, time.time()])
        elif not history.has(result.run_id):
            history.db.execute("INSERT INTO trials VALUES (?, ?)", [result.run_id, result.check])
        history.add(result)


def _give_up(missed: MissedRun, history: History) -> None:
    with transaction(history.db):
        if history.db.execute("DELETE FROM running WHERE run_id = ?", [missed.run_id]).rowcount:
            history.add_missed(missed)


def _identity(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino if status.st_size else None
    return None
