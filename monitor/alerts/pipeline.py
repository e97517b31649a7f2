"""The stages from a result to a notification, which touch nothing but the state."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from monitor.alerts import checks, faults, incidents, notifications, suppression
from monitor.alerts.context import Context, ended_at
from monitor.domain.result import Result
from monitor.store.incidents import Ack, CheckState

log = logging.getLogger(__name__)

_MAY_COME_BACK = timedelta(minutes=1)  # a flow's file, which an editor or a checkout has taken away
_FORGET_AFTER = timedelta(days=1)


def take_results(
    context: Context, results: Iterable[Result], last_pass: Callable[[Result], datetime | None] = lambda _: None
) -> None:
    """A backlog is played in order, so that it leads to the notices that a prompt watcher would have sent."""
    seen, as_of = set[str](), context.now
    for result in results:
        if result.check in seen:
            incidents.close_cleared(context, as_of)
            notifications.notify(context, as_of)
            seen.clear()
        seen.add(result.check)
        as_of = min(ended_at(result), context.now)
        if not (check := context.state.checks.get(result.check)):
            check = CheckState(check=result.check, flow=result.flow, profile=result.profile)
            context.state.checks[result.check] = check
        if not result.verdict.ok and not check.last_pass and not check.failures:
            check.last_pass = last_pass(result)
        _take(context, check, result)


def _take(context: Context, check: CheckState, result: Result) -> None:
    context.state.notes.clock_was_set = False
    suppressed = suppression.covers_run(context, check, result)
    if faults.explain(context, check, result, suppressed=suppressed):
        checks.hear(context, check, result)
    elif not checks.is_late_pass(check, result, context.now):
        checks.observe(context, check, result, suppressed=suppressed)
        incidents.follow_result(context, check, result)


def take_acks(context: Context, acks: Iterable[tuple[int, str, Ack]]) -> None:
    for row, id, ack in acks:
        context.state.acks_taken[row] = id
        if (incident := context.state.incidents.get(id)) and not incident.until:
            incidents.take_ack(context, incident, ack)
            notifications.pass_on_ack(context, incident)


def follow_clock(context: Context, *, may_judge: bool = True) -> None:
    """Checks come, go and become overdue. Without `may_judge`, none becomes overdue yet."""
    state, hanging = context.state, incidents.hanging_sites(context)
    for name, named in context.files.checks.items():
        if name not in state.checks:
            state.checks[name] = CheckState(check=name, flow=named.flow, profile=named.profile)
    for check in list(state.checks.values()):
        was_overdue = check.overdue
        checks.follow_schedule(context, check, may_judge=may_judge and check.site not in hanging)
        if check.overdue and not was_overdue:
            incidents.follow_overdue(context, check)
        _follow_project(context, check)
    incidents.close_cleared(context, context.now)


def _follow_project(context: Context, check: CheckState) -> None:
    """A check that the project never had, such as one run with another profile, has a day to be run again."""
    policy, now = context.policy(check), context.now
    is_run = policy.active and not (check.overdue and not policy.schedule and check.check in context.files.checks)
    if is_run != check.enabled:
        check.enabled, check.removed_at = is_run, None if is_run else now
    if is_run:
        return
    is_idle = not check.heard_at or now - check.heard_at > _FORGET_AFTER
    if check.removed_at:
        is_gone = not context.patient or abs(now - check.removed_at) >= _MAY_COME_BACK
        if not is_gone:
            return
        check.removed_at = None
    elif not is_idle:
        return
    if check.episode:
        incidents.withdraw(context, check)
    elif is_idle and not any(check.check in incident.checks for incident in context.state.incidents.values()):
        log.info("%s no longer runs, and is forgotten", check.check, extra={"check": check.check})
        del context.state.checks[check.check]
