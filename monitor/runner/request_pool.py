"""The parent's hold on the shared worker, which makes all the attempts that need no browser, each on a thread."""

import contextlib
import resource
import socket
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

from monitor.domain import awake
from monitor.runner.errors import Stopped
from monitor.runner.spawn import Child

_TO_START, _TO_ANSWER = 60, 5  # seconds
_MAX_ATTEMPTS = 20_000
_OPEN_FILES = 4096  # each attempt holds a few, and some systems start a process with room for 256


class Line:
    """One attempt's connection to the shared worker. To the attempt, it stands for a worker process."""

    def __init__(self, child: Child) -> None:
        """Raises OSError if the worker has gone."""
        self.child = child
        self._socket, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(self._socket)
            child.hand_over(theirs)
            self.connection = Connection(self._socket.dup().detach())
            undo.pop_all()

    def is_answered(self, within: float) -> bool:
        deadline = awake.now() + within
        with contextlib.suppress(EOFError, OSError):
            while (left := deadline - awake.now()) > 0:
                if self.connection.poll(left):
                    return bool(self.connection.recv())
        return False

    def interrupt(self) -> None:
        """It reaches every attempt in the worker, so it is only for closing."""
        self.child.interrupt()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self, grace: float = 0) -> None:
        self.connection.close()
        self._socket.close()


class RequestPool:
    """A thread cannot be killed. So a worker in doubt gets no more attempts, and is killed once its others end."""

    def __init__(self, spawn: Callable[[], Child], closed: threading.Event) -> None:
        self._spawn, self._closed = spawn, closed
        self._current: Child | None = None
        self._attempts = 0
        self._lines: dict[Child, set[Line]] = {}
        self._lock, self._starting = threading.RLock(), threading.Lock()

    def warm_up(self) -> None:
        """Returns once there is a worker that has finished its imports. Raises Stopped and OSError."""
        with self._starting:
            with self._lock:
                if self._closed.is_set():
                    raise Stopped
                if self._current:
                    return
                _allow_more_files()
                self._current, self._attempts = self._spawn(), 0
                self._lines[self._current] = set()
                with contextlib.suppress(OSError):
                    self._current.connection.send(None)  # which makes it the shared worker
            if line := self._answered_line(_TO_START):
                self.give_back(line, sound=True)

    def take(self) -> Line:
        """A worker that has died or frozen is replaced before it is sent the job. Raises Stopped and OSError."""
        for _ in range(3):
            self.warm_up()
            if line := self._answered_line(_TO_ANSWER):
                return line
        raise Stopped if self._closed.is_set() else ChildProcessError("the worker process does not start")

    def give_back(self, line: Line, *, sound: bool) -> None:
        line.close()
        with self._lock:
            self._lines.get(line.child, set()).discard(line)
            if line.child is self._current and (not sound or self._attempts >= _MAX_ATTEMPTS):
                self._current = None
            self._end_retired()

    def close(self) -> None:
        with self._lock:
            while self._lines:
                self._lines.popitem()[0].close()
            self._current = None

    def _answered_line(self, within: float) -> Line | None:
        with self._lock:
            if not self._current:
                return None
            try:
                line = Line(self._current)
            except OSError:
                self._current = None
                self._end_retired()
                return None
            self._lines[line.child].add(line)
            self._attempts += 1
        if line.is_answered(within):
            return line
        self.give_back(line, sound=False)
        return None

    def _end_retired(self) -> None:
        for child in [child for child, lines in self._lines.items() if not lines and child is not self._current]:
            del self._lines[child]
            child.close()


def _allow_more_files() -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
    if 0 <= allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
