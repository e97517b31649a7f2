"""Scheduled turns while they wait. One that waits is an entry in a list, and holds no thread and no file."""

import fcntl
import hashlib
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from monitor.config.project import Check
from monitor.domain.result import Result
from monitor.runner.bookkeeping import STILL_GOING, STOPPED_FIRST
from monitor.runner.runner import Runner
from monitor.store.home import Home
from monitor.store.turns import MissedTurn

_SPARE_THREADS = 16  # beyond `workers`, for turns that wait for a one-time code or for another process


@dataclass(frozen=True)
class _Turn:
    check: Check
    due: datetime | None  # None when a person asked for it
    outcome: Future[Result | None] = field(default_factory=Future)

    @cached_property
    def account(self) -> tuple[str, str | None] | None:
        """As it is written. The runner's lock also catches two spellings of one account."""
        profile = self.check.profile
        has_account = profile.username or profile.password or profile.passkey
        return (profile.url, profile.username) if has_account and self.check.flow.may_sign_in else None


class TurnQueue:
    """In order of arrival, except that a turn whose account is in use lets others by. Leave it before the runner."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._claims = runner, _Claims(Home(runner.project.home))
        self._waiting: dict[str, _Turn] = {}
        self._running: dict[str, _Turn] = {}
        self._lock, self._closed = threading.Lock(), False
        self._scribe = ThreadPoolExecutor(1)  # so that a busy history holds up no turn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            dropped, self._waiting = list(self._waiting.values()), {}
            self._claims.close()
            self._closed = True
        for turn in dropped:
            turn.outcome.set_result(None)
        self.note(*(MissedTurn(turn.check.name, turn.due, "skipped", STOPPED_FIRST) for turn in dropped if turn.due))
        self._scribe.shutdown(wait=False)

    def has(self, check: str) -> bool:
        return check in self._waiting or check in self._running

    def add(self, check: Check, due: datetime | None) -> Future[Result | None]:
        """The future ends as `Runner.run_scheduled` does, or as `Runner.run` for a turn that was never due."""
        turn, name = _Turn(check, due), check.name
        with self._lock:
            if self._closed:
                turn.outcome.set_result(None)
            elif self.has(name) or not self._claims.take(name):
                self.note(MissedTurn(name, due or datetime.now(UTC), "skipped", STILL_GOING))
                turn.outcome.set_result(None)
            else:
                self._waiting[name] = turn
                self._start_next()
        return turn.outcome

    def note(self, *missed: MissedTurn) -> None:
        self._scribe.submit(self._runner.books.missed, *missed)

    def _start_next(self) -> None:
        while len(self._running) < self._runner.project.settings.workers + _SPARE_THREADS:
            in_use = {turn.account for turn in self._running.values()} - {None}
            if not (turn := next((one for one in self._waiting.values() if one.account not in in_use), None)):
                return
            threading.Thread(target=self._take, args=[turn], name=turn.check.name).start()
            self._running[turn.check.name] = self._waiting.pop(turn.check.name)

    def _take(self, turn: _Turn) -> None:
        try:
            result = self._runner.run_scheduled(turn.check, turn.due) if turn.due else self._runner.run(turn.check)
        except Exception as error:
            self._make_way(turn)
            turn.outcome.set_exception(error)
        else:
            self._make_way(turn)
            turn.outcome.set_result(result)

    def _make_way(self, turn: _Turn) -> None:
        with self._lock:
            del self._running[turn.check.name]
            self._claims.release(turn.check.name)
            self._start_next()


class _Claims:
    """Tells other processes which checks wait here: a lock on one byte for each, all in a single open file."""

    def __init__(self, home: Home) -> None:
        self._descriptor: int | None = None
        with suppress(OSError):  # which must not stop the checks
            home.create()
            self._descriptor = os.open(home.locks / "waiting", os.O_RDWR | os.O_CREAT, 0o600)

    def take(self, check: str) -> bool:
        try:
            self._lock_byte(check, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self, check: str) -> None:
        self._lock_byte(check, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _lock_byte(self, check: str, how: int) -> None:
        if self._descriptor is not None:
            offset = int.from_bytes(hashlib.sha256(check.encode(errors="replace")).digest()[:7])
            fcntl.lockf(self._descriptor, how, 1, offset)
