"""One run's use of the session that its account's checks share."""

from itertools import takewhile

from monitor.config.project import Check
from monitor.domain.attempt import Outcome
from monitor.domain.session import Session
from monitor.domain.site import Site
from monitor.domain.steps import Goto, Login
from monitor.runner.bookkeeping import Bookkeeping
from monitor.store.home import Home
from monitor.store.sessions import SessionFile


class SharedSession:
    def __init__(self, check: Check, site: Site, home: Home, books: Bookkeeping) -> None:
        self._check, self._books = check, books
        self._file = SessionFile(home, site) if _takes_part(check, site) else None
        self.stored: Session | None = None
        with books.at_best(check.name):
            self.stored = self._file.read() if self._file else None

    @property
    def is_on(self) -> bool:
        return self._file is not None

    def keep(self, outcome: Outcome) -> None:
        with self._books.at_best(self._check.name):
            if self._file and outcome.session:
                self._file.write(outcome.session)
            elif self._file and outcome.session_ended:
                self._file.remove()


def _takes_part(check: Check, site: Site) -> bool:
    """What a flow has done as a guest, such as filling a basket, would be lost under another's cookies."""
    in_browser = [step for step in check.flow.steps if step.needs_browser]
    before = list(takewhile(lambda step: not isinstance(step, Login), in_browser))
    starts_by_signing_in = len(before) < len(in_browser) and all(isinstance(step, Goto) for step in before)
    return bool(site.reuse and site.account_name is not None and check.flow.session and starts_by_signing_in)
