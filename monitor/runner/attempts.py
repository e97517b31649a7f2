"""Makes a run's attempts at each location, with its retries, its share of the token budget and its shared session.

Afterwards it compares the steps with their usual times, and decides what becomes of the script.

The shared session is read and written here, under the account's lock. A worker therefore needs no key for it, and a
check never meets a session that another check is replacing.
"""

import logging
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, datetime
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING

from monitor.config.errors import ConfigError, Problem
from monitor.config.learned import with_shared
from monitor.config.project import Check
from monitor.config.settings import LOCAL, Settings
from monitor.domain.result import Outcome, StepResult, Wait
from monitor.domain.script import SLOW_RUNS_IN_A_ROW, Scripts, StepScript, StepTimes, judge_wait, swaps_between
from monitor.domain.session import Session
from monitor.domain.site import Site
from monitor.domain.text import milliseconds
from monitor.domain.verdict import OF_A_JOB, Cause, Finding, Verdict
from monitor.engine.step import Step
from monitor.pilots.shared import is_shared, swaps_from_shared
from monitor.runner import backoff
from monitor.runner.job import Job, Stopped
from monitor.runner.pool import Pool
from monitor.runner.run import OWN_FAULTS, LocationRun, Run, finding_for
from monitor.steps.chat import Chat
from monitor.store import evidence
from monitor.store.accounts import AccountNotes, SessionFile
from monitor.store.home import Home
from monitor.store.scripts import HealedStep, ScriptFolder, keep_pass, refusals_to_mention

if TYPE_CHECKING:
    from monitor.runner.runner import Runner

log = logging.getLogger(__name__)

_RETRIES_AFTER_A_STALL = 2
_MAY_PASS = (*OWN_FAULTS, Cause.BROWSER_FAILED, Cause.TUNNEL_FAILED)


def _needs_retry(attempts: Sequence[Outcome], retries: int, steps: Sequence[Step]) -> bool:
    """An attempt in which the monitor stalled, or its session lapsed, is free, unless the flow must act only once."""
    first = attempts[0]
    lapsed = first.finding is not None and first.finding.cause == Cause.SESSION_LAPSED
    if not retries:
        return len(attempts) == 1 and lapsed and not _has_acted(first, steps)
    free = min(sum(map(_stalled, attempts)), _RETRIES_AFTER_A_STALL) + lapsed
    return _worth_retrying(attempts[-1]) and len(attempts) <= retries + free


def _has_acted(lapsed: Outcome, steps: Sequence[Step]) -> bool:
    """A link or a GET may act too, so any action that passed counts. The one that the site turned away does not."""
    passed = [step for step, result in zip(steps, lapsed.steps, strict=False) if result.verdict.ok]
    after_signing_in = dropwhile(lambda step: not step.signs_in, passed)
    return lapsed.wrote or any(not (step.signs_in or step.only_looks) for step in after_signing_in)


def _worth_retrying(outcome: Outcome) -> bool:
    if not outcome.finding or outcome.was_refused:
        return False
    cause = outcome.finding.cause
    return (cause.verdict == Verdict.UNHEALTHY and cause not in OF_A_JOB) or cause in _MAY_PASS


def _stalled(outcome: Outcome) -> bool:
    return outcome.finding is not None and outcome.finding.cause == Cause.MONITOR_STALLED


def _may_share_session(check: Check, site: Site) -> bool:
    """What a flow has done as a guest, such as filling a basket, would be lost under another's cookies."""
    in_browser = [step for step in check.flow.steps if step.needs_browser]
    before = list(takewhile(lambda step: not step.signs_in, in_browser))
    starts_by_signing_in = len(before) < len(in_browser) and all(step.address for step in before)
    return bool(site.reuse and site.account_name is not None and check.flow.session and starts_by_signing_in)


_MOST_KEPT = 100  # times of steps that this run did not take, such as those that were edited away


