"""Picks the notifier for each URL under `alerts.apprise`, by its scheme."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from monitor.alerts.channels import by_apprise, pagerduty, webhook
from monitor.alerts.channels.base import Target, key_for
from monitor.config.envfile import ca_bundle
from monitor.config.references import resolve
from monitor.config.settings import Alerts

# Each makes the targets of a URL, given the channel's name. The URL is a secret, so no error may quote it.
NOTIFIERS: dict[str, Callable[[str, str], Sequence[Target]]] = {
    "pagerduty": pagerduty.targets,
}


class Channel:
    """A channel is the destination for one URL. Apprise takes every scheme that has no notifier of its own."""

    def __init__(self, written: str, number: int, root: Path) -> None:
        shown = re.match(r"\w+://|\$\{[^{}]+\}$", written)
        self.key, self.name = key_for(written), f"Apprise channel {number}" + (f" ({shown[0]})" if shown else "")
        self._written, self._root = written, root

    def targets(self) -> Sequence[Target]:
        url = resolve(Alerts.model_construct(apprise=(self._written,)), self._root, ("alerts",)).apprise[0]
        scheme = url.partition(":")[0].lower()
        if scheme in ("http", "https"):
            return webhook.targets(url, self.name, ca_bundle(self._root))
        return NOTIFIERS.get(scheme, by_apprise.targets)(url, self.name)
