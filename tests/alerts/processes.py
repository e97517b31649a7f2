"""synthmon's long-running commands as real processes."""

import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def started(command, root):
    """Its output is in `root/COMMAND.log`, and is printed for a test that fails."""
    log = root / f"{command}.log"
    with log.open("w") as output:
        arguments = [sys.executable, "-m", "monitor", command, "--project", root]
        process = subprocess.Popen(arguments, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
            print(log.read_text())


def eventually(find, *processes):
    """What `find` returns once it is truthy. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 180
    while not (found := find()):
        assert [process.poll() for process in processes] == [None] * len(processes), "a process ended"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found
