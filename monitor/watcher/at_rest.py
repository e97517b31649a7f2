"""Checks for which the passing of time changes nothing yet, so that a pass need not look at thousands of them."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, time, timedelta

from monitor.store.incidents import Standing
from monitor.watcher.incidents import overdue_after, turn_owed
from monitor.watcher.rules import Rules


class AtRest:
    """Start a new one when the project's files change."""

    def __init__(self) -> None:
        self._resting: dict[str, tuple[Standing, datetime]] = {}  # with the time to look again

    def others(
        self, standings: Mapping[str, Standing], backoffs: Mapping[str, datetime], now: datetime
    ) -> Iterator[Standing]:
        for check, standing in standings.items():
            rest = self._resting.get(check)
            if not rest or rest[0] is not standing or now >= rest[1] or check in backoffs:
                yield standing

    def note(self, standing: Standing | None, rules: Rules, now: datetime) -> None:
        """For one that has just been looked at."""
        if not standing or standing.incident or standing.told or standing.backoff_until or not rules.active:
            return
        tomorrow = datetime.combine(now.date() + timedelta(days=1), time(), UTC)  # for its `routed_on`
        turn = turn_owed(standing, rules)
        self._resting[standing.check] = standing, min(overdue_after(turn, rules), tomorrow) if turn else tomorrow
