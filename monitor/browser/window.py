"""Makes a blank window with its own cookie jar, passkey authenticator and limit on downloads.

It knows no site, so it can be made before a run needs it.
"""

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterable
from functools import cache, partial
from itertools import product
from pathlib import Path

from monitor.browser.devtools import BROWSER, Connection, Json
from monitor.browser.frames import page_script
from monitor.browser.targets import BINDING, BrowserContext, Contexts, Target
from monitor.domain import awake
from monitor.domain.site import DESKTOP, Device, Passkey, Proxy

_NARROWEST_TABLET = 600  # pixels
# The channels on which a page reports.
SOCKET_DROPS, HELD_IN_PAGE, PAGE_LOAD = "socket drops", "held in page", "page load"
_PRELOADED = {"open_roots": (), "file_picker": (), "sockets": (SOCKET_DROPS, HELD_IN_PAGE), "load": (PAGE_LOAD,)}


@cache
def _preload_script() -> str:
    """Joins the scripts that run before a page's own. The binding is taken away, so the page cannot report with it."""
    calls = (
        f"({page_script(name)})(...{json.dumps(channels)}.map(reporter));" for name, channels in _PRELOADED.items()
    )
    return "\n".join(
        [
            f"((tell) => {{ delete globalThis.{BINDING};",
            "const reporter = (channel) => (text) => tell?.(`${channel}\\n${text}`);",
            *calls,
            f"}})(globalThis.{BINDING});",
        ]
    )


class CleanWindow:
    def __init__(self, contexts: Contexts, proxy: Proxy | None = None, device: Device = DESKTOP) -> None:
        self._connection = contexts.connection
        self.context = BrowserContext(contexts, proxy, [_preload_script()])  # which its pop-ups share
        self.target = self.context.open_window()
        size = {"width": device.width, "height": device.height}
        if device.touch:
            self._emulate_touch(size)
        else:
            self.command("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=0, mobile=False)

    def command(self, method: str, /, **params: object) -> Json:
        return self._connection.call(self.target.session, method, **params)

    def allow_local_network(self, origins: Iterable[str]) -> None:
        """Lets a public page call a private address. A customer would be asked, and automation is simply refused.

        The permission has had several names, and a browser turns down those that it does not know.
        """
        grant = partial(self._connection.post, BROWSER, "Browser.setPermission", browserContextId=self.context.id)
        for origin, name in product(origins, ("local-network-access", "local-network", "loopback-network")):
            grant(permission={"name": name}, origin=origin, setting="granted")

    def _emulate_touch(self, size: dict[str, int]) -> None:
        screen = {"screenWidth": size["width"], "screenHeight": size["height"]}
        self.command("Emulation.setDeviceMetricsOverride", **size, **screen, deviceScaleFactor=1, mobile=True)
        self.command("Emulation.setTouchEmulationEnabled", enabled=True, maxTouchPoints=5)
        is_phone, agent = size["width"] < _NARROWEST_TABLET, self.command("Browser.getVersion")["userAgent"]
        agent = re.sub(r"\([^)]*\)", "(Linux; Android 10; K)", agent, count=1)
        hints = {"platform": "Android", "platformVersion": "10", "architecture": "", "model": "K", "mobile": is_phone}
        agent = agent.replace(" Safari/", " Mobile Safari/") if is_phone else agent
        self.command("Emulation.setUserAgentOverride", userAgent=agent, userAgentMetadata=hints)


_BUILT_IN = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
_VERIFIES = {"hasUserVerification": True, "isUserVerified": True}
# A site refuses a passkey whose count of uses has not risen. The time rises with nothing stored, on any machine.
_COUNTS_FROM, _COUNTS_A_SECOND = 1_767_225_600, 4  # from 2026, which fits the count's 31 bits until 2043


class Authenticator:
    """Holds a passkey. It starts empty, so that a page knows that passkeys work, and cannot yet sign itself in."""

    def __init__(self, connection: Connection, window: Target) -> None:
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
        return self._connection.call(self._window.session, f"WebAuthn.{method}", **params)


_EVERY = 0.05  # seconds between looks at the folder


class Downloads:
    """Limits downloads by watching their folder, since the browser reports no progress once their window closes."""

    LIMIT = 100_000_000  # bytes

    def __init__(self, context: BrowserContext, folder: Path) -> None:
        self._context, self._folder = context, folder
        self.files: list[Path] = []  # those that came whole
        self.too_large: set[str] = set()  # the ids of those that did not, for their size
        self._ends: dict[str, threading.Event] = {}
        where = {"browserContextId": context.id, "downloadPath": str(folder)}
        context.connection.call(BROWSER, "Browser.setDownloadBehavior", **where, behavior="allow", eventsEnabled=True)

    def began(self, event: Json) -> None:
        end = self._ends[event["guid"]] = threading.Event()
        threading.Thread(target=self._watch, args=[event["guid"], end], daemon=True).start()

    def progressed(self, event: Json) -> None:
        end = self._ends.get(event["guid"])
        if not end or event["state"] == "inProgress":
            return
        if event["state"] == "completed" and event.get("filePath"):
            if _is_too_large(file := Path(event["filePath"])):  # it came between two looks
                self.too_large.add(event["guid"])
            else:
                self.files.append(file)
        end.set()

    def close(self) -> None:
        for end in list(self._ends.values()):
            end.set()

    def _watch(self, download: str, end: threading.Event) -> None:
        while not end.wait(_EVERY):
            if any(map(_is_too_large, self._folder.glob("*.crdownload"))):
                self.too_large.add(download)
                which = {"guid": download, "browserContextId": self._context.id}
                self._context.connection.post(BROWSER, "Browser.cancelDownload", **which)
                return


def _is_too_large(file: Path) -> bool:
    with contextlib.suppress(OSError):  # it has just been renamed, or is on another machine
        return file.stat().st_size > Downloads.LIMIT
    return False
