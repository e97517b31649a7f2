"""The worker process: it holds one browser and makes attempts in it. Its parent ends its whole process group.

The parent sends a job for each attempt, with a browser's options whenever it needs another. No job means: resume.
If it sends None instead, this is the shared worker, and from then on is handed a socket for each thread.
"""

import contextlib
import gc
import os
import pickle
import queue
import socket
import sys
import threading
from concurrent.futures import Future
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.domain import awake
from monitor.runner.spawn import exit_worker

if TYPE_CHECKING:
    from monitor.browser.launch import Browser


class _Inbox:
    """Holds what the parent has asked for."""

    def __init__(self) -> None:
        self.browser: Future[Browser] = Future()  # the latest; it stays pending until a job needs one
        self.jobs = queue.SimpleQueue[tuple[bytes, "Future[Browser]"] | None]()
        self.channels = queue.SimpleQueue[Connection]()
        self.resume = threading.Event()


def main() -> None:
    os.umask(0o077)
    gc.disable()  # collecting is a quarter of the cost of the imports, which make no garbage
    sys.setswitchinterval(0.001)  # the threads that talk to the browser must not queue behind them
    awake.keep_watch()
    from monitor.browser.launch import Browser

    parent, inbox = Connection(int(sys.argv[1])), _Inbox()
    threading.Thread(target=_listen, args=(parent, inbox, Browser), daemon=True).start()

    from pydantic import BaseModel

    # LangGraph's imports define hundreds of pydantic models, of which a run uses a handful.
    BaseModel.model_config["defer_build"] = True
    from monitor import steps
    from monitor.runner import in_worker  # the browser starts while LangGraph is imported

    gc.freeze()
    gc.enable()
    in_use = None
    while message := inbox.jobs.get():
        pickled, browser = message
        if in_use and in_use is not browser:
            _close(in_use)
        in_use = browser
        job = pickle.loads(pickled)
        if job.procedure:
            steps.load_everything()
        else:
            steps.load_for([*job.check.flow.steps, *job.check.flow.cleanup])
        with contextlib.suppress(OSError):  # the parent has gone, and `_listen` must live to clear up
            in_worker.make_attempt(job, browser, parent.send, inbox.resume)
    steps.load_everything()
    in_worker.serve(inbox.channels)


def _listen(parent: Connection, inbox: _Inbox, launcher: "type[Browser]") -> None:
    """Reads the parent's messages until it hangs up or dies, and then leaves nothing behind."""
    with contextlib.suppress(EOFError, OSError):
        while message := parent.recv():
            options, job = message  # the job is still pickled: that imports, which only the main thread may do
            if options:
                inbox.browser = Future()
                threading.Thread(target=_launch, args=(launcher, options, inbox.browser), daemon=True).start()
            if job:
                inbox.jobs.put((job, inbox.browser))
            else:
                inbox.resume.set()
        inbox.jobs.put(None)
        with socket.socket(fileno=os.dup(parent.fileno())) as channel:
            while (handed := socket.recv_fds(channel, 1, 1))[0]:
                for descriptor in handed[1]:
                    inbox.channels.put(Connection(descriptor))
    _close(inbox.browser)
    exit_worker(Path(sys.argv[2]))


def _close(browser: "Future[Browser]") -> None:
    if browser.done() and not browser.exception():
        closing = threading.Thread(target=browser.result().close, daemon=True)
        closing.start()
        closing.join(3)


def _launch(launcher: "type[Browser]", options: dict[str, Any], future: "Future[Browser]") -> None:
    try:
        browser = launcher(**options)
        browser.prepare_window()
    except Exception as error:  # the attempt reports it
        future.set_exception(error)
    else:
        future.set_result(browser)


if __name__ == "__main__":
    main()
