"""A blank window with a cookie jar of its own. It knows no site, so it can be made before a run needs it."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

from monitor.browser.bidi import BidiConnection, Json
from monitor.browser.errors import BrowserFailed, CommandFailed, Unresponsive
from monitor.browser.frames import page_script
from monitor.domain.access import DESKTOP, Device, Proxy

_NARROWEST_TABLET = 600  # pixels
_EVENTS = ["network", "log", "browsingContext", "script.message", "input"]
_EVENTS += [f"goog:cdp.Network.webSocket{what}" for what in ("Created", "FrameSent", "FrameReceived", "Closed")]
_EVENTS += ["goog:cdp.Network.dataReceived", "goog:cdp.Fetch.authRequired", "goog:cdp.Inspector.targetCrashed"]
_EVENTS += ["goog:cdp.WebAuthn.credentialAsserted"]
SOCKET_DROPS = "socket drops"  # the channel on which a page tells of them
HELD_IN_PAGE = "held in page"  # and of what it has held back itself


@dataclass(frozen=True)
class CleanWindow:
    context: str
    user: str  # its user context, which its pop-ups share
    subscription: str


def open_clean_window(connection: BidiConnection, proxy: Proxy | None = None, device: Device = DESKTOP) -> CleanWindow:
    call = connection.call
    user = call("browser.createUserContext", **({"proxy": _through(proxy)} if proxy else {}))["userContext"]
    subscription = call("session.subscribe", events=_EVENTS, userContexts=[user])["subscription"]
    call("script.addPreloadScript", functionDeclaration=page_script("open_roots"), userContexts=[user])
    channels = [{"type": "channel", "value": {"channel": name}} for name in (SOCKET_DROPS, HELD_IN_PAGE)]
    connection.post(
        "script.addPreloadScript", functionDeclaration=page_script("sockets"), arguments=channels, userContexts=[user]
    )
    context = call("browsingContext.create", type="tab", userContext=user)["context"]
    if device.touch:
        _emulate(connection, context, device)
    else:
        call("browsingContext.setViewport", context=context, viewport={"width": device.width, "height": device.height})
    return CleanWindow(context, user, subscription)


def allow_local_network(connection: BidiConnection, window: CleanWindow, origins: Iterable[str]) -> None:
    """A customer would be asked whether a public page may call a private address, and automation is simply refused.

    The permission has had several names, and a browser turns down those that it does not know.
    """
    for origin, name in product(origins, ("local-network-access", "local-network", "loopback-network")):
        connection.post(
            "permissions.setPermission",
            descriptor={"name": name},
            state="granted",
            origin=origin,
            userContext=window.user,
        )


def devtools_command(
    connection: BidiConnection, context: str, method: str, limit: float = 20, /, **params: object
) -> Json:
    """For what BiDi has no command of its own for."""
    session = connection.call("goog:cdp.getSession", limit, context=context)["session"]
    result: Json = connection.call("goog:cdp.sendCommand", limit, session=session, method=method, params=params)[
        "result"
    ]
    return result


def announce_scripts_again(connection: BidiConnection, context: str) -> None:
    """A pop-up with its opener's origin keeps the script context of its blank first page. The driver waits for a new
    one, and answers no command for that window until the browser has named it again."""
    with contextlib.suppress(BrowserFailed, CommandFailed, Unresponsive):
        devtools_command(connection, context, "Runtime.disable")
        devtools_command(connection, context, "Runtime.enable")


def _through(proxy: Proxy) -> Json:
    """Loopback too: it would be the proxy's own, as at the far end of a tunnel."""
    return {"proxyType": "manual", "httpProxy": proxy.url, "sslProxy": proxy.url, "noProxy": ["<-loopback>"]}


def _emulate(connection: BidiConnection, context: str, device: Device) -> None:
    command = partial(devtools_command, connection, context)
    size = {"width": device.width, "height": device.height, "screenWidth": device.width, "screenHeight": device.height}
    command("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=True)
    command("Emulation.setTouchEmulationEnabled", enabled=True, maxTouchPoints=5)
    is_phone, agent = device.width < _NARROWEST_TABLET, command("Browser.getVersion")["userAgent"]
    agent = re.sub(r"\([^)]*\)", "(Linux; Android 10; K)", agent, count=1)
    hints = {"platform": "Android", "platformVersion": "10", "architecture": "", "model": "K", "mobile": is_phone}
    agent = agent.replace(" Safari/", " Mobile Safari/") if is_phone else agent
    command("Emulation.setUserAgentOverride", userAgent=agent, userAgentMetadata=hints)


def discard(connection: BidiConnection, window: CleanWindow) -> None:
    connection.post("session.unsubscribe", subscriptions=[window.subscription])
    connection.call("browser.removeUserContext", 3, userContext=window.user)
