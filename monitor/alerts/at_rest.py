"""Checks for which the passing of time changes nothing yet, so that a pass need not look at thousands of them."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, time, timedelta

from monitor.alerts.incidents import overdue_after, turn_owed
from monitor.alerts.policy import AlertPolicy
from monitor.store.incidents import CheckState


class AtRest:
    """Start a new one when the project's files change."""

    def __init__(self) -> None:
        self._resting: dict[str, tuple[CheckState, datetime]] = {}  # with the time to look again

    def others(
        self, check_states: Mapping[str, CheckState], backoffs: Mapping[str, datetime], now: datetime
    ) -> Iterator[CheckState]:
        for check, check_state in check_states.items():
            rest = self._resting.get(check)
            if not rest or rest[0] is not check_state or now >= rest[1] or check in backoffs:
                yield check_state

    def note(self, check_state: CheckState | None, policy: AlertPolicy, now: datetime) -> None:
        """For one that has just been looked at."""
        if not check_state or not policy.active:
            return
        is_in_trouble = check_state.incident or check_state.told or check_state.backoff_until
        if is_in_trouble:
            return
        tomorrow = datetime.combine(now.date() + timedelta(days=1), time(), UTC)  # for its `routed_on`
        turn = turn_owed(check_state, policy)
        self._resting[check_state.check] = check_state, min(overdue_after(turn, policy), tomorrow) if turn else tomorrow
