"""When to speak of what is wrong with the monitor itself."""

import logging
from collections.abc import Iterable
from datetime import datetime, timedelta

from monitor.domain.verdict import Cause
from monitor.store.events import Event, Fault, Reason
from monitor.store.ledger import LedgerContents

log = logging.getLogger(__name__)

LOCATION_SILENT = Cause.LOCATION_SILENT.value
# A half-edited file, a busy database or a worker that is restarting is not worth a notice unless it stays so.
_OFTEN_BRIEF = ("project_broken", "cannot_record", "destination_lost", LOCATION_SILENT)
_PATIENCE = timedelta(minutes=1)


def decide(fault: Fault, known: Fault, remind_every: timedelta, now: datetime, *, patient: bool) -> Reason | None:
    if known.told_at is None:
        brief = patient and fault.cause in _OFTEN_BRIEF and abs(now - (known.seen_at or now)) < _PATIENCE
        return None if brief or fault.suspected else Reason.OPENED
    if fault.cause != known.cause:
        return Reason.CHANGED
    return Reason.REMINDER if fault.over and now - known.told_at >= remind_every else None


def track(
    ledger: LedgerContents, found: Iterable[Fault], remind_every: timedelta, now: datetime, *, patient: bool
) -> None:
    """`found` is all that is wrong now, so whatever else the ledger holds is over."""
    before, ledger.faults = ledger.faults, {}
    for fault in found:
        known = before.pop(fault.key, None) or fault.model_copy(update={"seen_at": now})
        if reason := decide(fault, known, remind_every, now, patient=patient):
            known = fault.model_copy(update={"seen_at": known.seen_at, "told_at": now})
            log.error("%s", fault.description, extra={"cause": fault.cause})
            _add(ledger, reason, known, now)
        ledger.faults[fault.key] = known
    for fault in before.values():
        _tell_it_is_over(ledger, fault, now)


def end(ledger: LedgerContents, key: str, now: datetime) -> None:
    if fault := ledger.faults.pop(key, None):
        _tell_it_is_over(ledger, fault, now)


def tell_now(ledger: LedgerContents, fault: Fault, now: datetime) -> None:
    """For one that is met on the way, and may be over before anyone looks for it."""
    if fault.key not in ledger.faults:
        ledger.faults[fault.key] = fault.model_copy(update={"seen_at": now, "told_at": now})
        log.error("%s", fault.description, extra={"cause": fault.cause})
        _add(ledger, Reason.OPENED, ledger.faults[fault.key], now)


def _tell_it_is_over(ledger: LedgerContents, fault: Fault, now: datetime) -> None:
    if fault.told_at and fault.over:
        _add(ledger, Reason.RECOVERED, fault, now)


def _add(ledger: LedgerContents, reason: Reason, fault: Fault, now: datetime) -> None:
    # A failing destination's fault has that destination's key, and it need not be told about itself.
    event = Event(reason=reason, at=now, about=fault, delivered=frozenset({fault.key}))
    ledger.events[event.id] = event
