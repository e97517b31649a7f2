"""Starts a command in a fork of this process, so that the processes of `up` keep one copy of the code that all use."""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

CAN_FORK = sys.platform == "linux"  # macOS's own libraries can crash in a fork

# What at least two of the daemon, the watcher and the dashboard load. None may start a thread or open a file.
_SHARED_MODULES = (
    "asyncio",
    "cryptography.hazmat.primitives.ciphers.aead",
    "monitor.cli.services",
    "monitor.config.live_project",
    "monitor.net.reach",
    "monitor.steps.chat",
    "monitor.steps.login",
    "monitor.steps.request",
    "monitor.store.store",
    "monitor.web.public_status",
    "monitor.web.report",
)
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15


def load_shared_code() -> None:
    for module in _SHARED_MODULES:
        import_module(module)
    gc.freeze()  # a collection writes to each object that it visits, which would copy the object's page


class Fork:
    """Runs a `synthmon` command in a session of its own. It has the methods of `Popen` that `up` uses."""

    def __init__(self, arguments: Sequence[str]) -> None:
        """The caller must have no other thread. Raises OSError."""
        self._process = multiprocessing.get_context("fork").Process(target=_run, args=[arguments])
        # Until the fork has dropped our handlers, they would swallow a signal that is meant to stop it.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> None:
        self._process.join(timeout)

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()


def _run(arguments: Sequence[str]) -> None:
    from monitor.cli.app import app

    os.setsid()
    end_with_parent()
    ctypes.CDLL(None).prctl(_PR_SET_NAME, f"synthmon {arguments[0]}".encode())  # for `ps -e` and `top`
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    app(arguments, prog_name="synthmon")


def end_with_parent() -> None:
    """Without this, a supervisor that is killed would leave a daemon whose lock keeps the next one out."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
