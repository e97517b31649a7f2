"""An attempt in an ordinary worker whose steps come one at a time from the caller, as a `Session`'s do.

It has a scheduled run's account lock, browser and deadline. It commits no result, and changes no script.
An `OpenAttempt` is one whose steps someone is still thinking of.

The steps travel to the worker over a socket, so a program that dies leaves no browser behind.
"""

import contextlib
import logging
import select
import socket
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from monitor.domain.result import Outcome, StepResult
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.step import Step
from monitor.runner import backoff
from monitor.runner.attempts import wait_for_new_code
from monitor.runner.job import Job, OnStep, Stopped
from monitor.runner.pool import Pool
from monitor.store.accounts import Account
from monitor.store.files import locked, locked_if_free
from monitor.store.home import Home

if TYPE_CHECKING:
    from monitor.engine.attempt import Attempt
    from monitor.engine.run import Run

log = logging.getLogger(__name__)

AnOutcome = TypeVar("AnOutcome", bound=Outcome)
_accounts_in_use: set[tuple[int, Path]] = set()  # the lock of each, by the thread that has it


class Control(NamedTuple):
    """Something on the page that a step can name. Secrets in it are placeholders."""

    role: str
    name: str
    near: str  # the words of its row or section
    disabled: bool
    checked: bool


class Taken(NamedTuple):
    result: StepResult
    variables: dict[str, str]
    skipped_with_it: int  # of the steps after it


class LiveAttempt:
    def __init__(self, job: Job, home: Home, *, holds_account: bool = True) -> None:
        """Returns once the worker is ready, which may be after another run has left the account. Raises StepFailed."""
        account = account_of(job, home) if holds_account else None
        self._in_use = {(threading.get_ident(), account.lock)} if account else set()
        if self._in_use & _accounts_in_use:
            raise RuntimeError("this thread has a session open on the same account; end that one first")
        _accounts_in_use.update(self._in_use)
        self._pool, self._thread = Pool(1), ThreadPoolExecutor(1)
        self._was_interrupted = False
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/steps")
            listener.listen()
            job = replace(job, procedure=partial(_serve, f"{folder}/steps"))
            self._outcome = self._thread.submit(attempt_unrecorded, self._pool, job, account)
            try:
                while not select.select([listener], [], [], 0.1)[0]:
                    if self._outcome.done():
                        raise self._ended()
                self._connection = Connection(listener.accept()[0].detach())
            except BaseException:
                self._close()
                raise

    def take(self, steps: Sequence[Step], cleanup: Sequence[Step]) -> Taken:
        """Takes the first of the steps that are expected. Raises StepFailed."""
        taken: Taken = self.ask(partial(_take, steps, cleanup))
        return taken

    def controls(self) -> list[Control]:
        """Raises StepFailed."""
        return list(self.ask(_controls))

    def finish(self, cleanup: Sequence[Step]) -> Outcome:
        """Runs the cleanup, and ends the worker and its browser."""
        try:
            with contextlib.suppress(OSError):
                self._connection.send(tuple(cleanup))
            return self._outcome.result()
        finally:
            self._connection.close()
            self._close()

    def ask(self, question: Callable[["Run"], Any]) -> Any:
        """Calls a function in the worker, and returns its answer. Raises StepFailed if that is a Finding."""
        if self._was_interrupted:  # the next answer would be the one to the earlier question
            raise StepFailed(Finding(Cause.INTERNAL, "An earlier step was interrupted, so only the cleanup is left."))
        try:
            self._connection.send(question)
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise self._ended() from None
        except BaseException:  # such as Ctrl+C, or a test's own time limit
            self._was_interrupted = True
            self._pool.interrupt()
            raise
        if isinstance(answer, Finding):
            raise StepFailed(answer)
        return answer

    def _ended(self) -> StepFailed:
        finding = self._outcome.result().finding
        return StepFailed(finding or Finding(Cause.BROWSER_FAILED, "The monitor's worker process ended."))

    def _close(self) -> None:
        _accounts_in_use.difference_update(self._in_use)
        self._pool.close()
        self._thread.shutdown()


