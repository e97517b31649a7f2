"""What sends a notice to a URL under `alerts.apprise`, by the URL's scheme."""

from typing import Protocol

from monitor.alerts.channels import by_apprise, pagerduty
from monitor.alerts.notice import Notice


class Notifier(Protocol):
    """A module. Both functions raise DeliveryFailed, whose text must not quote the URL: that is a secret."""

    def send(self, url: str, notice: Notice) -> None: ...

    def check(self, url: str) -> None:
        """Whether the URL is well formed. Nothing is sent."""


NOTIFIERS: dict[str, Notifier] = {
    "pagerduty": pagerduty,
}


def notifier_for(url: str) -> Notifier:
    return NOTIFIERS.get(url.partition(":")[0].lower(), by_apprise)
