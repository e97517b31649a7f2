"""A tab is one attempt's use of the browser: a clean cookie jar, its windows, and what happens in them.

A second window with no cookies shows what a guest gets.
"""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urldefrag

from monitor.browser.bidi import BrowserFailed, CommandFailed, Json, Unresponsive
from monitor.browser.console import Console
from monitor.browser.frames import Focus, PageScripts
from monitor.browser.intercepts import BasicAuthResponder, RequestGate, SiteHeaders
from monitor.browser.launch import Browser
from monitor.browser.loads import PageLoads
from monitor.browser.network import Network
from monitor.browser.snapshot import Snapshots
from monitor.browser.window import HELD_IN_PAGE, PAGE_LOAD, SOCKET_DROPS, Authenticator, CleanWindow, Downloads
from monitor.domain import awake
from monitor.domain.page import Block, Page
from monitor.domain.scrub import Scrubber
from monitor.domain.site import DESKTOP, Device, Site
from monitor.domain.traffic import Request
from monitor.domain.url_secrets import without_tokens

_GUEST_LIMIT = 8  # seconds
_GUEST_QUIET = 0.6
_AWAITED_KINDS = ("document", "script", "stylesheet", "fetch", "xhr")
_SOCKET_EVENT = "goog:cdp.Network.webSocket"
_ANSWER_WITHIN = 5  # seconds, for an address that is asked only whether it is there
_LONG_POLL = 2  # seconds after which an open request no longer means that the page is loading
_POLLING = 4  # requests with one line, from which on the page is polling and not loading