class OpenAttempt(LiveAttempt):
    """Has the account only while it takes a step, so that no scheduled check waits while someone thinks."""

    def __init__(self, job: Job, home: Home) -> None:
        super().__init__(job, home, holds_account=False)
        self.job, self._account = job, account_of(job, home)

    def act(self, action: Callable[["Run"], AnOutcome], stop: threading.Event, *, needs_code: bool) -> AnOutcome:
        """Calls a function that takes a step. Raises StepFailed, or Stopped if `stop` ends the wait for the account."""

        def work() -> AnOutcome:
            outcome: AnOutcome = self.ask(action)
            return outcome

        return _in_turn(self._pool, self.job, self._account, work, stop, needs_code=needs_code)

    def interrupt(self) -> None:
        """Ends the step in progress, which then gives its result. Safe from any thread."""
        self._pool.interrupt()

    def finish(self, cleanup: Sequence[Step]) -> Outcome:
        with locked(self._account.lock) if self._account and cleanup else contextlib.nullcontext():
            return super().finish(cleanup)


def account_of(job: Job, home: Home) -> Account | None:
    return None if job.site.account_name is None else Account(home, job.site.origin, job.site.account_name)


def attempt_unrecorded(pool: Pool, job: Job, account: Account | None, on_step: OnStep = lambda *_: None) -> Outcome:
    """Makes an attempt that is no run of a check, in turn with the account's runs."""
    return _in_turn(pool, job, account, lambda: pool.attempt(job, on_step), pool.closed, needs_code=True)


def _in_turn(
    pool: Pool,
    job: Job,
    account: Account | None,
    work: Callable[[], AnOutcome],
    stop: threading.Event,
    *,
    needs_code: bool,
) -> AnOutcome:
    """One sign-in can end another's session, a one-time code works once, and refusals add up to a locked account."""
    site, started_at = job.site, datetime.now(UTC)
    if not account:
        return work()

    def give_up_if_stopped() -> None:
        if stop.is_set():
            raise Stopped

    with locked_if_free(account.lock) as is_free:
        if not is_free:
            log.warning("Waiting: another session or run is using the account of %s", job.check.profile.name)
    with locked(account.lock, while_waiting=give_up_if_stopped):
        notes = account.read()
        notes.refusals = backoff.unless_password_changed(notes.refusals, site)
        if needs_code:
            wait_for_new_code(pool, notes.code_spent_until, site.code_lifetime)
        outcome = work()
        notes.code_spent_until = max(notes.code_spent_until, outcome.code_spent_until)
        if outcome.was_refused:
            backoff.record_refusal(notes, site, started_at)
        elif any(step.login and step.verdict.ok for step in outcome.steps):
            backoff.record_success(notes, site)
        account.write(notes)
    return outcome


def _serve(address: str, attempt: "Attempt") -> Outcome:
    """Runs in the worker, and answers each question until it is sent the cleanup."""
    from monitor.engine.run import Run  # only a worker loads LangGraph

    run, line = Run(attempt), socket.socket(socket.AF_UNIX)
    line.connect(address)
    with Connection(line.detach()) as connection:
        while callable(order := connection.recv()):
            connection.send(order(run))
    run.plan_ahead((), order)
    return run.finish()


def _take(steps: Sequence[Step], cleanup: Sequence[Step], run: "Run") -> Taken | Finding:
    run.plan_ahead(steps, cleanup)
    if missing := run.missing_variables():
        return Finding(
            Cause.BAD_STEP, f"The step that captures {{{{ {min(missing)} }}}} has failed, so it has no value."
        )
    ran, vault = run.take_next(), run.attempt.vault
    variables = {name: vault.scrub(value) for name, value in run.variables.items()}
    return Taken(ran.result, variables, steps[0].skips if ran.was_absent else 0)


def _controls(run: "Run") -> list[Control] | Finding:
    from monitor.browser.devtools import BrowserFailed, Unresponsive
    from monitor.engine.redaction import finding_for_output
    from monitor.engine.run_step import browser_failure, stalled
    from monitor.pilots.naming import name_for
    from monitor.pilots.view import words_near

    vault, shown = run.attempt.vault, run.attempt.vault.for_output
    try:
        page = run.settled()
    except Unresponsive:
        return finding_for_output(stalled(run.attempt), vault)
    except BrowserFailed as error:
        return browser_failure(BrowserFailed(vault.scrub(str(error))))
    return [
        Control(control.role, shown(name), shown(words_near(control, page)), control.disabled, control.checked)
        for control in page.controls
        if (name := control.name or control.caption or name_for(control, page, run.attempt.tab.snapshots.css_for))
    ]
