"""Defines what every destination and target offers, and how a delivery fails."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from copy import copy
from hashlib import sha256
from threading import Thread
from typing import Protocol, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from monitor.alerts.notice import Notice

TIME_LIMIT = 30.0  # seconds for one message
_ABOUT_THE_NOTICE = (400, 413, 414, 415, 422, 552, 554)  # in HTTP, and then in SMTP


class DeliveryFailed(Exception):
    """A delivery failed, and is still pending. The message says why, and never holds a secret."""


class NoticeRefused(DeliveryFailed):
    """The answer could be about this very notice, so a shorter form may get through. It could also be the sender."""


class Target(Protocol):
    """A target is one recipient of a destination, and takes or refuses a notice by itself."""

    key: str  # a digest of the recipient, or "" when the destination has no other
    name: str  # for logs and notices, so never a secret
    keeps_incidents: bool  # it is sent one notice for each update
    takes_acks: bool

    def send(self, notice: Notice) -> None:
        """Raises DeliveryFailed."""


class Destination(Protocol):
    """A destination is a topic or a URL, as the project's files have it."""

    key: str
    name: str

    def targets(self) -> Sequence[Target]:
        """Resolves references and sends nothing. Raises DeliveryFailed or SecretUnavailable."""


class Terminal:
    """Prints notices, for a project that names no other destination."""

    key = name = "standard output"
    keeps_incidents = takes_acks = False

    def targets(self) -> Sequence[Target]:
        return only_target(self)

    def send(self, notice: Notice) -> None:
        print(f"Subject: {notice.subject}\n\n{notice.body}\n", flush=True)


def only_target(destination: Target) -> Sequence[Target]:
    """Gives a destination that is its own target the empty key that every only target has."""
    target = copy(destination)
    target.key = ""
    return [target]


def key_for(written: str) -> str:
    """Makes a key from the text in the file, references and all, so that it outlasts a rotated or missing secret."""
    return sha256(written.encode(errors="replace")).hexdigest()[:16]


def answered(status: int) -> DeliveryFailed:
    return (NoticeRefused if status in _ABOUT_THE_NOTICE else DeliveryFailed)(f"it answered {status}")


T = TypeVar("T")


def in_background(action: Callable[[], T]) -> Future[T]:
    """Starts an action on a daemon thread. A pool's threads would keep the process alive if one of them hung."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(action())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def in_time(send: Callable[[], T]) -> T:
    """Stops waiting at the time limit. A socket's own limit covers neither a name lookup nor an answer that drips."""
    future = in_background(send)
    if not wait([future], TIME_LIMIT).done:
        raise DeliveryFailed(f"it did not answer within {TIME_LIMIT:g} seconds")
    return future.result()


@contextmanager
def delivering() -> Iterator[None]:
    """Turns boto3's failures into ours."""
    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:  # ValueError: a malformed endpoint
        raise DeliveryFailed(str(error)) from error
