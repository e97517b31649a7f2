"""Connects to a TCP port, and sees whether the connection is kept. It sends nothing, and uses no proxy."""

import errno
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread

from monitor.domain.result import Timings
from monitor.net import reach
from monitor.net.reach import Address, NoAnswer

_FOR_ONE_ADDRESS = 3  # seconds, while there are others to try
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_TO_BE_DROPPED = 0.25  # seconds, beyond the way there and back


def addresses_of(host: str, limit: float) -> list[str]:
    """Asks the system's resolver, which cannot be stopped, on a thread of its own. Raises NoAnswer."""
    found = Future[list[str]]()

    def resolve() -> None:
        try:
            found.set_result([str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)])
        except OSError as error:
            found.set_exception(error)

    Thread(target=resolve, daemon=True).start()
    try:
        return found.result(limit)
    except (socket.gaierror, TimeoutError):
        raise NoAnswer("ERR_NAME_NOT_RESOLVED", "its name does not resolve") from None


def connect(address: Address, limit: float, timings: Timings) -> socket.socket:
    """Returns a connection to the first of the host's addresses that takes one. Raises NoAnswer."""
    (host, port), began = address, time.monotonic()
    *others, last = addresses_of(host, limit)
    resolved = time.monotonic()
    timings.dns_ms = round((resolved - began) * 1000)
    try:
        for other in others:
            with suppress(OSError):
                return socket.create_connection((other, port), min(_FOR_ONE_ADDRESS, limit / (len(others) + 1)))
        return socket.create_connection((last, port), max(began + limit - time.monotonic(), 0.1))
    except TimeoutError:
        raise NoAnswer(reach.TIMED_OUT, "the connection timed out") from None
    except ConnectionRefusedError:
        raise NoAnswer("ERR_CONNECTION_REFUSED", "the connection was refused") from None
    except OSError as error:
        if error.errno in _OUT_OF_RESOURCES:  # which is no fault of the host's
            raise
        raise NoAnswer("ERR_CONNECTION_FAILED", f"the connection failed ({error.strerror})") from None
    finally:
        timings.connect_ms = round((time.monotonic() - resolved) * 1000)


def is_dropped(connection: socket.socket, round_trip: float) -> bool:
    """Says whether the other end closes a new connection at once, without having sent a byte."""
    connection.settimeout(_TO_BE_DROPPED + min(round_trip, 1))
    try:
        return not connection.recv(1)
    except TimeoutError:
        return False
    except ConnectionError:
        return True
