"""Starts a worker process, ends its whole group, and clears up after one that was killed with its parent.

This module is quick to import, so that `run` can start a worker before it does anything else.
"""

import array
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from monitor.store.files import locked, locked_if_free, spare_room, with_room

_PREFIX = "synthmon-w-"
_LONGEST_BASE = 36  # bytes. Chromium puts a socket 65 bytes below it, and a socket's whole path may have 103
_GROUP_FILE = "group"
_SETTING_UP = 60  # seconds in which a folder may be too new to be locked


class Scratch:
    """A worker's temporary folder. The parent keeps it locked, so an unlocked one has been abandoned."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=with_room(_base())))
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.path, is_folder=True))

    def record_group(self, group: int) -> None:
        (self.path / _GROUP_FILE).write_text(str(group))

    def remove(self) -> None:
        _remove(self.path)
        self._lock.close()


def remove_abandoned_workers() -> int:
    """End the browsers of this user's abandoned folders, and remove those. Returns how many there were."""
    count = 0
    for folder in (path for base in {_base(), spare_room()} for path in base.glob(f"{_PREFIX}*")):
        # It may be another user's, or gone by now.
        with contextlib.suppress(OSError), locked_if_free(folder, is_folder=True) as is_unlocked:
            status, group = folder.lstat(), _group_of(folder)
            is_set_up = group or time.time() - status.st_mtime > _SETTING_UP
            if is_unlocked and is_set_up and status.st_uid == os.geteuid():
                if group and _works_in(folder, group):
                    os.killpg(group, signal.SIGKILL)
                _remove(folder)
                count += 1
    return count


def exit_worker(folder: Path) -> None:
    """Ends this worker, whose parent has gone. The browser dies first, or it would fill the folder again."""
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if process.pid != os.getpid() and os.getpgid(process.pid) == os.getpid():
                process.kill()
    _remove(folder)
    os.killpg(0, signal.SIGKILL)


def _base() -> Path:
    try:
        usual = tempfile.gettempdir()
    except FileNotFoundError:  # none of the usual ones can be written
        return spare_room()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_BASE else "/tmp")


def _group_of(folder: Path) -> int | None:
    try:
        return int((folder / _GROUP_FILE).read_text())
    except (FileNotFoundError, ValueError):
        return None


def _works_in(folder: Path, group: int) -> bool:
    """Says whether the group uses the folder, as its number may have been reused. Chromium wipes its environment."""
    import psutil  # seldom needed, and every run starts here

    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and (
                str(folder) in " ".join(process.cmdline()) or process.environ().get("TMPDIR") == str(folder)
            ):
                return True
    return False


def _remove(folder: Path) -> None:
    for _ in range(20):  # the browser's processes may write once more as they die
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.lexists(folder):
            break
        time.sleep(0.05)


class Child:
    """A worker process, in a process group and a temporary folder of its own."""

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
            scratch.record_group(self._process.pid)
            self.connection = undo.enter_context(Connection(os.dup(self._socket.fileno())))
            self._undo = undo.pop_all()

    def hand_over(self, channel: socket.socket) -> None:
        """Gives a shared worker its end of a connection. Raises OSError, and never waits."""
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [channel.fileno()])
        self._socket.sendmsg([b"."], [rights], socket.MSG_DONTWAIT)

    def interrupt(self) -> None:
        self._process.terminate()

    def hang_up(self) -> None:
        """Safe from any thread: the worker starts to leave, and whoever is waiting on it stops waiting."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self, grace: float = 0) -> None:
        """Ends the worker, which has `grace` seconds to leave by itself. Closing it again does nothing."""
        if grace:
            self.hang_up()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        self._undo.close()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