def mark_slow_steps(run: Run, origin: str) -> None:
    """Degrades each location's passing attempt that has a slow step. The caller holds the check's lock."""
    tried = [location for location in run.locations if location.attempts]
    passes = [location for location in tried if location.attempts[-1].passed and location.attempts[-1].waits]
    if not passes:
        return
    folder = ScriptFolder(Home(run.project.home).scripts, run.check.name, origin)
    stored, judged = folder.times(), dict[str, StepTimes]()
    for location in passes:
        outcome = location.attempts[-1]
        teaches = len(location.attempts) == 1 and outcome.verdict == Verdict.HEALTHY and not outcome.healed
        for wait in outcome.waits:
            step = outcome.steps[wait.position]
            # A pass that was only assumed may have been of a quick error page, so it never teaches a proved one.
            key = f"{location.name} {wait.key} {step.proof}"
            before = stored.get(key, StepTimes()).model_copy(update={"step": step.name})
            judged[key], is_slow = judge_wait(before, wait.ms, run.started_at, teaches=teaches, own_ms=wait.own_ms)
            if is_slow:
                _degrade(outcome, wait, judged[key], run.check.name)
    if any(stored.get(key, StepTimes(step=times.step)) != times for key, times in judged.items()):
        others = [(key, times) for key, times in stored.items() if key not in judged]
        folder.save_times(dict(others[-_MOST_KEPT:]) | judged)


def _degrade(outcome: Outcome, wait: Wait, times: StepTimes, check: str) -> None:
    step = outcome.steps[wait.position]
    took, usual, limit = (milliseconds(ms or 0) for ms in (wait.ms, times.usual_ms, times.limit_ms))
    description = (
        f"`{step.name}` has been slow for {SLOW_RUNS_IN_A_ROW} runs or more: it waited {took} for the site, "
        f"where {usual} is usual. If that is the new normal, run `synthmon accept {shlex.quote(check)}`."
    )
    if step.cause:
        step.description = step.description if step.cause == Cause.SLOW else f"{step.description} {description}"
        return
    step.verdict, step.cause, step.expected, step.seen = Verdict.DEGRADED, Cause.SLOW, f"at most {limit}", took
    step.description = description
    outcome.finding = outcome.finding or Finding(Cause.SLOW, description, step.expected, step.seen)


_USUAL_CODE_LIFETIME = 30  # seconds


