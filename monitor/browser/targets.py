"""Follows the targets of each browser context: its windows, their frames in other processes, and their workers.

The browser pauses each new target until it has been set up here, so that it is watched from its first script.
"""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from monitor.browser.devtools import BROWSER, CommandFailed, Connection, Json
from monitor.domain.site import Proxy

SANDBOX = "synthmon"  # the isolated world of our own scripts, which a page cannot see or change
BINDING = "synthmonTell"  # the function through which a script in a page reports to us
_PAUSED = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
# A worklet is paused too, even if a filter leaves it out, so every kind is attached to and the rest are let go.
_WATCHED = ("page", "iframe", "worker", "shared_worker", "service_worker")
# A body must still be there to be read after its page has moved on.
_KEEP_BODIES = {"enableDurableMessages": True, "maxTotalBufferSize": 200_000_000}


class Realm(NamedTuple):
    """One world of one document, or a worker's scope."""

    id: str
    frame: str  # empty in a worker
    world: str


@dataclass(eq=False)
class Target:
    id: str  # for a window or a frame, this is also its frame's id
    session: str
    kind: str
    parent: str  # the session through which it was found
    realms: dict[int, Realm] = field(default_factory=dict)  # by the number that its events use

    @property
    def has_documents(self) -> bool:
        return self.kind in ("page", "iframe")

    def sandbox_of(self, frame: str) -> Realm | None:
        return next((realm for realm in list(self.realms.values()) if realm[1:] == (frame, SANDBOX)), None)


THE_BROWSER = Target("", BROWSER, "browser", BROWSER)


class Contexts:
    """Hands each new window and shared worker to its browser context."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.by_id: dict[str, BrowserContext] = {}
        self._other_windows: list[str] = []
        connection.listeners[BROWSER] = self._on_event
        connection.call(
            BROWSER, "Target.setAutoAttach", **_PAUSED, filter=[{"type": "page"}, {"type": "shared_worker"}]
        )

    def close_other_windows(self) -> None:
        """Closes those in no context of ours, such as the one that the driver starts with, which holds a process."""
        while self._other_windows:
            self.connection.post(BROWSER, "Target.closeTarget", targetId=self._other_windows.pop())

    def _on_event(self, method: str, event: Json) -> None:
        if method != "Target.attachedToTarget":
            for context in list(self.by_id.values()):
                context.handle(THE_BROWSER, method, event)
        elif owner := self.by_id.get(event["targetInfo"].get("browserContextId")):
            owner.handle(THE_BROWSER, method, event)
        else:
            if event["targetInfo"]["type"] == "page":
                self._other_windows.append(event["targetInfo"]["targetId"])
            self.connection.post(event["sessionId"], "Runtime.runIfWaitingForDebugger")


class BrowserContext:
    """A cookie jar, with all that runs in it. `scripts` run in each document before the page's own do."""

    def __init__(self, contexts: Contexts, proxy: Proxy | None, scripts: list[str]) -> None:
        self._contexts, self.connection, self.scripts = contexts, contexts.connection, scripts
        # Even loopback goes through the proxy, and is then the proxy's own, as with a tunnel.
        route = {"proxyServer": proxy.url, "proxyBypassList": "<-loopback>"} if proxy else {}
        self.id: str = self.connection.call(BROWSER, "Target.createBrowserContext", **route)["browserContextId"]
        self.on_event: Callable[[Target, str, Json], None] = lambda *_: None  # runs on the reading thread
        self.windows: list[Target] = []  # the oldest first
        self._targets: dict[str, Target] = {}  # by session
        self._interception: Json | None = None
        self._changing_interception = threading.Lock()
        contexts.by_id[self.id] = self

    def open_window(self) -> Target:
        self.connection.call(BROWSER, "Target.createTarget", url="about:blank", browserContextId=self.id)
        if not self.windows:
            raise CommandFailed("the window closed at once")
        return self.windows[-1]

    def has_window(self, frame: str | None) -> bool:
        return any(window.id == frame for window in list(self.windows))

    def target_of(self, frame: str) -> Target | None:
        """Returns the frame's own target. It has none if it shares the process of the frame around it."""
        return next((target for target in list(self._targets.values()) if target.id == frame), None)

    def intercept(self, *, challenges: bool) -> None:
        """Has each request, and perhaps each challenge for a password, wait for an answer to its event."""
        with self._changing_interception:
            self._interception = {"handleAuthRequests": challenges}
            targets = list(self._targets.values())
        for target in targets:
            if target.has_documents:
                with contextlib.suppress(CommandFailed):  # it has gone
                    self.connection.call(target.session, "Fetch.enable", **self._interception)

    def stop_intercepting(self) -> None:
        with self._changing_interception:
            self._interception = None
            for target in list(self._targets.values()):
                self.connection.post(target.session, "Fetch.disable")

    def dispose(self) -> None:
        self.on_event = lambda *_: None
        try:
            self.connection.call(BROWSER, "Target.disposeBrowserContext", 3, browserContextId=self.id)
        finally:
            self._contexts.by_id.pop(self.id, None)
            for session in list(self._targets):
                self.connection.forget(session)

    def handle(self, target: Target, method: str, event: Json) -> None:
        match method:
            case "Target.attachedToTarget":
                info = event["targetInfo"]
                target = Target(info["targetId"], event["sessionId"], info["type"], target.session)
                self._attach(target)
            case "Target.detachedFromTarget":
                return self._detach(event["sessionId"])
            case "Runtime.executionContextCreated":
                made = event["context"]
                target.realms[made["id"]] = Realm(
                    made["uniqueId"], made.get("auxData", {}).get("frameId", ""), made["name"]
                )
                return None
            case "Runtime.executionContextDestroyed":
                target.realms.pop(event["executionContextId"], None)
                return None
            case "Runtime.executionContextsCleared":
                return target.realms.clear()
        return self.on_event(target, method, event)

    def _attach(self, target: Target) -> None:
        command = partial(self.connection.post, target.session)
        is_known = target.kind == "service_worker" and self.target_of(target.id)  # each of its pages brings it again
        if target.kind in _WATCHED and not is_known:
            self.connection.listeners[target.session] = partial(self.handle, target)
            self._set_up(target)
            with self._changing_interception:
                self._targets[target.session] = target
                if self._interception and target.kind != "worker":  # whose requests are stopped with its page's
                    command("Fetch.enable", **self._interception)
        if target.kind == "page":
            self.windows.append(target)
        command("Runtime.runIfWaitingForDebugger")

    def _set_up(self, target: Target) -> None:
        """A service worker's requests are not asked for, since the page's own tell what the page got."""
        command = partial(self.connection.post, target.session)
        command("Runtime.enable")
        if target.kind != "service_worker":
            command("Network.enable", **_KEEP_BODIES)
            command("Target.setAutoAttach", **_PAUSED)
        if target.has_documents:
            command("Page.enable")
            command("Page.setInterceptFileChooserDialog", enabled=True)
            command("Runtime.addBinding", name=BINDING)
            for source in self.scripts:
                command("Page.addScriptToEvaluateOnNewDocument", source=source, runImmediately=True)

    def _detach(self, session: str) -> None:
        if not (gone := self._targets.pop(session, None)):
            return
        for inner in [target for target in self._targets.values() if target.parent == session]:
            self._detach(inner.session)
        if gone in self.windows:
            self.windows.remove(gone)
        self.connection.forget(session)
        self.on_event(gone, "Target.detachedFromTarget", {})
