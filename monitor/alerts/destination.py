"""Where a notice can go."""

from hashlib import sha256
from typing import Protocol

from monitor.alerts.notice import Notice


class DeliveryFailed(Exception):
    """Says why, and never a secret. What was to be delivered is still owed."""


class NoticeRefused(DeliveryFailed):
    """The destination objects to this very notice, so sending it again is no use."""


class Destination(Protocol):
    @property
    def key(self) -> str:
        """Under which delivery is recorded."""

    @property
    def name(self) -> str:
        """For logs and notices, so never a secret."""

    def send(self, notice: Notice) -> None:
        """Raises DeliveryFailed or SecretUnavailable."""


def key_for(written: str) -> str:
    """From the text in the file, references and all, so that it outlasts a rotated or missing secret."""
    return sha256(written.encode(errors="replace")).hexdigest()[:16]


class Terminal:
    key = name = "standard output"

    def send(self, notice: Notice) -> None:
        print(f"Subject: {notice.subject}\n\n{notice.body}\n", flush=True)
