"""A blank window with a cookie jar of its own. It knows no site, so it can be made before a run needs it."""

from dataclasses import dataclass

from monitor.browser.bidi import Connection
from monitor.browser.frames import page_script

_EVENTS = ["network", "log", "browsingContext", "script.message", "input"]
_EVENTS += [f"goog:cdp.Network.webSocket{what}" for what in ("Created", "FrameSent", "FrameReceived", "Closed")]
_EVENTS += ["goog:cdp.Network.dataReceived", "goog:cdp.Fetch.authRequired", "goog:cdp.Inspector.targetCrashed"]
SOCKET_DROPS = "socket drops"  # the channel on which a page tells of them
_VIEWPORT = {"width": 1280, "height": 860}


@dataclass(frozen=True)
class CleanWindow:
    context: str
    user: str  # its user context, which its pop-ups share
    subscription: str


def open_clean_window(connection: Connection) -> CleanWindow:
    call = connection.call
    user = call("browser.createUserContext")["userContext"]
    subscription = call("session.subscribe", events=_EVENTS, userContexts=[user])["subscription"]
    call("script.addPreloadScript", functionDeclaration=page_script("open_roots"), userContexts=[user])
    channel = {"type": "channel", "value": {"channel": SOCKET_DROPS}}
    connection.post(
        "script.addPreloadScript", functionDeclaration=page_script("sockets"), arguments=[channel], userContexts=[user]
    )
    context = call("browsingContext.create", type="tab", userContext=user)["context"]
    call("browsingContext.setViewport", context=context, viewport=_VIEWPORT)
    return CleanWindow(context, user, subscription)


def discard(connection: Connection, window: CleanWindow) -> None:
    connection.post("session.unsubscribe", subscriptions=[window.subscription])
    connection.call("browser.removeUserContext", 3, userContext=window.user)
