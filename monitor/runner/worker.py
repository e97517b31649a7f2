"""The worker process: it holds one browser and makes attempts in it. Its parent ends its whole process group."""

import contextlib
import gc
import os
import queue
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.runner.leftovers import leave

if TYPE_CHECKING:
    from monitor.browser.launch import Browser
    from monitor.runner.job import Job


def main() -> None:
    os.umask(0o077)
    gc.disable()  # collecting is a quarter of the cost of the imports, which make no garbage
    sys.setswitchinterval(0.001)  # the threads that talk to the browser must not queue behind them
    for name in ("monitor.runner.job", "monitor.browser.launch"):  # while the parent is still reading the project
        import_module(name)
    parent = Connection(int(sys.argv[1]))
    jobs: queue.SimpleQueue[tuple[Job, Future[Browser]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, jobs), daemon=True).start()

    from monitor.runner.in_browser import make_attempt  # the browser starts while LangGraph is imported

    gc.freeze()
    gc.enable()
    while True:
        with contextlib.suppress(OSError):  # the parent has gone, and `_listen` must live to clear up
            make_attempt(*jobs.get(), parent.send)


def _listen(parent: Connection, jobs: "queue.SimpleQueue[tuple[Job, Future[Browser]]]") -> None:
    """When the parent hangs up or dies, nothing may be left behind."""
    browser = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            job = parent.recv()
            browser = browser or ThreadPoolExecutor(1).submit(_launch, job)
            jobs.put((job, browser))
    if browser and browser.done() and not browser.exception():
        closing = threading.Thread(target=browser.result().close, daemon=True)
        closing.start()
        closing.join(3)
    leave(Path(sys.argv[2]))


def _launch(job: "Job") -> "Browser":
    from monitor.browser.launch import Browser

    browser = Browser(**dict(job.browser))
    browser.prepare_window()
    return browser


if __name__ == "__main__":
    main()
