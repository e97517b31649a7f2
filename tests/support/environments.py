"""What running processes really have in their environments."""

import contextlib

import psutil


def environments(processes):
    """The name and the variables of each that can still be read."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found.append((process.name(), str(process.environ())))
    return found
