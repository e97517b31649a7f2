"""Checks that failed because the monitor's own network or proxy did. They are one fault, not many incidents."""

from collections.abc import Iterator

from monitor.domain.result import Result
from monitor.domain.verdict import Cause
from monitor.store.events import Fault
from monitor.store.incidents import OVERDUE, Standing
from monitor.store.ledger import Contents
from monitor.watcher.rules import Rules

KEY = "network"
_CAUSES = (Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED)


def applies(standing: Standing, result: Result, rules: Rules) -> bool:
    was_overdue = standing.incident is not None and standing.incident.verdict == OVERDUE
    return result.cause in _CAUSES and result.verdict in rules.verdicts and not was_overdue


def fault_of(result: Result) -> Fault:
    return Fault(
        key=KEY,
        cause=str(result.cause),
        description=f"Sites cannot be checked, so an outage would go unnoticed. The first to meet this was "
        f"{result.check}: {result.health_description}",
        over="The monitor reaches sites again.",
    )


def lasting(ledger: Contents) -> Iterator[Fault]:
    if KEY in ledger.faults and any(standing.cut_off for standing in ledger.standings.values()):
        yield ledger.faults[KEY]
