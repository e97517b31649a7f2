"""Finds out whether hosts can be reached at all, and names the ways in which a request gets no answer."""

import contextlib
import ipaddress
import socket
import threading
from collections.abc import Sequence
from urllib.parse import urlsplit

from monitor.domain import awake
from monitor.domain.site import ascii_host

Address = tuple[str, int]  # a host and a port
CONNECT_WITHIN = 5  # seconds


class NoAnswer(Exception):
    """The answer never came, or broke off. `code` is the browser's name for that, so the same rules can read it."""

    def __init__(self, code: str, why: str) -> None:
        super().__init__(why)
        self.code = code


TIMED_OUT, BAD_CERTIFICATE = "ERR_TIMED_OUT", "ERR_CERT_INVALID"
PROXY_FAILED, TUNNEL_FAILED = "ERR_PROXY_CONNECTION_FAILED", "ERR_TUNNEL_CONNECTION_FAILED"


def address_of(url: str, usual_port: int | None = None) -> Address | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname:
            port = parts.port or usual_port or (443 if parts.scheme.endswith("s") else 80)
            return ascii_host(parts.hostname), port
    return None


def answering(addresses: Sequence[Address], *, one_is_enough: bool = False) -> list[Address]:
    """Connects to all at once, and sends nothing. A resolver that hangs cannot be stopped, so its thread stays."""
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
