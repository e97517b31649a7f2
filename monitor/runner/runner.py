"""Runs a check: waits for its locks, and ends in one committed result whatever goes wrong.

Only this process commits, so a dying worker cannot leave half a result. An account has a lock because one sign-in can
end another's session, and a one-time code works only once.
"""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from monitor.config.project import Check, Project
from monitor.config.references import resolve_settings, resolve_site
from monitor.domain import awake
from monitor.domain.awake import WallClock
from monitor.domain.result import Outcome, Result, StepResult
from monitor.domain.text import in_words
from monitor.domain.verdict import Verdict
from monitor.runner import backoff
from monitor.runner.attempts import Attempts, wait_for_new_code
from monitor.runner.job import NotRecorded, Stopped
from monitor.runner.pool import Pool
from monitor.runner.recorder import KILLED, STILL_GOING, STOPPED_FIRST, Recorder
from monitor.runner.reference_hosts import ReferenceHosts
from monitor.runner.remote import RemotePool
from monitor.runner.run import Run, finding_for, plan_locations, with_diagnosis
from monitor.runner.spans import SpanExport
from monitor.store.accounts import Account, AccountNotes
from monitor.store.files import locked, locked_if_free
from monitor.store.history import MissedRun
from monitor.store.home import STORAGE_ERRORS, Home, explain
from monitor.store.store import Marker

log = logging.getLogger(__name__)

OnStep = Callable[[Check, str, StepResult | None], None]
OnRetry = Callable[[Check, int, str], None]  # with the retry's number and its location

_LATE = timedelta(seconds=30)


class _Skipped(Exception):
    """A scheduled run is not made, for the reason that this carries."""


