"""The third stage: decides whether a check's notices are suppressed. Each rule returns its reason, or None."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from monitor.alerts.checks import is_down
from monitor.alerts.context import Context
from monitor.alerts.incidents import WAIT_FOR_THE_REST
from monitor.alerts.notice import moment
from monitor.config.flow import Schedule
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.incidents import CheckState

Rule = Callable[[Context, CheckState, datetime], str | None]

_WAIT_FOR_A_FRESH_RUN = timedelta(minutes=15)
_WAIT_FOR_A_DEPENDENCY = timedelta(minutes=2)


def muted(context: Context, check: CheckState, at: datetime) -> str | None:
    for mute in context.state.notes.mutes:
        if mute.since <= at < mute.until and mute.covers(check, context.policy(check).tags):
            # `why` shows this long afterwards, when the mute may have been lifted early.
            return f"`mute {mute.as_typed()}` was in force, and was due to end at {moment(mute.until)}"
    return None


def _in_maintenance(context: Context, check: CheckState, at: datetime) -> str | None:
    """A failure from inside a window is stale once that ends, so the next run gets a chance to pass."""
    policy = context.policy(check)
    if _window_between(context, check, at, at):
        return "it is in a maintenance window"
    if check.latest and _window_between(context, check, check.latest.started_at, check.latest.ended_at):
        is_paused = check.paused_until is not None and at < check.paused_until + _WAIT_FOR_A_FRESH_RUN
        if is_paused or (policy.schedule and _window_between(context, check, at - _WAIT_FOR_A_FRESH_RUN, at)):
            return "it last failed in a maintenance window, so an alert is sent only if its next run fails too"
    return None


def _dependency_is_down(context: Context, check: CheckState, at: datetime) -> str | None:
    """Suppresses a check while its dependency is down. Once that is back, the check's next run decides."""

    def was_down(name: str) -> bool:
        if not (needed := context.state.checks.get(name)) or check.overdue:
            return False
        return is_down(needed) or bool(
            needed.down_until and check.latest and check.latest.started_at < needed.down_until
        )

    down = next((names for names in context.policy(check).depends_on if all(map(was_down, names))), None)
    return f"it depends on {', '.join(down)}, which was down" if down else None


def _dependency_is_awaited(context: Context, check: CheckState, at: datetime) -> str | None:
    """The daemon runs a check's dependencies as soon as it fails, and its first notice waits for them."""
    since = check.failing_since
    if not (context.can_wait and since and check.heard_at and check.failures <= context.policy(check).after_failures):
        return None
    for name in (name for names in context.policy(check).depends_on for name in names):
        needed = context.state.checks.get(name)
        has_not_run = needed and needed.schedule and (not needed.heard_at or needed.heard_at < since)
        if has_not_run and abs(at - check.heard_at) < _WAIT_FOR_A_DEPENDENCY:
            return f"its alert waits up to two minutes for a run of {name}, which it depends on"
    return None


def _shared_recovery_is_near(context: Context, check: CheckState, at: datetime) -> str | None:
    shared = context.state.incidents.get(check.waits_for or "")
    if shared and not shared.until and check.episode and at - check.episode.since < WAIT_FOR_THE_REST:
        return f"its alert waits until incident {shared.id} has recovered, for at most 15 minutes"
    return None


def _degraded_is_unwanted(context: Context, check: CheckState, at: datetime) -> str | None:
    if check.episode and check.episode.verdict == Verdict.DEGRADED and not context.policy(check).notifies_degraded:
        return "`alerts.verdicts` is set, and leaves out `degraded`"
    return None


_SILENCES: list[tuple[str, Rule]] = [("mute", muted), ("maintenance", _in_maintenance)]  # these hold a recovery too
RULES: list[tuple[str, Rule]] = [
    *_SILENCES,
    ("dependency", _dependency_is_down),
    ("waiting", _dependency_is_awaited),
    ("waiting", _shared_recovery_is_near),
    ("verdicts", _degraded_is_unwanted),
]


def reason_for(context: Context, check: CheckState, at: datetime, *, recovered: bool = False) -> tuple[str, str] | None:
    """Returns the name of the first rule that applies, and its reason."""
    rules = _SILENCES if recovered else RULES
    return next(((name, why) for name, rule in rules if (why := rule(context, check, at))), None)


def covers_run(context: Context, check: CheckState, result: Result) -> bool:
    """Returns whether notices were suppressed at the run's own time, so that a late watcher decides as a prompt one."""
    policy, checks = context.policy(check), context.state.checks
    return (
        muted(context, check, result.ended_at) is not None
        or _window_between(context, check, result.started_at, result.ended_at)
        or any(all(name in checks and is_down(checks[name]) for name in names) for names in policy.depends_on)
    )


def _window_between(context: Context, check: CheckState, start: datetime, end: datetime) -> bool:
    """Returns whether a window touches this time: one of the flow's own, or one that was announced."""
    policy, announced = context.policy(check), context.state.notes.windows.get(check.flow, ())
    if any(window.start <= end.timestamp() and start.timestamp() < window.end for window in announced):
        return True
    return any(
        opens.astimezone(UTC) <= end
        for window in policy.maintenance
        for opens in Schedule(cron=window.cron).next_times(start - timedelta(seconds=window.duration), policy.zone, 1)
    )