class Attempts:
    """Makes one run's attempts. The caller holds the account's lock, and a slot unless the flow has other locations."""

    def __init__(self, runner: "Runner", run: Run, site: Site, settings: Settings, notes: AccountNotes) -> None:
        self._runner, self._recorder = runner, runner.recorder
        self._run, self._site, self._settings, self._notes = run, site, settings, notes
        self._check, self._home = run.check, Home(run.project.home)
        self._run_dir = self._home.run_dir(run.id)
        self._has_several = len(run.locations) > 1
        self._one_at_a_time = not self._has_several or run.check.signs_in_at(site)
        self._scripts = Scripts()
        self._shared_problem: Problem | None = None  # why the flow's shared controls cannot be read
        # A pass that never went to the site says nothing of the way there, so such a check has its own reference hosts.
        self._destination = site.origin if run.check.flow.needs_site else f"check {run.check.name}"
        self._session_file = SessionFile(self._home, site) if _may_share_session(run.check, site) else None

    def make(self) -> None:
        """Adds every location's attempts to the run, and saves what they learned. Raises Stopped."""
        folder = self._script_folder()
        with self._recorder.best_effort(self._check.name):
            self._scripts = folder.load() if folder else self._scripts
        self._add_shared_controls()
        to_try = [location for location in self._run.locations if not location.ruled_out]
        if self._one_at_a_time:
            for location in to_try:
                if not self._password_is_in_doubt():
                    self._try_from(location)
        elif to_try:
            with ThreadPoolExecutor(len(to_try)) as threads:
                list(threads.map(self._try_from, to_try))
        with self._recorder.best_effort(self._check.name):
            mark_slow_steps(self._run, self._site.origin)
        deciding = self._run.decision().location
        if folder and self._scripts.rejected:
            lacking = {step.name for step in deciding.outcome.steps if step.cause == Cause.CONTROL_MISSING}
            with self._recorder.best_effort(self._check.name):
                self._run.refused_heals = refusals_to_mention(folder, lacking)
        if self._has_several:
            evidence.promote(self._run_dir, deciding.name)
        # One script is saved for the run, and only here, so locations that heal at once cannot mix theirs.
        if folder and deciding.attempts and deciding.attempts[-1].passed:
            self._keep_script(folder, deciding.attempts[-1])

    def _add_shared_controls(self) -> None:
        """Reads them for each run, so that a new file needs no restart. One with a mistake stops nothing."""
        try:
            self._scripts = with_shared(self._scripts, self._check, self._site, self._run.project.root)
        except ConfigError as error:
            self._shared_problem, name = error.problems[0], self._check.name
            log.warning("%s runs without its shared controls: %s", name, self._shared_problem, extra={"check": name})

    def _try_from(self, location: LocationRun) -> None:
        session = self._stored_session()
        needs_a_slot = location.name == LOCAL and self._check.flow.remote_locations
        with self._runner.pool.slot(self._check, self._site.origin) if needs_a_slot else nullcontext():
            location.started_at = datetime.now(UTC)
            retries, steps = self._check.retries, self._check.flow.steps
            while not location.attempts or _needs_retry(location.attempts, retries, steps):
                if location.attempts:
                    self._runner.on_retry(self._check, len(location.attempts), location.name)
                wait_for_new_code(self._runner.pool, self._run.code_spent_until, self._site.code_lifetime)
                location.attempts.append(self._attempt(self._job(location, session)))
                self._keep_session(location.attempts[-1])
        if self._shared_problem and not self._scripts.approved:
            _blame_the_file(location.attempts, self._shared_problem)
        if location.name == LOCAL and location.attempts[-1].passed:
            self._runner.reference_hosts.renew(self._destination, self._check, self._run.project)

    def _attempt(self, job: Job) -> Outcome:
        def on_step(name: str, result: StepResult | None) -> None:
            label = f"{name}, from {job.location}" if self._check.flow.locations else name
            self._runner.on_step(self._check, label, result)
            if result and result.login and result.verdict.ok:  # the worker goes on meanwhile
                backoff.prepare_to_record(self._notes, self._site)

        try:
            if job.location == LOCAL:
                return self._runner.pool.attempt(job, on_step)
            return self._runner.remote.attempt(job, self._run.project, on_step)
        except Stopped:
            raise
        except Exception as error:  # the other locations can still tell
            if not self._has_several:
                raise
            return Outcome(finding=finding_for(error, self._run))

    def _job(self, location: LocationRun, session: Session | None) -> Job:
        run, several = self._run, self._has_several
        hosts = self._runner.reference_hosts.of(self._destination, run.project) if location.name == LOCAL else ()
        return Job(
            check=self._check,
            site=self._site,
            browser=self._settings.browser,
            model=self._settings.model,
            token_allowance=self._allowance(location),
            scripts=self._scripts,
            root=run.project.root,
            run_dir=self._run_dir / evidence.location_folder(location.name) if several else self._run_dir,
            cache=self._home.cache,
            pings=self._recorder.pings_of(self._check.name) if self._check.flow.has_heartbeat else None,
            # What another location has just made under this name must not pass for this one's.
            run_id=f"{run.id}-{location.number:02d}" if several else run.id,
            attempt=len(location.attempts) + 1,
            location=location.name,
            connectivity=self._settings.connectivity,
            reference_hosts=hosts,
            trace_id=run.trace_id,
            shares_session=self._session_file is not None,
            session=session,
            pause=self._check.pause,
        )

    def _allowance(self, location: LocationRun) -> int:
        """Returns the tokens that the next attempt may use. Locations that go at once get equal shares."""
        if not (model := self._settings.model).on:
            return 0
        for_the_run = min(
            model.max_tokens_per_run, model.max_tokens_per_day - self._recorder.tokens_today(self._check.name)
        )
        if self._one_at_a_time:
            return for_the_run - _tokens(self._run.attempts)
        return for_the_run // len(self._run.locations) - _tokens(location.attempts)

    def _password_is_in_doubt(self) -> bool:
        """Says whether it was refused and no location has got in with it, so that more tries could lock the account."""
        attempts = self._run.attempts
        got_in = any(
            step.sends_password and done.verdict.ok
            for attempt in attempts
            if not attempt.was_refused
            for step, done in zip(self._check.flow.steps, attempt.steps, strict=False)
        )
        return any(attempt.was_refused for attempt in attempts) and not got_in

    def _stored_session(self) -> Session | None:
        with self._recorder.best_effort(self._check.name):
            return self._session_file.read() if self._session_file else None
        return None

    def _keep_session(self, outcome: Outcome) -> None:
        with self._recorder.best_effort(self._check.name):
            if self._session_file and outcome.session:
                self._session_file.write(outcome.session)
            elif self._session_file and outcome.session_ended:
                self._session_file.remove()

    def _script_folder(self) -> ScriptFolder | None:
        flow = self._check.flow
        learns = any(step.needs_browser or isinstance(step, Chat) for step in flow.all_steps)
        if not learns or self._check.pilot == "model":
            return None
        return ScriptFolder(self._home.scripts, self._check.name, self._site.origin)

    def _keep_script(self, folder: ScriptFolder, passed: Outcome) -> None:
        if passed.baseline and passed.baseline != self._scripts.baseline:
            with self._recorder.best_effort(self._check.name), folder.editing():
                folder.save_baseline(passed.baseline)
        is_as_before = passed.learned == list(self._scripts.approved.values()) and not self._scripts.pending
        if is_as_before and not passed.control_pictures:
            return
        with self._recorder.best_effort(self._check.name):
            review = self._check.heal == "review" and not _heals_are_shared(passed.learned, self._scripts)
            first_heals = _first_heals(passed.learned, self._scripts)
            self._run.heal = heal = keep_pass(folder, passed.learned, self._run.id, review=review, also=first_heals)
            folder.save_pictures(passed.control_pictures)
            if heal:
                folder.copy_pictures(heal, self._run_dir)


