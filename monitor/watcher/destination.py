"""Where a notice can go."""

from typing import Protocol

from monitor.watcher.notice import Notice


class DeliveryFailed(Exception):
    """Says why. What was to be delivered is still owed."""


class Destination(Protocol):
    @property
    def name(self) -> str:
        """Logged, and the key under which delivery is recorded: stable, and never a secret."""

    def send(self, notice: Notice) -> None:
        """Raises DeliveryFailed."""


class Terminal:
    name = "standard output"

    def send(self, notice: Notice) -> None:
        print(f"Subject: {notice.subject}\n\n{notice.body}\n", flush=True)
