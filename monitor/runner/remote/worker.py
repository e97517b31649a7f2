"""`synthmon worker` takes a location's attempts from Temporal, and makes them in a pool of browsers."""

import asyncio
import logging
import socket
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from threading import Event

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import ActivityFailureError, Client
from temporalio.worker import Worker

from monitor.config.settings import Settings, Temporal
from monitor.domain.result import Outcome
from monitor.domain.verdict import Cause, Finding
from monitor.runner.job import Job, Stopped
from monitor.runner.pool import Pool, cut_short
from monitor.runner.remote import wire
from monitor.runner.remote.wire import Cipher, Mismatch
from monitor.store.evidence import attempt_folder

log = logging.getLogger(__name__)

_DRAIN = 8  # seconds that attempts get to finish, before they are cut short and cleaned up
_TO_REPORT = 5  # seconds after that, to tell the coordinator
_TO_CONNECT, _BETWEEN_CONNECTIONS = 8, 2


class WorkerFailed(Exception):
    """Temporal will not have this worker, and waiting would not help."""


async def try_server(settings: Temporal) -> None:
    """Starts a standalone activity on a queue of its own, and runs it here. Raises WorkerFailed."""
    name = f"synthmon-check-{uuid.uuid4().hex}"
    try:
        async with asyncio.timeout(_TO_CONNECT):
            client = await wire.connect(settings, lazy=False)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=settings.namespace))
    except wire.SERVER_ERRORS as error:
        raise WorkerFailed(wire.describe_error(settings, error)) from None
    try:
        async with asyncio.timeout(2 * _TO_CONNECT):
            limit = timedelta(seconds=_TO_CONNECT)
            handle = await client.start_activity(_trial, id=name, task_queue=name, schedule_to_close_timeout=limit)
            async with Worker(client, task_queue=name, activities=[_trial]):
                await handle.result()
    except (*wire.SERVER_ERRORS, ActivityFailureError) as error:
        fix = "Standalone activities must be on: set `activity.enableStandalone` in the server's dynamic configuration"
        raise WorkerFailed(f"{wire.describe_error(settings, error)}. {fix}") from None


@activity.defn(name="synthmon.check")
async def _trial() -> None:
    """Does nothing. That it is delivered and reported is what is being tried."""


class LocationWorker:
    def __init__(self, location: str, settings: Settings, pool: Pool, scratch: Path) -> None:
        """`settings` has `temporal` and `browser` resolved. An attempt's files are kept in `scratch` while it lasts."""
        self._location, self._settings, self._pool, self._scratch = location, settings, pool, scratch
        self._cipher = Cipher(str(settings.temporal.encryption_key))
        self._threads = ThreadPoolExecutor(settings.workers)
        self._busy = 0

    async def serve(self, stop: Event) -> None:
        """Takes attempts until `stop` is set. Raises WorkerFailed."""
        if not (client := await self._connect(stop)):
            return
        location, cipher, at_once = self._location, self._cipher, self._settings.workers
        attempts = wire.attempt_queue(location, cipher)
        workers = [
            Worker(client, task_queue=attempts, activities=[self._attempt], max_concurrent_activities=at_once),
            Worker(client, task_queue=wire.greeting_queue(location), activities=[self._greet]),
            Worker(client, task_queue=wire.private_greeting_queue(location, cipher), activities=[self._greet]),
        ]
        running = [asyncio.create_task(worker.run()) for worker in workers]
        address = self._settings.temporal.address
        log.info("taking runs for %s from %s, %d at a time (%s)", location, address, at_once, wire.VERSION)
        ended: set[asyncio.Task[None]] = set()
        while not stop.is_set() and not ended:
            ended, _ = await asyncio.wait(running, timeout=0.2, return_when=asyncio.FIRST_COMPLETED)
        leaving = [asyncio.create_task(worker.shutdown()) for worker in workers]
        await asyncio.wait(leaving, timeout=_DRAIN)
        await asyncio.to_thread(self._pool.close)
        await asyncio.wait(leaving, timeout=_TO_REPORT)
        for error in filter(None, (task.exception() for task in ended)):
            raise WorkerFailed(wire.describe_error(self._settings.temporal, error.__cause__ or error))

    async def _connect(self, stop: Event) -> Client | None:
        logged = None
        while not stop.is_set():
            try:
                return await wire.connect(self._settings.temporal, lazy=False)
            except RuntimeError as error:
                if logged != (logged := wire.describe_error(self._settings.temporal, error)):
                    log.error("%s; trying again until it can", logged)
            await asyncio.sleep(_BETWEEN_CONNECTIONS)
        return None

    @activity.defn(name=wire.GREET)
    async def _greet(self, question: bytes) -> bytes:
        """Answers a greeting, even one that it cannot read, so that the coordinator finds the same mismatch."""
        try:
            self._cipher.decrypt(question)
        except Mismatch as error:
            log.error("no runs will arrive: the coordinator and this worker have %s", error)
        greeting = wire.Greeting(
            host=socket.gethostname(), version=wire.VERSION, slots=self._settings.workers, busy=self._busy
        )
        return self._cipher.encrypt(greeting.model_dump_json().encode(), question)

    @activity.defn(name=wire.ATTEMPT)
    async def _attempt(self, request: bytes) -> bytes:
        self._busy += 1
        work = asyncio.get_running_loop().run_in_executor(self._threads, self._reply_to, request)
        while not work.done():
            with suppress(asyncio.CancelledError):  # one that has begun goes on, so that its cleanup is run
                await asyncio.wait([work], timeout=wire.HEARTBEAT_EVERY)
            if not work.done():
                activity.heartbeat()
        self._busy -= 1
        return self._cipher.encrypt(work.result(), request)

    def _reply_to(self, request: bytes) -> bytes:
        """Makes an attempt and packs its outcome. Never raises: Temporal would keep the error's text in the clear."""
        try:
            with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
                job = wire.unpack_job(self._cipher.decrypt(request), Path(folder), self._settings.browser)
                return wire.pack_outcome(self._make(job), job.run_dir / attempt_folder(job.attempt))
        except Mismatch as error:
            log.error("a run was refused: the coordinator and this worker have %s", error)
            finding = error.finding_at(self._location)
        except Exception as error:  # its text may hold a secret
            what = f"{type(error).__name__}: {error.strerror}" if isinstance(error, OSError) else type(error).__name__
            log.error("a run failed inside synthmon (%s)", what)
            finding = Finding(Cause.WORKER_LOST, f"The worker at {self._location} failed ({what}).")
        return wire.pack_outcome(Outcome(finding=finding))

    def _make(self, job: Job) -> Outcome:
        try:
            with self._pool.slot():
                outcome = self._pool.attempt(job, lambda name, result: None)
        except Stopped as stopped:
            outcome = cut_short(job, Finding(Cause.WORKER_LOST, f"The worker at {self._location} was stopped."))
            outcome.code_spent_until = stopped.cut_short.code_spent_until if stopped.cut_short else 0
        about = {"check": job.check.name, "run_id": job.run_id, "attempt": job.attempt, "verdict": outcome.verdict}
        log.info("%s was %s in attempt %d", job.check.name, outcome.verdict, job.attempt, extra=about)
        return outcome
