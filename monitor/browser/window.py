"""Makes a blank window with its own cookie jar, passkey authenticator and limit on downloads.

It knows no site, so it can be made before a run needs it.
"""

import contextlib
import re
import threading
import time
from collections.abc import Iterable
from functools import partial
from itertools import product
from pathlib import Path

from monitor.browser.bidi import BidiConnection, Json
from monitor.browser.frames import page_script
from monitor.domain import awake
from monitor.domain.site import DESKTOP, Device, Passkey, Proxy

_NARROWEST_TABLET = 600  # pixels
_EVENTS = ["network", "log", "browsingContext", "script.message", "input"]
_EVENTS += [f"goog:cdp.Network.webSocket{what}" for what in ("Created", "FrameSent", "FrameReceived", "Closed")]
_EVENTS += ["goog:cdp.Network.dataReceived", "goog:cdp.Fetch.authRequired", "goog:cdp.Inspector.targetCrashed"]
_EVENTS += ["goog:cdp.WebAuthn.credentialAsserted"]
SOCKET_DROPS = "socket drops"  # the channel on which a page reports them
HELD_IN_PAGE = "held in page"  # and what it has held back itself
PAGE_LOAD = "page load"  # and the figures of its load
# DevTools' events do not say which window they are from, so a guest's are not asked for.
_CONSOLE_EVENTS = ["goog:cdp.Runtime.consoleAPICalled", "goog:cdp.Runtime.exceptionThrown", "script.realmCreated"]


class CleanWindow:
    def __init__(
        self, connection: BidiConnection, proxy: Proxy | None = None, device: Device = DESKTOP, *, guest: bool = False
    ) -> None:
        self._connection, call = connection, connection.call
        user = call("browser.createUserContext", **({"proxy": _through(proxy)} if proxy else {}))["userContext"]
        self.user: str = user  # its user context, which its pop-ups share
        events = _EVENTS if guest else _EVENTS + _CONSOLE_EVENTS
        self._subscription = call("session.subscribe", events=events, userContexts=[user])["subscription"]
        call("script.addPreloadScript", functionDeclaration=page_script("open_roots"), userContexts=[user])
        connection.post("script.addPreloadScript", functionDeclaration=page_script("file_picker"), userContexts=[user])
        channels = [{"type": "channel", "value": {"channel": name}} for name in (SOCKET_DROPS, HELD_IN_PAGE)]
        sockets = page_script("sockets")
        connection.post("script.addPreloadScript", functionDeclaration=sockets, arguments=channels, userContexts=[user])
        if not guest:
            measure = {"functionDeclaration": page_script("load"), "userContexts": [user]}
            channel = {"type": "channel", "value": {"channel": PAGE_LOAD}}
            connection.post("script.addPreloadScript", arguments=[channel], **measure)
        self.context: str = call("browsingContext.create", type="tab", userContext=user)["context"]
        if device.touch:
            _emulate(connection, self.context, device)
        else:
            viewport = {"width": device.width, "height": device.height}
            call("browsingContext.setViewport", context=self.context, viewport=viewport)

    def allow_local_network(self, origins: Iterable[str]) -> None:
        """Lets a public page call a private address. A customer would be asked, and automation is simply refused.

        The permission has had several names, and a browser turns down those that it does not know.
        """
        grant = partial(self._connection.post, "permissions.setPermission", state="granted", userContext=self.user)
        for origin, name in product(origins, ("local-network-access", "local-network", "loopback-network")):
            grant(descriptor={"name": name}, origin=origin)

    def discard(self) -> None:
        self._connection.post("session.unsubscribe", subscriptions=[self._subscription])
        self._connection.call("browser.removeUserContext", 3, userContext=self.user)


def _through(proxy: Proxy) -> Json:
    """Sends everything through the proxy, even loopback, which is then the proxy's own, as with a tunnel."""
    return {"proxyType": "manual", "httpProxy": proxy.url, "sslProxy": proxy.url, "noProxy": ["<-loopback>"]}


