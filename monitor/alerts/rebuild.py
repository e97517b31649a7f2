"""Incidents made again from the history, when `alerts.db` is lost, so that their recoveries are still sent."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import dropwhile, islice, takewhile

from monitor.alerts.incidents import observe
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.shared import points_of_failure
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import CheckState, LastNotice

_MOST_RESULTS = 200  # of a check
_EVER = datetime.fromtimestamp(0, UTC)


def open_check_states(
    home: Home, files: ProjectFiles, waiting: Collection[str], now: datetime
) -> dict[str, CheckState]:
    """`waiting` are the runs that are still in the outbox, and will be counted from there."""
    found = {}
    with History(home.database) as history:
        first_passes = _first_passes(filter(None, map(history.get, waiting)))
        for check, named in files.checks.items():
            counted = (result for result in history.since(check, _EVER) if result.run_id not in waiting)
            failures = _open_failures(counted, first_passes.get(check))
            check_state = CheckState(check=check, flow=named.flow, profile=named.profile)
            for result in reversed(failures):
                check_state = observe(check_state, result, files.policy(check, named), now)
            if incident := check_state.incident:
                if check_state.latest and points_of_failure(check_state.latest, named.profile):
                    incident = incident.model_copy(update={"shared": incident.id})  # as a pager was told it
                told = LastNotice(incident=incident, at=now, presumed=True)
                found[check] = check_state.model_copy(update={"incident": incident, "told": told})
    return found


def _first_passes(results: Iterable[Result]) -> dict[str, datetime]:
    """By check."""
    first: dict[str, datetime] = {}
    for result in results:
        if result.verdict.ok:
            first[result.check] = min(result.started_at, first.get(result.check, result.started_at))
    return first


def _open_failures(newest_first: Iterable[Result], waiting_pass: datetime | None) -> list[Result]:
    """A pass stays in the outbox while its recovery is owed, so the passes after that one have closed nothing."""
    if waiting_pass:
        newest_first = dropwhile(lambda one: one.verdict.ok and one.started_at > waiting_pass, newest_first)
    return list(islice(takewhile(lambda one: one.verdict != Verdict.HEALTHY, newest_first), _MOST_RESULTS))
