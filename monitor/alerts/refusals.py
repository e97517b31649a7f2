"""Notices that a destination will not take in any form."""

import logging
from contextlib import suppress
from datetime import datetime

from monitor.alerts.destination import Destination, NoticeRefused
from monitor.alerts.notice import Notice
from monitor.alerts.short_forms import ever_shorter
from monitor.store.events import Event, Fault, Reason
from monitor.store.outbox import Outbox

log = logging.getLogger(__name__)

_CAUSE = "notice_refused"


def send_some_form(destination: Destination, notice: Notice) -> None:
    """Raises NoticeRefused if even the shortest is."""
    *longer, shortest = ever_shorter(notice)
    for form in longer:
        try:
            return destination.send(form)
        except NoticeRefused as refusal:
            log.warning("%s refused a notice (%s); trying a shorter form", destination.name, refusal)
    return destination.send(shortest)


def set_aside(notice: Notice, destination: Destination, why: str, outbox: Outbox, now: datetime) -> Event:
    """Keeps its text, and returns the event that tells of it."""
    description = f"{destination.name} refused every form of the notice '{notice.subject}' ({why}). Later ones go on."
    with suppress(OSError):
        path = outbox.keep_refused(f"Subject: {notice.subject}\n\n{notice.body}\n", now)
        description += f" It is kept at {path}"
    log.error("%s", description, extra={"cause": _CAUSE})
    fault = Fault(key=f"refused by {destination.key}", cause=_CAUSE, description=description, seen_at=now)
    return Event(reason=Reason.OPENED, at=now, about=fault)


def tells_of_refusal(event: Event) -> bool:
    return isinstance(event.about, Fault) and event.about.cause == _CAUSE
