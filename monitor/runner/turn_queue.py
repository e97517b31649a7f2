"""Scheduled turns while they wait. One that waits is an entry in a list, and holds no thread and no file."""

import fcntl
import hashlib
import os
import threading
import time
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
_Account = tuple[str, str | None]  # its site, and its username


@dataclass(frozen=True)
class _Turn:
    check: Check
    due: datetime | None  # None when a person asked for it
    outcome: Future[Result | None] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)

    @cached_property
    def account(self) -> _Account | None:
        """As it is written. The runner's lock also catches two spellings of one account."""
        profile = self.check.profile
        has_account = profile.username or profile.password or profile.passkey
        return (profile.url, profile.username) if has_account and self.check.flow.may_sign_in else None


@dataclass
class _Lane:
    waiting: dict[str, _Turn] = field(default_factory=dict)
    running: dict[str, _Turn] = field(default_factory=dict)


class TurnQueue:
    """In order of arrival, except that a turn whose account is in use lets others by. Leave it before the runner.

    Turns that go to other locations need no browser here, so they have a lane of their own.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._claims = runner, _Claims(Home(runner.project.home))
        self._lanes = self._local, self._remote = _Lane(), _Lane()
        self._accounts_in_use: set[_Account] = set()
        self._lock, self._closed = threading.Lock(), False
        self._scribe = ThreadPoolExecutor(1)  # so that a busy history holds up no turn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            dropped = [turn for lane in self._lanes for turn in lane.waiting.values()]
            for lane in self._lanes:
                lane.waiting.clear()
            self._claims.close()
            self._closed = True
        for turn in dropped:
            turn.outcome.set_result(None)
        self.note(*(MissedTurn(turn.check.name, turn.due, "skipped", STOPPED_FIRST) for turn in dropped if turn.due))
        self._scribe.shutdown(wait=False)

    def has(self, check: str) -> bool:
        return any(check in lane.waiting or check in lane.running for lane in self._lanes)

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
                self._lane_of(turn).waiting[name] = turn
                self._start_next()
        return turn.outcome

    def note(self, *missed: MissedTurn) -> None:
        self._scribe.submit(self._runner.books.missed, *missed)

    def _lane_of(self, turn: _Turn) -> _Lane:
        return self._remote if turn.check.flow.remote_locations else self._local

    def _start_next(self) -> None:
        settings = self._runner.project.settings
        widths = {False: settings.workers + _SPARE_THREADS, True: settings.temporal.max_runs}
        while heads := [head for lane in self._lanes if (head := self._head(lane, widths[lane is self._remote]))]:
            turn = min(heads, key=lambda head: head.arrived)  # or one lane could keep an account to itself
            lane, name = self._lane_of(turn), turn.check.name
            threading.Thread(target=self._take, args=[turn], name=name).start()
            lane.running[name] = lane.waiting.pop(name)
            self._accounts_in_use.update(filter(None, [turn.account]))

    def _head(self, lane: _Lane, width: int) -> _Turn | None:
        if len(lane.running) >= width:
            return None
        return next((turn for turn in lane.waiting.values() if turn.account not in self._accounts_in_use), None)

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
            del self._lane_of(turn).running[turn.check.name]
            self._accounts_in_use.discard(turn.account)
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