class Tab:
    def __init__(
        self,
        browser: Browser,
        site: Site,
        scrub: Scrubber,
        downloads: Path,
        traceparent: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.connection, self.remote, self.scrub = browser.connection, browser.remote, scrub
        self.path_to, self.device, self._proxy = browser.path_to, site.device, site.proxy
        self._origins = (*site.home_origins, *(origin for origin in site.allowed_origins if "*" not in origin))
        self.time_limit: Callable[[], float] = lambda: 20.0  # for the page to answer a command
        self.confirms: Callable[[str], bool] = lambda _: False  # whether to accept a native question
        self.scripts = PageScripts(self.connection, lambda: self.time_limit())
        self.snapshots = Snapshots(self.scripts, scrub)
        self.selectors: dict[str, str] = {}  # the CSS of each locator, which may hold a secret
        self._console = Console(self.connection, scrub)
        self.console, self.errors = self._console.lines, self._console.errors
        self.loads = PageLoads()
        self.opened_at = 0.0  # when a window last came to another document
        self.dialogs: list[str] = []  # native ones since the last action, unscrubbed
        self.file_chooser: Json | None = None  # the last one that a click opened
        self._windows: list[str] = []
        self._blank_pop_ups: set[str] = set()
        self._network = Network(self.connection, scrub, is_window=lambda context: context in self._windows)
        self.log, self.gate = self._network.log, RequestGate(self.connection, self.snapshots)
        self._auth = BasicAuthResponder(self.connection, site)
        self._guests: set[str] = set()  # the windows and frames of other cookie jars
        self._guest_answers = queue.SimpleQueue[tuple[str, int | str]]()  # with the window that got each
        self._changed = threading.Event()
        self._crashed = False
        self._look_took = 0.0
        self._used = False
        self._closed = False
        self._headers: SiteHeaders | None = None
        self.authenticator: Authenticator | None = None
        self.latest = Page()  # what the last look saw
        self._open(browser, site, downloads, traceparent)

    @property
    def window(self) -> str:
        """Returns the newest window that is still open."""
        if not self._windows:
            raise BrowserFailed("the browser's window closed")
        return self._windows[-1]

    @property
    def user(self) -> str:
        """Returns the id of the user context, which is the tab's cookie jar."""
        return self._first.user

    @property
    def is_open(self) -> bool:
        return bool(self._windows) and self.connection.alive

    @property
    def requests(self) -> list[Request]:
        return list(self.log.requests)

    def navigate(self, url: str) -> None:
        self._used = True
        with contextlib.suppress(CommandFailed):  # the request's own record says why
            self.command("browsingContext.navigate", url=url, wait="none")

    def reload(self) -> None:
        """Reloads the page. One that a form was sent to is opened afresh, or the form would be sent again."""
        if any(request.writes for request in [request for request in self.requests if request.top][-1:]):
            return self.navigate(urldefrag(self.latest.raw_url).url)
        with contextlib.suppress(CommandFailed):
            self.command("browsingContext.reload", wait="none")
        return None

    def back(self) -> bool:
        """Says whether there was a page to go back to."""
        history = self.devtools("Page.getNavigationHistory")
        earlier = [entry for entry in history["entries"][: history["currentIndex"]] if entry["url"].startswith("http")]
        if earlier:
            self.devtools("Page.navigateToHistoryEntry", entryId=earlier[-1]["id"])
        return bool(earlier)

    def zoom(self) -> float:
        """Returns the page's scale, since a phone shrinks a page that was not made for it."""
        with contextlib.suppress(CommandFailed):
            if self.device.touch:
                return float(self.devtools("Page.getLayoutMetrics")["cssVisualViewport"]["scale"])
        return 1

    def command(self, method: str, /, **params: object) -> Json:
        """Sends a BiDi command to the newest window."""
        return self.connection.call(method, self.time_limit(), context=self.window, **params)

    def devtools(self, method: str, /, **params: object) -> Json:
        return self.connection.devtools(self.window, method, self.time_limit(), **params)

    def look(self, wanted: Iterable[str] = (), *, all_prose: bool = False) -> Page:
        """Takes a snapshot, which keeps the `wanted` texts and locators however large the page is."""
        if not self._used:
            return Page(url="about:blank", at=awake.now())
        self._changed.clear()
        started = awake.now()
        texts = list(filter(None, wanted))
        selectors = tuple((text, self.selectors[text]) for text in texts if text in self.selectors)
        focus = Focus([text.lower() for text in texts], all_prose, selectors)
        try:
            page = self.snapshots.take(self.window, focus)
        except CommandFailed:  # between two documents
            page = Page(loading=True, at=awake.now())
        finally:
            if self._crashed:
                raise BrowserFailed("the browser's page process crashed")
        self._look_took = awake.now() - started
        dialogs = [
            Block(path=(-1,), order=(10**9,), text=self.scrub(text), raw=text, announced=True, layer=-1)
            for text in self.dialogs
        ]
        self.latest = replace(page, loading=page.loading or self._fetching(), blocks=(*page.blocks, *dialogs))
        return self.latest

    def look_as_guest(self, url: str, *, with_headers: bool = True) -> Page | None:
        """Opens the address in a window with no cookies. Returns None if no page settled there in time."""
        with self._guest_window(self.device) as window:
            window.allow_local_network(self._origins)
            try:
                if self._headers:
                    self._headers.withheld = not with_headers
                return self._settled_page(window.context, url)
            finally:
                if self._headers:
                    self._headers.withheld = False

    def look_in_copy(self, url: str, prepare: Callable[[str], None]) -> Page | None:
        """Opens the address in another window, once `prepare` has been given that window's user context."""
        with self._guest_window(self.device) as window:
            window.allow_local_network(self._origins)
            prepare(window.user)
            return self._settled_page(window.context, url)

    def answer_of(self, url: str) -> int | str:
        """Returns the status that a window with no cookies gets there, or else the browser's error."""
        with self._guest_window(DESKTOP) as window, contextlib.suppress(queue.Empty):
            self.connection.post("browsingContext.navigate", context=window.context, url=url, wait="none")
            while True:
                context, answer = self._guest_answers.get(timeout=_ANSWER_WITHIN)
                if context == window.context:
                    return answer
        return "no answer"

    def leave_file(self) -> None:
        """Goes back to the page from a file that the browser shows by itself, such as a PDF."""
        with contextlib.suppress(CommandFailed):
            if len(self._windows) > 1:
                self.connection.call("browsingContext.close", self.time_limit(), context=self._windows.pop())
            else:
                self.command("browsingContext.traverseHistory", delta=-1)

    def wait(self, seconds: float) -> None:
        """Waits until the page or its traffic changes. A short rest comes first, to leave a busy page time to run."""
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
        if self._closed:
            return
        self._closed = True
        self._auth.stop()
        self.downloads.close()
        self.gate.remove()
        try:
            self._first.discard()
        except (BrowserFailed, CommandFailed, Unresponsive):
            self.connection.close()  # a browser that cannot forget this run must not serve another
        if self._headers:
            self._headers.devtools.close()
        self.connection.on_event = None

    def _open(self, browser: Browser, site: Site, downloads: Path, traceparent: Callable[[], str | None]) -> None:
        try:
            self._first = browser.take_window(site.proxy, site.device)
            self._windows.append(self._first.context)
            self.downloads = Downloads(self.connection, self._first.user, downloads)
            self.connection.on_event = self._on_event
            behaviour = {"type": "allowed", "destinationFolder": str(downloads)}
            self.connection.call("browser.setDownloadBehavior", downloadBehavior=behaviour, userContexts=[self.user])
            self._auth.start()
            self._first.allow_local_network(self._origins)
            if site.headers or site.trace:
                self._headers = SiteHeaders(browser.open_devtools(), site, traceparent)
            if site.passkey:
                self.authenticator = Authenticator(self.connection, self.window)
            # A window that died while it waited is found here, before the run begins.
            self.connection.call("script.evaluate", expression="0", target={"context": self.window}, awaitPromise=False)
        except (CommandFailed, Unresponsive) as error:
            self.connection.close()
            raise BrowserFailed(f"the browser could not open a window ({error})") from None

    @contextlib.contextmanager
    def _guest_window(self, device: Device) -> Iterator[CleanWindow]:
        window = CleanWindow(self.connection, self._proxy, device, guest=True)
        try:
            yield window
        finally:
            with contextlib.suppress(CommandFailed, Unresponsive):
                window.discard()

    def _settled_page(self, guest: str, url: str) -> Page | None:
        snapshots = Snapshots(PageScripts(self.connection, lambda: _GUEST_LIMIT), self.scrub)
        give_up = awake.now() + _GUEST_LIMIT
        with contextlib.suppress(Unresponsive):
            # A guest may be sent on before the page has loaded, or be refused.
            with contextlib.suppress(CommandFailed):
                self.connection.call(
                    "browsingContext.navigate", _GUEST_LIMIT, context=guest, url=url, wait="interactive"
                )
            while awake.now() < give_up:
                with contextlib.suppress(CommandFailed):
                    page = snapshots.take(guest, Focus([]))
                    has_settled = not (page.blank or page.loading or page.signs) and page.quiet >= _GUEST_QUIET
                    if has_settled or any(control.is_password for control in page.controls):
                        return page
                self.wait(0.1)
        return None

    def _fetching(self) -> bool:
        now, recent = awake.now(), self.log.requests[-200:]
        lines = [request.line for request in recent]
        awaited = (request for request in recent if not request.answered and request.kind in _AWAITED_KINDS)
        return any(
            request.top or (now - request.started < _LONG_POLL and lines.count(request.line) < _POLLING)
            for request in awaited
        )

    def _on_event(self, method: str, event: Json) -> None:
        if method == "browsingContext.contextCreated" and event["userContext"] != self._first.user:
            self._guests.add(event["context"])
        if event.get("context", event.get("source", {}).get("context")) in self._guests:
            return self._on_guest_event(method, event)
        if method.startswith("network."):
            self.loads.network_event(method, event, in_window=event["context"] in self._windows)
        match method:
            case "network.beforeRequestSent":
                request = self._network.began(event)
                if event.get("isBlocked"):
                    self.gate.decide(event, request)
            case "network.responseStarted" | "network.responseCompleted":
                self._network.answered(event, complete=method.endswith("Completed"))
            case "network.fetchError":
                self._network.failed(event)
            case "network.authRequired":
                self._auth.challenged(event)
            case "goog:cdp.Fetch.authRequired":
                self._auth.asker_named(event)
            case "goog:cdp.Network.dataReceived":
                return self._network.bodies.received(event)
            case _ if method.startswith(_SOCKET_EVENT):
                self._network.socket_event(method.removeprefix(_SOCKET_EVENT), event["params"])
            case "script.message" if event["channel"] == SOCKET_DROPS:
                self._network.socket_dropped(event["data"]["value"])
            case "script.message" if event["channel"] == PAGE_LOAD:
                return self.loads.reported(event)
            case "script.message" if event["channel"] == HELD_IN_PAGE:
                self.gate.held_in_page(without_tokens(self.scrub(event["data"]["value"])))
            case "browsingContext.historyUpdated" | "browsingContext.fragmentNavigated" if self.gate.hold:
                self.gate.hold.moved_to(self.scrub(event["url"]))
            case "goog:cdp.WebAuthn.credentialAsserted" if self.authenticator:
                self.authenticator.note_use()
            case "goog:cdp.Inspector.targetCrashed":
                self._crashed = True
                self.connection.close()
            case "browsingContext.contextCreated" if not event["parent"] and event["context"] not in self._windows:
                self._windows.append(event["context"])
                self._blank_pop_ups.add(event["context"])
            case "browsingContext.navigationCommitted" if event["context"] in self._windows:
                self.opened_at = awake.now()
                self.loads.committed(event)
                if self.gate.hold and self.gate.hold.address and event["url"].startswith("http"):
                    self.gate.hold.end()  # the link has opened its page, perhaps in a window of its own
                if event["context"] in self._blank_pop_ups:
                    self._pop_up_loaded(event["context"], event["url"])
            case "browsingContext.contextDestroyed" if event["context"] in self._windows:
                self._windows.remove(event["context"])
                self.opened_at = awake.now()
            case "browsingContext.userPromptOpened":
                self._answer_dialog(event)
            case "browsingContext.downloadWillBegin":
                self.downloads.began(event)
            case "browsingContext.downloadEnd":
                self.downloads.ended(event)
            case "input.fileDialogOpened" if "element" in event:
                self.file_chooser = {"context": event["context"], "element": {"sharedId": event["element"]["sharedId"]}}
            case "log.entryAdded":
                return self._console.entry_added(event, in_window=event["source"].get("context") in self._windows)
            case "script.realmCreated":
                return self._console.realm_created(event)
            case "goog:cdp.Runtime.consoleAPICalled":
                return self._console.called(event)
            case "goog:cdp.Runtime.exceptionThrown":
                return self._console.thrown(event)
        return self._changed.set()

    def _pop_up_loaded(self, context: str, url: str) -> None:
        if url != "about:blank":
            self._blank_pop_ups.remove(context)
        # On a thread of its own, since this one brings the answers.
        threading.Thread(target=self._announce_scripts_again, args=[context], daemon=True).start()

    def _announce_scripts_again(self, context: str) -> None:
        """Has the browser name a pop-up's script context again. Until then, the driver answers no command for it.

        One with its opener's origin keeps the context of its blank first page, while the driver waits for a new one.
        """
        with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
            self.connection.devtools(context, "Runtime.disable")
            self.connection.devtools(context, "Runtime.enable")

    def _on_guest_event(self, method: str, event: Json) -> None:
        """Keeps a guest's page from being left waiting. What it does is no evidence."""
        if method in ("network.responseStarted", "network.fetchError"):
            self._guest_answers.put((event["context"], event.get("errorText") or event["response"]["status"]))
        if method == "network.authRequired":
            self._auth.challenged(event)
        elif method == "network.beforeRequestSent" and event.get("isBlocked"):
            self.gate.decide(event, None)
        elif method == "browsingContext.userPromptOpened":
            self.connection.post("browsingContext.handleUserPrompt", context=event["context"], accept=False)

    def _answer_dialog(self, event: Json) -> None:
        accept = event["type"] in ("alert", "beforeunload") or self.confirms(event["message"])
        if event["message"]:
            self.dialogs.append(event["message"])
        self.connection.post("browsingContext.handleUserPrompt", context=event["context"], accept=accept)
