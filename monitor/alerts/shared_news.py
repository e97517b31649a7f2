"""What a destination is told of a shared incident: each thing once, with the checks that it concerns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from monitor.alerts.notice import MOST_LISTED, one_line
from monitor.alerts.summary import GRAVEST_FIRST, RECOVERED, summary_of
from monitor.store.events import Event, Reason
from monitor.store.incidents import CheckState, LastHeadline, SharedIncident
from monitor.store.ledger import LedgerContents


def is_old_news(ledger: LedgerContents, event: Event, destination: str) -> bool:
    shared = ledger.shared.get(event.shared.id) if event.shared else None
    if not shared or len(shared.checks) == 1 or not (heard := shared.heard.get(destination)):
        return False
    if event.reason == Reason.RECOVERED:
        return heard.headline == RECOVERED
    if event.reason == Reason.REMINDER:  # each check's falls due at its own time, and one of them speaks for all
        return isinstance(event.about, CheckState) and event.about.told is not None and heard.at > event.about.told.at
    is_graver = GRAVEST_FIRST.index(summary_of(event).headline) < GRAVEST_FIRST.index(heard.headline)
    return heard.headline == RECOVERED or not is_graver


def note_heard(ledger: LedgerContents, event: Event, destination: str) -> None:
    if event.shared and (shared := ledger.shared.get(event.shared.id)):
        headline, before = summary_of(event).headline, shared.heard.get(destination)
        if before and headline != RECOVERED and len(shared.checks) > 1:
            headline = min(headline, before.headline, key=GRAVEST_FIRST.index)
        heard = shared.heard | {destination: LastHeadline(headline=headline, at=event.at)}
        ledger.shared[event.shared.id] = shared.model_copy(update={"heard": heard})


@dataclass(frozen=True)
class SharedIncidentNews:
    """A shared incident's checks, as they stand when a notice is written."""

    shared: SharedIncident
    check_states: Mapping[str, CheckState]

    def while_open(self) -> list[str | None]:
        shared = self.shared
        where = f"cannot reach {shared.origin}" if shared.origin else "fail in the same account's login"
        exposed = (
            one.check
            for one in self.check_states.values()
            if one.check not in shared.checks and {one.account, one.site} & {*shared.points_of_failure}
        )
        return [
            _listed(f"These {len(shared.checks)} checks {where}", shared.checks) if len(shared.checks) > 1 else None,
            _listed("If these fail the same way, they join this incident with no further notice", exposed),
        ]

    def headline_when_over(self) -> str:
        return f"{self.shared.origin} can be reached again." if self.shared.origin else "Signing in works again."

    @staticmethod
    def when_over(recovered: Iterable[CheckState]) -> list[str | None]:
        groups: dict[str, list[str]] = {"Passing again": [], "Not run since": [], "Failing for a cause of its own": []}
        passing, unproven, failing = groups.values()
        for one in recovered:
            (failing if one.failing_since else unproven if one.failures else passing).append(one.check)
        return [_listed(label, checks) for label, checks in groups.items()]


def rolls_of(ledger: LedgerContents, events: Iterable[Event]) -> list[SharedIncidentNews]:
    ids = dict.fromkeys(event.shared.id for event in events if event.shared)
    return [SharedIncidentNews(ledger.shared[id], ledger.check_states) for id in ids if id in ledger.shared]


def _listed(label: str, checks: Iterable[str]) -> str | None:
    names = [one_line(check, 200) for check in checks]
    rest = [f"and {len(names) - MOST_LISTED} more"] if len(names) > MOST_LISTED else []
    return (
        "\n".join([one_line(f"{label}:", 300), *(f"- {name}" for name in names[:MOST_LISTED] + rest)])
        if names
        else None
    )
