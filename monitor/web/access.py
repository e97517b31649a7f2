"""Who is answered, and the headers on every answer."""

import base64
import ipaddress
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.report.rendering import POLICY

PASSWORD_VARIABLE = "SYNTHMON_DASHBOARD_PASSWORD"
_HEADERS = {
    "Content-Security-Policy": POLICY.format(images="'self' data:") + "; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    password: str | None = field(default=None, repr=False)
    hosts: Collection[str] = ()

    def refusal(self, headers: Headers) -> Response | None:
        if self.password:
            if secrets.compare_digest(_offered(headers), self.password.encode(errors="surrogateescape")):
                return None
            challenge = {"WWW-Authenticate": 'Basic realm="synthmon", charset="UTF-8"'}
            return PlainTextResponse("Give the dashboard's password, with any username.\n", 401, challenge)
        if self._knows(re.sub(r":\d*$", "", headers.get("host", "")).lower()):
            return None
        advice = f"This host name is not allowed. Pass it to --allow-host, or set {PASSWORD_VARIABLE}.\n"
        return PlainTextResponse(advice, 403)

    def _knows(self, host: str) -> bool:
        """Any site can point a name of its own at this address, and then read us through its visitor's browser."""
        try:
            ipaddress.ip_address(host.strip("[]"))
        except ValueError:
            return "." not in host or host in map(str.lower, self.hosts)  # no public name is without a dot
        return True


def _offered(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # A container's health check has no password, and its answer tells nothing about the sites.
        refusal = None if scope["path"] == "/healthz" else self._access.refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_headers)