def _blame_the_file(attempts: list[Outcome], problem: Problem) -> None:
    """A check that has never passed here may know its control only from that file, so the site is not blamed."""
    for outcome in attempts:
        if outcome.finding and outcome.finding.cause == Cause.CONTROL_MISSING:
            description = f"{outcome.finding.description} The flow's shared controls could not be read: {problem}."
            outcome.finding = Finding(Cause.BAD_STEP, description)
            for step in (step for step in outcome.steps if step.cause == Cause.CONTROL_MISSING):
                step.verdict, step.cause, step.description = Verdict.INCONCLUSIVE, Cause.BAD_STEP, description


def _heals_are_shared(learned: list[StepScript], scripts: Scripts) -> bool:
    """Says whether the project's files hold all that was healed, so that it has been reviewed already."""
    return all(
        is_shared(swap, scripts.shared_for(step.key))
        for step in learned
        if step.key in scripts.approved
        for swap in swaps_between(scripts.approved[step.key], step)
    )


def _first_heals(learned: list[StepScript], scripts: Scripts) -> list[HealedStep]:
    """Returns the steps that had no script here, and were healed from a shared control."""
    return [
        HealedStep(before=StepScript(step=step.step, key=step.key), after=step, swaps=swaps)
        for step in learned
        if step.key not in scripts.approved
        if (swaps := swaps_from_shared(scripts, step))
    ]


def wait_for_new_code(pool: Pool, spent_until: float, lifetime: float) -> None:
    """Sites refuse a one-time code that they have already seen. Only a clock set back makes one outlast `lifetime`."""
    if pool.closed.wait(min(max(spent_until - time.time(), 0), max(lifetime, _USUAL_CODE_LIFETIME))):
        raise Stopped


def _tokens(attempts: list[Outcome]) -> int:
    return sum(attempt.usage.input_tokens + attempt.usage.output_tokens for attempt in attempts)
