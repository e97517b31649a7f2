"""A watcher that has just started knows only that there was a destination, not which. Its notices wait for it."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, timedelta

from monitor.alerts.project_files import CheckRef, ProjectFiles
from monitor.alerts.routing import Route
from monitor.store.events import Event
from monitor.store.incidents import CheckState

log = logging.getLogger(__name__)

_DOUBT = timedelta(days=1)  # after the last day with a destination, for which a notice is not settled without it


def note(check_state: CheckState, files: ProjectFiles, today: date) -> CheckState:
    """Remembers that the check has destinations today, and whether the settings name any."""
    named = CheckRef(check_state.flow, check_state.profile)
    if check_state.routed_on != today and files.alerts(named).has_destination:
        check_state = check_state.model_copy(update={"routed_on": today})
    day = today if files.settings.alerts.has_destination else None
    if check_state.settings_routed_on != day and not files.settings_are_unknown:
        check_state = check_state.model_copy(update={"settings_routed_on": day})
    return check_state


def doubting(route: Route, event: Event, about: Collection[CheckState], files: ProjectFiles, today: date) -> Route:
    """`about` are the checks that the event concerns."""
    is_untold = not event.delivered & {one.key for one in route.destinations}
    if route.by_default and _any_recent((one.routed_on for one in about), today):
        if is_untold:
            log.error("the destinations have gone from the project's files, so a notice is printed and stays owed")
        return replace(route, in_doubt=True)
    if files.settings_are_unknown and _any_recent((one.settings_routed_on for one in about), today):
        if is_untold:
            log.error("synthmon.yaml no longer gives its destinations, so a notice goes to the others and stays owed")
        return replace(route, incomplete=True)
    return route


def _any_recent(days: Iterable[date | None], today: date) -> bool:
    return any(day and today - day <= _DOUBT for day in days)
