"""Running a check: its attempts, its script, and its one committed result."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Self

from monitor.config.project import Check, Project
from monitor.config.references import SecretUnavailable, resolve_settings, resolve_site
from monitor.config.settings import Settings
from monitor.domain.attempt import Outcome
from monitor.domain.result import Result, StepResult, new_run_id
from monitor.domain.script import Scripts
from monitor.domain.site import Site
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.runner import summary
from monitor.runner.job import Job
from monitor.runner.pool import Pool, Stopped
from monitor.store.commit import commit
from monitor.store.heals import keep_pass
from monitor.store.home import Home
from monitor.store.scripts import Heal, ScriptFolder

__all__ = ["Runner", "Stopped"]
OnStep = Callable[[Check, str, StepResult | None], None]


@dataclass
class _Account:
    turn: threading.Lock = field(default_factory=threading.Lock)
    code_spent_until: float = 0


@dataclass
class _Run:
    check: Check
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    began: float = field(default_factory=time.monotonic)
    attempts: list[Outcome] = field(default_factory=list)
    heal: Heal | None = None

    def __post_init__(self) -> None:
        self.id = new_run_id(self.started_at)


class Runner:
    """Safe to share between threads."""

    def __init__(
        self, project: Project, *, alert: bool = True, on_step: OnStep | None = None, pool: Pool | None = None
    ) -> None:
        self.project, self._alert, self._on_step = project, alert, on_step
        self._home = Home(project.home)
        self._pool = pool or Pool(project.settings.workers)
        self._accounts: defaultdict[tuple[str, str], _Account] = defaultdict(_Account)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def run(self, check: Check) -> Result:
        """Raises Stopped if the runner is closed first."""
        if self._pool.closed.is_set():
            raise Stopped
        self._home.create()
        try:
            site = resolve_site(check.profile, self.project.root)
            settings = resolve_settings(self.project.settings, self.project.root, "model", "browser")
        except SecretUnavailable as error:
            finding = Finding(Cause.SECRET_UNAVAILABLE, f"The check could not start: {error}")
            skipped = [StepResult(name=step.name, verdict=Verdict.SKIPPED) for step in check.flow.steps]
            return self._commit(_Run(check, attempts=[Outcome(skipped, finding)]), None, None)
        has_account = site.username or site.password
        account = self._accounts[site.origin, (site.username or "").lower()] if has_account else _Account()
        with account.turn:
            self._wait_for_new_code(account)
            run = _Run(check)
            self._make_attempts(run, site, settings, account)
            return self._commit(run, site, settings)

    def _make_attempts(self, run: _Run, site: Site, settings: Settings, account: _Account) -> None:
        check, run_dir = run.check, self._home.run_dir(run.id)
        folder = None if check.pilot == "model" else ScriptFolder(self._home.scripts, check.name, site.origin)
        scripts = folder.load() if folder else Scripts()
        while not run.attempts or (len(run.attempts) <= check.retries and summary.worth_retrying(run.attempts[-1])):
            self._wait_for_new_code(account)
            spent = sum(one.usage.input_tokens + one.usage.output_tokens for one in run.attempts)
            job = Job(
                check=check,
                site=site,
                browser=settings.browser,
                model=settings.model,
                token_allowance=settings.model.max_tokens_per_run - spent,
                scripts=scripts,
                root=self.project.root,
                run_dir=run_dir,
                run_id=run.id,
                attempt=len(run.attempts) + 1,
            )
            run.attempts.append(self._pool.attempt(job, partial(self._on_step or _ignore, check)))
            account.code_spent_until = run.attempts[-1].code_spent_until
        if folder and (last := run.attempts[-1]).passed:
            screenshots = {key: run_dir / path for key, path in last.screenshots.items()}
            run.heal = keep_pass(folder, last.learned, screenshots, run.id, review=check.heal == "review")

    def _wait_for_new_code(self, account: _Account) -> None:
        if self._pool.closed.wait(max(account.code_spent_until - time.time(), 0)):
            raise Stopped

    def _commit(self, run: _Run, site: Site | None, settings: Settings | None) -> Result:
        check, outcome = run.check, summary.deciding(run.attempts)
        finding, folder = summary.finding_of(outcome, run.heal), self._home.run_dir(run.id)
        result = Result(
            run_id=run.id,
            flow=check.flow.name,
            profile=check.profile.name,
            vars=check.vars,
            verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
            cause=finding.cause if finding else None,
            failed_step=outcome.failed_step,
            health_description=summary.describe(outcome, finding),
            started_at=run.started_at.replace(microsecond=0),
            duration_ms=round((time.monotonic() - run.began) * 1000),
            attempts=len(run.attempts),
            healed=outcome.passed and any(step.heals for step in outcome.steps),
            evidence_dir=str(
                folder.relative_to(self.project.root) if folder.is_relative_to(self.project.root) else folder
            ),
            model=summary.usage_of(run.attempts, settings.model.price if settings else None),
            steps=outcome.steps,
            site=site.origin if site else None,
            description=check.flow.description,
            runbook=check.flow.runbook,
        )
        commit(self._home, result, alert=self._alert)
        return result


def _ignore(check: Check, name: str, result: StepResult | None) -> None:
    """Nobody is watching the steps."""
