"""The first stage: works out what one more result, or the passing of time, shows to be wrong with a check.

A mark for each of the check's last runs tells a partial outage from a brief one and from noise.
"""

import math
import re
from datetime import datetime, timedelta

from monitor.alerts.context import Context, is_graver
from monitor.alerts.project_files import AlertPolicy
from monitor.domain.result import Result
from monitor.domain.verdict import ENDING, Cause, Verdict
from monitor.store.incidents import CheckState, Episode

FAILED, RETRIED, DEGRADED, HEALTHY = "x", "r", "d", "."
WINDOW = 100  # runs
LASTING = 3  # bad runs in a row
_NEAR = 20
# So many setbacks in so many runs. One request in a hundred may fail without meeting either, and one in ten may not.
_KEEPS_COMING_BACK = ((4, _NEAR), (7, WINDOW))
_SHORT_SPELLS, _SHORT_SPELLS_IN = 3, 12
# The run in which an outage ends often passes on its retry, and that retry is part of the outage.
_SETBACK = re.compile(r"[xd]+r?|r")
_TELLING_RETRY = re.compile(r"(?<!x)r|rx")
_IN_DOUBT = 10  # healthy runs
_USUAL_GAPS = 8  # a steady fault stays away so long about once in 3,000 times


def is_unsteady(recent: str) -> bool:
    spells = re.findall("x+", recent[-_SHORT_SPELLS_IN:])
    flaps = sum(len(spell) < LASTING for spell in spells) >= _SHORT_SPELLS
    return flaps or any(len(_SETBACK.findall(recent[-runs:])) >= most for most, runs in _KEEPS_COMING_BACK)


def had_outage(recent: str, failures: int) -> bool:
    """Returns whether enough runs in a row have failed lately to count as an outage."""
    return FAILED * min(max(LASTING, failures), _NEAR) in recent[-_NEAR:]


def passes_needed(recent: str, *, unsteady: bool) -> int:
    """Returns how many healthy runs in a row show that the trouble is over, and has not just missed a few."""
    trouble = recent.strip(HEALTHY)
    if unsteady:
        usual_gap = (len(trouble) + 5) / max(len(trouble) - trouble.count(HEALTHY), 1)  # a few runs overstate a rate
        return min(math.ceil(_USUAL_GAPS * usual_gap), WINDOW)
    spell = trouble.rpartition(HEALTHY)[2]
    looked_at = spell if FAILED * LASTING in spell else trouble  # an earlier retry says nothing of a total outage
    return _IN_DOUBT if has_retries(looked_at) else 1


def is_calm(recent: str) -> bool:
    """Returns whether the check has passed for so long that a new setback would have nothing to do with the last."""
    return not recent.strip(HEALTHY) or recent.endswith(HEALTHY * _NEAR * 2)


def has_retries(recent: str) -> bool:
    return _TELLING_RETRY.search(recent[-_NEAR:]) is not None


def failure_rate_in_words(recent: str) -> str:
    """Describes the recent runs, as in `3 of its last 5 runs went wrong (60%): 3 failed`."""
    counts = {"failed": FAILED, "passed only on a retry": RETRIED, "were degraded": DEGRADED}
    parts = [f"{recent.count(mark)} {what}" for what, mark in counts.items() if mark in recent]
    bad = len(recent) - recent.count(HEALTHY)
    return f"{bad} of its last {len(recent)} runs went wrong ({bad / len(recent):.0%}): {', '.join(parts)}"


_SLACK = timedelta(minutes=1)  # for a run to get a worker and a browser
_LONG_PAUSE = timedelta(minutes=4)  # before which `after_failures` must not delay the notice
_TOO_FAR_APART = timedelta(hours=6)  # for two failures to be one pattern
_UNOBSERVED = timedelta(hours=1)  # past its time, after which a failure may be of another outage
_LONGEST_DOUBT, _LEAST_PASSES = timedelta(days=1), 6  # for a check that seldom runs


def is_late_pass(check: CheckState, result: Result, now: datetime) -> bool:
    """A pass that arrives after a newer failure says nothing about now."""
    return result.verdict.ok and check.failing_since is not None and result.started_at < check.failing_since <= now


def note_run(context: Context, check: CheckState, result: Result) -> None:
    """Records that the check ran, which even a result that says nothing of the site shows."""
    if check.due_at and result.started_at - max(check.due_at, check.paused_until or check.due_at) > _UNOBSERVED:
        check.ack = None
    check.heard_at, check.site = min(result.ended_at, context.now), result.site or check.site
    policy = context.policy(check)
    check.schedule, check.due_at = policy.schedule_in_words, policy.next_run(check.heard_at)
    check.paused_until = context.pauses.get(check.check)
    check.overdue = False


