"""Checks that failed because the monitor's own network or proxy did. They are one fault, not many incidents."""

from collections.abc import Iterator

from monitor.alerts.policy import AlertPolicy
from monitor.domain.result import Result
from monitor.domain.verdict import Cause
from monitor.store.events import Fault
from monitor.store.incidents import OVERDUE, CheckState
from monitor.store.ledger import LedgerContents

KEY = "network"
_CAUSES = (Cause.MONITOR_OFFLINE, Cause.PROXY_FAILED)


def applies(check_state: CheckState, result: Result, policy: AlertPolicy) -> bool:
    was_overdue = check_state.incident is not None and check_state.incident.verdict == OVERDUE
    return result.cause in _CAUSES and result.verdict in policy.verdicts and not was_overdue


def fault_of(result: Result) -> Fault:
    return Fault(
        key=KEY,
        cause=str(result.cause),
        description=f"Sites cannot be checked, so an outage would go unnoticed. The first to meet this was "
        f"{result.check}: {result.health_description}",
        over="The monitor reaches sites again.",
    )


def lasting(ledger: LedgerContents) -> Iterator[Fault]:
    if KEY in ledger.faults and any(check_state.cut_off for check_state in ledger.check_states.values()):
        yield ledger.faults[KEY]
