"""Starts the `synthmon` process, and does what has to happen before anything else is imported."""

import atexit
import gc
import io
import os
import sys
from contextlib import ExitStack, closing, suppress


def main() -> None:
    # Searching every installed package for plugins is slow, and one that records validation would see secrets.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    # Starting up makes many objects and little garbage, and what is left at the end goes with the process.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a page's text must not be lost to a narrower locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with ExitStack() as at_the_end:
        worker = None
        # A worker's imports are the longest part of a cold run. It starts no browser until it is given a check, so
        # a wrong guess costs little.
        if "run" in sys.argv[1:4]:
            from monitor.runner.spawn import Child

            with suppress(OSError):  # the run meets the same trouble, and records it
                worker = at_the_end.enter_context(closing(Child()))

        from monitor.cli.app import app

        app(prog_name="synthmon", obj=worker)
