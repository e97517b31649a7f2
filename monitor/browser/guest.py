"""Shows what a visitor with another cookie jar gets. What happens in that window is no evidence."""

import contextlib
import queue
import time

from monitor.browser.devtools import BROWSER, CommandFailed, Json, Unresponsive
from monitor.browser.frames import Focus, PageScripts
from monitor.browser.intercepts import BasicAuthResponder
from monitor.browser.snapshot import Snapshots
from monitor.browser.targets import THE_BROWSER, Target
from monitor.browser.window import CleanWindow
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.scrub import Scrubber

_SETTLE_WITHIN = 8  # seconds
_QUIET = 0.6
_ANSWER_WITHIN = 5  # seconds, for an address that is asked only whether it is there


class Guest:
    def __init__(self, window: CleanWindow, auth: BasicAuthResponder) -> None:
        self.window, self._auth = window, auth
        self._context, self._connection = window.context, window.context.connection
        self._answers = queue.SimpleQueue[int | str]()
        self._context.on_event = self._on_event
        # The switch for events is the whole browser's, so leaving it out would hide the tab's own downloads.
        no_files = {"behavior": "deny", "browserContextId": self._context.id, "eventsEnabled": True}
        self._connection.post(BROWSER, "Browser.setDownloadBehavior", **no_files)
        if auth.is_needed:
            self._context.intercept(challenges=True)

    def settled_page(self, url: str, scrub: Scrubber) -> Page | None:
        """Opens the address. Returns None if no page settled there in time."""
        snapshots = Snapshots(PageScripts(self._context, lambda: _SETTLE_WITHIN), scrub)
        give_up = awake.now() + _SETTLE_WITHIN
        with contextlib.suppress(Unresponsive):
            with contextlib.suppress(CommandFailed):
                self._connection.call(self.window.target.session, "Page.navigate", _SETTLE_WITHIN, url=url)
            while awake.now() < give_up:
                with contextlib.suppress(CommandFailed):
                    page = snapshots.take(self.window.target, Focus([]))
                    has_settled = not (page.blank or page.signs) and page.quiet >= _QUIET
                    if not page.loading and (has_settled or any(control.is_password for control in page.controls)):
                        return page
                time.sleep(0.1)
        return None

    def answer_of(self, url: str) -> int | str:
        """Returns the first status that the address gives, or else the browser's error."""
        self._connection.post(self.window.target.session, "Page.navigate", url=url)
        with contextlib.suppress(queue.Empty):
            return self._answers.get(timeout=_ANSWER_WITHIN)
        return "no answer"

    def close(self) -> None:
        with contextlib.suppress(CommandFailed, Unresponsive):
            self._context.dispose()

    def _on_event(self, target: Target, method: str, event: Json) -> None:
        """Keeps the page from being left waiting."""
        match method:
            case "Network.requestWillBeSent" if "redirectResponse" in event:
                self._answers.put(event["redirectResponse"]["status"])
            case "Network.responseReceived":
                self._answers.put(event["response"]["status"])
            case "Network.loadingFailed":
                self._answers.put(event["errorText"])
            case "Fetch.requestPaused" if target is not THE_BROWSER:
                self._connection.post(target.session, "Fetch.continueRequest", requestId=event["requestId"])
            case "Fetch.authRequired":
                self._auth.answer(target.session, event)
            case "Page.javascriptDialogOpening":
                self._connection.post(target.session, "Page.handleJavaScriptDialog", accept=False)
