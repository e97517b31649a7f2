"""PagerDuty keeps incidents of its own, which a recovery must resolve rather than page about."""

from monitor.alerts.channels import by_apprise
from monitor.alerts.destination import key_for
from monitor.alerts.notice import Notice

check = by_apprise.check


def send(url: str, notice: Notice) -> None:
    for subject, failing in notice.subjects.items():
        by_apprise.notify(by_apprise.with_defaults(url, action="map", dedup=key_for(subject)), notice, failing=failing)
