"""One attempt's use of the browser: a clean cookie jar, its windows, and what happens in them."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from monitor.browser.bidi import Connection, Json
from monitor.browser.errors import BrowserFailed, CommandFailed, Unresponsive
from monitor.browser.frames import Focus, PageScripts
from monitor.browser.headers import add_headers
from monitor.browser.launch import Browser
from monitor.browser.network import Network
from monitor.browser.snapshot import Snapshots
from monitor.browser.window import discard
from monitor.domain.page import Block, Page
from monitor.domain.scrub import Scrubber
from monitor.domain.site import Site
from monitor.domain.text import excerpt
from monitor.domain.traffic import Request

_MAX_CONSOLE_LINES = 1000
_AWAITED_KINDS = ("document", "script", "stylesheet", "fetch", "xhr")
_LONG_POLL = 2  # seconds after which an open request no longer means that the page is loading


class Tab:
    def __init__(self, browser: Browser, site: Site, scrub: Scrubber, downloads: Path) -> None:
        self.connection, self.remote, self.scrub = browser.connection, browser.remote, scrub
        self.patience: Callable[[], float] = lambda: 20.0  # how long the page may take to answer a command
        self.confirms: Callable[[str], bool] = lambda _: False  # whether to accept a native question
        self.scripts = PageScripts(self.connection, lambda: self.patience())
        self.snapshots = Snapshots(self.scripts, scrub)
        self.console: list[Json] = []
        self.dialogs: list[str] = []  # native ones since the last action, unscrubbed
        self.downloads: list[Path] = []
        self.file_chooser: Json | None = None  # the last one that a click opened
        self._windows: list[str] = []
        self._network = Network(self.connection, site, scrub, is_window=lambda context: context in self._windows)
        self._changed = threading.Event()
        self._crashed = False
        self._look_took = 0.0
        self._used = False
        self._devtools: Connection | None = None
        self.latest = Page()  # what the last look saw
        self._open(browser, site, downloads)

    @property
    def window(self) -> str:
        """The newest window that is still open."""
        if not self._windows:
            raise BrowserFailed("the browser's window closed")
        return self._windows[-1]

    @property
    def requests(self) -> list[Request]:
        return list(self._network.requests)

    def navigate(self, url: str) -> None:
        self._used = True
        with contextlib.suppress(CommandFailed):  # the request's own record says why
            self.connection.call("browsingContext.navigate", self.patience(), context=self.window, url=url, wait="none")

    def look(self, wanted: Iterable[str] = (), *, all_prose: bool = False) -> Page:
        """`wanted` texts are kept in the snapshot however large the page is."""
        if not self._used:
            return Page(url="about:blank", at=time.monotonic())
        self._changed.clear()
        started = time.monotonic()
        try:
            page = self.snapshots.take(self.window, Focus([text.lower() for text in wanted if text], all_prose))
        except CommandFailed:  # between two documents
            page = Page(loading=True, at=time.monotonic())
        finally:
            if self._crashed:
                raise BrowserFailed("the browser's page process crashed")
        self._look_took = time.monotonic() - started
        dialogs = [
            Block(path=(-1,), order=(10**9,), text=self.scrub(text), raw=text, announced=True, layer=-1)
            for text in self.dialogs
        ]
        self.latest = replace(page, loading=page.loading or self._fetching(), blocks=(*page.blocks, *dialogs))
        return self.latest

    def wait(self, seconds: float) -> None:
        """Return when the page or its traffic changes. The short rest first leaves a busy page time to run."""
        rest = min(self._look_took, seconds, 0.3)
        threading.Event().wait(rest)
        self._changed.wait(seconds - rest)

    def browser_answers(self) -> bool:
        """Tells a frozen page from a frozen browser."""
        try:
            return bool(self.connection.call("browser.getUserContexts", 3))
        except (BrowserFailed, CommandFailed, Unresponsive):
            return False

    def close(self) -> None:
        self._network.release()
        try:
            discard(self.connection, self._first)
        except (BrowserFailed, CommandFailed, Unresponsive):
            self.connection.close()  # a browser that cannot forget this run must not serve another
        if self._devtools:
            self._devtools.close()
        self.connection.on_event = None

    def _open(self, browser: Browser, site: Site, downloads: Path) -> None:
        try:
            self._first = browser.take_window()
            self._windows.append(self._first.context)
            self.connection.on_event = self._on_event
            behaviour = {"type": "allowed", "destinationFolder": str(downloads)}
            self.connection.call(
                "browser.setDownloadBehavior", downloadBehavior=behaviour, userContexts=[self._first.user]
            )
            self._network.intercept()
            if site.headers:
                self._devtools = browser.open_devtools()
                add_headers(self._devtools, site)
            # A window that died while it waited is found here, before the run begins.
            self.connection.call("script.evaluate", expression="0", target={"context": self.window}, awaitPromise=False)
        except (CommandFailed, Unresponsive) as error:
            self.connection.close()
            raise BrowserFailed(f"the browser could not open a window ({error})") from None

    def _fetching(self) -> bool:
        now, recent = time.monotonic(), self.requests[-200:]
        lines = [request.line for request in recent]
        return any(
            not request.answered
            and request.kind in _AWAITED_KINDS
            and (request.top or (now - request.started < _LONG_POLL and lines.count(request.line) < 4))
            for request in recent
        )

    def _on_event(self, method: str, event: Json) -> None:
        match method:
            case "network.beforeRequestSent":
                self._network.began(event)
            case "network.responseStarted" | "network.responseCompleted":
                self._network.answered(event, complete=method.endswith("Completed"))
            case "network.fetchError":
                self._network.failed(event)
            case "network.authRequired":
                self._network.challenged(event)
            case "goog:cdp.Network.webSocketFrameSent":
                self._network.socket_sent(event)
            case "goog:cdp.Inspector.targetCrashed":
                self._crashed = True
                self.connection.close()
            case "browsingContext.contextCreated" if not event["parent"] and event["context"] not in self._windows:
                self._windows.append(event["context"])
            case "browsingContext.contextDestroyed" if event["context"] in self._windows:
                self._windows.remove(event["context"])
            case "browsingContext.userPromptOpened":
                self._answer_dialog(event)
            case "browsingContext.downloadEnd" if event["status"] == "complete" and event.get("filepath"):
                self.downloads.append(Path(event["filepath"]))
            case "input.fileDialogOpened" if "element" in event:
                self.file_chooser = {"context": event["context"], "element": {"sharedId": event["element"]["sharedId"]}}
            case "log.entryAdded":
                self.console.append({"level": event["level"], "text": excerpt(self.scrub(event["text"] or ""), 2000)})
                del self.console[:-_MAX_CONSOLE_LINES]
                return
        self._changed.set()

    def _answer_dialog(self, event: Json) -> None:
        accept = event["type"] in ("alert", "beforeunload") or self.confirms(event["message"])
        if event["message"]:
            self.dialogs.append(event["message"])
        self.connection.post("browsingContext.handleUserPrompt", context=event["context"], accept=accept)