class Runner:
    """Runs checks, for any number of threads. Locks are always taken in one order: check, account, worker."""

    def __init__(
        self,
        project: Project,
        *,
        alert: bool = True,
        on_step: OnStep | None = None,
        on_retry: OnRetry | None = None,
        pool: Pool | None = None,
    ) -> None:
        self.project, self._alert, self.on_step = project, alert, on_step or (lambda *_: None)
        self.on_retry = on_retry or (lambda *_: None)
        self._home = Home(project.home)
        self.pool = pool or Pool(project.settings.workers)
        self.recorder = Recorder(self._home)
        # Our own threads queue here, so that hundreds of checks on one account do not each hold its file open.
        self._thread_locks: dict[Path, threading.Lock] = {}
        self.remote, self._spans, self.reference_hosts = RemotePool(), SpanExport(), ReferenceHosts(self._home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.remote.close()
        self.pool.close()
        self._spans.close()
        self.reference_hosts.close()
        self.recorder.store.close()

    def prepare_for(self, checks: Iterable[Check]) -> None:
        if any(check.flow.remote_locations and check.flow.enabled for check in checks):
            self.remote.dispatcher()  # loads the SDK now, which would make the first runs late

    def reconfigure(self, project: Project) -> None:
        """Changes the project for the runs that start from now on. The state's folder stays where it is."""
        self.project = project.model_copy(update={"home": self._home.path})
        self.pool.resize(project.settings.workers)

    def run(self, check: Check) -> Result:
        """Runs a check now. Raises Stopped if the runner is closed first, and NotRecorded."""
        return self._run(check, None)

    def run_scheduled(self, check: Check, due: datetime) -> Result | None:
        """Does as `run` does, but skips the run, and records that, while the check is running or backing off."""
        try:
            return self._run(check, due)
        except _Skipped as skipped:
            self.recorder.add_missed(MissedRun(check.name, due, "skipped", str(skipped)))
            return None

    def _run(self, check: Check, due: datetime | None) -> Result:
        self._raise_if_closed()
        run, account, notes = Run(check, self.project), None, AccountNotes()
        clock = WallClock()
        with ExitStack() as locks:
            try:
                self._lock_check(check, due, locks)
                run.site = site = resolve_site(check.profile, run.project.root)
                settings = resolve_settings(
                    run.project.settings, run.project.root, "model", "browser", needs_model=check.needs_model
                )
                run.price = settings.model.price
                last = self.recorder.last_result(check.name)
                run.locations = plan_locations(check.flow, last, settings.backoff if due else 0)
                self.remote.rule_out_silent(run.locations, run.project)  # first, so that it holds up no account
                if check.signs_in_at(site):
                    account = Account(self._home, site.origin, site.account_name or "")
                    self._wait_for_lock(account.lock, locks, check.name, "its account")
                    notes = self.recorder.account_notes(account, check.name)
                    notes.refusals = backoff.unless_password_changed(notes.refusals, site)
                if due:
                    self._skip_if_backing_off(run, last, notes)
                wait_for_new_code(self.pool, notes.code_spent_until, site.code_lifetime)
                if not check.flow.remote_locations:
                    locks.enter_context(self.pool.slot(check, site.origin))
                self._start(run, due and due + clock.take_step())
                locks.callback(self.recorder.store.release, run.id)
                Attempts(self, run, site, settings, notes).make()
            except _Skipped:
                raise
            except Stopped as stopped:
                if run.under_way:
                    self.recorder.store.release(run.id)
                    self.recorder.recover(check.name, _why_stopped(stopped.cut_short))
                elif due:
                    self.recorder.add_missed(MissedRun(check.name, due, "skipped", STOPPED_FIRST))
                raise
            except Exception as error:  # a bug of ours, a missing secret or a full disk must still end in a result
                run.fault = finding_for(error, run)
            return self._finish(run, account, notes)

    def _lock_check(self, check: Check, due: datetime | None, locks: ExitStack) -> None:
        with self.recorder.best_effort(check.name):
            self._home.create()
        lock = self._home.lock("check", check.name)
        if not due:
            self._wait_for_lock(lock, locks, check.name, "it")
        elif not _try_lock(lock, locks):
            raise _Skipped(STILL_GOING)
        self.recorder.recover(check.name, KILLED)

    def _wait_for_lock(self, path: Path, locks: ExitStack, check: str, what: str) -> None:
        locks.enter_context(self._thread_locks.setdefault(path, threading.Lock()))
        if not _try_lock(path, locks):
            log.warning("%s is waiting: another synthmon process is using %s", check, what, extra={"check": check})
            locks.enter_context(locked(path, while_waiting=self._raise_if_closed))

    def _raise_if_closed(self) -> None:
        if self.pool.closed.is_set():
            raise Stopped

    def _pause(self, run: Run, last: Result | None, notes: AccountNotes) -> backoff.Pause | None:
        reasons = run.check, last, notes.refusals, run.project.settings.backoff, awake.booted_at()
        if not backoff.latest_pause(*reasons):  # so an ordinary run reads nothing more
            return None
        return backoff.latest_pause(*reasons, self.recorder.announced_windows(run.check.name, run.check.flow.name))

    def _skip_if_backing_off(self, run: Run, last: Result | None, notes: AccountNotes) -> None:
        check = run.check
        pause = self._pause(run, last, notes)
        if pause and pause.covers(datetime.now(UTC)):
            self.recorder.set_backoff(check.name, pause.until)
            raise _Skipped(str(pause))

    def _start(self, run: Run, due: datetime | None) -> None:
        run.start()
        name = run.check.name
        marker = Marker(run_id=run.id, check=name, started_at=run.started_at, alert=self._alert)
        with self.recorder.best_effort(name):
            self.recorder.store.begin(marker)
        run.under_way = True
        if due and (delay := run.started_at - due) > _LATE:
            reason = f"it started {in_words(round(delay.total_seconds()))} after it was due"
            self.recorder.add_missed(MissedRun(name, due, "late", reason, run.id))

    def _finish(self, run: Run, account: Account | None, notes: AccountNotes) -> Result:
        check, result = run.check, with_diagnosis(run.result(), run.check, run.project, self.recorder)
        if account and run.site and run.attempts:
            notes.code_spent_until = max(notes.code_spent_until, run.code_spent_until)
            backoff.record_sign_in(notes, check, run.site, result)
            self.recorder.save_account_notes(account, notes, check.name)
        self.recorder.count_tokens(result)
        # Before the commit, so that the watcher knows of it by the time it sees the result.
        pause = self._pause(run, result, notes)
        self.recorder.set_backoff(check.name, pause.until if pause else None)
        try:
            self.recorder.store.commit(result, alert=self._alert)
        except STORAGE_ERRORS as error:
            raise NotRecorded(result, explain(self._home, error)) from error
        if result.trace_id:
            self._spans.add(run, result)
        return result


def _why_stopped(cut_short: Outcome | None) -> str:
    cleanup = [step for step in cut_short.steps if step.cleanup] if cut_short else []
    if not (unfinished := next((step for step in cleanup if not step.got_through), None)):
        return "synthmon was stopped, and ran the cleanup" if cleanup else "synthmon was stopped"
    if unfinished.verdict == Verdict.UNHEALTHY:
        return f"synthmon was stopped, and the cleanup failed at `{unfinished.name}`: {unfinished.description}"
    return f"synthmon was stopped, and the cleanup did not get through `{unfinished.name}`"


def _try_lock(path: Path, locks: ExitStack) -> bool:
    """Returns False if someone else has the lock. A disk with no room for one must not stop the check."""
    try:
        return locks.enter_context(locked_if_free(path))
    except OSError:
        return True
