"""The coordinator's side of Temporal asks whether a location is there, and has it make one attempt.

Temporal's client lives on an event loop in a thread of its own.
"""

import asyncio
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import exceptions
from temporalio.client import ActivityFailureError, ActivityHandle, Client
from temporalio.common import RetryPolicy
from temporalio.service import RPCError, RPCStatusCode

from monitor.config.settings import Temporal
from monitor.domain.result import Outcome
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.runner.job import Job, Stopped
from monitor.runner.pool import allow_open_files, longest_attempt
from monitor.runner.remote import wire
from monitor.runner.remote.wire import SERVER_ERRORS, Cipher, Greeting, Mismatch

_ONCE = RetryPolicy(maximum_attempts=1)  # an attempt clicks, so only the runner may decide on another
_RPC_TIMEOUT = timedelta(seconds=10)
_GREETING_TIMEOUT = 5  # seconds, as are the rest
_PRESENT_FOR, _ABSENT_FOR = 5, 10  # how long an answer and a silence are believed
_POLL_SECONDS = 5
_LONGEST_AWAY = wire.HEARTBEAT_TIMEOUT + 15  # by then the server has given the attempt up


@dataclass(frozen=True)
class _Presence:
    until: float
    why_absent: Finding | None = None


class TemporalClient:
    """Talks to workers on one event loop. Its methods raise StepFailed, with a finding about the location."""

    def __init__(self, settings: Temporal, client: Client) -> None:
        self._settings, self._client, self._cipher = settings, client, Cipher(str(settings.encryption_key))
        self._presence: dict[str, _Presence] = {}
        self._asking: dict[str, asyncio.Lock] = {}

    async def greet(self, location: str) -> Greeting:
        """Asks whether a worker is there. A busy one answers too, which tells a dead location from a full one."""
        try:
            return await self._greet_on(wire.greeting_queue(location), location)
        except Mismatch as error:
            with suppress(StepFailed, Mismatch):  # during an upgrade, only some of a location's workers are wrong
                return await self._greet_on(wire.private_greeting_queue(location, self._cipher), location)
            raise StepFailed(error.finding_at(location)) from None

    async def _greet_on(self, queue: str, location: str) -> Greeting:
        question = self._cipher.encrypt(b"")
        try:
            async with asyncio.timeout(_GREETING_TIMEOUT + 2):
                answer = await self._client.execute_activity(
                    wire.GREET,
                    question,
                    id=uuid.uuid4().hex,
                    task_queue=queue,
                    schedule_to_close_timeout=timedelta(seconds=_GREETING_TIMEOUT),
                    # A worker that has just died can still be handed one, so a try is short and is repeated.
                    start_to_close_timeout=timedelta(seconds=2),
                    retry_policy=RetryPolicy(timedelta(seconds=0.1)),
                )
        except ActivityFailureError:
            fix = f"Start one there with `synthmon worker --location {location}`"
            raise _silent(f"No worker answers at {location}. {fix}") from None
        except SERVER_ERRORS as error:
            raise _silent(wire.describe_error(self._settings, error)) from None
        return Greeting.model_validate_json(self._cipher.decrypt(answer, question))

    async def why_absent(self, location: str) -> Finding | None:
        """Says why a location cannot be used, and raises nothing. One that is making attempts need not be asked."""
        async with self._asking.setdefault(location, asyncio.Lock()):
            known = self._presence.get(location)
            if not known or known.until < time.monotonic():
                try:
                    await self.greet(location)
                    self._mark_present(location)
                except StepFailed as failed:
                    self._presence[location] = _Presence(time.monotonic() + _ABSENT_FOR, failed.finding)
            return self._presence[location].why_absent

    async def attempt(self, location: str, message: bytes, exclusive: str, longest: float, cool_off: float) -> bytes:
        """Temporal runs one attempt at a time for each `exclusive`, even one that a killed coordinator left behind.

        Such a one is waited for, and then for `cool_off` seconds. `longest` is what the attempt itself may take.
        """
        if absent := await self.why_absent(location):
            raise StepFailed(absent)
        request, id = self._cipher.encrypt(message), self._cipher.alias(exclusive)
        try:
            try:
                handle = await self._start(location, request, id, longest)
            except exceptions.ActivityAlreadyStartedError as earlier:
                await self._wait_for_earlier(self._client.get_activity_handle(id, run_id=earlier.run_id))
                await asyncio.sleep(cool_off)
                handle = await self._start(location, request, id, longest)
        except (*SERVER_ERRORS, exceptions.ActivityAlreadyStartedError) as error:
            self._presence.pop(location, None)
            raise _silent(wire.describe_error(self._settings, error)) from None
        try:
            reply = self._cipher.decrypt(await self._result(handle, location), request)
        except Mismatch as error:
            raise StepFailed(error.finding_at(location)) from None
        except (ActivityFailureError, *SERVER_ERRORS) as error:
            self._presence.pop(location, None)
            raise self._no_result(location, error) from None
        self._mark_present(location)
        return reply

    async def _start(self, location: str, request: bytes, id: str, longest: float) -> ActivityHandle[Any]:
        return await self._client.start_activity(
            wire.ATTEMPT,
            request,
            id=id,
            task_queue=wire.attempt_queue(location, self._cipher),
            schedule_to_start_timeout=timedelta(seconds=self._settings.queue_timeout),
            start_to_close_timeout=timedelta(seconds=longest + wire.HEARTBEAT_TIMEOUT),
            heartbeat_timeout=timedelta(seconds=wire.HEARTBEAT_TIMEOUT),
            retry_policy=_ONCE,
            rpc_timeout=_RPC_TIMEOUT,
        )

    async def _result(self, handle: ActivityHandle[Any], location: str) -> bytes:
        result = asyncio.ensure_future(_ask_until_answered(handle))
        try:
            while not (await asyncio.wait([result], timeout=_POLL_SECONDS))[0]:
                if await self.why_absent(location):  # so that an account is not held for a location that has died
                    await _withdraw(handle)
            return result.result()
        except asyncio.CancelledError:
            result.cancel()
            await _withdraw(handle)
            raise

    async def _wait_for_earlier(self, handle: ActivityHandle[Any]) -> None:
        await _withdraw(handle)
        with suppress(ActivityFailureError):
            await _ask_until_answered(handle)

    def _mark_present(self, location: str) -> None:
        self._presence[location] = _Presence(time.monotonic() + _PRESENT_FOR)

    def _no_result(self, location: str, error: BaseException) -> StepFailed:
        cause = error.__cause__
        if isinstance(cause, exceptions.CancelledError):
            return _silent(f"The workers at {location} stopped answering before one took the run")
        if isinstance(cause, exceptions.TimeoutError) and cause.type == exceptions.TimeoutType.SCHEDULE_TO_START:
            waited = seconds(self._settings.queue_timeout)
            return _silent(f"No worker at {location} was free within {waited}. Start more of them")
        why = "its worker died, or lost touch with Temporal"
        if not isinstance(error, ActivityFailureError):
            why = wire.describe_error(self._settings, error)
        return StepFailed(Finding(Cause.WORKER_LOST, f"The run at {location} gave no result: {why}."))


