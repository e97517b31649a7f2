"""When a check's notices are held back: in a maintenance window, or while it is muted."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from monitor.alerts.incidents import ended_at
from monitor.alerts.policy import AlertPolicy
from monitor.config.schedule import Schedule
from monitor.domain.result import Result
from monitor.store.incidents import CheckState
from monitor.store.mutes import Mute, OfCheck

_WAIT_FOR_A_FRESH_RUN = timedelta(minutes=15)


def muted(about: OfCheck, policy: AlertPolicy, mutes: Sequence[Mute], at: datetime) -> bool:
    return any(one.since <= at < one.until and one.covers(about, policy.tags) for one in mutes)


def ran_while_held(result: Result, policy: AlertPolicy, mutes: Sequence[Mute]) -> bool:
    """Judged at the run's own time, so that a watcher that is behind decides as a prompt one would have."""
    return muted(result, policy, mutes, ended_at(result)) or _ran_in_maintenance(result, policy)


def held(check_state: CheckState, policy: AlertPolicy, mutes: Sequence[Mute], now: datetime) -> bool:
    # A failure from inside the window is stale once the window ends, so the next run gets a chance to pass.
    stale = (
        policy.schedule
        and check_state.incident
        and check_state.latest
        and _ran_in_maintenance(check_state.latest, policy)
    )
    since = now - _WAIT_FOR_A_FRESH_RUN if stale else now
    return muted(check_state, policy, mutes, now) or _maintenance_between(since, now, policy)


def _ran_in_maintenance(result: Result, policy: AlertPolicy) -> bool:
    return _maintenance_between(result.started_at, ended_at(result), policy)


def _maintenance_between(start: datetime, end: datetime, policy: AlertPolicy) -> bool:
    return any(
        opens.astimezone(UTC) <= end
        for window in policy.maintenance
        for opens in Schedule(cron=window.cron).next_times(start - timedelta(seconds=window.duration), policy.zone, 1)
    )
