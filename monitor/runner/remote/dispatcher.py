"""Carries the runner's calls to Temporal, whose client lives on an event loop in a thread of its own."""

import asyncio
import resource
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TypeVar

from monitor.config.locations import Temporal
from monitor.domain.attempt import Outcome
from monitor.domain.verdict import Finding, StepFailed
from monitor.runner.errors import Stopped
from monitor.runner.job import Job
from monitor.runner.process import longest_attempt
from monitor.runner.remote import temporal, wire
from monitor.runner.remote.client import TemporalClient
from monitor.runner.remote.sealing import Mismatch
from monitor.runner.remote.temporal import Greeting

T = TypeVar("T")
_OPEN_FILES = 8192  # each run that is out holds a lock or two


class Dispatcher:
    """Safe to share between threads. Every call raises Stopped once it is closed."""

    def __init__(self) -> None:
        _allow_more_files()
        self._loop = asyncio.new_event_loop()
        self._connected: tuple[Temporal, TemporalClient] | None = None
        self._lock, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._loop.run_forever, name="temporal", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            asyncio.run_coroutine_threadsafe(_cancel_the_rest(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

    def greet(self, settings: Temporal, location: str) -> Greeting:
        """Raises StepFailed."""
        return self._call(settings, lambda client: client.greet(location))

    def why_absent(self, settings: Temporal, locations: Sequence[str]) -> list[Finding | None]:
        return self._call(settings, lambda client: asyncio.gather(*map(client.why_absent, locations)))

    def attempt(self, settings: Temporal, job: Job) -> Outcome:
        """Raises StepFailed."""
        message, site = wire.pack_job(job), job.site
        exclusive, cool_off = f"check {job.check.name} {site.origin} {job.location}", 0.0
        if job.check.signs_in_at(site):
            exclusive, cool_off = f"account {site.origin} {site.account_name}".lower(), site.code_lifetime
        longest = longest_attempt(job.check.flow)
        reply = self._call(settings, lambda client: client.attempt(job.location, message, exclusive, longest, cool_off))
        try:
            return wire.unpack_outcome(reply, job)
        except Mismatch as error:
            raise StepFailed(error.finding_at(job.location)) from None

    def _call(self, settings: Temporal, ask: Callable[[TemporalClient], Awaitable[T]]) -> T:
        async def connected() -> T:
            if not self._connected or self._connected[0] != settings:
                self._connected = settings, TemporalClient(settings, await temporal.connect(settings, lazy=True))
            return await ask(self._connected[1])

        with self._lock:
            if self._closed:
                raise Stopped
            answer = asyncio.run_coroutine_threadsafe(connected(), self._loop)
        try:
            return answer.result()
        except CancelledError:
            raise Stopped from None


async def _cancel_the_rest() -> None:
    await asyncio.sleep(0)  # for the calls that were handed in just before
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard) if hard > 0 else _OPEN_FILES), hard)
        )
