"""A run's attempts: its retries, its share of the token budget, and what becomes of its script."""

import time

from monitor.config.settings import ModelSettings, Settings
from monitor.domain.script import Scripts
from monitor.domain.site import Site
from monitor.domain.steps import Chat
from monitor.runner import summary
from monitor.runner.bookkeeping import Bookkeeping
from monitor.runner.errors import Stopped
from monitor.runner.job import Job, OnStep
from monitor.runner.pool import Pool
from monitor.runner.run import Run
from monitor.runner.sharing import SharedSession
from monitor.store import control_pictures
from monitor.store.heals import keep_pass
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder


def make_attempts(run: Run, site: Site, settings: Settings, pool: Pool, books: Bookkeeping, on_step: OnStep) -> None:
    check, home = run.check, Home(run.project.home)
    run_dir = home.run_dir(run.id)
    learns = any(step.needs_browser or isinstance(step, Chat) for step in (*check.flow.steps, *check.flow.cleanup))
    folder = ScriptFolder(home.scripts, check.name, site.origin) if learns and check.pilot != "model" else None
    scripts = Scripts()
    with books.at_best(check.name):
        scripts = folder.load() if folder else scripts
    shared = SharedSession(check, site, home, books)
    while not run.attempts or summary.wants_another(run.attempts, check.retries):
        wait_for_new_code(pool, max((one.code_spent_until for one in run.attempts), default=0))
        spent = sum(one.usage.input_tokens + one.usage.output_tokens for one in run.attempts)
        job = Job(
            check=check,
            site=site,
            browser=settings.browser,
            model=settings.model,
            token_allowance=_allowance(books, check.name, settings.model) - spent,
            scripts=scripts,
            root=run.project.root,
            run_dir=run_dir,
            run_id=run.id,
            attempt=len(run.attempts) + 1,
            connectivity=settings.connectivity,
            trace_id=run.trace_id,
            shares_session=shared.is_on,
            session=shared.stored,
            pause=check.pause,
        )
        run.attempts.append(pool.attempt(job, on_step))
        shared.keep(run.attempts[-1])
    if folder and (last := run.attempts[-1]).passed:
        screenshots = {key: run_dir / path for key, path in last.screenshots.items()}
        with books.at_best(check.name):
            run.heal = keep_pass(folder, last.learned, screenshots, run.id, review=check.heal == "review")
            control_pictures.keep(folder, last.portraits)
            if run.heal:
                control_pictures.add_to_run(folder, run.heal, run_dir)


def wait_for_new_code(pool: Pool, spent_until: float) -> None:
    """Sites refuse a one-time code that they have already seen."""
    if pool.closed.wait(max(spent_until - time.time(), 0)):
        raise Stopped


def _allowance(books: Bookkeeping, check: str, model: ModelSettings) -> int:
    return min(model.max_tokens_per_run, model.max_tokens_per_day - books.tokens_today(check)) if model.on else 0
