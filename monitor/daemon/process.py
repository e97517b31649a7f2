"""What every long-running command needs: a log, and a way to be stopped."""

import logging
import signal
import time
from threading import Event, Thread


def log_to_stderr() -> None:
    """Our own lines only, since libraries log secrets at their lower levels."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("monitor").setLevel(logging.INFO)


def stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread: a handler can interrupt `stop.wait()` while that holds the lock that `set` needs.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop
