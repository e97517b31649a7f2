"""A tab is one attempt's use of the browser: a clean cookie jar, its windows, and what happens in them."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urldefrag

from monitor.browser.console import Console
from monitor.browser.devtools import BROWSER, BrowserFailed, CommandFailed, Json, Unresponsive
from monitor.browser.frames import Element, Focus, PageScripts
from monitor.browser.guest import Guest
from monitor.browser.intercepts import BasicAuthResponder, RequestGate, SiteHeaders
from monitor.browser.launch import Browser
from monitor.browser.loads import PageLoads
from monitor.browser.network import Network
from monitor.browser.snapshot import Snapshots
from monitor.browser.targets import THE_BROWSER, Target
from monitor.browser.window import HELD_IN_PAGE, PAGE_LOAD, SOCKET_DROPS, Authenticator, CleanWindow, Downloads
from monitor.domain import awake
from monitor.domain.page import Block, Page
from monitor.domain.scrub import Scrubber
from monitor.domain.site import DESKTOP, Device, Site
from monitor.domain.traffic import Request
from monitor.domain.url_secrets import without_tokens

_AWAITED_KINDS = ("document", "script", "stylesheet", "fetch", "xhr")
# These change nothing that a look or a rule would see, or come too often to look at each.
_WAKE_NOBODY = ("Network.dataReceived", "Network.requestWillBeSentExtraInfo", "Network.policyUpdated")
_SHORTEST_REST, _LONGEST_REST = 0.04, 0.3  # seconds between looks; a streamed reply changes with every word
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
        self.selectors: dict[str, str] = {}  # the CSS of each locator, which may hold a secret
        self._console = Console(self.connection, scrub)
        self.console, self.errors = self._console.lines, self._console.errors
        self.loads = PageLoads()
        self.opened_at = 0.0  # when a window last came to another document
        self.dialogs: list[str] = []  # native ones since the last action, unscrubbed
        self.file_chooser: Element | None = None  # the input of the last one that a click opened
        self._new_window = browser.new_window
        self._auth = BasicAuthResponder(self.connection, site)
        self._headers = SiteHeaders(self.connection, site, traceparent)
        self._changed = threading.Event()
        self._arrived = threading.Event()  # a window's navigation has ended, well or badly
        self._crashed = False
        self._look_took = 0.0
        self._used = False
        self._closed = False
        self.authenticator: Authenticator | None = None
        self.latest = Page()  # what the last look saw
        try:
            self._open(browser.take_window(site.proxy, site.device), site, downloads)
        except (CommandFailed, Unresponsive) as error:
            self.connection.close()
            raise BrowserFailed(f"the browser could not open a window ({error})") from None

    @property
    def window(self) -> Target:
        """Returns the newest window that is still open."""
        if not (newest := self.context.windows[-1:]):
            raise BrowserFailed("the browser's window closed")
        return newest[0]

    @property
    def is_open(self) -> bool:
        return bool(self.context.windows) and self.connection.alive

    @property
    def requests(self) -> list[Request]:
        return list(self.log.requests)

    def navigate(self, url: str) -> None:
        self._used = True
        with contextlib.suppress(CommandFailed):  # the request's own record says why
            self.command("Page.navigate", url=url)

    def reload(self) -> None:
        """Reloads the page. One that a form was sent to is opened afresh, or the form would be sent again."""
        if any(request.writes for request in [request for request in self.requests if request.top][-1:]):
            return self.navigate(urldefrag(self.latest.raw_url).url)
        self._arrived.clear()
        with contextlib.suppress(CommandFailed):
            self.command("Page.reload")
            give_up = awake.now() + self.time_limit()
            while self.is_open and not self._arrived.wait(0.1):  # or the next look could still see the old page
                if awake.now() >= give_up:
                    raise Unresponsive("Page.reload")
        return None

    def back(self) -> bool:
        """Says whether there was a page to go back to."""
        history = self.command("Page.getNavigationHistory")
        earlier = [entry for entry in history["entries"][: history["currentIndex"]] if entry["url"].startswith("http")]
        if earlier:
            self.command("Page.navigateToHistoryEntry", entryId=earlier[-1]["id"])
        return bool(earlier)

    def zoom(self) -> float:
        """Returns the page's scale, since a phone shrinks a page that was not made for it."""
        with contextlib.suppress(CommandFailed):
            if self.device.touch:
                return float(self.command("Page.getLayoutMetrics")["cssVisualViewport"]["scale"])
        return 1

    def command(self, method: str, /, **params: object) -> Json:
        """Sends a command to the newest window."""
        return self.connection.call(self.window.session, method, self.time_limit(), **params)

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
        self._headers.withheld = not with_headers
        try:
            return self.look_in_copy(url, lambda _: None)
        finally:
            self._headers.withheld = False

    def look_in_copy(self, url: str, prepare: Callable[[CleanWindow], None]) -> Page | None:
        """Opens the address in another window, once `prepare` has been given that window."""
        with self._guest(self.device) as guest:
            guest.window.allow_local_network(self._origins)
            prepare(guest.window)
            return guest.settled_page(url, self.scrub)

    def answer_of(self, url: str) -> int | str:
        """Returns the status that a window with no cookies gets there, or else the browser's error."""
        with self._guest(DESKTOP) as guest:
            return guest.answer_of(url)

    def leave_file(self) -> None:
        """Goes back to the page from a file that the browser shows by itself, such as a PDF."""
        with contextlib.suppress(CommandFailed):
            if len(self.context.windows) > 1:
                self.connection.call(BROWSER, "Target.closeTarget", targetId=self.context.windows.pop().id)
            else:
                self.back()

    def wait(self, seconds: float) -> None:
        """Waits until the page or its traffic changes. A short rest comes first, to leave a busy page time to run."""
        rest = min(max(self._look_took, _SHORTEST_REST), _LONGEST_REST, seconds)
        threading.Event().wait(rest)
        self._changed.wait(seconds - rest)

    def browser_answers(self) -> bool:
        """Tells a frozen page from a frozen browser."""
        try:
            return bool(self.connection.call(BROWSER, "Target.getBrowserContexts", 3))
        except (BrowserFailed, CommandFailed, Unresponsive):
            return False

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.downloads.close()
        try:
            self.context.dispose()
        except (BrowserFailed, CommandFailed, Unresponsive):
            self.connection.close()  # a browser that cannot forget this run must not serve another
        self._headers.stop()

    def _open(self, window: CleanWindow, site: Site, downloads: Path) -> None:
        self.context = window.context
        self.scripts = PageScripts(self.context, lambda: self.time_limit())
        self.snapshots = Snapshots(self.scripts, self.scrub)
        self._network = Network(self.connection, self.scrub, is_window=self.context.has_window)
        self.log = self._network.log
        self.gate = RequestGate(self.context, self.scripts, self.snapshots, for_auth=self._auth.is_needed)
        self.downloads = Downloads(self.context, downloads)
        self.context.on_event = self._on_event
        if self._auth.is_needed:
            self.context.intercept(challenges=True)
        window.allow_local_network(self._origins)
        self._headers.start()
        if site.passkey:
            self.authenticator = Authenticator(self.connection, self.window)
        # A window that died while it waited is found here, before the run begins.
        window.command("Runtime.evaluate", expression="0")

    def _guest(self, device: Device) -> contextlib.closing[Guest]:
        return contextlib.closing(Guest(self._new_window(self._proxy, device), self._auth))

    def _fetching(self) -> bool:
        now, recent = awake.now(), self.log.requests[-200:]
        lines = [request.line for request in recent]
        awaited = (request for request in recent if not request.answered and request.kind in _AWAITED_KINDS)
        return any(
            request.top or (now - request.started < _LONG_POLL and lines.count(request.line) < _POLLING)
            for request in awaited
        )

    def _on_event(self, target: Target, method: str, event: Json) -> None:
        if method.startswith("Network."):
            self._network.on_event(target.session, method, event)
            self.loads.network_event(method, event, in_window=self.context.has_window(event.get("frameId")))
        match method:
            case "Fetch.requestPaused" if target is THE_BROWSER:
                self._headers.add_to(event)
            case "Fetch.requestPaused" if target.kind == "service_worker":  # filling its cache is no control's doing
                self.gate.decide(target.session, event, None)
            case "Fetch.requestPaused":
                self.gate.decide(target.session, event, self._network.paused(event))
            case "Fetch.authRequired":
                self._auth.answer(target.session, event)
            case "Runtime.bindingCalled":
                return self._reported(target, event)
            case "Runtime.consoleAPICalled":
                return self._console.called(target.session, event, in_window=_is_from_window(target, event))
            case "Runtime.exceptionThrown":
                details = event["exceptionDetails"]
                return self._console.thrown(target.session, details, in_window=_is_from_window(target, details))
            case "Page.frameNavigated":
                self._navigated(target, event["frame"])
            case "Page.frameDetached" if event["reason"] == "remove":
                self._network.sender_gone(frame=event["frameId"])
            case "Page.frameStoppedLoading" if target.kind == "page" and event["frameId"] == target.id:
                self._arrived.set()
            case "Page.navigatedWithinDocument" if self.gate.hold:
                self.gate.hold.moved_to(self.scrub(event["url"]))
            case "Page.javascriptDialogOpening":
                self._answer_dialog(target, event)
            case "Page.fileChooserOpened" if "backendNodeId" in event:
                self.file_chooser = Element(target, event["backendNodeId"])
            case "Browser.downloadWillBegin":
                self.downloads.began(event)
            case "Browser.downloadProgress":
                self.downloads.progressed(event)
            case "WebAuthn.credentialAsserted" if self.authenticator:
                self.authenticator.note_use()
            case "Inspector.targetCrashed" if target.has_documents:  # a worker that ends is said to have crashed
                self._crashed = True
                self.connection.close()
            case "Target.detachedFromTarget":
                self._network.sender_gone(session=target.session)
                if target.kind == "page":
                    self.opened_at = awake.now()
        return None if method in _WAKE_NOBODY else self._changed.set()

    def _reported(self, target: Target, event: Json) -> None:
        """Takes a script's report. One with no channel only says that the page has changed."""
        channel, _, text = event["payload"].partition("\n")
        if channel == PAGE_LOAD:
            return self.loads.reported(target.realms[event["executionContextId"]], text)
        if channel == SOCKET_DROPS:
            self._network.socket_dropped(text)
        elif channel == HELD_IN_PAGE:
            self.gate.held_in_page(without_tokens(self.scrub(text)))
        return self._changed.set()

    def _navigated(self, target: Target, frame: Json) -> None:
        is_outermost = frame["id"] == target.id  # then the frames inside it have gone too
        session = target.session if is_outermost else None
        self._network.sender_gone(session=session, frame=frame["id"], but=frame["loaderId"])
        if is_outermost and target.kind == "page":
            self._committed(frame)

    def _committed(self, frame: Json) -> None:
        self.opened_at = awake.now()
        self.loads.committed(frame)
        if self.gate.hold and self.gate.hold.address and frame["url"].startswith("http"):
            self.gate.hold.end()  # the link has opened its page, perhaps in a window of its own
        self._arrived.set()

    def _answer_dialog(self, target: Target, event: Json) -> None:
        accept = event["type"] in ("alert", "beforeunload") or self.confirms(event["message"])
        if event["message"]:
            self.dialogs.append(event["message"])
        answer = {"accept": accept, "promptText": event.get("defaultPrompt", "")}
        self.connection.post(target.session, "Page.handleJavaScriptDialog", **answer)


def _is_from_window(target: Target, event: Json) -> bool:
    """Says whether a script ran in a window's own document, and not in a frame or a worker."""
    realm = target.realms.get(event.get("executionContextId", 0))
    return target.kind == "page" and realm is not None and realm.frame == target.id