def observe(context: Context, check: CheckState, result: Result, *, suppressed: bool) -> None:
    """Updates the check's counts and its trouble from a result.

    A failure while notices are `suppressed` starts no pattern, since nobody would have been notified of it.
    """
    policy, was_overdue = context.policy(check), check.overdue
    failed = result.verdict in policy.verdicts or (was_overdue and not result.verdict.ok)
    failed = failed and result.cause != Cause.NO_PING_YET  # nothing is wrong until the first ping is late
    if check.heard_at and result.started_at - check.heard_at > _TOO_FAR_APART and not check.unsteady:
        check.recent = check.recent.replace(FAILED, HEALTHY)
    note_run(context, check, result)
    if not failed and not result.verdict.ok:  # `verdicts` leaves it out, so it neither counts nor closes
        return
    _count(check, result, failed=failed)
    if not policy.flapping:
        check.recent, check.unsteady = "", False
    elif check.unsteady or not suppressed:
        check.recent = (check.recent + _mark(result, failed=failed))[-WINDOW:].lstrip(HEALTHY)
        check.unsteady = check.unsteady or (not check.passes and is_unsteady(check.recent))
    if failed:
        is_urgent = was_overdue or (check.paused_until or result.started_at) - result.ended_at > _LONG_PAUSE
        _after_failure(check, result, policy, is_urgent=is_urgent)
    elif result.verdict == Verdict.DEGRADED:
        _after_degraded(check, result)
    elif _has_recovered(check, result):
        check.recent = "" if check.unsteady else check.recent
        check.trouble, check.unsteady = None, False
    if check.trouble and check.trouble.verdict in policy.verdicts:
        is_outage = had_outage(check.recent, policy.after_failures)
        check.trouble = check.trouble.model_copy(update={"flapping": check.unsteady and not is_outage})
    check.latest = None if not check.trouble else check.latest if check.passes else result


def follow_schedule(context: Context, check: CheckState, *, may_judge: bool) -> None:
    """Marks a check as overdue. No run is expected from before the schedule was first seen, or during a pause."""
    policy, now = context.policy(check), context.now
    was_set_back = check.heard_at is not None and check.heard_at > now
    if policy.schedule_in_words != check.schedule or was_set_back:
        check.schedule, check.due_at = policy.schedule_in_words, policy.next_run(now)
        check.heard_at = check.heard_at and min(check.heard_at, now)
    if check.paused_until != context.pauses.get(check.check):
        check.paused_until = context.pauses.get(check.check)
    if may_judge and check.due_at and now > check.due_at and not check.overdue:
        after_pause = policy.next_run(check.paused_until) if check.paused_until else None
        check.overdue = now > max(check.due_at, after_pause or check.due_at) + policy.longest_run + _SLACK


def _mark(result: Result, *, failed: bool) -> str:
    if failed:
        return FAILED
    if result.verdict == Verdict.HEALTHY:
        return HEALTHY
    return RETRIED if result.cause == Cause.FLAKY else DEGRADED


def _count(check: CheckState, result: Result, *, failed: bool) -> None:
    started = result.started_at
    if is_down(check) and not failed:
        check.down_until = started
    check.failures = check.failures + 1 if failed else 0
    check.failing_since = (check.failing_since or started) if failed else None
    if result.verdict.ok:
        check.last_pass = started
    if result.verdict == Verdict.HEALTHY:
        check.passes, check.passing_since = check.passes + 1, check.passing_since or started
        check.bad_runs, check.bad_since, check.last_healthy = 0, None, started
    else:
        check.bad_runs, check.bad_since = check.bad_runs + 1, check.bad_since or started
        check.passes, check.passing_since = 0, None
    check.degraded_runs = check.degraded_runs + 1 if result.verdict == Verdict.DEGRADED else 0


def is_down(check: CheckState) -> bool:
    """Returns whether the check is unhealthy in its own right.

    A check whose failure a dependency explains has notified nobody, and may have been up for hours.
    """
    is_unhealthy = check.trouble is not None and check.trouble.verdict == Verdict.UNHEALTHY
    return is_unhealthy and check.failures > 0 and check.suppressed_by != "dependency"


def _after_failure(check: CheckState, result: Result, policy: AlertPolicy, *, is_urgent: bool) -> None:
    before = check.trouble
    has_failed_before = before is not None and before.verdict in policy.verdicts
    if not (check.failures >= policy.after_failures or check.unsteady or has_failed_before or is_urgent):
        return
    # While its runs keep changing, it only gets graver. Otherwise its verdicts would alternate.
    if check.unsteady and before and is_graver(before.verdict, result.verdict) and check.failures < LASTING:
        return
    _set_trouble(check, result, check.failing_since)


def _after_degraded(check: CheckState, result: Result) -> None:
    if result.cause in ENDING and not check.unsteady:  # a date is no noise, so one run is enough
        _set_trouble(check, result, check.bad_since)
        return
    if check.trouble and check.trouble.verdict != Verdict.DEGRADED:
        # Retries between failures are the same partial outage, and not a milder thing.
        is_milder = check.degraded_runs >= LASTING and not (check.unsteady and result.cause == Cause.FLAKY)
        if not is_milder:
            return
    if check.trouble or check.unsteady or check.bad_runs >= LASTING:
        _set_trouble(check, result, check.bad_since)


def _set_trouble(check: CheckState, result: Result, since: datetime | None) -> None:
    since = check.trouble.since if check.trouble else since or result.started_at
    check.trouble = Episode(check=check.check, verdict=result.verdict, cause=result.cause, since=since)


def _has_recovered(check: CheckState, result: Result) -> bool:
    if not check.trouble and not check.unsteady:
        return False
    passing_for = result.started_at - (check.passing_since or result.started_at)
    has_passed_long = check.passes >= _LEAST_PASSES and passing_for >= _LONGEST_DOUBT
    return has_passed_long or check.passes >= passes_needed(check.recent, unsteady=check.unsteady)
