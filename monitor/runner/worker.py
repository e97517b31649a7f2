"""The worker process: it holds one browser and makes attempts in it. Its parent ends its whole process group.

The parent sends the browser's options first, and then a job for each attempt.
"""

import contextlib
import gc
import os
import pickle
import queue
import sys
import threading
from concurrent.futures import Future
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.domain import awake
from monitor.runner.leftovers import leave

if TYPE_CHECKING:
    from monitor.browser.launch import Browser


def main() -> None:
    os.umask(0o077)
    gc.disable()  # collecting is a quarter of the cost of the imports, which make no garbage
    sys.setswitchinterval(0.001)  # the threads that talk to the browser must not queue behind them
    awake.keep_watch()
    from monitor.browser.launch import Browser

    parent, browser, jobs = Connection(int(sys.argv[1])), Future[Browser](), queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(parent, browser, jobs), daemon=True).start()

    _build_models_lazily()
    from monitor.runner.in_browser import make_attempt  # the browser starts while LangGraph is imported

    gc.freeze()
    gc.enable()
    while True:
        with contextlib.suppress(OSError):  # the parent has gone, and `_listen` must live to clear up
            make_attempt(pickle.loads(jobs.get()), browser, parent.send)


def _build_models_lazily() -> None:
    """LangGraph's imports define hundreds of pydantic models, of which a run uses a handful."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


def _listen(parent: Connection, browser: "Future[Browser]", jobs: "queue.SimpleQueue[bytes]") -> None:
    """When the parent hangs up or dies, nothing may be left behind."""
    with contextlib.suppress(EOFError, OSError):
        threading.Thread(target=_launch, args=(parent.recv(), browser), daemon=True).start()
        while True:
            jobs.put(parent.recv_bytes())  # unpickling imports, which only the main thread may do
    if browser.done() and not browser.exception():
        closing = threading.Thread(target=browser.result().close, daemon=True)
        closing.start()
        closing.join(3)
    leave(Path(sys.argv[2]))


def _launch(options: dict[str, Any], promised: "Future[Browser]") -> None:
    from monitor.browser.launch import Browser

    try:
        browser = Browser(**options)
        browser.prepare_window()
    except Exception as error:  # the attempt reports it
        promised.set_exception(error)
    else:
        promised.set_result(browser)


if __name__ == "__main__":
    main()
