"""Triggers, acknowledges and resolves PagerDuty's incidents in step with ours."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock

import httpx2 as httpx

from monitor.alerts.channels import by_apprise
from monitor.alerts.channels.base import Target, key_for
from monitor.alerts.channels.webhook import post
from monitor.alerts.notice import Notice

_AT_ONCE, _SECONDS_BETWEEN = 10, 0.6  # at most 110 events in a minute, where PagerDuty takes about 120


@dataclass
class _Progress:
    """Tracks what has been sent with one integration key, by any URL that has it."""

    lock: Lock = field(default_factory=Lock)
    next_at: float = float("-inf")
    sent: set[tuple[str, str]] = field(default_factory=set)  # update and page, until the update is through

    def wait(self) -> None:
        now = time.monotonic()
        self.next_at = max(self.next_at, now - _AT_ONCE * _SECONDS_BETWEEN) + _SECONDS_BETWEEN
        time.sleep(max(self.next_at - now, 0))


_progress: dict[str, _Progress] = {}


class PagerDuty:
    key = ""
    keeps_incidents = takes_acks = True

    def __init__(self, url: str, name: str) -> None:
        self.name, self._options = name, by_apprise.parse(url)
        self._service = by_apprise.service(self._options)

    def send(self, notice: Notice) -> None:
        """Sends an update to each of its pages. After a failure, the next try goes on from the page that failed."""
        [update] = notice.updates
        progress = _progress.setdefault(self._service.integration_key, _Progress())
        with progress.lock:
            for page in update.pages:
                if (update.id, page) not in progress.sent:
                    progress.wait()
                    # A URL's own `dedup` puts every incident under one key, and its `action` keeps one from resolving.
                    options = {"action": "map", "dedup": key_for(page)} | self._options
                    if update.event == "acknowledged":
                        self._acknowledge(options["dedup"])
                    else:
                        by_apprise.notify(options, notice)
                    progress.sent.add((update.id, page))
            progress.sent -= {(update.id, page) for page in update.pages}

    def _acknowledge(self, dedup_key: str) -> None:
        """Posts the event itself, since Apprise can only trigger and resolve."""
        from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

        service = self._service
        event = {"routing_key": service.integration_key, "event_action": "acknowledge", "dedup_key": dedup_key}
        request = httpx.Request("POST", PAGERDUTY_API_LOOKUP[service.region_name], json=event)
        post(request, verify=service.verify_certificate)


def targets(url: str, name: str) -> Sequence[Target]:
    return [PagerDuty(url, name)]
