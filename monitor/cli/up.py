"""`synthmon up` keeps the daemon, the watcher and the dashboard running, each in a process of its own."""

import logging
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Event
from typing import Annotated

import typer

from monitor.cli.common import (
    AllowHostOption,
    ControlsOption,
    NoPasswordOption,
    ProjectOption,
    project_root,
    stop_on_signal,
)
from monitor.cli.forking import CAN_FORK, Fork, end_with_parent, load_shared_code
from monitor.domain.logs import configure_logging
from monitor.domain.site import MAX_PORT
from monitor.domain.verdict import USAGE_ERROR

log = logging.getLogger(__name__)


def up_command(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address that the dashboard listens on. See `serve`.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=MAX_PORT, help="The dashboard's port. 0 takes any free port.")] = 8080,
    no_password: NoPasswordOption = False,
    allow_host: AllowHostOption = None,
    controls: ControlsOption = False,
    project: ProjectOption = None,
) -> None:
    """Run `daemon`, `watch` and `serve` as separate processes, and restart any that dies.

    SIGTERM or Ctrl+C stops all three. If one of them refuses to start the first time, `up` stops the others and exits
    2. Once a project has run, a mistake in its YAML files does not stop `up`, because the daemon waits for the fix.
    """
    stop = stop_on_signal()
    configure_logging()
    folder = f"--project={project_root(project)}"
    serve = ["serve", folder, f"--host={host}", f"--port={port}"]
    serve += [f"--allow-host={name}" for name in allow_host or ()]
    if no_password:
        serve.append("--no-password")
    if controls:
        serve.append("--controls")
    commands = {
        "the daemon": ["daemon", folder, "--wait-for-files"],
        "the watcher": ["watch", folder],
        "the dashboard": serve,
    }
    if CAN_FORK:
        load_shared_code()
    raise typer.Exit(supervise(commands, stop))


_POLL_SECONDS = 0.2
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_SETTLED = 60  # seconds: a process that has lasted this long is not in a loop of crashes
_GRACE = 25  # seconds between SIGTERM and SIGKILL
_SYNTHMON = (sys.executable, "-P", "-m", "monitor")

Process = Fork | subprocess.Popen[bytes]


def supervise(commands: Mapping[str, Sequence[str]], stop: Event) -> int:
    """Runs `synthmon` commands until `stop` is set, or one refuses its very first start. Returns the exit code."""
    children = [_Child(name, command) for name, command in commands.items()]
    try:
        while not stop.is_set():
            for child in children:
                if not child.keep_running():
                    log.error("%s refused to start, for the reason above; stopping the others", child.name)
                    return USAGE_ERROR
            stop.wait(_POLL_SECONDS)
        return 0
    finally:
        _end([child.process for child in children if child.process])


class _Child:
    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name, self._command = name, command
        self.process: Process | None = None
        self._starts, self._started_at, self._due, self._pause = 0, 0.0, 0.0, _FIRST_PAUSE

    def keep_running(self) -> bool:
        """Starts the process if that is due. Returns False if it refused the configuration that it was first given."""
        now = time.monotonic()
        if not self.process:
            if now >= self._due:
                self._start(now)
        elif (code := self.process.poll()) is not None:
            self.process, settled = None, now - self._started_at > _SETTLED
            if code == USAGE_ERROR and self._starts == 1 and not settled:
                return False
            if settled:
                self._pause = _FIRST_PAUSE
            self._try_later(now, f"was killed by signal {-code}" if code < 0 else f"exited with {code}")
        return True

    def _start(self, now: float) -> None:
        self._starts, self._started_at = self._starts + 1, now
        try:
            # A restart is a new program, since the installed code may no longer be what this process has loaded.
            self.process = Fork(self._command) if CAN_FORK and self._starts == 1 else _new_program(self._command)
        except OSError as error:  # out of memory or processes, which may pass
            self._try_later(now, f"could not be started ({error.strerror})")

    def _try_later(self, now: float, why: str) -> None:
        log.error("%s %s; starting it again in %g s", self.name, why, self._pause)
        self._due, self._pause = now + self._pause, min(self._pause * 2, _LONGEST_PAUSE)


def _new_program(command: Sequence[str]) -> Process:
    # In a session of its own, so that Ctrl+C reaches it once, from here.
    return subprocess.Popen(
        [*_SYNTHMON, *command], stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=end_with_parent
    )


def _end(processes: list[Process]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _GRACE
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        process.kill()
        process.wait()
