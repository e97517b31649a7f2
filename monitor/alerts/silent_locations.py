"""A location that gives no verdicts is one fault of the monitor's, however many checks it leaves waiting."""

from collections.abc import Container, Iterator
from datetime import datetime

from monitor.alerts import faults
from monitor.domain.result import LocationResult, Result
from monitor.domain.verdict import NO_ANSWER, Verdict
from monitor.store.events import Fault
from monitor.store.incidents import OVERDUE, CheckState
from monitor.store.ledger import LedgerContents

_PREFIX = "location "


def explain(ledger: LedgerContents, check_state: CheckState, result: Result) -> bool:
    """Whether the locations' own faults tell of this run, so that its check needs no incident.

    They do not if the locations serve other checks, while this one goes without again and again.
    """
    was_overdue = check_state.incident is not None and check_state.incident.verdict == OVERDUE
    is_known = any(_PREFIX + one.name in ledger.faults for one in result.locations)
    return result.cause in NO_ANSWER and not was_overdue and (is_known or not check_state.unanswered)


def observe(ledger: LedgerContents, result: Result, now: datetime, *, held: bool) -> None:
    """One missed run is only a suspicion, unless no location answered it."""
    for location in result.locations:
        key = _PREFIX + location.name
        if not _is_silent(location, result):
            if location.attempts:
                faults.end(ledger, key, now)
        elif not held:
            known = ledger.faults.get(key)
            fault = known if known and known.told_at else _fault_of(location, known.seen_at if known else now)
            ledger.faults[key] = fault.model_copy(update={"suspected": not known and result.cause not in NO_ANSWER})


def lasting(ledger: LedgerContents, in_use: Container[str]) -> Iterator[Fault]:
    for key, fault in ledger.faults.items():
        if key.startswith(_PREFIX) and key.removeprefix(_PREFIX) in in_use:
            yield fault


def _is_silent(location: LocationResult, result: Result) -> bool:
    """If no location can tell for a reason of the check's own, such as a missing model, that is the check's news."""
    others_could_tell = result.verdict != Verdict.INCONCLUSIVE
    return location.cause in NO_ANSWER or (location.verdict == Verdict.INCONCLUSIVE and others_could_tell)


def _fault_of(location: LocationResult, since: datetime | None) -> Fault:
    return Fault(
        key=_PREFIX + location.name,
        name=f"location {location.name}",
        cause=faults.LOCATION_SILENT,
        description=f"The location {location.name} gives no verdicts. {location.description} Checks go on from their "
        "other locations, and one that has no other is not watched.",
        over=f"The location {location.name} answers again, or is no longer used.",
        seen_at=since,
    )
