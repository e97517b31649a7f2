"""Makes attempts inside a worker process: one at a time with a browser, or many at once on threads without one.

Each attempt gets a new browser context, which gives it empty cookies and storage without the cost of a launch.
"""

import contextlib
import pickle
import queue
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from langsmith import tracing_context

from monitor.browser.devtools import BrowserFailed
from monitor.browser.launch import Browser
from monitor.browser.tab import Tab
from monitor.domain import awake
from monitor.domain.result import Outcome
from monitor.domain.text import seconds
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause
from monitor.engine.attempt import Attempt
from monitor.engine.interruption import Interrupted, Interruption
from monitor.engine.run import run_flow, run_graph
from monitor.engine.run_step import browser_failure, internal_failure
from monitor.net.client import connection_class
from monitor.pilots.llm import Model
from monitor.runner.job import Job, StepEvent
from monitor.store.evidence import Evidence
from monitor.store.files import with_room

Send = Callable[[StepEvent | Outcome], None]

_TO_START = 60  # seconds. If a process of Chromium's dies as it starts, the driver may never answer
_BETWEEN_LOOKS = 0.2  # seconds
_importing = threading.Lock()  # unpickling imports, and two threads that import at once can deadlock


def started(browser: Future[Browser]) -> Browser:
    """Raises BrowserFailed."""
    if not wait([browser], _TO_START).done:
        raise BrowserFailed(f"the browser did not start (it gave no answer in {seconds(_TO_START)})")
    return browser.result()


def make_attempt(
    job: Job, browser: Future[Browser], send: Send, resume: threading.Event, interruption: Interruption | None = None
) -> None:
    """Sends the outcome first: clearing this window away and making the next are no part of a run's time.

    With no `interruption` it listens for SIGTERM itself, which only the main thread can do.
    """
    vault = Vault(job.site)
    vault.scrub.add("remote_url", job.browser.remote_url)
    with contextlib.ExitStack() as afterwards:

        def open_tab(attempt: Attempt) -> Tab:
            afterwards.callback(started(browser).prepare_window)
            downloads = afterwards.enter_context(
                tempfile.TemporaryDirectory(dir=with_room(Path(tempfile.gettempdir())), ignore_cleanup_errors=True)
            )
            tab = Tab(browser.result(), attempt.site, vault.scrub, Path(downloads), lambda: attempt.traceparent)
            afterwards.callback(tab.close)
            return tab

        try:
            listening = contextlib.nullcontext(interruption) if interruption else Interruption().listening()
            with tracing_context(enabled=job.model.tracing), listening as interruption:
                outcome = _run(job, open_tab, vault, send, interruption, resume)
        except BrowserFailed as error:
            outcome = Outcome(finding=browser_failure(BrowserFailed(vault.scrub(str(error)))))
        except Exception as error:  # a bug of ours, or a full disk, must still end in a result
            outcome = Outcome(finding=internal_failure(vault.scrub(f"{type(error).__name__}: {error}")))
        send(outcome)


def _run(
    job: Job,
    open_tab: Callable[[Attempt], Tab],
    vault: Vault,
    send: Send,
    interruption: Interruption,
    resume: threading.Event,
) -> Outcome:
    flow = job.check.flow
    deadline = awake.now() + flow.timeout
    model = Model(job.model, allowance=job.token_allowance, deadline=deadline, scrub=vault.scrub)
    attempt = Attempt(
        open_tab=open_tab,
        site=job.site.with_headers_filled(job.run_id, job.check.vars),
        vault=vault,
        evidence=Evidence(job.run_dir, job.attempt, vault.for_output),
        model=model if job.model.on else None,
        scripts=job.scripts,
        on_step=lambda name, result: send(StepEvent(name, result)),
        root=job.root,
        run_id=job.run_id,
        check=job.check.name,
        variables=job.site.vars | job.check.vars,
        pilot=job.check.pilot,
        may_heal=job.check.heal != "off",
        timeout=flow.timeout,
        step_timeout=flow.step_timeout,
        deadline=deadline,
        connectivity=job.connectivity,
        reference_hosts=job.reference_hosts,
        interruption=interruption,
        location=job.location,
        cache=job.cache,
        pings=job.pings,
        timezone=flow.timezone,
        number=job.attempt,
        trace_id=job.trace_id,
        shares_session=job.shares_session,
        stored_session=job.session,
        may_resume=job.attempt == 1,  # a retry signs in afresh, in case the session was the trouble
    )
    interruption.wake = lambda: attempt.client.cut()
    if job.pause:
        attempt.on_failure = lambda: _pause(attempt, resume)
    outcome = job.procedure(attempt) if job.procedure else run_flow(flow.steps, flow.cleanup, attempt)
    outcome.usage, outcome.code_spent_until = model.usage, vault.code_spent_until
    outcome.password_refused = attempt.password_refused
    if interruption.happened:
        outcome.browser_sound = False  # it may have been cut off in the middle of a message
    elif attempt.has_browser:
        outcome.browser_sound = attempt.tab.connection.alive and not attempt.frozen
    else:
        outcome.browser_sound = all(step.cause != Cause.BROWSER_FAILED for step in outcome.steps)
        outcome.had_no_window = any(step.cause == Cause.BROWSER_FAILED for step in outcome.steps[:1])
    return outcome


def _pause(attempt: Attempt, resume: threading.Event) -> None:
    began = awake.now()
    resume.clear()
    print("Paused at the failure. Press Enter, or close the browser's window, to go on.", file=sys.stderr, flush=True)
    with contextlib.suppress(Interrupted), attempt.interruption.allowed():
        while attempt.tab.is_open and not resume.wait(0.2):
            continue
    attempt.deadline += awake.now() - began


def serve(channels: "queue.SimpleQueue[Connection]") -> NoReturn:
    """Runs on the main thread, until the process is ended. SIGTERM interrupts every attempt under way."""
    under_way, asked_to_stop = set[Interruption](), set[Interruption]()
    signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.update(under_way))
    awake.count_freezes()
    connection_class()  # now, so that the first attempts are not charged for loading these
    run_graph()
    while True:
        with contextlib.suppress(queue.Empty):
            channel = channels.get(timeout=_BETWEEN_LOOKS)
            threading.Thread(target=_serve_channel, args=(channel, under_way), daemon=True).start()
        asked_to_stop &= under_way
        for interruption in asked_to_stop.copy():  # again and again, since a step may open another connection
            interruption.ask_from_another_thread()


def _serve_channel(channel: Connection, under_way: set[Interruption]) -> None:
    """Makes attempts until the parent hangs up. Sending it the next step then fails, which ends any under way."""
    with channel, contextlib.suppress(EOFError, OSError):
        while True:
            channel.recv()  # before each job, the parent asks whether this process still answers
            _attempt(channel, under_way)


def _attempt(channel: Connection, under_way: set[Interruption]) -> None:
    interruption = Interruption()
    under_way.add(interruption)
    try:
        channel.send(True)
        _, pickled = channel.recv()
        with _importing:
            job = pickle.loads(pickled)
        make_attempt(job, Future(), channel.send, threading.Event(), interruption)
    finally:
        under_way.discard(interruption)
