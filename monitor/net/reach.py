"""Finding out whether hosts can be reached at all. A connection is opened and closed, and nothing is sent over it."""

import contextlib
import ipaddress
import socket
import threading
from collections.abc import Sequence
from urllib.parse import urlsplit

from monitor.domain import awake
from monitor.domain.hosts import ascii_host

Address = tuple[str, int]  # a host and a port
CONNECT_WITHIN = 5  # seconds


def address_of(url: str, usual_port: int | None = None) -> Address | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname:
            port = parts.port or usual_port or (443 if parts.scheme.endswith("s") else 80)
            return ascii_host(parts.hostname), port
    return None


def answering(addresses: Sequence[Address], *, one_is_enough: bool = False) -> list[Address]:
    """Tries all at once. A resolver that hangs cannot be stopped, so its thread is left behind."""
    answers, changed = dict[Address, bool](), threading.Condition()

    def connect(address: Address) -> None:
        answered = False
        with contextlib.suppress(OSError, UnicodeError), socket.create_connection(address, CONNECT_WITHIN):
            answered = True
        with changed:
            answers[address] = answered
            changed.notify()

    def is_settled() -> bool:
        return len(answers) == len(set(addresses)) or (one_is_enough and any(answers.values()))

    for address in set(addresses):
        threading.Thread(target=connect, args=[address], daemon=True).start()
    deadline = awake.now() + CONNECT_WITHIN
    with changed:
        while not is_settled() and (left := deadline - awake.now()) > 0:
            changed.wait(left)
        return [address for address in addresses if answers.get(address)]


def is_this_machine(host: str) -> bool:
    """Goes by the name alone, and asks no resolver."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return f".{host}".endswith(".localhost")


def is_private(host: str) -> bool:
    """Says whether the host is on a private network. One whose name does not resolve is taken not to be."""
    return any(not ipaddress.ip_address(found).is_global for found in _resolve(host))


def _resolve(host: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []
