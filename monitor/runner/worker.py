"""The worker process: it holds one browser and makes attempts in it. Its parent ends its whole process group."""

import contextlib
import os
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.domain.attempt import Outcome
from monitor.runner.job import Job, StepNews
from monitor.runner.leftovers import leave

if TYPE_CHECKING:
    from monitor.browser.launch import Browser


def main() -> None:
    os.umask(0o077)
    parent = Connection(int(sys.argv[1]))
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    launched: list[Future[Browser]] = []
    threading.Thread(target=_listen, args=(parent, jobs, launched), daemon=True).start()
    while True:
        job = jobs.get()
        if not launched:  # the browser starts while LangGraph is imported
            launched.append(ThreadPoolExecutor(1).submit(_launch, job))
        with contextlib.suppress(OSError):  # the parent has gone, and `_listen` must live to clear up
            parent.send(_attempt(job, launched[0], parent.send))


def _listen(parent: Connection, jobs: "queue.SimpleQueue[Job]", launched: "list[Future[Browser]]") -> None:
    """When the parent hangs up or dies, nothing may be left behind."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            jobs.put(parent.recv())
    for browser in launched:
        if browser.done() and not browser.exception():
            closing = threading.Thread(target=browser.result().close, daemon=True)
            closing.start()
            closing.join(3)
    leave(Path(sys.argv[2]))


def _launch(job: Job) -> "Browser":
    from monitor.browser.launch import Browser

    return Browser(**dict(job.browser))


def _attempt(job: Job, browser: "Future[Browser]", tell: Callable[[StepNews], None]) -> Outcome:
    from langsmith import tracing_context

    from monitor.browser.errors import BrowserFailed
    from monitor.browser.hands import Hands
    from monitor.browser.tab import Tab
    from monitor.domain.vault import Vault
    from monitor.graph.context import Attempt
    from monitor.graph.run import run_flow, run_graph
    from monitor.graph.step_run import browser_failure, internal_failure
    from monitor.llm.client import Model
    from monitor.store.evidence import Evidence

    run_graph()
    flow, vault = job.check.flow, Vault(job.site)
    vault.scrub.add("remote_url", job.browser.remote_url)
    try:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as downloads,
            contextlib.closing(Tab(browser.result(), job.site, vault.scrub, Path(downloads))) as tab,
            tracing_context(enabled=job.model.tracing),
        ):
            deadline = time.monotonic() + flow.timeout
            model = Model(job.model, allowance=job.token_allowance, deadline=deadline, scrub=vault.scrub)
            attempt = Attempt(
                tab=tab,
                hands=Hands(tab),
                site=job.site,
                vault=vault,
                evidence=Evidence(job.run_dir, job.attempt),
                model=model if job.model.on else None,
                scripts=job.scripts,
                on_step=lambda name, result: tell(StepNews(name, result)),
                root=job.root,
                run_id=job.run_id,
                variables=job.site.vars | job.check.vars,
                pilot=job.check.pilot,
                may_heal=job.check.heal != "off",
                timeout=flow.timeout,
                step_timeout=flow.step_timeout,
                deadline=deadline,
            )
            outcome = run_flow(flow.steps, flow.cleanup, attempt)
    except BrowserFailed as error:
        return Outcome(finding=browser_failure(BrowserFailed(vault.scrub(str(error)))))
    except Exception as error:  # a bug of ours, or a full disk, must still end in a result
        return Outcome(finding=internal_failure(vault.scrub(f"{type(error).__name__}: {error}")))
    outcome.usage, outcome.code_spent_until = model.usage, vault.code_spent_until
    outcome.browser_sound = tab.connection.alive and not attempt.frozen
    return outcome


if __name__ == "__main__":
    main()
