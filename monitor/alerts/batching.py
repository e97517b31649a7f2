"""Which of a target's pending notifications share its next notice."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from monitor.alerts.context import Context
from monitor.alerts.wording import cause_of, headline_of
from monitor.store.incidents import CheckState, Notification, Reason

GROUP_WAIT = timedelta(seconds=30)
MOST_AT_ONCE = 5  # more notices than this become one digest


@dataclass(frozen=True)
class Batch:
    notifications: list[Notification]
    is_digest: bool = False


def next_batch(context: Context, queue: list[Notification]) -> Batch | None:
    """None while it is worth waiting for more of a site's checks to fail or to recover."""
    groups, checks = _groups(context, queue), context.state.checks.values()
    sites = {one.profile: one.site for one in checks if one.site}  # for checks that have yet to run
    sizes: Counter[str | None] = Counter(one.site or sites.get(one.profile, one.profile) for one in checks)
    sizes[None] = sum(one.schedule is not None for one in checks)  # these go overdue together

    def is_ready(group: list[Notification]) -> bool:
        first, about = group[0], group[0].about
        if not context.patient or not isinstance(about, CheckState):
            return True
        is_complete = sum(len(_names(context, one)) for one in group) >= sizes[_site(first)]
        since = about.heard_at if first.reason == Reason.OPENED and not about.overdue else None  # it may have waited
        return is_complete or abs(context.now - (since or first.at)) >= GROUP_WAIT

    while groups and not is_ready(groups[-1]):  # one that is ready takes those before it along, to keep the order
        groups.pop()
    if len(groups) > MOST_AT_ONCE:
        return Batch(queue, is_digest=True)
    return Batch(groups[0]) if groups else None


def _groups(context: Context, queue: list[Notification]) -> list[list[Notification]]:
    groups: list[list[Notification]] = []
    newest_alike: dict[object, int] = {}
    newest_about: dict[str, int] = {}
    for one in queue:
        names = _names(context, one)
        is_shared_end = one.until is not None and len(names) > 1
        kind = one.incident if is_shared_end else (one.reason, headline_of(one), cause_of(one), _site(one))
        # Joining an older group must not put a check's news ahead of its own earlier news.
        if newest_alike.get(kind, -1) <= max(newest_about.get(name, -1) for name in names):
            newest_alike[kind] = len(groups)
            groups.append([])
        groups[newest_alike[kind]].append(one)
        newest_about |= dict.fromkeys(names, newest_alike[kind])
    return groups


def _names(context: Context, one: Notification) -> list[str]:
    incident = context.state.incidents[one.incident]
    return [incident.fault.key] if incident.fault else list(incident.checks)


def _site(one: Notification) -> str | None:
    """None when the site has no part in it."""
    about = one.about
    return about.site or about.profile if isinstance(about, CheckState) and not about.overdue else None
