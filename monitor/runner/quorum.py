"""From the verdicts of a run's locations to its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from monitor.domain.text import listed
from monitor.domain.verdict import NO_ANSWER, Cause, Finding, Verdict
from monitor.runner.location_run import LocationRun

_HOW_IT_WENT = {  # the worst first
    Verdict.UNHEALTHY: "failed from",
    Verdict.BLOCKED: "was turned away at",
    Verdict.DEGRADED: "was degraded from",
    Verdict.HEALTHY: "passed from",
    Verdict.INCONCLUSIVE: "has no verdict from",
    Verdict.SKIPPED: "was not tried from",
}


@dataclass(frozen=True)
class QuorumDecision:
    location: LocationRun  # whose steps, evidence and script become the run's
    finding: Finding | None


def decide(locations: Sequence[LocationRun], quorum: int, *, review_heals: bool) -> QuorumDecision:
    """Only a pass and a failure say anything of the site, so the quorum is at most the number of those."""
    failing = _having(Verdict.UNHEALTHY, locations)
    passing = [one for one in locations if one.verdict.ok]
    blocked = _having(Verdict.BLOCKED, locations)
    if failing and len(failing) >= min(quorum, len(failing) + len(passing)):
        return _as_found_by(_most_telling(failing))
    if not passing:
        could_not_tell = sorted(_having(Verdict.INCONCLUSIVE, locations), key=lambda one: one.cause in NO_ANSWER)
        return _as_found_by([*blocked, *could_not_tell, *locations][0])
    # A script that still works somewhere is kept, or locations that see different pages would heal it back and forth.
    # Under review a heal changes nothing yet, and must not go unseen.
    chosen = min(passing, key=lambda one: (one.outcome.healed != review_heals, one.verdict == Verdict.HEALTHY))
    for troubled in (*failing, *blocked, *_having(Verdict.DEGRADED, locations)):
        if (found := troubled.outcome.finding) and len(locations) > 1:
            cause = found.cause if troubled.verdict.ok else Cause.REGIONAL_FAILURE
            return QuorumDecision(
                chosen, replace(found, cause=cause, description=f"From {troubled.name}: {found.description}")
            )
    return _as_found_by(chosen)


def roll_call(locations: Sequence[LocationRun]) -> str:
    """Such as `It failed from north and south, and passed from east.`"""
    names = {words: [one.name for one in _having(verdict, locations)] for verdict, words in _HOW_IT_WENT.items()}
    first, *others = [f"{words} {listed(names[words])}" for words in names if names[words]]
    return f"It {', '.join([first, *others[:-1]])}{f', and {others[-1]}' if others else ''}."


def _having(verdict: Verdict, locations: Sequence[LocationRun]) -> list[LocationRun]:
    return [one for one in locations if one.verdict == verdict]


def _most_telling(failing: Sequence[LocationRun]) -> LocationRun:
    """A refused password comes first, since the account's backoff counts those. Then the commonest cause."""
    causes = Counter(one.cause for one in failing)
    return max(failing, key=lambda one: (one.cause == Cause.LOGIN_REJECTED, causes[one.cause]))


def _as_found_by(location: LocationRun) -> QuorumDecision:
    return QuorumDecision(location, location.outcome.finding)
