"""A worker process that makes many attempts at once, none of which needs a browser. Each has a thread and a socket."""

import contextlib
import pickle
import queue
import signal
import threading
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import NoReturn

from monitor.domain import awake
from monitor.graph.interruption import Interruption
from monitor.graph.run import run_graph
from monitor.net.client import connection_class
from monitor.runner.in_worker import make_attempt

_BETWEEN_LOOKS = 0.2  # seconds
_importing = threading.Lock()  # unpickling imports, and two threads that import at once can deadlock


def serve(lines: "queue.SimpleQueue[Connection]") -> NoReturn:
    """Runs on the main thread, until the process is ended. SIGTERM interrupts every attempt under way."""
    under_way, asked_to_stop = set[Interruption](), set[Interruption]()
    signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.update(under_way))
    awake.count_freezes()
    connection_class()  # now, so that the first attempts are not charged for loading these
    run_graph()
    while True:
        with contextlib.suppress(queue.Empty):
            line = lines.get(timeout=_BETWEEN_LOOKS)
            threading.Thread(target=_attempt, args=(line, under_way), daemon=True).start()
        asked_to_stop &= under_way
        for interruption in asked_to_stop.copy():  # again and again, since a step may open another connection
            interruption.ask_from_another_thread()


def _attempt(line: Connection, under_way: set[Interruption]) -> None:
    """Once the parent has hung up, telling it of the next step fails, and so ends the attempt."""
    interruption = Interruption()
    under_way.add(interruption)
    try:
        with line, contextlib.suppress(EOFError, OSError):
            line.send(True)
            _, pickled = line.recv()
            with _importing:
                job = pickle.loads(pickled)
            make_attempt(job, Future(), line.send, threading.Event(), interruption)
    finally:
        under_way.discard(interruption)
