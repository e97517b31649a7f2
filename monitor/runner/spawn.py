"""Starting a worker process, and ending its whole group. Quick to import, so that `run` can do it first of all."""

import array
import contextlib
import os
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

from monitor.runner.leftovers import Scratch


class Child:
    def __init__(self) -> None:
        with contextlib.ExitStack() as undo:
            scratch = Scratch()
            undo.callback(scratch.remove)
            self._socket, theirs = socket.socketpair()
            undo.enter_context(self._socket)
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "monitor.runner.worker", str(theirs.fileno()), scratch.path],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    env=os.environ | {"TMPDIR": str(scratch.path), "CHROME_CONFIG_HOME": str(scratch.path)},
                )
            undo.callback(self._kill)
            scratch.note_group(self._process.pid)
            self.connection = undo.enter_context(Connection(os.dup(self._socket.fileno())))
            self._undo = undo.pop_all()

    def hand_over(self, line: socket.socket) -> None:
        """Gives a shared worker its end of a connection. Raises OSError, and never waits."""
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [line.fileno()])
        self._socket.sendmsg([b"."], [rights], socket.MSG_DONTWAIT)

    def interrupt(self) -> None:
        self._process.terminate()

    def hang_up(self) -> None:
        """Safe from any thread: the worker starts to leave, and whoever is waiting on it stops waiting."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self, grace: float = 0) -> None:
        """It is given `grace` seconds to leave by itself. Closing it again does nothing."""
        if grace:
            self.hang_up()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        self._undo.close()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
