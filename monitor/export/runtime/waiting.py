"""Waiting for the page."""

import time
from collections.abc import Callable
from typing import TypeVar

from selenium.common import WebDriverException

from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.network import check_requests
from monitor.export.runtime.reading import state

T = TypeVar("T")
POLL = 0.1  # seconds
LONGEST_SETTLE = 1.5  # seconds
STILL_LOOKS = 3  # in a row


def wait(page: Chrome, condition: Callable[[], T | None], complaint: Callable[[], str], steady: float = 0) -> T:
    """What `condition` gives, once it has held for `steady` seconds and the last action's requests are answered."""
    since = None
    deadline = time.monotonic() + page.timeout + steady
    while True:
        now = time.monotonic()
        try:
            waiting = check_requests(page)
            found = condition()
        except WebDriverException:  # the page changed while it was being read
            found = waiting = None
        since = (since or now) if found and not waiting else None
        if found and since and now - since >= steady:
            return found
        if now > deadline:
            raise AssertionError(complaint() + (f"; {waiting} got no answer" if waiting else ""))
        time.sleep(POLL)


def settle(page: Chrome) -> None:
    """Waits for the page to stop changing, though not for long: some never do."""
    states, give_up = [], time.monotonic() + min(LONGEST_SETTLE, page.timeout)

    def is_still() -> bool:
        states.append(state(page))
        return states[-STILL_LOOKS:].count(states[-1]) == STILL_LOOKS or time.monotonic() > give_up

    wait(page, is_still, lambda: "the page does not settle")
