"""One of the URLs under `alerts.apprise`. They are secrets."""

import re
from pathlib import Path

from monitor.alerts.channels import notifier_for
from monitor.alerts.destination import key_for
from monitor.alerts.notice import Notice
from monitor.config.alerts import Alerts
from monitor.config.references import resolve


class Channel:
    def __init__(self, written: str, number: int, root: Path) -> None:
        shown = re.match(r"\w+://|\$\{[^{}]+\}$", written)
        self.key, self.name = key_for(written), f"Apprise channel {number}" + (f" ({shown[0]})" if shown else "")
        self._written, self._root = written, root

    def send(self, notice: Notice) -> None:
        url = self._url()
        notifier_for(url).send(url, notice)

    def check(self) -> None:
        """Raises as `send` would for a URL that is missing or malformed, and sends nothing."""
        url = self._url()
        notifier_for(url).check(url)

    def _url(self) -> str:
        return resolve(Alerts.model_construct(apprise=(self._written,)), self._root, ("alerts",)).apprise[0]