def _silent(why: str) -> StepFailed:
    return StepFailed(Finding(Cause.LOCATION_SILENT, f"{why}."))


async def _withdraw(handle: ActivityHandle[Any]) -> None:
    """Takes an attempt out of the queue. One that has begun goes on to its end, and to its cleanup."""
    with suppress(*SERVER_ERRORS):
        await handle.cancel(rpc_timeout=timedelta(seconds=2))


async def _ask_until_answered(handle: ActivityHandle[Any]) -> bytes:
    """Waits for a result, and asks again after an error, since the result outlives a restart of the server."""
    away_since = None
    while True:
        asked_at = time.monotonic()
        try:
            return bytes(await handle.result())
        except (RPCError, RuntimeError, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():  # the SDK also raises this when the server hangs up
                raise
            now = time.monotonic()
            if away_since is None or now - asked_at > _LONGEST_AWAY:
                away_since = now
            is_forgotten = isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
            if is_forgotten or now - away_since > _LONGEST_AWAY:
                raise RuntimeError(str(error)) from None
        await asyncio.sleep(1)


T = TypeVar("T")
_OPEN_FILES = 8192  # each run that is out holds a lock or two


class Dispatcher:
    """Lets any thread use the client on its event loop. Every call raises Stopped once it is closed."""

    def __init__(self) -> None:
        allow_open_files(_OPEN_FILES)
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
        """Asks whether a worker is at the location, and raises StepFailed if none can be used."""
        return self._call(settings, lambda client: client.greet(location))

    def why_absent(self, settings: Temporal, locations: Sequence[str]) -> list[Finding | None]:
        return self._call(settings, lambda client: asyncio.gather(*map(client.why_absent, locations)))

    def attempt(self, settings: Temporal, job: Job) -> Outcome:
        """Has the job's location make the attempt, and raises StepFailed if it gives no outcome."""
        message, site = wire.pack_job(job), job.site
        exclusive, cool_off = f"check {job.check.name} {site.origin} {job.location}", 0.0
        if job.check.signs_in_at(site):
            exclusive, cool_off = f"account {site.origin} {site.account_name}".lower(), site.code_lifetime
        longest = longest_attempt(job.check.flow)
        reply = self._call(settings, lambda client: client.attempt(job.location, message, exclusive, longest, cool_off))
        return wire.unpack_outcome(reply, job)

    def _call(self, settings: Temporal, ask: Callable[[TemporalClient], Awaitable[T]]) -> T:
        async def connected() -> T:
            if not self._connected or self._connected[0] != settings:
                self._connected = settings, TemporalClient(settings, await wire.connect(settings, lazy=True))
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
