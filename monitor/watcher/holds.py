"""When a check's notices are held back: in a maintenance window, or while it is muted."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from monitor.config.schedule import Schedule
from monitor.domain.result import Result
from monitor.store.incidents import Standing
from monitor.store.mutes import Mute, OfCheck
from monitor.watcher.incidents import ended_at
from monitor.watcher.rules import Rules

_WAIT_FOR_A_FRESH_RUN = timedelta(minutes=15)


def muted(about: OfCheck, rules: Rules, mutes: Sequence[Mute], at: datetime) -> bool:
    return any(one.since <= at < one.until and one.covers(about, rules.tags) for one in mutes)


def ran_while_held(result: Result, rules: Rules, mutes: Sequence[Mute]) -> bool:
    """Judged at the run's own time, so that a watcher that is behind decides as a prompt one would have."""
    return muted(result, rules, mutes, ended_at(result)) or _ran_in_maintenance(result, rules)


def held(standing: Standing, rules: Rules, mutes: Sequence[Mute], now: datetime) -> bool:
    # A failure from inside the window is stale once the window ends, so the next run gets a chance to pass.
    stale = rules.schedule and standing.incident and standing.latest and _ran_in_maintenance(standing.latest, rules)
    since = now - _WAIT_FOR_A_FRESH_RUN if stale else now
    return muted(standing, rules, mutes, now) or _maintenance_between(since, now, rules)


def _ran_in_maintenance(result: Result, rules: Rules) -> bool:
    return _maintenance_between(result.started_at, ended_at(result), rules)


def _maintenance_between(start: datetime, end: datetime, rules: Rules) -> bool:
    return any(
        opens.astimezone(UTC) <= end
        for window in rules.maintenance
        for opens in Schedule(cron=window.cron).next_times(start - timedelta(seconds=window.duration), rules.zone, 1)
    )
