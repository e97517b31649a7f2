"""Decides when each run starts. A run that waits is an entry in a list, and holds no thread and no file."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import IO, Literal, Self

from monitor.config.project import Check
from monitor.domain.awake import WallClock
from monitor.domain.result import Result
from monitor.domain.site import origin_of
from monitor.runner.recorder import STILL_GOING, STOPPED_FIRST
from monitor.runner.runner import Runner
from monitor.store.files import lock_name, unlock_name
from monitor.store.history import MissedRun
from monitor.store.home import Home

_SPARE_THREADS = 16  # beyond `workers`, for runs that wait for a one-time code or for another process
_REQUESTS_PER_SITE = 100  # that wait for their answers at once
_SITES_TO_FILL_A_LANE = 3
_REMOTE_RUNS_BY_HAND = 4  # at once. All of a large project would overflow its locations' queues
_Kind = Literal["browser", "request", "remote"]
_Account = tuple[str, str | None]  # its site, and its username


@dataclass(frozen=True, eq=False)
class _QueuedRun:
    check: Check
    due: datetime | None  # None when a person asked for it
    outcome: Future[Result | None] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)
    clock: WallClock = field(default_factory=WallClock)

    @cached_property
    def kind(self) -> _Kind:
        flow = self.check.flow
        return "remote" if flow.remote_locations else "browser" if flow.needs_browser else "request"

    @cached_property
    def site(self) -> str:
        """The site is taken as it is written, which may be a reference."""
        return origin_of(self.check.profile.url) or self.check.profile.url

    @cached_property
    def account(self) -> _Account | None:
        """The account is taken as it is written. The runner's lock also catches two spellings of one account."""
        profile = self.check.profile
        has_account = profile.username or profile.password or profile.passkey
        return (profile.url, profile.username) if has_account and self.check.flow.may_sign_in else None


@dataclass
class _Lane:
    waiting: dict[str, list[_QueuedRun]] = field(default_factory=dict)  # by site
    running: Counter[str] = field(default_factory=Counter)


class RunQueue:
    """Starts runs in order of arrival, but first for the site that has the fewest going. Leave it before the runner.

    A run whose account is in use lets others by. Those with a browser, with none, and at other locations each have a
    lane of their own.
    """

    def __init__(self, runner: Runner, *, by_hand: bool = False) -> None:
        """`by_hand` takes few checks ahead of their time, since the daemon must skip those that it has taken."""
        self._runner, self._by_hand = runner, by_hand
        self._claims = _open_claims(Home(runner.project.home))
        self._lanes: dict[_Kind, _Lane] = {"browser": _Lane(), "request": _Lane(), "remote": _Lane()}
        self._checks: set[str] = set()  # waiting or running
        self._accounts_in_use: set[_Account] = set()
        self._lock, self._closed = threading.Lock(), False
        self._writer = ThreadPoolExecutor(1)  # so that a busy history holds up no run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            dropped = [run for lane in self._lanes.values() for runs in lane.waiting.values() for run in runs]
            for lane in self._lanes.values():
                lane.waiting.clear()
            if self._claims:
                self._claims.close()
            self._claims, self._closed = None, True
        for run in dropped:
            run.outcome.set_result(None)
        self.add_missed(*(MissedRun(run.check.name, run.due, "skipped", STOPPED_FIRST) for run in dropped if run.due))
        self._writer.shutdown(wait=False)

    def has(self, check: str) -> bool:
        return check in self._checks

    def add(self, check: Check, due: datetime | None) -> Future[Result | None]:
        """Queues a run. The future ends as `Runner.run_scheduled` does, or as `Runner.run` if it has no `due`."""
        run, name = _QueuedRun(check, due), check.name
        with self._lock:
            if self._closed:
                run.outcome.set_result(None)
            elif self.has(name) or (due and self._claims and not lock_name(self._claims, name)):
                self.add_missed(MissedRun(name, due or datetime.now(UTC), "skipped", STILL_GOING))
                run.outcome.set_result(None)
            else:
                self._lanes[run.kind].waiting.setdefault(run.site, []).append(run)
                self._checks.add(name)
                self._start_next()
        return run.outcome

    def add_missed(self, *missed: MissedRun) -> None:
        self._writer.submit(self._runner.recorder.add_missed, *missed)

    def _start_next(self) -> None:
        while candidates := [candidate for kind in self._lanes if (candidate := self._next_in_lane(kind))]:
            # The earliest goes first, or one lane could keep an account to itself.
            run = min(candidates, key=lambda candidate: candidate.arrived)
            lane = self._lanes[run.kind]
            threading.Thread(target=self._execute, args=[run], name=run.check.name).start()
            lane.waiting[run.site].remove(run)
            if not lane.waiting[run.site]:
                del lane.waiting[run.site]
            lane.running[run.site] += 1
            self._accounts_in_use.update(filter(None, [run.account]))

    def _next_in_lane(self, kind: _Kind) -> _QueuedRun | None:
        running = self._lanes[kind].running
        return min(self._ready(kind), key=lambda run: (running[run.site], run.arrived), default=None)

    def _ready(self, kind: _Kind) -> Iterator[_QueuedRun]:
        """Yields the first run that could start for each site."""
        lane, (for_a_site, in_all) = self._lanes[kind], self._limits(kind)
        if lane.running.total() >= in_all:
            return
        for site, runs in lane.waiting.items():
            free = (run for run in runs if run.account not in self._accounts_in_use)
            if lane.running[site] < for_a_site and (first := next(free, None)):
                yield first

    def _limits(self, kind: _Kind) -> tuple[int, int]:
        """Returns how many threads one site may have in the lane, and how many all may have."""
        settings = self._runner.project.settings
        if kind == "remote":
            most = settings.temporal.max_runs
            most = min(most, _REMOTE_RUNS_BY_HAND) if self._by_hand else most
            return most, most
        browsers = settings.workers + (0 if self._by_hand else _SPARE_THREADS)
        for_a_site = browsers if kind == "browser" else _REQUESTS_PER_SITE
        return for_a_site, for_a_site * _SITES_TO_FILL_A_LANE

    def _execute(self, run: _QueuedRun) -> None:
        due = run.due and run.due + run.clock.take_step()
        try:
            result = self._runner.run_scheduled(run.check, due) if due else self._runner.run(run.check)
        except Exception as error:
            self._release(run)
            run.outcome.set_exception(error)
        else:
            self._release(run)
            run.outcome.set_result(result)

    def _release(self, run: _QueuedRun) -> None:
        with self._lock:
            self._lanes[run.kind].running[run.site] -= 1
            self._checks.discard(run.check.name)
            self._accounts_in_use.discard(run.account)
            if self._claims:
                unlock_name(self._claims, run.check.name)
            self._start_next()


def _open_claims(home: Home) -> IO[bytes] | None:
    """Opens the file whose locks tell other processes which checks wait here. Checks run even if that fails."""
    with suppress(OSError):
        home.create()
        return os.fdopen(os.open(home.locks / "waiting", os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)
    return None
