"""How a long-running command is stopped."""

import signal
from threading import Event, Thread


def stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread: a handler can interrupt `stop.wait()` while that holds the lock that `set` needs.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    return stop