def _emulate(connection: BidiConnection, context: str, device: Device) -> None:
    command = partial(connection.devtools, context)
    size = {"width": device.width, "height": device.height, "screenWidth": device.width, "screenHeight": device.height}
    command("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=True)
    command("Emulation.setTouchEmulationEnabled", enabled=True, maxTouchPoints=5)
    is_phone, agent = device.width < _NARROWEST_TABLET, command("Browser.getVersion")["userAgent"]
    agent = re.sub(r"\([^)]*\)", "(Linux; Android 10; K)", agent, count=1)
    hints = {"platform": "Android", "platformVersion": "10", "architecture": "", "model": "K", "mobile": is_phone}
    agent = agent.replace(" Safari/", " Mobile Safari/") if is_phone else agent
    command("Emulation.setUserAgentOverride", userAgent=agent, userAgentMetadata=hints)


_BUILT_IN = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
_VERIFIES = {"hasUserVerification": True, "isUserVerified": True}
# A site refuses a passkey whose count of uses has not risen. The time rises with nothing stored, on any machine.
_COUNTS_FROM, _COUNTS_A_SECOND = 1_767_225_600, 4  # from 2026, which fits the count's 31 bits until 2043


class Authenticator:
    """Holds a passkey. It starts empty, so that a page knows that passkeys work, and cannot yet sign itself in."""

    def __init__(self, connection: BidiConnection, window: str) -> None:
        self._connection, self._window = connection, window
        self.used_at: float | None = None  # when it last signed anything
        self._command("enable", enableUI=False)
        self._id = self._command("addVirtualAuthenticator", options=_BUILT_IN | _VERIFIES)["authenticatorId"]

    def hold(self, passkey: Passkey) -> None:
        credential = {
            "credentialId": passkey.credential_id,
            "rpId": passkey.rp_id,
            "privateKey": passkey.private_key,
            "isResidentCredential": passkey.discoverable,
            "signCount": round((time.time() - _COUNTS_FROM) * _COUNTS_A_SECOND),
        }
        credential |= {"userHandle": passkey.user_handle} if passkey.user_handle else {}
        self.used_at = None
        self._command("clearCredentials", authenticatorId=self._id)
        self._command("addCredential", authenticatorId=self._id, credential=credential)

    def passkeys(self) -> list[Passkey]:
        return [
            Passkey(
                credential_id=credential["credentialId"],
                rp_id=credential["rpId"],
                private_key=credential["privateKey"],
                user_handle=credential.get("userHandle", ""),
                discoverable=credential["isResidentCredential"],
            )
            for credential in self._command("getCredentials", authenticatorId=self._id)["credentials"]
        ]

    def note_use(self) -> None:
        self.used_at = awake.now()

    def _command(self, method: str, **params: object) -> Json:
        return self._connection.devtools(self._window, f"WebAuthn.{method}", **params)


_EVERY = 0.05  # seconds between looks at the folder


class Downloads:
    """Limits downloads by watching their folder, since the browser reports no progress once their window closes."""

    LIMIT = 100_000_000  # bytes

    def __init__(self, connection: BidiConnection, user: str, folder: Path) -> None:
        self._connection, self._user, self._folder = connection, user, folder
        self.files: list[Path] = []  # those that came whole
        self.too_large: set[str] = set()  # the ids of those that did not, for their size
        self._ends: dict[str, threading.Event] = {}

    def began(self, event: Json) -> None:
        end = self._ends[_id_of(event)] = threading.Event()
        threading.Thread(target=self._watch, args=[_id_of(event), end], daemon=True).start()

    def ended(self, event: Json) -> None:
        if event["status"] == "complete" and event.get("filepath"):
            if _is_too_large(file := Path(event["filepath"])):  # it came between two looks
                self.too_large.add(_id_of(event))
            else:
                self.files.append(file)
        if end := self._ends.get(_id_of(event)):
            end.set()

    def close(self) -> None:
        for end in list(self._ends.values()):
            end.set()

    def _watch(self, download: str, end: threading.Event) -> None:
        while not end.wait(_EVERY):
            if any(map(_is_too_large, self._folder.glob("*.crdownload"))):
                self.too_large.add(download)
                which = {"guid": download, "browserContextId": self._user}
                self._connection.post("goog:cdp.sendCommand", method="Browser.cancelDownload", params=which)
                return


def _id_of(event: Json) -> str:
    """Returns a download's id, which older browsers give as the navigation's."""
    return str(event.get("download") or event["navigation"])


def _is_too_large(file: Path) -> bool:
    with contextlib.suppress(OSError):  # it has just been renamed, or is on another machine
        return file.stat().st_size > Downloads.LIMIT
    return False
