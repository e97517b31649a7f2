"""The time that a task has, and how long the page has been calm."""

from monitor.domain import awake
from monitor.domain.page import Page

A_MOMENT = 0.15
_RESTLESS = 2  # seconds after which a page that never stops changing is taken as it is


class Clock:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.deadline = awake.now() + timeout
        self._true_since: dict[str, float] = {}

    def restart(self) -> None:
        self.deadline = awake.now() + self._timeout
        self._true_since.clear()

    def calm(self, page: Page, quiet: float = A_MOMENT, *, about: str = "", holds: bool = True) -> bool:
        """Whether a condition holds on a settled page, or has held for a while on a restless one."""
        if not holds:
            self._true_since.pop(about, None)
            return False
        since = self._true_since.setdefault(about, page.at)
        # What has come true just in time must not fail for want of a moment's calm.
        just_in_time = quiet <= A_MOMENT and page.at >= self.deadline
        return (not page.loading and page.quiet >= quiet) or page.at - since >= quiet + _RESTLESS or just_in_time
