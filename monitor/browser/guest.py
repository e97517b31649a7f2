"""A second window with no cookies, for seeing what a guest gets."""

import contextlib
from collections.abc import Callable

from monitor.browser.bidi import BidiConnection
from monitor.browser.errors import CommandFailed, Unresponsive
from monitor.browser.frames import Focus, PageScripts
from monitor.browser.snapshot import Snapshots
from monitor.browser.window import CleanWindow
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.scrub import Scrubber

_PATIENCE = 8  # seconds
_QUIET = 0.6


def look_as_guest(
    connection: BidiConnection, window: CleanWindow, url: str, scrub: Scrubber, wait: Callable[[float], None]
) -> Page | None:
    """None if no page settled there in time."""
    snapshots, give_up = Snapshots(PageScripts(connection, lambda: _PATIENCE), scrub), awake.now() + _PATIENCE
    with contextlib.suppress(Unresponsive):
        with contextlib.suppress(CommandFailed):  # a guest may be sent on before the page has loaded, or be refused
            connection.call("browsingContext.navigate", _PATIENCE, context=window.context, url=url, wait="interactive")
        while awake.now() < give_up:
            with contextlib.suppress(CommandFailed):
                page = snapshots.take(window.context, Focus([]))
                has_settled = not (page.blank or page.loading or page.signs) and page.quiet >= _QUIET
                if has_settled or any(control.is_password for control in page.controls):
                    return page
            wait(0.1)
    return None
